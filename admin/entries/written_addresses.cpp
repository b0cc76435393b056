#include "admin/entries/written_addresses.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/ip.hpp"
#include "lib/base/text.hpp"

namespace waypost::admin {
namespace {

// Leaves one space between entries, and a mask behind a slash.
std::string tidied_addresses(std::string text) {
    static const std::array<std::pair<RE2, const char*>, 8> steps{{
        {R"([\x{200b}-\x{200f}\x{202a}-\x{202e}\x{feff}])", ""},
        {R"([\s\pZ,;|{}()\[\]"'，；、]+)", " "},
        {R"( ?([-–—]| to ) ?)", "-"},
        {R"( ?/ ?)", "/"},
        {R"((^|[ .-])0+(\d+\.))", R"(\1\2)"},  // printers show leading zeros, and mean decimal numbers
        {R"(\.0+(\d))", R"(.\1)"},
        {R"( (255\.\d+\.\d+\.\d+))", R"(/\1)"},
        {R"((\d+\.\d+\.\d+\.)(\d+)-(\d+)( |$))", R"(\1\2-\1\3\4)"},
    }};
    for (const auto& [pattern, replacement] : steps) RE2::GlobalReplace(&text, pattern, replacement);
    return text;
}

std::optional<IpNetwork> written_network(std::string_view word) {
    if (word.ends_with(".*")) {
        std::string base(word);
        std::ranges::replace(base, '*', '0');
        const auto stars = std::ranges::count(word, '*');
        if (word.find('*') != word.size() + 1 - 2 * static_cast<std::size_t>(stars)) return std::nullopt;
        return IpNetwork::parse(fmt::format("{}/{}", base, 32 - 8 * stars));
    }
    const auto base = Ip::parse(split_once(word, '/').first), mask = Ip::parse(split_once(word, '/').second);
    return base && mask ? IpNetwork::with_mask(*base, *mask) : IpNetwork::parse(word);
}

}  // namespace

Result<std::vector<std::string>> parse_written_addresses(std::string text) {
    text = tidied_addresses(std::move(text));
    std::vector<std::string> all;
    for (const auto word : split(text, ' ')) {
        if (const auto network = written_network(word)) {
            if (*network != network->masked())
                return Error{fmt::format("'{}' may mean one address or a whole network; write {} or {}",
                                         printable(word), network->base.text(), network->masked().text())};
            if (word.starts_with("0.") && network->bits == 128)
                return Error{
                    fmt::format("{} is no device's address; a mask is written as 255.255.255.0", printable(word))};
            all.push_back(network->text());
        } else if (IpNetwork::covering(word).empty()) {
            return Error{fmt::format("'{}' is no IP address, network or range", printable(word, 100))};
        } else {
            const auto [first, last] = split_once(word, '-');
            all.push_back(Ip::parse(first)->text() + '-' + Ip::parse(last)->text());
        }
    }
    if (all.empty()) return Error{"the IP address is missing"};
    return all;
}

}  // namespace waypost::admin
