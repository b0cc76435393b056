// IP addresses, networks and host:port pairs as values, so that configuration and policy do not depend on Asio.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waypost {

// An IPv4 address is stored in IPv4-mapped form, so a client has the same address on an IPv4 and on an IPv6 socket.
struct Ip {
    std::array<unsigned char, 16> bytes{};

    static std::optional<Ip> parse(std::string_view text);
    bool is_v4() const;
    bool is_loopback() const;
    std::string text() const;
    std::string literal() const;       // [192.0.2.1] or [IPv6:2001:db8::1] (RFC 5321 section 4.1.3)
    std::string reversed() const;      // 1.2.0.192, or the IPv6 nibbles, for block lists and reverse zones
    std::string reverse_name() const;  // the name of its PTR record
    auto operator<=>(const Ip&) const = default;
};

struct IpNetwork {
    Ip base;
    unsigned bits = 128;  // the prefix length in the mapped form, so 120 for an IPv4 /24

    static std::optional<IpNetwork> parse(std::string_view text);   // 192.0.2.0/24, 2001:db8::/32 or one address
    static std::vector<IpNetwork> covering(std::string_view text);  // also 192.0.2.10-192.0.2.40; empty if invalid
    static std::optional<IpNetwork> with_mask(const Ip& base, const Ip& mask);  // as in 255.255.255.0
    IpNetwork masked() const;  // with the lowest of its addresses as `base`
    bool contains(const Ip& ip) const;
    bool is_private() const;  // the whole network is loopback, private or otherwise not routed on the Internet
    std::string text() const;
    auto operator<=>(const IpNetwork&) const = default;
};

bool any_contains(const std::vector<IpNetwork>& networks, const Ip& ip);

struct HostPort {
    std::string host;  // a name, or an address without brackets
    std::uint16_t port = 0;

    static std::optional<HostPort> parse(std::string_view text, std::optional<std::uint16_t> default_port = {});
    std::string text() const;
    auto operator<=>(const HostPort&) const = default;
};

}  // namespace waypost
