#include "config/smart_host.hpp"

#include "config/oauth.hpp"
#include "lib/http/url.hpp"

namespace waypost::config {
namespace {

ValueType<Ip> ip() {
    return from_text<Ip>(
        "an IP address of this machine", [](std::string_view text) { return Ip::parse(trim(text)); }, &Ip::text);
}

void read_login(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    const auto password = read_secret_key(section, config, "password", keys);
    const auto user = std::string(trim(section.find("user", text()).value_or("")));
    if ((password ? 1 : 0) + (section.has("oauth") ? 1 : 0) != (user.empty() ? 0 : 1))
        section.fail("user", "goes with one of password_file, password and [connector.oauth]");
    if (transport.type == DeliveryType::graph && password)
        section.fail("user", "needs [connector.oauth], since Graph takes no password");
    if (user.empty() && section.has("secret_expires")) section.fail("secret_expires", "needs a login");
    if (user.empty()) return;
    if (const auto end = section.find("secret_expires",
                                      from_text<Time>("a date in quotes, such as \"2027-06-30\"", parse_time, rfc3339)))
        config.secrets_expire[transport.name] = *end;
    if (transport.hosts.empty()) section.fail("user", "needs smart_hosts, or every domain's MX would get the password");
    bool insecure = false;
    section.read("insecure_login", insecure, flag());
    if (!insecure && transport.tls != TlsPolicy::verify && transport.tls != TlsPolicy::implicit)
        section.fail("tls", "must be \"verify\" or \"implicit\" with a login, unless insecure_login = true");
    if (insecure)
        config.warnings.push_back(section.place_of("insecure_login") + " lets anyone on the way take the login");

    auto& account = config.delivery.accounts[transport.name];
    if (password) account = std::make_shared<SmartHostAccount>(user, password);
    if (password) return;
    const bool by_graph = transport.type == DeliveryType::graph;
    auto* const graph = by_graph ? &config.delivery.graph[transport.name] : nullptr;
    if (by_graph)
        graph->endpoint = read_graph_endpoint(section, config, {.connector = transport.name, .user = user}, keys);
    account = by_graph ? graph->endpoint.account
                       : read_oauth_account(section, config, {.connector = transport.name, .user = user}, keys);
}

void read_host_checks(Section& section, Transport& transport) {
    if (transport.hosts.empty()) section.refuse("lookup_mx tls_name", "needs smart_hosts");
    if (!transport.verifies) section.refuse("tls_name", "has an effect only with tls = \"verify\" or \"implicit\"");
    transport.by_mx = section.find("lookup_mx", flag()).value_or(false);
    transport.tls_min = section.find("tls_min", word<TlsVersion>());
    transport.tls_ciphers = section.find("tls_ciphers", cipher_list()).value_or("");
    std::vector<routing::DomainPattern> names;
    section.read_some("tls_name", names, domains());
    for (const auto& each : names) {
        if (each.text() == "*") section.fail("tls_name", "cannot be \"*\", which any certificate would pass");
        transport.tls_names.push_back(each.text().substr(each.text().starts_with('*') ? 1 : 0));
    }
    // Anyone who can forge an MX record could name a host of their own (RFC 7672 section 1.3.2).
    for (const auto& relay :
         transport.by_mx&& transport.verifies&& names.empty() ? transport.hosts : std::vector<HostPort>())
        transport.tls_names.insert(transport.tls_names.end(), {relay.host, '.' + relay.host});
}

}  // namespace

void read_graph(Section& section, Config& config, Transport& transport) {
    if (transport.type != DeliveryType::graph)
        return section.refuse(graph_keys, "needs preset = \"microsoft365-graph\"");
    section.refuse(
        "smart_hosts port tls certificate key source_address ehlo_name insecure_login lookup_mx tls_name tls_min "
        "tls_ciphers "
        "eight_bit defer_on protocol_log",
        "is for SMTP, and has no effect with Graph");
    auto& graph = config.delivery.graph.at(transport.name);
    graph.user = section.require("user", address());
    graph.drafts = config.folder.graph_drafts() / transport.name;
    graph.endpoint.timeout = transport.timeouts.data_block;
    section.read_some("send_as", graph.send_as, addresses());
    if (section.texts_of("keep_sent") == std::vector<std::string>{"forever"}) {
        section.require("keep_sent", text());
        graph.keep_sent.reset();
    } else {
        section.read("keep_sent", *graph.keep_sent, duration(1s));
    }
    if (transport.max_recipients > 500) section.fail("max_recipients", "is at most 500 with Graph");
    transport.hosts.clear();
    transport.url = graph.endpoint.url;
    transport.url_host = host_in_url(transport.url);
}

void read_identity(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    read_login(section, config, transport, keys);
    read_host_checks(section, transport);
    transport.ehlo_name = section.find("ehlo_name", host_name()).value_or("");
    section.read_some("source_address", transport.source_addresses, ip());
    const auto of_v4 = std::ranges::count_if(transport.source_addresses, &Ip::is_v4);
    if (of_v4 > 1 || std::ssize(transport.source_addresses) - of_v4 > 1)
        section.fail("source_address", "may have one IPv4 and one IPv6 address");
    if (transport.dsn_sender || section.has("dsn_sender"))
        section.read("dsn_sender", transport.dsn_sender ? *transport.dsn_sender : transport.dsn_sender.emplace(),
                     address());
    if (transport.max_recipients != SIZE_MAX || section.has("max_recipients"))
        section.read("max_recipients", transport.max_recipients, number(1));
    section.read("message_rate", transport.message_rate, rate());
    section.read("recipient_rate", transport.recipient_rate, rate());
}

void read_outgoing_tls(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    const auto ca_file = transport.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    if (section.has("ca_file") && !transport.verifies && !transport.mta_sts)
        section.fail("ca_file", "has an effect only with tls = \"verify\" or \"implicit\", or with mta_sts");
    std::vector<net::KeyPair> own;
    if (section.has("certificate") || section.has("key")) {
        if (transport.tls == TlsPolicy::none) section.fail("certificate", "has no effect with tls = \"none\"");
        own.push_back(read_key_pair(section, config, "connector " + transport.name));
    }
    const bool verifies = transport.verifies, by_policy = transport.has_tls_policies();
    if ((!verifies && !by_policy && own.empty()) || keys == KeyLoading::skip) return;
    config.delivery.own_tls[transport.name] = make_tls(section, own, [own, ca_file, verifies, by_policy] {
        auto context = by_policy  ? net::TlsContext::for_peer_checks(ca_file, verifies)
                       : verifies ? net::TlsContext::for_verifying_client(ca_file)
                                  : net::TlsContext::for_client();
        for (const auto& pair : own) context.present(pair);
        return context;
    });
}

}  // namespace waypost::config
