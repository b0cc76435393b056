// Returns a next hop's addresses one at a time, best first, and makes each DNS lookup only when it is needed.
//
// IPv4 comes before IPv6. MX hosts that are not preferred to this server are skipped (RFC 5321 section 5.1).
#pragma once

#include <deque>

#include "delivery/mail_hosts.hpp"
#include "delivery/settings.hpp"
#include "lib/net/resolver.hpp"
#include "lib/net/tls.hpp"

namespace waypost::delivery {

// The recipient domain's policy requires TLS.
struct TlsRequirement {
    std::string by;                              // "DANE" or "MTA-STS"
    std::optional<net::CertificateCheck> check;  // if empty, the connector's own certificate check applies
    bool operator==(const TlsRequirement&) const = default;
};

struct HostTarget {
    std::string host;  // for SNI and the certificate
    net::Endpoint endpoint;
    std::string label;  // for logs: "mx.example.org:25 [192.0.2.1]"
    std::optional<TlsRequirement> requirement;
};

class HostFinder {
public:
    // `settings` must outlive the finder.
    HostFinder(NextHop hop, std::shared_ptr<net::Resolver> resolver, const Settings& settings)
        : hop_(std::move(hop)), resolver_(std::move(resolver)), settings_(settings) {}

    Async<std::optional<HostTarget>> next();

    // After next() has returned nothing: the failed lookups, and the status if DNS shows that mail is undeliverable.
    const std::vector<std::string>& errors() const { return errors_; }
    std::optional<Status> permanent_failure() const;

    std::function<void(const std::string& name, net::DnsType, const net::DnsAnswer&)> on_answer;

private:
    Async<> list_hosts();
    Async<> replace_by_mail_hosts();
    Async<> stop_at_own_address();
    Async<> look_up_first_host();
    Async<net::DnsAnswer> query(std::string name, net::DnsType type);
    void add(const HostPort& host, const Ip& ip);

    NextHop hop_;
    std::shared_ptr<net::Resolver> resolver_;
    const Settings& settings_;
    bool listed_ = false;
    std::deque<HostPort> hosts_;
    std::vector<unsigned> preferences_;      // of all listed MX hosts
    std::size_t checked_ = 0;                // how many of those are known not to be this server
    net::DnsType family_ = net::DnsType::a;  // the next query for hosts_.front()
    bool host_has_address_ = false;
    std::deque<HostTarget> targets_;
    std::vector<std::string> errors_;
    std::optional<Status> dns_status_;  // cleared when an address is found or a lookup fails temporarily
};

}  // namespace waypost::delivery
