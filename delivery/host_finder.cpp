#include "delivery/host_finder.hpp"

#include <fmt/format.h>

#include <random>
#include <ranges>

#include "lib/net/interfaces.hpp"
#include "lib/net/run_lookups.hpp"
#include "lib/net/stream.hpp"

namespace waypost::delivery {
namespace {

constexpr std::size_t max_addresses = 8;  // per host and address family, so that other hosts are tried too

std::uint32_t random_seed() {
    thread_local std::minstd_rand generator(std::random_device{}());
    return static_cast<std::uint32_t>(generator());
}

// The addresses at which a connection to `port` would reach a listener of this server.
std::vector<IpNetwork> own_networks(const std::vector<HostPort>& listeners, std::uint16_t port) {
    std::vector<IpNetwork> networks;
    for (const auto& listener : listeners) {
        const auto bound = Ip::parse(listener.host);
        if (!bound || listener.port != port) continue;
        networks.push_back({*bound});
        if (bound != Ip{} && bound != Ip::parse("0.0.0.0")) continue;
        networks.push_back(*IpNetwork::parse("127.0.0.0/8"));
        for (const auto& ip : net::interface_addresses())
            if (ip.is_v4() || !bound->is_v4()) networks.push_back({ip});
    }
    return networks;
}

}  // namespace

Async<std::optional<HostTarget>> HostFinder::next() {
    if (!std::exchange(listed_, true)) co_await list_hosts();
    while (targets_.empty() && !hosts_.empty()) {
        if (checked_ + hosts_.size() == preferences_.size()) co_await stop_at_own_address();
        if (!hosts_.empty()) co_await look_up_first_host();
    }
    if (targets_.empty()) co_return std::nullopt;
    auto target = std::move(targets_.front());
    targets_.pop_front();
    co_return target;
}

std::optional<Status> HostFinder::permanent_failure() const {
    return dns_status_ && dns_status_->permanent() ? dns_status_ : std::nullopt;
}

Async<> HostFinder::list_hosts() {
    const Transport& transport = *hop_.transport;
    hosts_.assign(transport.hosts.begin(), transport.hosts.end());
    if (transport.type == DeliveryType::lmtp && hosts_.empty())
        targets_.push_back({"localhost", *net::unix_endpoint(transport.path), transport.path.string()});
    if (transport.by_mx) co_await replace_by_mail_hosts();
    if (transport.type != DeliveryType::dns) co_return;
    if (const auto ip = literal_address(hop_.domain)) co_return hosts_.push_back({ip->text(), transport.port});

    const auto found =
        mail_hosts(hop_.domain, co_await query(hop_.domain, net::DnsType::mx), settings_.hostname, random_seed());
    dns_status_ = found ? found->no_address_status : found.error();
    if (!found) co_return errors_.push_back(found.error().text);
    for (const auto& name : found->names) hosts_.push_back({name, transport.port});
    preferences_ = found->preferences;
}

// A fault in a smart host's DNS is one of the set-up, so it never returns mail.
Async<> HostFinder::replace_by_mail_hosts() {
    for (const auto& relay : std::exchange(hosts_, {})) {
        if (Ip::parse(relay.host)) {
            hosts_.push_back(relay);
            continue;
        }
        const auto found =
            mail_hosts(relay.host, co_await query(relay.host, net::DnsType::mx), settings_.hostname, random_seed());
        if (!found) errors_.push_back(found.error().text);
        for (const auto& name : found ? found->names : std::vector<std::string>()) hosts_.push_back({name, relay.port});
    }
}

// If this server is among the hosts of the next preference, drops them and all later hosts (RFC 5321 section 5.1).
Async<> HostFinder::stop_at_own_address() {
    const bool are_best = checked_ == 0;
    const auto count = static_cast<std::size_t>(std::ranges::count(preferences_, preferences_.at(checked_)));
    checked_ += count;
    const auto port = hop_.transport->port;
    const auto own = own_networks(settings_.listeners, port);
    // Behind NAT, only DNS has this server's public address. Another server may share it, so a match proves no loop.
    const bool asks_own_name = !are_best && (port == 25 || !own.empty());
    if (own.empty() && !asks_own_name) co_return;

    std::string self;
    net::DnsLookups dns;
    co_await net::run_lookups(resolver_, dns, [&] {
        const auto equals = hosts_ | std::views::take(count);
        std::vector families{net::DnsType::a};
        if (!std::ranges::all_of(own, &Ip::is_v4, &IpNetwork::base)) families.push_back(net::DnsType::aaaa);
        for (const auto family : families) {
            for (const auto& host : equals) dns.expect(host.host, family);
            if (asks_own_name) dns.expect(settings_.hostname, family);
        }
        for (const auto family : families) {
            const auto by_name = asks_own_name ? dns.ask(settings_.hostname, family).addresses : std::vector<Ip>();
            for (const auto& host : equals)
                for (const auto& ip : dns.ask(host.host, family).addresses)
                    if (any_contains(own, ip) || std::ranges::count(by_name, ip) > 0) self = host.host;
        }
    });
    if (self.empty()) co_return;
    hosts_.clear();
    dns_status_ = are_best ? std::optional(mail_loop(hop_.domain, self)) : std::nullopt;
    errors_.push_back(are_best ? dns_status_->text : fmt::format("the next mail host, {}, is this server", self));
}

// IPv4 first: large providers hold IPv6 senders to stricter rules, and a broken IPv6 route costs a timeout.
Async<> HostFinder::look_up_first_host() {
    const HostPort host = hosts_.front();
    if (family_ == net::DnsType::a) {
        host_has_address_ = false;
        if (const auto ip = Ip::parse(host.host)) {
            add(host, *ip);
        } else if (hop_.domain.empty()) {
            for (const auto& listed : net::Resolver::in_hosts_file(host.host)) add(host, listed);
        }
        if (host_has_address_) co_return hosts_.pop_front();
    }
    auto answer = co_await query(host.host, family_);
    if (answer.addresses.size() > max_addresses) {
        std::ranges::shuffle(answer.addresses, std::minstd_rand(random_seed()));
        answer.addresses.resize(max_addresses);
    }
    for (const auto& ip : answer.addresses) add(host, ip);

    const bool failed = answer.kind == net::DnsAnswer::Kind::failed;
    const bool last = family_ == net::DnsType::aaaa || answer.kind == net::DnsAnswer::Kind::no_such_domain;
    if (failed) dns_status_.reset();
    if (!host_has_address_ && (failed || last)) {
        auto error =
            fmt::format("{}: {}", host.text(),
                        failed ? "the address lookup failed: " + answer.error : "the name has no address in DNS");
        if (errors_.empty() || !errors_.back().starts_with(host.text() + ':')) errors_.push_back(std::move(error));
    }
    family_ = last ? net::DnsType::a : net::DnsType::aaaa;
    if (last) hosts_.pop_front();
}

Async<net::DnsAnswer> HostFinder::query(std::string name, net::DnsType type) {
    auto answer = co_await resolver_->query(name, type);
    if (on_answer) on_answer(name, type, answer);
    co_return answer;
}

void HostFinder::add(const HostPort& host, const Ip& ip) {
    host_has_address_ = true;
    dns_status_.reset();
    const auto label = Ip::parse(host.host) ? host.text() : fmt::format("{} [{}]", host.text(), ip.text());
    const Transport& transport = *hop_.transport;
    if (!transport.private_addresses && IpNetwork{ip}.is_private())
        return errors_.push_back(label + " is a private address, which `private_addresses` forbids");
    if (!transport.is_peer()) return targets_.push_back({host.host, net::tcp_endpoint(ip, host.port), label});
    const auto& name = transport.peers.at(
        static_cast<std::size_t>(std::ranges::find(transport.hosts, host) - transport.hosts.begin()));
    targets_.push_back({name, net::tcp_endpoint(ip, host.port), name == host.host ? label : name + " at " + label});
}

}  // namespace waypost::delivery
