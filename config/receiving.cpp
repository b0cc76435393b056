// Reads listeners, their certificates, [pickup], [limits] and [back_pressure].
#include "config/parts.hpp"

namespace waypost::config {
namespace {

using smtp::ListenerAuth;
using smtp::ListenerTls;

enum class Extension { size, pipelining, eight_bit_mime, smtputf8, chunking, dsn };
constexpr auto names_of(Extension) {
    return words("size", "pipelining", "8bitmime", "smtputf8", "chunking", "dsn");
}
constexpr auto keywords = words("SIZE", "PIPELINING", "8BITMIME", "SMTPUTF8", "CHUNKING", "DSN");

void read_certificates(Section& section, Config& config, KeyLoading keys) {
    std::vector<net::KeyPair> pairs;
    const auto add = [&](Section& own) {
        pairs.push_back(read_key_pair(own, config, pairs.empty() ? "[tls]" : "[[tls.sni]]"));
        if (keys == KeyLoading::all)
            config.receive.certificate = make_tls(own, pairs, [pairs] { return net::TlsContext::for_server(pairs); });
    };
    add(section);
    section.each("sni", "certificate key key_password key_password_file", add);
}

void read_tls(Section& section, receive::ListenerConfig& listener, bool has_certificate) {
    listener.tls = has_certificate ? ListenerTls::starttls : ListenerTls::none;
    section.read("tls", listener.tls, word<ListenerTls>());
    if (listener.tls == ListenerTls::none) return;
    if (!has_certificate) section.fail("tls", "needs a certificate and key under [tls]");
    auto& [oldest, newest, ciphers] = listener.tls_options;
    ciphers = section.find("tls_ciphers", cipher_list()).value_or("");
    section.read("tls_min", oldest, word<TlsVersion>());
    section.read("tls_max", newest, word<TlsVersion>());
    if (newest < oldest) section.fail("tls_max", "is below tls_min");
}

void read_auth(Section& section, receive::ListenerConfig& listener, bool has_logins) {
    listener.auth = has_logins ? ListenerAuth::optional : ListenerAuth::none;
    section.read("auth", listener.auth, word<ListenerAuth>());
    listener.awaits_logins = !has_logins && !section.has("auth");
    section.read("auth_without_tls", listener.auth_without_tls, flag());
    if (!has_logins && (listener.auth != ListenerAuth::none || listener.auth_without_tls))
        section.fail(listener.auth_without_tls ? "auth_without_tls" : "auth", "needs users under [auth]");
    if (listener.auth == ListenerAuth::required && listener.tls == ListenerTls::none && !listener.auth_without_tls)
        section.fail("auth", "is \"required\", but a login needs TLS, or auth_without_tls = true");
}

void read_checks_of_strangers(Section& section, receive::ListenerConfig& listener) {
    section.read_list("enforce", listener.enforce, word<submission::Enforce>());
    listener.verify_senders = !listener.enforce.empty();
    section.read("verify_senders", listener.verify_senders, flag());
    if (!listener.verify_senders && !listener.enforce.empty()) section.fail("enforce", "needs verify_senders = true");
    section.read_list("block_lists", listener.block_lists,
                      from_text<BlockList>("a list's domain, such as \"bl.example.net\" or "
                                           "\"bl.example.net=127.0.0.2,127.0.0.4-127.0.0.7\"",
                                           BlockList::parse, &BlockList::text));
    if (listener.block_lists.size() > 20) section.fail("block_lists", "may have at most 20 lists");
    section.read("greeting_delay", listener.greeting_delay, duration(0ms));
    if (listener.greeting_delay > 1min) section.fail("greeting_delay", "must be at most 1m, or senders give up");
    if (listener.greeting_delay > 0ms && listener.tls == ListenerTls::implicit)
        section.fail("greeting_delay", "cannot go with tls = \"implicit\", where the client speaks first");
}

receive::ListenerConfig read_listener(const Section& top, Section& section, Config& config, TakenNames& names) {
    receive::ListenerConfig listener{.name = unique_name(section, names),
                                     .address = section.require("address", ip_and_port(std::nullopt))};
    if (std::ranges::count(config.receive.listeners, listener.address, &receive::ListenerConfig::address) > 0)
        section.fail("address", "is that of another listener");
    section.read_list("relay_networks", listener.relay_networks, network());
    section.read("clients_only", listener.clients_only, flag());
    section.read_list("proxies", listener.proxies, network());
    read_tls(section, listener, !config.own_certificates.empty());
    read_auth(section, listener, top.has("auth"));
    section.read("protocol_log", listener.protocol_log, flag());
    std::vector<Extension> disabled;
    section.read_some("disable_extensions", disabled, word<Extension>());
    for (const auto each : disabled)
        listener.disabled_extensions.emplace_back(keywords.at(static_cast<std::size_t>(each)));
    read_checks_of_strangers(section, listener);
    config.submission.sanitizes_auth_results |= listener.verify_senders;
    warn_if_open(config, section, "relay_networks", listener.relay_networks);
    warn_if_open(config, section, "proxies", listener.proxies);
    return listener;
}

}  // namespace

void read_receiving(Section& top, Config& config, KeyLoading keys) {
    top.table("tls", "certificate key key_password key_password_file sni", [&](Section& section) {
        if (section.has("certificate") || section.has("key") || section.has("sni"))
            read_certificates(section, config, keys);
    });

    TakenNames names;
    top.each("listener",
             "name address relay_networks clients_only proxies tls tls_min tls_max tls_ciphers auth auth_without_tls "
             "protocol_log "
             "verify_senders enforce block_lists greeting_delay disable_extensions",
             [&](Section& section) { config.receive.listeners.push_back(read_listener(top, section, config, names)); });
    if (config.receive.listeners.empty())
        top.fail("listener", "is missing; add a [[listener]] with a name and an address");
    for (const auto& listener : config.receive.listeners) config.delivery.listeners.push_back(listener.address);
    if (top.has("auth") && std::ranges::none_of(config.receive.listeners, &receive::ListenerConfig::takes_logins))
        config.warnings.push_back(top.place_of("auth") + " has no effect, since a login needs a listener with TLS");

    top.table("sendmail", "users not_users", [&users = config.receive.sendmail_users](Section& section) {
        section.read_some("users", users.only, name());
        section.read_some("not_users", users.except, name());
    });
    top.table("pickup", "directory replay_directory doubled_dots", [&](Section& section) {
        section.read("doubled_dots", config.receive.doubled_dots, flag());
        config.receive.pickup = section.find("directory", path(section.folder())).value_or("");
        config.receive.replay = section.find("replay_directory", path(section.folder())).value_or("");
        if (!config.receive.replay.empty() && config.receive.replay == config.receive.pickup)
            section.fail("replay_directory", "must differ from `directory`");
    });

    top.table("limits",
              "message_size header_size recipients hops errors command_timeout transfer_timeout connections "
              "connections_per_client",
              [&limits = config.submission.limits](Section& section) {
                  section.read("message_size", limits.message_size, message_size());
                  section.read("header_size", limits.header_size, size());
                  section.read("recipients", limits.recipients, number(1, 100'000));
                  section.read("hops", limits.hops, number(1));
                  section.read("errors", limits.errors, number(0));
                  section.read("command_timeout", limits.command_timeout, duration());
                  section.read("transfer_timeout", limits.transfer_timeout, duration());
                  section.read("connections", limits.connections, number(1));
                  section.read("connections_per_client", limits.connections_per_client, number(1));
              });

    top.table("back_pressure", "free_disk memory submission backlog delay",
              [&limits = config.submission.back_pressure](Section& section) {
                  section.read("free_disk", limits.free_disk, size(0));
                  section.read("memory", limits.memory, size());
                  section.read("submission", limits.submission, number(1));
                  section.read("backlog", limits.backlog, number(1));
                  section.read("delay", limits.delay, duration());
              });
}

}  // namespace waypost::config
