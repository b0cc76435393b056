// Where mail goes next, and the settings for delivering it there.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/base/ip.hpp"
#include "lib/base/names.hpp"
#include "lib/base/pattern.hpp"
#include "lib/base/rate.hpp"
#include "lib/base/secret.hpp"
#include "lib/base/tls_version.hpp"
#include "lib/mail/address.hpp"
#include "lib/model/retry_policy.hpp"

namespace waypost {

BOOST_DEFINE_ENUM_CLASS(DeliveryType, smart_host, dns, lmtp, maildir, folders, drop, command, http, graph)

BOOST_DEFINE_ENUM_CLASS(TlsPolicy, none, opportunistic, required, verify, implicit)

// How to handle 8-bit mail when the next hop does not offer 8BITMIME (RFC 6152 section 3).
BOOST_DEFINE_ENUM_CLASS(EightBit, send, convert, fail)

// The defaults are those of RFC 5321 section 4.5.3.2, which sets none for connecting.
struct Timeouts {
    Duration connect = 30s;
    Duration command = 5min;  // also for the greeting
    Duration data_block = 3min;
    Duration data_end = 10min;
};

struct SiteLimits {
    std::size_t max_connections = 0;
    Rate message_rate;
};

// A configured group of mail hosts that share one set of limits.
struct NamedSite {
    std::vector<Pattern> hosts;
    SiteLimits limits;
};

// The delivery settings of a connector or a store, without the routing rules that select it.
struct Transport {
    std::string name;
    DeliveryType type = DeliveryType::dns;
    std::vector<HostPort> hosts;  // smart hosts, or the LMTP server
    std::uint16_t port = 25;      // of MX hosts
    std::filesystem::path path;   // the Maildir root, the drop folder, the LMTP socket, or where a command runs
    TlsPolicy tls = TlsPolicy::opportunistic;
    EightBit eight_bit = EightBit::send;
    std::vector<std::string> defer_on;       // replies that defer the whole queue, such as a provider's quota
    std::vector<std::string> sender_limits;  // replies that defer only the message; overrides `defer_on`
    std::vector<std::string> pace_on;        // those of `defer_on` that only ask for a second's pause
    std::size_t max_connections = 20;
    Timeouts timeouts;
    RetryPolicy retry;
    bool protocol_log = false;
    bool verifies = false;            // whether the host's certificate is verified
    bool is_trusted_by_host = false;  // a provider, or a host that authenticates this server by login or certificate

    std::string ehlo_name;                  // the server's `hostname`, if empty
    std::vector<Ip> source_addresses;       // at most one of each family
    std::optional<Address> dsn_sender;      // for a host that refuses the null sender
    Rate message_rate, recipient_rate;      // for all of the transport's queues together
    std::size_t max_recipients = SIZE_MAX;  // in one message

    std::string overflow;               // the connector that takes the mail beyond those rates
    bool replaces_id_and_date = false;  // as Amazon SES does, which also refuses a second DKIM signature

    bool by_mx = false;                  // the smart hosts are domains, whose MX hosts get the mail
    std::vector<std::string> tls_names;  // the certificate must have one of them; the host's name, if empty
    std::optional<TlsVersion> tls_min;
    std::string tls_ciphers;

    std::vector<std::string> command;                   // with placeholders
    std::map<std::string, std::string> alias_commands;  // for the shell, by mailbox; an empty one discards the mail
    std::string url, url_host;
    Secret secret;  // signs the requests to `url`

    // For delivery by MX.
    bool mta_sts = false, dane = false;
    bool private_addresses = true;
    std::filesystem::path ca_file;  // also verifies the web server of an MTA-STS policy
    Rate site_rate;
    std::vector<NamedSite> sites;

    std::vector<std::string> peers;  // the name of each of `hosts`, if they are servers of the organisation

    bool has_rates() const { return message_rate || recipient_rate; }
    bool has_tls_policies() const { return mta_sts || dane; }
    bool is_peer() const { return !peers.empty(); }
    bool is_on_disk() const {
        return type == DeliveryType::maildir || type == DeliveryType::folders || type == DeliveryType::drop;
    }
    bool speaks_smtp() const { return type <= DeliveryType::lmtp; }
    bool is_store() const { return type >= DeliveryType::lmtp && type != DeliveryType::graph; }
    bool is_relay() const { return type == DeliveryType::smart_host || type == DeliveryType::graph; }
};

struct NextHop {
    std::shared_ptr<const Transport> transport;
    std::string domain;                   // for delivery by MX
    std::vector<std::string> best_hosts;  // the domain's most preferred MX hosts, if known

    std::string queue() const { return domain.empty() ? transport->name : transport->name + '/' + domain; }
    // Domains with the same mail host form one site, and share its connections and limits.
    std::string site() const;
    SiteLimits site_limits() const;

    std::string text() const;  // the domain, hosts or folder
};

}  // namespace waypost
