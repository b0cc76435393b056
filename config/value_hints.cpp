#include "config/value_hints.hpp"

namespace waypost::config::values {
namespace {

std::string range_hint(std::string_view text) {
    const auto [from, to] = split_once(text, '-');
    const auto first = Ip::parse(trim(from)), last = Ip::parse(trim(to));
    if (!first) return {};
    if (!last) return "the end of a range is a whole address too";
    if (first->is_v4() != last->is_v4()) return "one end is IPv4, and the other IPv6";
    if (*last < *first) return "the range ends before it begins";
    if (shared_octets(IpNetwork::covering(text)) >= 2) return {};
    return fmt::format("the ends of {} lie far apart, so one of them is likely mistyped", printable(text));
}

}  // namespace

std::string size_hint(const Scalar& value, std::uint64_t least_bare, std::uint64_t most) {
    const auto text = std::visit([](const auto& each) { return fmt::to_string(each); }, value);
    if (const auto bare = parse_number<std::uint64_t>(trim(text)); bare && *bare > 0 && *bare < least_bare)
        return fmt::format("without a unit, that is {}; write \"{}{}\" if that is meant", pluralize(*bare, "byte"),
                           *bare, *bare < 1000 ? "MB" : "KB");
    const auto size = parse_size(text);
    return size > most ? fmt::format("{} is far more than mail servers take; check the unit", rough_size(*size)) : "";
}

std::string network_hint(const Scalar& value) {
    const auto* written = std::get_if<std::string>(&value);
    const auto text = written != nullptr ? trim(*written) : "";
    if (const auto network = IpNetwork::parse(text)) {
        const Ip start = network->masked().base;
        if (start == network->base || network->base.is_loopback()) return {};
        return fmt::format("{} means all of {}; for the one address, write \"{}\"", text,
                           IpNetwork{start, network->bits}.text(), network->base.text());
    }
    if (text.find_first_of(",;") != std::string_view::npos) return "each entry of a list has its own quotes";
    if (text.find('*') != std::string_view::npos) return "instead of a *, write the network, as in \"10.1.2.0/24\"";
    if (Ip::parse(split_once(text, '/').second))
        return "a mask is written as its number of bits, as /24 for 255.255.255.0";
    return text.find('-') != std::string_view::npos ? range_hint(text) : "";
}

std::size_t shared_octets(const std::vector<IpNetwork>& covering) {
    constexpr std::size_t octets = 4;
    if (covering.size() < 2 || !covering.front().base.is_v4()) return octets;
    const auto first = std::span(covering.front().base.bytes).last(octets),
               last = std::span(covering.back().base.bytes).last(octets);
    return static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
}

}  // namespace waypost::config::values
