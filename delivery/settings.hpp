#pragma once

#include <map>

#include "model/next_hop.hpp"
#include "net/dns_settings.hpp"
#include "net/tls.hpp"

namespace waypost::delivery {

struct Settings {
    std::string hostname;
    net::DnsSettings dns;
    net::TlsContext any_certificate;
    std::map<std::string, net::TlsContext> verifying;  // by connector or store
    bool connectivity_log = true;

    const net::TlsContext& tls_for(const Outlet& outlet) const {
        const auto found = verifying.find(outlet.name);
        return found == verifying.end() ? any_certificate : found->second;
    }
};

}  // namespace waypost::delivery
