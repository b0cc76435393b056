// Converts the parameters of Postfix's SMTP client, and the TLS settings that it shares with the server.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "migration/postfix/routes.hpp"
#include "migration/postfix/syntax.hpp"
#include "migration/smart_hosts.hpp"

namespace waypost::migration::postfix {
namespace {

// Returns the first host as Postfix names it in its tables.
std::string set_hosts(Block& connector, const Parameters& smtp, const std::string& next_hop) {
    const auto standard = port_named(smtp.get("smtp_tcp_port")).value_or(25);
    if (standard != 25) connector.set("port", standard);
    smtp.converted("smtp_tcp_port", "a connector's port");
    std::vector<std::string> hosts;
    std::string first;
    bool by_mx = false;
    for (const auto written : words_of(next_hop)) {
        std::string bracketed, plain, service;
        RE2::FullMatch(std::string(written), R"((?:\[(?i:ipv6:)?([^\]]+)\]|([^:]+))(?::(\w+))?)", &bracketed, &plain,
                       &service);
        const HostPort host{bracketed + plain, service.empty() ? standard : port_named(service).value_or(0)};
        hosts.push_back(host.host.empty() ? std::string(written.substr(written.rfind('@') + 1)) + " (malformed)"
                        : host.port == 25 && standard == 25 && host.host.find(':') == std::string::npos ? host.host
                                                                                                        : host.text());
        by_mx |= !plain.empty() && !Ip::parse(plain) && plain != "localhost";
        if (first.empty()) first = host.host;
    }
    connector.set("smart_hosts", hosts);
    const bool has_dns = !smtp.flag("disable_dns_lookups") && smtp.get("smtp_dns_support_level") != "disabled";
    if (by_mx && has_dns) connector.set("lookup_mx", true, "the name had no brackets, so its MX hosts get the mail");
    smtp.converted("disable_dns_lookups smtp_dns_support_level", "decides lookup_mx and dane");
    return first;
}

const Table::Entry* first_entry(const std::vector<const Table*>& tables, const std::vector<std::string>& keys) {
    for (const auto& key : keys)
        for (const auto* table : tables)
            if (const auto* entry = key.empty() ? nullptr : table->find(key)) return entry;
    return nullptr;
}

std::string security_level(const Parameters& smtp) {
    if (auto level = lower(smtp.get("smtp_tls_security_level")); !level.empty()) return level;
    if (smtp.flag("smtp_enforce_tls")) return smtp.flag("smtp_tls_enforce_peername") ? "verify" : "encrypt";
    return smtp.flag("smtp_use_tls") ? "may" : "none";
}

void set_tls(Block& connector, const Parameters& smtp, const std::string& policy, const Origin& origin) {
    const auto attributes = words_of(policy);
    const auto level = attributes.empty() ? security_level(smtp) : lower(attributes.front());
    const bool by_mx = connector.find("smart_hosts") == nullptr;
    if (smtp.flag("smtp_tls_wrappermode")) {
        connector.set("tls", "implicit");
    } else if (level == "none") {
        connector.set("tls", "none", "as before; without this line, STARTTLS is used where offered");
    } else if (level == "encrypt") {
        connector.set("tls", "required");
    } else if (level == "dane" && by_mx) {
        connector.set("dane", true);
        smtp.site.draft.table("dns").set("validating", true,
                                         "as Postfix did, trust the system's resolver to check DNSSEC");
    } else if (level != "may" && level != "dane") {
        connector.set("tls", "verify");
        if (level != "verify" && level != "secure")
            smtp.site.report.unsupported(
                origin,
                level + " has no counterpart, so the certificate is verified; put it or its authority in ca_file");
    }
    smtp.converted(
        "smtp_tls_security_level smtp_use_tls smtp_enforce_tls smtp_tls_enforce_peername smtp_tls_wrappermode "
        "smtp_tls_policy_maps",
        "a connector's tls");
    if (level == "none") return;
    if (by_mx) connector.set("mta_sts", false, "as before; without this line, domains' MTA-STS policies are followed");
    set_tls_options(connector, smtp, level == "may" || level == "dane" ? "smtp_tls" : "smtp_tls_mandatory");

    std::vector<std::string> names;
    for (const auto attribute : attributes)
        for (const auto name : split(attribute.starts_with("match=") ? attribute.substr(6) : "", ':'))
            if (name.find('.') != std::string_view::npos)
                names.push_back((name.starts_with('.') ? "*" : "") + std::string(name));
    if (!names.empty()) connector.set("tls_name", json::value(json_list(names)), "", origin);

    const auto chain = smtp.list("smtp_tls_chain_files");
    const auto name = chain.empty() ? "smtp_tls_cert_file" : "smtp_tls_chain_files";
    if (smtp.get(name).empty()) return;
    const auto files = chain.empty() ? std::vector{smtp.get(name), smtp.get("smtp_tls_key_file")} : chain;
    if (const auto file = usable_key_file(smtp, name, files, "client.pem"))
        connector.set("certificate", file->c_str(), "", smtp.origin(name));
    smtp.converted("smtp_tls_cert_file smtp_tls_key_file smtp_tls_chain_files", "a connector's certificate");
}

void set_authorities(Block& connector, const Parameters& smtp) {
    const auto* tls = connector.find("tls");
    const auto file = smtp.get("smtp_tls_CAfile");
    if (tls == nullptr || (tls->value != "verify" && tls->value != "implicit") || file.empty()) return;
    if (RE2::PartialMatch(
            file, R"(/(ca-bundle[\w.]*|ca-certificates\.crt|ca-root-nss\.crt|tls-ca-bundle\.pem|ssl/cert\.pem)$)"))
        return smtp.not_needed("smtp_tls_CAfile", "the system's authorities are the default");
    if (const auto text = smtp.site.read(file, smtp.origin("smtp_tls_CAfile")))
        connector.set("ca_file", smtp.site.draft.add_file("authorities.pem", {*text}).c_str(), "",
                      smtp.origin("smtp_tls_CAfile"));
    smtp.converted("smtp_tls_CAfile", "a connector's ca_file");
}

void set_login(Block& connector, const Parameters& smtp, const std::string& next_hop, const std::string& host,
               const std::vector<std::string>& senders) {
    constexpr auto name = "smtp_sasl_password_maps";
    if (!smtp.flag("smtp_sasl_auth_enable")) return smtp.not_needed(name, "smtp_sasl_auth_enable is off");
    smtp.converted("smtp_sasl_auth_enable", "a connector's user and password_file");
    if (host.empty()) return smtp.not_needed(name, "a login is sent only to a smart host");
    std::vector<std::string> keys;
    if (!senders.empty() && smtp.flag("smtp_sender_dependent_authentication"))
        keys = {senders.front(), '@' + senders.front().substr(senders.front().rfind('@') + 1)};
    keys.insert(keys.end(), {host, next_hop, std::string(words_of(next_hop).front())});
    const auto tables = smtp.tables(name);
    const auto* entry = first_entry(tables, keys);
    if (entry == nullptr) {
        if (std::ranges::any_of(tables, [](auto* each) {
                return each->kind == Table::Kind::ldap || each->kind == Table::Kind::socketmap;
            }))
            smtp.unsupported(name, "such a table cannot be listed; give each connector its user and password_file");
        if (std::ranges::all_of(tables, &Table::is_readable))
            return smtp.not_needed(name, "has no login for " + next_hop);
        connector.comment = "Its login could not be read. Add user and password_file, or import again with the table.";
        return;
    }
    if (lower(smtp.get("smtp_sasl_mechanism_filter")).find("xoauth2") != std::string::npos)
        return smtp.unsupported("smtp_sasl_mechanism_filter",
                                "give the connector a [connector.oauth]; see jobs/smart-hosts.md");
    const auto [user, password] = split_once(entry->value, ':');
    const auto* tls = connector.find("tls");
    add_login(smtp.site.draft, connector,
              {std::string(user), std::string(password), tls == nullptr || tls->value != "none"}, smtp.origin(name));
}

}  // namespace

void describe_connector(Block& connector, const Parameters& smtp, const std::string& next_hop,
                        const std::vector<std::string>& senders, std::string policy) {
    const auto host = set_hosts(connector, smtp, next_hop);
    const auto* own_policy = first_entry(smtp.tables("smtp_tls_policy_maps"), {next_hop});
    if (own_policy != nullptr) policy = own_policy->value;
    set_tls(connector, smtp, policy,
            own_policy != nullptr ? own_policy->origin
            : policy.empty()      ? smtp.origin("smtp_tls_security_level")
                                  : connector.origin);
    set_login(connector, smtp, next_hop, host, senders);
    set_authorities(connector, smtp);
    if (!smtp.flag("disable_mime_output_conversion"))
        connector.set("eight_bit", "convert", "as Postfix did for a host without 8BITMIME");
    smtp.converted("disable_mime_output_conversion", "a connector's eight_bit");
    if (smtp.get("smtp_helo_name") != smtp.get("myhostname"))
        connector.set("ehlo_name", smtp.get("smtp_helo_name").c_str(), "", smtp.origin("smtp_helo_name"));
    smtp.converted("smtp_helo_name", "a connector's ehlo_name");
    auto sources = smtp.list("smtp_bind_address");
    std::ranges::copy(smtp.list("smtp_bind_address6"), std::back_inserter(sources));
    std::erase_if(sources, [](auto& each) { return each == "0.0.0.0" || each == "::"; });
    if (!sources.empty())
        connector.set("source_address", json::value(json_list(sources)),
                      "the old server's; change it if this one has another", smtp.origin("smtp_bind_address"));
    smtp.converted("smtp_bind_address smtp_bind_address6", "a connector's source_address");
}

void set_tls_options(Block& block, const Parameters& parameters, const std::string& prefix) {
    constexpr auto theirs = words("tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"), ours = words("1.0", "1.1", "1.2", "1.3");
    const bool is_server = prefix.starts_with("smtpd");
    const auto protocols = lower(parameters.get(prefix + "_protocols"));
    const auto rules = words_of(protocols, ", :\t");
    const auto is_allowed = [&](std::string_view version) {
        bool has_choice = false, is_chosen = false;
        for (const auto rule : rules) {
            if (rule == '!' + std::string(version) || (rule.starts_with(">=") && version < rule.substr(2)) ||
                (rule.starts_with("<=") && version > rule.substr(2)))
                return false;
            has_choice |= is_letter(rule.front());
            is_chosen |= rule == version;
        }
        return !has_choice || is_chosen;
    };
    std::vector<std::string_view> allowed;
    for (std::size_t i = 0; i < theirs.size(); ++i)
        if (is_allowed(theirs.at(i))) allowed.push_back(ours.at(i));
    const auto origin = parameters.origin(prefix + "_protocols");
    // A connector's own minimum is 1.0 for opportunistic TLS, and otherwise 1.2.
    const bool is_lenient = !is_server && !prefix.ends_with("mandatory");
    if (!allowed.empty() && (is_server ? allowed.front() != "1.2" : allowed.front() > (is_lenient ? "1.0" : "1.2")))
        block.set("tls_min", json::string(allowed.front()),
                  allowed.front() < "1.2" ? "as before; without this line, 1.2" : "", origin);
    if (!allowed.empty() && is_server && allowed.back() != "1.3")
        block.set("tls_max", json::string(allowed.back()), "", origin);
    parameters.converted(prefix + "_protocols", "tls_min");

    const auto grade = parameters.get(prefix + "_ciphers"), own_list = fmt::format("tls_{}_cipherlist", grade);
    const auto exclusions = std::string(is_server ? "smtpd" : "smtp") + "_tls_exclude_ciphers";
    auto ciphers =
        grade.find(':') != std::string::npos ? grade : fmt::to_string(fmt::join(parameters.list(own_list), ":"));
    if (ciphers.empty() && (grade == "high" || !parameters.get(exclusions).empty()))
        ciphers = grade == "high" ? "HIGH" : "HIGH:MEDIUM";
    if (ciphers.empty()) return;
    for (const auto& each : parameters.list(exclusions)) ciphers += ":!" + each;
    block.set("tls_ciphers", ciphers.c_str(), "", parameters.origin(prefix + "_ciphers"));
    parameters.converted(fmt::format("{}_ciphers {} {}", prefix, exclusions, own_list), "tls_ciphers");
}

std::optional<std::string> usable_key_file(const Parameters& parameters, std::string_view name,
                                           const std::vector<std::string>& paths, std::string_view wish) {
    std::string text;
    for (const auto& path : paths) {
        const auto part = parameters.site.read(path, parameters.origin(name));
        if (!part) return std::nullopt;
        if (text.find(*part) == std::string::npos) text += *part + '\n';
    }
    for (const auto& [known, file] : parameters.site.draft.files)
        if (file.text == text) return known;
    return parameters.site.draft.add_file(wish, {text, true});
}

}  // namespace waypost::migration::postfix
