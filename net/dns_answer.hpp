#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/ip.hpp"
#include "base/names.hpp"
#include "base/time.hpp"

namespace waypost::net {

enum class DnsType { a, aaaa, mx };
constexpr auto names_of(DnsType) {
    return words("A", "AAAA", "MX");
}

int wire_type(DnsType type);

struct MxRecord {
    unsigned preference = 0;
    std::string host;  // in lower case; empty for the root, as in a null MX
};

struct DnsAnswer {
    enum class Kind { answered, no_such_domain, failed };  // only `failed` may change by waiting

    Kind kind = Kind::failed;
    std::string error;
    std::vector<std::string> aliases;  // the CNAME targets that were followed, in order
    std::vector<Ip> addresses;
    std::vector<MxRecord> mail_hosts;
    Duration ttl{};
    bool authenticated = false;  // the AD bit (RFC 4035 section 3.2.3)

    bool empty() const { return addresses.empty() && mail_hosts.empty(); }
    std::string text() const;
};

// Follows CNAMEs from `name` as far as the response goes, and ignores records about any other name.
DnsAnswer parse_dns_response(std::span<const unsigned char> response, std::string name, DnsType type);

}  // namespace waypost::net
