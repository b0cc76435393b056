// The keys of a Postfix access table (access(5)) as Waypost's networks and patterns.
#pragma once

#include "lib/base/ip.hpp"

namespace waypost {

// An address, a network, or the first octets of one, such as "192.0.2" or "2001:db8:1".
std::optional<IpNetwork> access_network(std::string_view key);

// "ann@" is that user anywhere, and ".example.org" the subdomains. With `has_subdomains`, so is "example.org".
std::vector<std::string> access_patterns(std::string_view key, bool has_subdomains);

// Postfix tries a key with a higher value first: an address, its domain, the parents of that, then the user.
int access_specificity(std::string_view key);

}  // namespace waypost
