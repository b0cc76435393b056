#include "config/parts.hpp"

#include <sys/un.h>

#include <ranges>

#include "lib/http/url.hpp"

namespace waypost::config {
namespace {

ValueType<std::string> one_of(std::string_view noun, const std::vector<std::string>& names) {
    const auto parse = [names](std::string_view text) {
        const auto found = std::ranges::find_if(names, std::bind_front(iequals, trim(text)));
        return found == names.end() ? std::nullopt : std::optional(*found);
    };
    const auto known = names.empty() ? "there is none" : fmt::format("{}", fmt::join(names, ", "));
    return from_text<std::string>(fmt::format("the name of a {} ({})", noun, known), parse, std::identity{});
}

}  // namespace

void warn_if_open(Config& config, const Section& section, std::string_view key,
                  const std::vector<IpNetwork>& networks) {
    if (std::ranges::any_of(networks, [](const IpNetwork& each) { return each.text().ends_with("/0"); }))
        config.warnings.push_back(section.place_of(key) +
                                  " lets everyone who can reach this listener send mail anywhere");
}

Secret read_secret_key(Section& section, Config& config, const std::string& key, KeyLoading keys) {
    const auto file_key = key + "_file";
    Secret given{section.find(key, secret()).value_or(""), section.find(file_key, path(section.folder())).value_or("")};
    if (section.has(key) && section.has(file_key)) section.fail(file_key, "cannot go with " + key);
    if (!given.file.empty()) config.secret_files.push_back(given.file);
    if (section.has(key) && section.is_literal(key)) config.secret_files.push_back(absolute(section.file()));
    try {
        if (keys == KeyLoading::all) given.read();
    } catch (const std::runtime_error& failure) {
        // Do not print the path: the environment variable may hold the secret itself by mistake.
        if (!section.is_literal(file_key)) section.fail(file_key, "does not name a file with a line that can be read");
        section.fail(file_key, fmt::format("is unusable: {}", failure.what()));
    }
    return given;
}

Secret read_signing_secret(Section& section, Config& config, KeyLoading keys) {
    auto given = read_secret_key(section, config, "secret", keys);
    if (!given) section.fail("secret_file", "or secret must be given, to sign with; `openssl rand -hex 20` makes one");
    return given;
}

net::KeyPair read_key_pair(Section& section, Config& config, std::string owner) {
    const auto certificate = section.require("certificate", path(section.folder()));
    const net::KeyPair pair{certificate, section.find("key", path(section.folder())).value_or(certificate),
                            read_secret_key(section, config, "key_password", KeyLoading::skip)};
    config.secret_files.push_back(pair.key);
    config.own_certificates.push_back({std::move(owner), pair});
    return pair;
}

std::shared_ptr<net::RenewingTls> make_tls(const Section& section, std::vector<net::KeyPair> pairs,
                                           std::function<net::TlsContext()> make) {
    try {
        return std::make_shared<net::RenewingTls>(std::move(pairs), std::move(make));
    } catch (const std::runtime_error& failure) {
        const auto is_about = [&](std::string_view what) {
            return std::string_view(failure.what()).find(what) != std::string_view::npos;
        };
        section.fail(is_about("certificate's key")         ? "key"
                     : is_about("certificate authorities") ? "ca_file"
                                                           : "certificate",
                     fmt::format("is unusable: {}", failure.what()));
    }
}

std::string unique_name(Section& section, TakenNames& taken) {
    auto given = section.require("name", name());
    if (!taken.insert(lower(given)).second) section.fail("name", fmt::format("\"{}\" is already taken", given));
    return given;
}

TakenNames reserved_queue_names() {
    TakenNames names;
    for (const auto name : {submission_queue, unreachable_queue, poison_queue, removed_queue, delivered_queue,
                            handover_connector, folders_queue})
        names.insert(lower(name));
    return names;
}

std::string read_store(Section& section, const Config& config) {
    const auto& table = config.queues.categorizer.table;
    std::string wanted = table.stores.empty() ? "" : table.stores.front()->name;
    section.read("store", wanted, name());
    if (const auto store = table.store(wanted)) return store->name;
    if (!config.organization.topology.is_alone()) return wanted;
    std::vector<std::string_view> known;
    known.reserve(table.stores.size());
    for (const auto& each : table.stores) known.emplace_back(each->name);
    section.fail("store", fmt::format("names \"{}\", but there is no such store{}", wanted, suggestion(wanted, known)));
}

net::ServiceAddress read_service_address(Section& section, std::string_view key) {
    const auto given = section.require(key, text());
    for (const auto* prefix : {"inet:", "inet6:", "unix:", "local:"})
        if (given.starts_with(prefix))
            section.fail(key, fmt::format("is written without \"{}\", as \"host:port\" or a socket's path", prefix));
    if (given.find(':') != std::string::npos && given.find('/') == std::string::npos)
        return {section.require(key, host(std::nullopt)), {}};
    auto socket = section.require(key, path(section.folder()));
    if (socket.native().size() >= sizeof(sockaddr_un::sun_path)) section.fail(key, "is too long a path for a socket");
    return {std::nullopt, std::move(socket)};
}

ValueType<std::string> cipher_list() {
    const auto parse = [](const std::string& list) {
        return net::TlsOptions::are_ciphers(list) ? std::optional(list) : std::nullopt;
    };
    return from_text<std::string>("a list of OpenSSL's that has a cipher, such as \"ECDHE+AESGCM:!SHA1\"", parse,
                                  std::identity{});
}

ValueType<std::string> web_url() {
    const auto parse = [](std::string_view text) {
        const bool fits = (istarts_with(text, "https://") || istarts_with(text, "http://")) &&
                          printable(text) == text && text.find(' ') == std::string_view::npos;
        return fits ? std::optional(std::string(text)) : std::nullopt;
    };
    const auto show = [](const std::string& url) {
        return fmt::format("{}://{}/(hidden)", split_once(url, ':').first, host_in_url(url));
    };
    return from_text<std::string>("a URL that begins with https:// or http://", parse, show);
}

void warn_if_plain_http(Config& config, const Section& section, std::string_view key, const std::string& url) {
    const auto host = HostPort::parse(host_in_url(url), 80);
    if (!host) section.fail(key, "has no valid host");
    const auto ip = Ip::parse(host->host);
    if (istarts_with(url, "http:") && host->host != "localhost" && !(ip && ip->is_loopback()))
        config.warnings.push_back(section.place_of(key) + " has no TLS, so anyone on the way can read what is sent");
}

ValueType<std::string> listener_name(const Config& config, std::vector<std::string> others) {
    std::vector<std::string> names;
    std::ranges::transform(config.receive.listeners, std::back_inserter(names), &receive::ListenerConfig::name);
    names.insert(names.end(), others.begin(), others.end());
    return one_of("listener", names);
}

ValueType<std::string> connector_name(const Config& config) {
    constexpr std::size_t max_listed = 20;
    const auto& connectors = config.queues.categorizer.table.connectors;
    std::vector<std::string> names;
    for (const auto& connector : connectors | std::views::take(max_listed)) names.push_back(connector.transport->name);
    if (connectors.size() > max_listed) names.emplace_back("and more");
    const auto parse = [&connectors](std::string_view text) {
        const auto* found = connectors.named(trim(text));
        return found == nullptr ? std::nullopt : std::optional(found->transport->name);
    };
    return from_text<std::string>(one_of("connector", names).expected, parse, std::identity{});
}

}  // namespace waypost::config
