// Settings for outgoing connections: deliveries, probes and callouts.
#pragma once

#include <map>

#include "lib/auth/account.hpp"
#include "lib/graph/api.hpp"
#include "lib/mail/address_pattern.hpp"
#include "lib/mailauth/dkim_signer.hpp"
#include "lib/model/next_hop.hpp"
#include "lib/net/dns_settings.hpp"
#include "lib/net/renewing_tls.hpp"

namespace waypost::delivery {

struct CalloutSettings {
    Duration timeout = 10s;
    Duration cache = 24h, negative_cache = 10min;  // how long an answer is reused
    Duration keep = std::chrono::days(30);         // how long it serves as a fallback while the host is down
    TlsPolicy tls = TlsPolicy::opportunistic;
    Address sender;

    Transport transport_to(const HostPort& host) const {
        return {.name = "[callout]",
                .type = DeliveryType::smart_host,
                .hosts = {host},
                .tls = tls,
                .timeouts = {timeout, timeout},
                .verifies = tls == TlsPolicy::verify || tls == TlsPolicy::implicit};
    }
};

inline std::string callout_label(const HostPort& host) {
    return "callout to " + host.text();
}

struct GraphConnector {
    graph::Endpoint endpoint;
    Address user;
    std::vector<AddressPattern> send_as;     // the senders that use their own mailboxes
    std::optional<Duration> keep_sent = 1h;  // for ever, if empty
    Path drafts;                             // a folder with a record of each draft that may exist
};

struct Settings {
    std::string hostname;
    std::vector<HostPort> listeners;  // to recognise this server among a domain's MX hosts
    net::DnsSettings dns;
    net::TlsContext any_certificate;
    // Both by connector or store name. `own_tls` has those that verify certificates or present their own; the empty
    // name holds the context for peers.
    std::map<std::string, std::shared_ptr<net::RenewingTls>> own_tls;
    std::map<std::string, std::shared_ptr<SmartHostAccount>> accounts;
    std::map<std::string, GraphConnector> graph;
    bool connectivity_log = true;
    CalloutSettings callout;
    std::vector<DkimSelector> dkim;
    Path sts_policies;  // the folder of cached MTA-STS policies

    net::TlsContext tls_for(const Transport& transport) const {
        const auto found = own_tls.find(transport.is_peer() ? "" : transport.name);
        return found == own_tls.end() ? any_certificate : found->second->current();
    }

    SmartHostAccount* account_of(const Transport& transport) const {
        const auto found = accounts.find(transport.name);
        return found == accounts.end() ? nullptr : found->second.get();
    }
};

}  // namespace waypost::delivery
