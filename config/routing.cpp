// Reads stores and connectors, and the retry, timeout and DNS settings that they start from.
#include "config/presets.hpp"
#include "config/smart_host.hpp"
#include "delivery/command_store.hpp"
#include "lib/http/url.hpp"

namespace waypost::config {
namespace {

void read_retry(Section& parent, RetryPolicy& retry) {
    parent.table(
        "retry",
        "glitch_count glitch_interval intervals local_interval message_interval directory_interval delay_notice expiry",
        [&](Section& section) {
            section.read("glitch_count", retry.glitch_count, number(0));
            section.read("glitch_interval", retry.glitch_interval, duration());
            section.read_list("intervals", retry.intervals, duration());
            if (retry.intervals.empty()) section.fail("intervals", "needs at least one duration");
            section.read("local_interval", retry.local_interval, duration());
            section.read("message_interval", retry.message_interval, duration());
            section.read("directory_interval", retry.directory_interval, duration());
            section.read("delay_notice", retry.delay_notice, duration());
            section.read("expiry", retry.expiry, duration());
        });
}

void read_timeouts(Section& parent, Timeouts& timeouts) {
    parent.table("timeouts", "connect command data_block data_end", [&](Section& section) {
        section.read("connect", timeouts.connect, duration());
        section.read("command", timeouts.command, duration());
        section.read("data_block", timeouts.data_block, duration());
        section.read("data_end", timeouts.data_end, duration());
    });
}

constexpr std::string_view by_mx_keys = "mta_sts dane private_addresses site_rate site";

void read_by_mx(Section& section, const Config& config, Transport& transport) {
    if (transport.type != DeliveryType::dns)
        return section.refuse(by_mx_keys, "is for delivery by MX, and cannot go with smart_hosts");
    transport.mta_sts = transport.tls != TlsPolicy::none;
    transport.dane = transport.mta_sts && config.delivery.dns.validating;
    section.read("mta_sts", transport.mta_sts, flag());
    section.read("dane", transport.dane, flag());
    if (transport.dane && !config.delivery.dns.validating)
        section.fail("dane", "needs a resolver that checks DNSSEC, and validating = true under [dns]");
    if (transport.has_tls_policies() && transport.tls == TlsPolicy::none)
        section.fail("tls", "cannot be \"none\" with mta_sts or dane");
    section.read("private_addresses", transport.private_addresses, flag());
    section.read("site_rate", transport.site_rate, rate());
    section.each("site", "hosts max_connections message_rate", [&](Section& inner) {
        auto& [hosts, limits] =
            transport.sites.emplace_back(NamedSite{{}, {transport.max_connections, transport.site_rate}});
        inner.read_some("hosts", hosts, pattern(Pattern::Extent::whole));
        if (hosts.empty()) inner.fail("hosts", "is missing; it names mail hosts, such as \"*.mx.example.net\"");
        inner.read("max_connections", limits.max_connections, number(1, transport.max_connections));
        inner.read("message_rate", limits.message_rate, rate());
    });
}

void read_dns(Section& section, Config& config) {
    auto& dns = config.delivery.dns;
    section.read_list("servers", dns.servers, ip_and_port(53));
    section.read("timeout", dns.timeout, duration());
    section.read("validating", dns.validating, flag());
    // The path to a validating resolver must be secure (RFC 7672 section 2.1.1).
    if (dns.validating &&
        std::ranges::any_of(dns.servers, [](auto& each) { return !IpNetwork{*Ip::parse(each.host)}.is_private(); }))
        config.warnings.push_back(section.place_of("validating") +
                                  " trusts a resolver across the Internet, where anyone on the way can forge answers");
}

class TransportReader {
public:
    TransportReader(Config& config, KeyLoading keys, const Timeouts& timeouts)
        : config_(config), keys_(keys), timeouts_(timeouts) {}

    std::shared_ptr<const Transport> store(Section& section) {
        auto transport = make_transport(section);
        read_destination(section, *transport);
        read_shared_keys(section, *transport);
        if (transport->type != DeliveryType::http) read_outgoing_tls(section, config_, *transport, keys_);
        return transport;
    }

    routing::Connector connector(Section& section) {
        auto transport = make_transport(section);
        routing::Connector result{transport};
        const bool is_internal = read_preset(section, *transport, result);
        section.read_list("domains", result.domains, domains());
        if (is_internal && std::ranges::count(result.domains, "*", &routing::DomainPattern::text) > 0)
            section.fail("domains", "must list your own domains, since High Volume Email delivers to no other");
        if (is_internal) internal_only_.insert(transport->name);
        if (!section.has("domains")) section.fail("domains", "is missing; [\"*\"] stands for every domain");
        section.read_some("senders", result.senders, addresses());
        section.read("cost", result.cost, number(0));
        section.read("port", transport->port, number(1, UINT16_MAX));
        section.read_list("smart_hosts", transport->hosts, host(transport->port));
        if (section.has("smart_hosts") && transport->hosts.empty())
            section.fail("smart_hosts", "is empty; to deliver by MX, leave the key out");
        if (transport->type != DeliveryType::graph)
            transport->type = transport->hosts.empty() ? DeliveryType::dns : DeliveryType::smart_host;
        section.read("max_message_size", result.max_message_size, size());
        section.read("enabled", result.enabled, flag());
        if (section.has("advertise")) section.read("advertise", result.advertised, flag());
        read_shared_keys(section, *transport);
        read_identity(section, config_, *transport, keys_);
        transport->is_trusted_by_host =
            !transport->hosts.empty() && (section.has("preset") || section.has("user") || section.has("certificate"));
        read_by_mx(section, config_, *transport);
        read_outgoing_tls(section, config_, *transport, keys_);
        read_graph(section, config_, *transport);
        for (const auto& smart_host : transport->hosts) warn_about(section, *transport, smart_host);
        transport->overflow = section.find("overflow", name()).value_or("");
        if (section.has("overflow") && !transport->has_rates())
            section.fail("overflow", "needs a message_rate or a recipient_rate");
        if (section.has("overflow")) overflows_.emplace_back(transport, section.place_of("overflow"));
        return result;
    }

    // Call once all connectors have been read.
    void check_overflows() const {
        for (const auto& [transport, place] : overflows_) {
            const auto* other = config_.queues.categorizer.table.connector(transport->overflow);
            const auto* fault =
                other == nullptr                      ? "is no connector"
                : !other->transport->overflow.empty() ? "has an overflow itself"
                : internal_only_.contains(other->transport->name) &&
                        std::ranges::count(config_.queues.categorizer.table.connector(transport->name)->domains, "*",
                                           &routing::DomainPattern::text) > 0
                    ? "delivers only within your organisation"
                    : nullptr;
            if (fault != nullptr)
                throw ConfigError(fmt::format("{} names {}, which {}", place, transport->overflow, fault));
        }
    }

private:
    void read_destination(Section& section, Transport& store) {
        const auto kinds = words("maildir", "lmtp", "drop", "command", "url");
        if (std::ranges::count_if(kinds, [&](auto key) { return section.has(key); }) != 1)
            section.fail("maildir", "or else one of lmtp, drop, command and url must be given, but only one");
        if (!section.has("url")) section.refuse("secret secret_file", "has no effect without url");
        store.tls = TlsPolicy::none;
        if (section.has("max_recipients")) section.read("max_recipients", store.max_recipients, number(1));
        if (section.has("lmtp")) {
            store.type = DeliveryType::lmtp;
            auto [server, socket] = read_service_address(section, "lmtp");
            if (server) store.hosts = {*server};
            store.path = std::move(socket);
            return;
        }
        store.max_connections = 8;
        if (section.has("command")) {
            store.type = DeliveryType::command;
            store.path = section.folder();
            section.read_some("command", store.command, text());
            section.load("command", [&] { delivery::check_placeholders(store.command); });
        } else if (section.has("url")) {
            store.type = DeliveryType::http;
            store.url = section.require("url", web_url());
            store.url_host = host_in_url(store.url);
            warn_if_plain_http(config_, section, "url", store.url);
            store.secret = read_signing_secret(section, config_, keys_);
            store.ca_file = section.find("ca_file", path(section.folder())).value_or("");
        } else {
            store.type = section.has("drop") ? DeliveryType::drop : DeliveryType::maildir;
            store.path = section.require(name_of(store.type), path(section.folder()));
            if (store.path == config_.receive.pickup || store.path == config_.receive.replay)
                section.fail(name_of(store.type), "is a folder of [pickup], so mail would loop");
        }
    }

    void warn_about(const Section& section, const Transport& transport, const HostPort& smart_host) {
        const auto warn = [&](std::string_view what) {
            config_.warnings.push_back(
                fmt::format("{} has {}, {}", section.place_of("smart_hosts"), smart_host.text(), what));
        };
        if (smart_host.port == 465 && transport.tls != TlsPolicy::implicit)
            warn("but that port usually needs tls = \"implicit\"");
        if (std::ranges::count(config_.receive.listeners, smart_host, &receive::ListenerConfig::address) > 0)
            warn("which is this server itself, so mail would loop");
    }

    std::shared_ptr<Transport> make_transport(Section& section) {
        return std::make_shared<Transport>(
            Transport{.name = unique_name(section, names_), .timeouts = timeouts_, .retry = config_.queues.retry});
    }

    void read_shared_keys(Section& section, Transport& transport) {
        section.read("max_connections", transport.max_connections, number(1, 1000));
        section.read("tls", transport.tls, word<TlsPolicy>());
        section.read("eight_bit", transport.eight_bit, word<EightBit>());
        const auto preset_replies = transport.defer_on;
        section.read_list("defer_on", transport.defer_on, text());
        if (section.has("defer_on")) std::ranges::copy(preset_replies, std::back_inserter(transport.defer_on));
        if (std::ranges::count(transport.defer_on, "") > 0)
            section.fail("defer_on", "has an empty entry, which would match every reply");
        section.read("protocol_log", transport.protocol_log, flag());
        read_retry(section, transport.retry);
        read_timeouts(section, transport.timeouts);
        transport.verifies = transport.tls == TlsPolicy::verify || transport.tls == TlsPolicy::implicit;
    }

    Config& config_;
    KeyLoading keys_;
    Timeouts timeouts_;
    TakenNames names_ = reserved_queue_names();
    std::set<std::string> internal_only_;
    std::vector<std::pair<std::shared_ptr<const Transport>, std::string>> overflows_;  // with the key's place
};

}  // namespace

void read_routing(Section& top, Config& config, KeyLoading keys) {
    read_retry(top, config.queues.retry);
    Timeouts timeouts;
    read_timeouts(top, timeouts);
    config.organization.topology.to_peers.timeouts = timeouts;
    top.table("dns", "servers timeout validating", [&](Section& section) { read_dns(section, config); });
    config.delivery.sts_policies = config.folder.sts_policies();
    if (keys != KeyLoading::skip) config.delivery.any_certificate = net::TlsContext::for_client();

    TransportReader reader(config, keys, timeouts);
    auto& table = config.queues.categorizer.table;
    const std::string shared = " max_connections tls ca_file eight_bit defer_on protocol_log retry timeouts";
    top.each("store", "name maildir lmtp drop command url secret secret_file max_recipients" + shared,
             [&](Section& section) { table.stores.push_back(reader.store(section)); });
    top.each(
        "connector",
        fmt::format("name domains senders cost smart_hosts port max_message_size enabled advertise overflow {} {} {}{}",
                    smart_host_keys, graph_keys, by_mx_keys, shared),
        [&](Section& section) { table.connectors.add(reader.connector(section)); });
    reader.check_overflows();
}

}  // namespace waypost::config
