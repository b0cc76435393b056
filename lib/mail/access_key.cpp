#include "lib/mail/access_key.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "lib/base/text.hpp"

namespace waypost {

std::optional<IpNetwork> access_network(std::string_view key) {
    std::string text(key);
    std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
    if (const auto whole = IpNetwork::parse(text)) return whole;
    if (text.ends_with('.')) text.pop_back();
    if (const auto fields = std::ranges::count(text, ':') + 1; fields > 1)
        return IpNetwork::parse(fmt::format("{}::/{}", text, 16 * fields));
    const auto octets = std::ranges::count(text, '.') + 1;
    for (auto missing = 4 - octets; missing > 0; --missing) text += ".0";
    return IpNetwork::parse(fmt::format("{}/{}", text, 8 * octets));
}

std::vector<std::string> access_patterns(std::string_view key, bool has_subdomains) {
    const std::string text(key);
    if (text.ends_with('@')) return {text + '*'};
    if (text.starts_with('.')) return {'*' + text};
    if (!has_subdomains || text.find_first_of("@<[*") != std::string::npos || Ip::parse(text)) return {text};
    return {text, "*." + text};
}

int access_specificity(std::string_view key) {
    if (const auto network = access_network(key)) return static_cast<int>(network->bits);
    if (key.find('@') != std::string_view::npos || key == "<>") return key.ends_with('@') ? 0 : 1000;
    return (2 * static_cast<int>(std::ranges::count(key, '.'))) + (key.starts_with('.') ? 1 : 2);
}

}  // namespace waypost
