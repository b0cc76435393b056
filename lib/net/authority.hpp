// Makes certificates: the organisation's own authority, and those for OAuth. Failures throw std::runtime_error.
#pragma once

#include "lib/net/tls.hpp"

namespace waypost::net {

struct PemPair {
    std::string certificate, key;
};

PemPair make_authority(Time expires);

// Issues a server and client certificate for a server or an etcd member. Each name is a DNS name or an IP address.
PemPair issue_certificate(const KeyPair& authority, const std::vector<std::string>& names, Time expires);

PemPair make_oauth_certificate(const std::string& hostname, Time expires);  // self-signed, with an RSA key

}  // namespace waypost::net
