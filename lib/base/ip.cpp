#include "lib/base/ip.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <bit>

#include "lib/base/text.hpp"

namespace waypost {

constexpr std::array<unsigned char, 12> v4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr unsigned v4_prefix_bits = 96;

std::optional<Ip> Ip::parse(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) return std::nullopt;
    const std::string terminated(text);
    Ip ip;
    std::ranges::copy(v4_prefix, ip.bytes.begin());
    if (inet_pton(AF_INET, terminated.c_str(), &ip.bytes[v4_prefix.size()]) == 1) return ip;
    if (inet_pton(AF_INET6, terminated.c_str(), ip.bytes.data()) == 1) return ip;
    return std::nullopt;
}

bool Ip::is_v4() const {
    return std::equal(v4_prefix.begin(), v4_prefix.end(), bytes.begin());
}

bool Ip::is_loopback() const {
    return is_v4() ? bytes[v4_prefix.size()] == 127 : *this == parse("::1");
}

std::string Ip::text() const {
    if (is_v4()) return fmt::format("{}.{}.{}.{}", bytes[12], bytes[13], bytes[14], bytes[15]);
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    return inet_ntop(AF_INET6, bytes.data(), buffer.data(), buffer.size());
}

std::string Ip::literal() const {
    return fmt::format("[{}{}]", is_v4() ? "" : "IPv6:", text());
}

std::string Ip::reversed() const {
    if (is_v4()) return fmt::format("{}.{}.{}.{}", bytes[15], bytes[14], bytes[13], bytes[12]);
    auto nibbles = fmt::format("{:02x}", fmt::join(bytes, ""));
    std::ranges::reverse(nibbles);
    return fmt::to_string(fmt::join(nibbles, "."));
}

std::string Ip::reverse_name() const {
    return reversed() + (is_v4() ? ".in-addr.arpa" : ".ip6.arpa");
}

std::optional<IpNetwork> IpNetwork::parse(std::string_view text) {
    const auto [address, length] = split_once(text, '/');
    const auto ip = Ip::parse(address);
    if (!ip) return std::nullopt;
    if (address.size() == text.size()) return IpNetwork{*ip};
    const unsigned skipped = address.find(':') == std::string_view::npos ? v4_prefix_bits : 0;
    const auto bits = parse_number<unsigned>(length);
    if (!bits || *bits > 128 - skipped) return std::nullopt;
    if (ip->is_v4() && *bits + skipped < v4_prefix_bits) return std::nullopt;  // e.g. ::ffff:192.0.2.0/24
    return IpNetwork{*ip, *bits + skipped};
}

std::vector<IpNetwork> IpNetwork::covering(std::string_view text) {
    if (const auto one = parse(text)) return {*one};
    const auto [from, to] = split_once(text, '-');
    const auto first = Ip::parse(trim(from)), last = Ip::parse(trim(to));
    if (!first || !last || *last < *first || first->is_v4() != last->is_v4()) return {};
    std::vector<IpNetwork> blocks;
    const auto add = [&](const auto& self, IpNetwork block) -> void {
        Ip top = block.base, upper_half = block.base;
        for (unsigned bit = block.bits; bit < 128; ++bit) top.bytes.at(bit / 8) |= 0x80U >> (bit % 8);
        if (top < *first || *last < block.base) return;
        if (*first <= block.base && top <= *last) return blocks.push_back(block);
        upper_half.bytes.at(block.bits / 8) |= 0x80U >> (block.bits % 8);
        self(self, {block.base, block.bits + 1});
        self(self, {upper_half, block.bits + 1});
    };
    add(add, {{}, 0});
    return blocks;
}

bool IpNetwork::is_private() const {
    static const auto ranges = [] {
        std::vector<IpNetwork> all;
        for (const auto* text : {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
                                 "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
                                 "::/96", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"})
            all.push_back(*parse(text));
        return all;
    }();
    Ip target = base;
    // A NAT64 gateway forwards to the IPv4 address in the last 32 bits (RFC 6052 section 2.1).
    static const auto translated = *parse("64:ff9b::/96");
    if (bits >= v4_prefix_bits && translated.contains(base)) std::ranges::copy(v4_prefix, target.bytes.begin());
    return std::ranges::any_of(ranges, [&](auto& range) { return range.bits <= bits && range.contains(target); });
}

IpNetwork IpNetwork::masked() const {
    IpNetwork result = *this;
    for (unsigned bit = bits; bit < 128; ++bit) result.base.bytes.at(bit / 8) &= ~(0x80U >> (bit % 8));
    return result;
}

std::optional<IpNetwork> IpNetwork::with_mask(const Ip& base, const Ip& mask) {
    std::uint32_t ones = 0;
    for (const auto byte : std::span(mask.bytes).last(4)) ones = (ones << 8U) | byte;
    if (!base.is_v4() || !mask.is_v4() || std::countl_one(ones) != std::popcount(ones)) return std::nullopt;
    return IpNetwork{base, v4_prefix_bits + static_cast<unsigned>(std::popcount(ones))};
}

bool IpNetwork::contains(const Ip& ip) const {
    if (ip.is_v4() && bits < v4_prefix_bits) return false;  // ::/0 does not match IPv4 clients
    const unsigned whole = bits / 8, rest = bits % 8;
    return std::equal(base.bytes.begin(), base.bytes.begin() + whole, ip.bytes.begin()) &&
           (rest == 0 || (base.bytes.at(whole) ^ ip.bytes.at(whole)) >> (8 - rest) == 0);
}

bool any_contains(const std::vector<IpNetwork>& networks, const Ip& ip) {
    return std::ranges::any_of(networks, [&](const IpNetwork& network) { return network.contains(ip); });
}

std::string IpNetwork::text() const {
    if (bits == 128) return base.text();
    return fmt::format("{}/{}", base.text(), base.is_v4() ? bits - v4_prefix_bits : bits);
}

std::optional<HostPort> HostPort::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
    std::string_view host = text, rest;
    if (text.starts_with('[')) {
        if (text.find(']') == std::string_view::npos) return std::nullopt;
        std::tie(host, rest) = split_once(text.substr(1), ']');
    } else if (!Ip::parse(text)) {
        host = split_once(text, ':').first;
        rest = text.substr(host.size());
    }
    if (!rest.empty() && rest[0] != ':') return std::nullopt;
    const auto port = rest.empty() ? default_port : parse_number<std::uint16_t>(rest.substr(1));
    if (host.empty() || !port || *port == 0) return std::nullopt;
    return HostPort{std::string(host), *port};
}

std::string HostPort::text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace waypost
