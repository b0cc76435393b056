#include "migration/networks.hpp"

#include <algorithm>

#include "lib/base/text.hpp"

namespace waypost::migration {
namespace {

constexpr unsigned v4_bits = 96;

bool is_v4(const IpNetwork& network) {
    return network.bits >= v4_bits && network.base.is_v4();
}

bool encloses(const IpNetwork& outer, const IpNetwork& inner) {
    return is_v4(outer) == is_v4(inner) && outer.bits <= inner.bits && outer.contains(inner.base);
}

// In this order a network comes right before those that it contains.
bool precedes(const IpNetwork& a, const IpNetwork& b) {
    return std::tuple(!is_v4(a), a.base, a.bits) < std::tuple(!is_v4(b), b.base, b.bits);
}

// `removed` is sorted, and none of it contains another.
void add_remainder(const IpNetwork& network, const Networks& removed, Networks& result) {
    const auto next = std::ranges::upper_bound(removed, network, precedes);
    if (next != removed.begin() && encloses(*std::prev(next), network)) return;
    if (next == removed.end() || !encloses(network, *next)) return result.push_back(network);
    IpNetwork half{network.base, network.bits + 1};
    add_remainder(half, removed, result);
    half.base.bytes.at(network.bits / 8) |= 0x80U >> (network.bits % 8);
    add_remainder(half, removed, result);
}

}  // namespace

Networks parse_networks(std::string_view text) {
    const auto end = text.find_first_of(",/(");
    const auto mask =
        end == std::string_view::npos ? std::nullopt : Ip::parse(trim(split_once(text.substr(end + 1), ')').first));
    const auto base = Ip::parse(trim(text.substr(0, end)));
    if (const auto network = mask && base ? IpNetwork::with_mask(*base, *mask) : std::nullopt)
        return {network->masked()};
    auto networks = IpNetwork::covering(trim(text));
    std::ranges::transform(networks, networks.begin(), &IpNetwork::masked);
    return networks;
}

Networks networks_of(const std::vector<std::string>& texts) {
    Networks all;
    for (const auto& text : texts) std::ranges::copy(parse_networks(text), std::back_inserter(all));
    return joined(std::move(all), {});
}

std::vector<std::string> texts_of(const Networks& networks) {
    std::vector<std::string> texts;
    for (const auto& each : networks) texts.push_back(each.bits == 128 ? each.base.text() : each.text());
    return texts;
}

Networks loopback_networks() {
    return networks_of({"127.0.0.0/8", "::1"});
}

Networks all_networks() {
    return networks_of({"0.0.0.0/0", "::/0"});
}

Networks joined(Networks first, const Networks& second) {
    first.insert(first.end(), second.begin(), second.end());
    std::ranges::sort(first, precedes);
    Networks result;
    for (const auto& each : first)
        if (result.empty() || !encloses(result.back(), each)) result.push_back(each);
    return result;
}

Networks without(const Networks& networks, const Networks& removed) {
    const auto sorted = joined(removed, {});
    Networks result;
    for (const auto& each : joined(networks, {})) add_remainder(each, sorted, result);
    return result;
}

Networks common(const Networks& first, const Networks& second) {
    return without(first, without(first, second));
}

Networks take_open(Networks& networks) {
    const auto open = std::ranges::partition(networks, [](const IpNetwork& each) {
        return each.is_private() || each.bits >= (is_v4(each) ? v4_bits + 8 : 16);
    });
    Networks taken(open.begin(), open.end());
    networks.erase(open.begin(), open.end());
    return taken;
}

}  // namespace waypost::migration
