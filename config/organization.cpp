// Reads [[server]], [organization], [routing] and [[group_connector]].
#include "config/parts.hpp"
#include "lib/net/signature.hpp"

namespace waypost::config {
namespace {

using routing::Advertisement;
using routing::AdvertKind;
using routing::LocalTopology;

BOOST_DEFINE_ENUM_CLASS(MailKind, ordinary, system)

void read_server(Section& section, LocalTopology& topology) {
    routing::ServerEntry server{lower(section.require("name", host_name()))};
    server.group = lower(section.find("group", name()).value_or(server.name));
    server.address = section.require("address", host(std::nullopt));
    if (std::ranges::count(topology.servers, server.name, &routing::ServerEntry::name) > 0)
        section.fail("name", "is that of another server");
    if (std::ranges::count(topology.servers, server.address, &routing::ServerEntry::address) > 0)
        section.fail("address", "is that of another server");
    topology.servers.push_back(std::move(server));
}

std::string read_group(Section& section, std::string_view key, const LocalTopology& topology) {
    auto group = lower(section.require(key, text()));
    if (topology.members_of(group).empty())
        section.fail(key, fmt::format("names \"{}\", but no [[server]] is in that group", printable(group)));
    return group;
}

std::vector<std::string> read_members(Section& section, std::string_view key, const LocalTopology& topology,
                                      const std::string& group) {
    auto names = topology.members_of(group);
    section.read_some(key, names, host_name());
    for (auto& each : names) {
        const auto* server = topology.find(each);
        if (server == nullptr || server->group != group)
            section.fail(key, fmt::format("names {}, which is no [[server]] of group {}", each, group));
        each = server->name;
    }
    return names;
}

// One entry configures both of its groups, so that all servers can share a file.
void read_group_connector(Section& section, Config& config, TakenNames& names) {
    LocalTopology& topology = config.organization.topology;
    Advertisement link{
        .kind = AdvertKind::group, .name = unique_name(section, names), .server = topology.server, .cost = 1};
    const auto from = section.has("from") ? read_group(section, "from", topology) : topology.group;
    link.to = read_group(section, "to", topology);
    if (link.to == from) section.fail("to", "is the group that the connector leaves");
    topology.linked_groups.insert({from, link.to});
    auto local = read_members(section, "local_bridgeheads", topology, from);
    auto remote = read_members(section, "remote_bridgeheads", topology, link.to);
    section.read("cost", link.cost, number(1));
    section.read("max_message_size", link.max_message_size, size());
    section.read("min_priority", link.least_priority, word<Priority>());
    std::vector kinds{MailKind::ordinary, MailKind::system};
    section.read_some("kinds", kinds, word<MailKind>());
    link.ordinary = std::ranges::count(kinds, MailKind::ordinary) > 0;
    link.system = std::ranges::count(kinds, MailKind::system) > 0;
    auto max_connections = topology.to_peers.max_connections;
    section.read("max_connections", max_connections, number(1, 1000));
    bool one_way = false;
    section.read("one_way", one_way, flag());

    if (link.to == topology.group && !one_way) {
        link.to = from;
        std::swap(local, remote);
    }
    if (std::ranges::count(local, topology.server) == 0) return;
    const auto transport = topology.transport_to(link.name, remote);
    transport->max_connections = max_connections;
    link.hosts = remote;
    topology.links[link.name] = transport;
    topology.adverts.push_back(std::move(link));
}

void read_etcd(Section& section, Config& config, KeyLoading keys, const Path& ca_file, const net::KeyPair& own) {
    auto& etcd = config.organization.etcd;
    section.read_some("endpoints", etcd.endpoints, text());
    for (auto& url : etcd.endpoints) {
        while (url.ends_with('/')) url.pop_back();
        const auto place = HostPort::parse(url.substr(url.find("://") == std::string::npos ? 0 : url.find("://") + 3));
        if (!place || !(url.starts_with("https://") || url.starts_with("http://")))
            section.fail(
                "endpoints",
                fmt::format("has \"{}\", but each must be like \"https://etcd1.example.com:2379\"", printable(url)));
        if (url.starts_with("http://"))
            config.warnings.push_back(fmt::format("{} has {}, so whoever reaches that can reroute the group's mail",
                                                  section.place_of("endpoints"), url));
    }
    etcd.ca_file = section.find("ca_file", path(section.folder())).value_or(ca_file);
    etcd.own =
        section.has("certificate") || section.has("key") ? read_key_pair(section, config, "[organization.etcd]") : own;
    etcd.user = section.find("user", text()).value_or("");
    etcd.password = [secret = read_secret_key(section, config, "password", keys)] { return secret.read(); };
    if (section.has("user") != (section.has("password") || section.has("password_file")))
        section.fail("user", "and a password or password_file go together");
    section.read("lease", etcd.lease, duration(2s));
}

void read_shadow(Section& section, cluster::Settings& settings) {
    auto& shadow = settings.shadow;
    section.read("enabled", shadow.enabled, flag());
    section.read("on_failure", shadow.on_failure, word<cluster::WithoutCopy>());
    section.read("takeover_after", shadow.takeover_after, duration());
    section.read("return_wait", shadow.return_wait, duration());
    // Each member prefers the next by name, which spreads the copies.
    auto holders = settings.other_members();
    std::ranges::rotate(holders, std::ranges::upper_bound(holders, settings.topology.server));
    if (shadow.enabled && holders.empty()) section.fail("enabled", "needs a second [[server]] in this server's group");
    if (holders.empty()) return;
    const auto transport_to = [&](const std::vector<std::string>& servers, std::string_view name) {
        auto transport = settings.topology.transport_to(fmt::format("{}{}", shadow_queue_prefix, name), servers);
        transport->timeouts = {3s, 10s, 10s, 30s};  // a client is waiting
        return transport;
    };
    shadow.holders = transport_to(holders, "");
    for (const auto& holder : holders) shadow.each_holder[holder] = transport_to({holder}, holder);
}

void read_membership(Section& section, Config& config, KeyLoading keys, const HostPort& address) {
    auto& settings = config.organization;
    const auto ca_file = section.require("ca_file", path(section.folder()));
    const auto own = read_key_pair(section, config, "[organization]");
    if (keys != KeyLoading::skip)
        config.delivery.own_tls[""] =
            make_tls(section, {own}, [ca_file, own] { return net::TlsContext::mutual(ca_file, own); });
    if (keys == KeyLoading::all) {
        if (!net::CertificateInfo::of(own, settings.topology.server).has_name)
            section.fail("certificate",
                         fmt::format("does not name {}, so no other server would accept it", settings.topology.server));
        const auto tls = config.delivery.own_tls.at("")->current();
        if (const auto trusted = net::SignedData::open(tls, net::sign(tls, "test")); !trusted)
            config.warnings.push_back(fmt::format("{} is no use with this ca_file: {}", section.place_of("certificate"),
                                                  trusted.error().text));
    }

    if (!section.has("listen") && !Ip::parse(address.host))
        section.fail("listen", "is missing; it is needed when this server's address is a name");
    const auto listen = section.find("listen", ip_and_port(address.port)).value_or(address);
    for (const auto& listener : config.receive.listeners)
        if (listener.address == listen || iequals(listener.name, peer_listener))
            section.fail("listen",
                         fmt::format("needs an address and a name of its own, but [[listener]] {} has one of them",
                                     listener.name));
    receive::ListenerConfig listener{.name = std::string(peer_listener),
                                     .address = listen,
                                     .tls = smtp::ListenerTls::implicit,
                                     .tls_options = {TlsVersion::v1_3},
                                     .for_peers = true};
    section.read("protocol_log", listener.protocol_log, flag());
    config.receive.listeners.push_back(std::move(listener));

    if (section.has("preferred_master"))
        settings.preferred_master =
            read_members(section, "preferred_master", settings.topology, settings.topology.group).front();
    section.table("etcd",
                  "endpoints ca_file certificate key key_password key_password_file user password password_file lease",
                  [&](Section& etcd) { read_etcd(etcd, config, keys, ca_file, own); });
    if (!settings.has_etcd() && !settings.other_members().empty())
        section.fail("etcd",
                     fmt::format("needs endpoints, since group {} has several servers", settings.topology.group));
    section.table("shadow", "enabled on_failure takeover_after return_wait",
                  [&](Section& shadow) { read_shadow(shadow, settings); });
}

template <class Item, class Text>
std::vector<std::string> texts_of(const std::vector<Item>& items, Text text) {
    std::vector<std::string> texts;
    std::ranges::transform(items, std::back_inserter(texts), text);
    return texts;
}

void advertise(const categorizer::Categorizer& own, LocalTopology& topology) {
    for (const auto& connector : own.table.connectors) {
        Advertisement advert{.name = connector.transport->name,
                             .server = topology.server,
                             .cost = connector.cost,
                             .max_message_size = connector.max_message_size,
                             .senders = texts_of(connector.senders, &AddressPattern::text),
                             .hosts = texts_of(connector.transport->hosts, &HostPort::text),
                             .enabled = connector.enabled};
        if (connector.advertised) advert.domains = texts_of(connector.domains, &routing::DomainPattern::text);
        topology.adverts.push_back(std::move(advert));
    }
    for (const auto& store : own.table.stores)
        topology.adverts.push_back(
            {.kind = AdvertKind::store, .name = store->name, .server = topology.server, .domains = {"*"}});
    for (const auto& domain : own.directory->domains())
        if (domain.type == categorizer::DomainType::authoritative)
            topology.adverts.push_back({.kind = AdvertKind::domain,
                                        .name = domain.name.text(),
                                        .server = topology.server,
                                        .domains = {domain.name.text()}});
}

}  // namespace

void read_servers(Section& top, Config& config) {
    LocalTopology& topology = config.organization.topology;
    topology.server = topology.group = lower(config.hostname);
    top.each("server", "name group address", [&](Section& section) { read_server(section, topology); });
    std::ranges::sort(topology.servers, {}, &routing::ServerEntry::name);
    const auto own = std::ranges::find(topology.servers, topology.server, &routing::ServerEntry::name);
    if (own != topology.servers.end()) topology.group = own->group;
    if ((top.has("organization") || !topology.is_alone()) && own == topology.servers.end())
        top.fail("server", fmt::format("needs an entry for this server, whose hostname is {}", topology.server));
    if (!topology.is_alone() && !top.has("organization"))
        top.fail("organization", "is missing; it names the certificates with which servers meet");
}

void read_organization(Section& top, Config& config, KeyLoading keys) {
    auto& settings = config.organization;
    LocalTopology& topology = settings.topology;
    top.table("routing", "state_change_delay suppress_state_changes probe_interval", [&](Section& section) {
        section.read("state_change_delay", settings.damping.delay, duration(0ms));
        section.read("suppress_state_changes", settings.damping.suppress, flag());
        section.read("probe_interval", settings.probe_interval, duration());
    });
    config.queues.wait_for_peer = std::max<Duration>(settings.damping.delay, 15s);
    advertise(config.queues.categorizer, topology);

    topology.to_peers.type = DeliveryType::smart_host;
    topology.to_peers.tls = TlsPolicy::implicit;
    topology.to_peers.verifies = true;
    topology.to_peers.retry = config.queues.retry;
    // A peer defers a message while the two link-state tables differ, which rarely lasts long.
    topology.to_peers.retry.message_interval = std::min<Duration>(config.queues.retry.message_interval, 5s);
    if (!topology.is_alone())
        top.table(
            "organization",
            "ca_file certificate key key_password key_password_file listen protocol_log preferred_master etcd shadow",
            [&](Section& section) { read_membership(section, config, keys, topology.find(topology.server)->address); });

    auto names = reserved_queue_names();
    for (const auto& connector : config.queues.categorizer.table.connectors)
        names.insert(lower(connector.transport->name));
    for (const auto& store : config.queues.categorizer.table.stores) names.insert(lower(store->name));
    top.each("group_connector",
             "name from to cost local_bridgeheads remote_bridgeheads one_way max_message_size min_priority kinds "
             "max_connections",
             [&](Section& section) {
                 if (topology.is_alone()) section.fail("to", "needs an [organization] and its [[server]] entries");
                 read_group_connector(section, config, names);
             });
}

}  // namespace waypost::config
