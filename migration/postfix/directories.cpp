// Converts LDAP and socketmap tables (ldap_table(5), socketmap_table(5)).
#include <fmt/format.h>
#include <re2/re2.h>

#include "migration/postfix/recipients.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

std::vector<std::string> list_in(const Table& table, const std::string& key) {
    const auto value = table.value_of(key);
    const auto parts = words_of(value);
    return {parts.begin(), parts.end()};
}

std::vector<std::string> ldap_servers(const Table& table) {
    auto servers = list_in(table, "server_host");
    if (servers.empty()) servers.emplace_back("localhost");
    for (auto& each : servers) {
        if (each.ends_with('/')) each.pop_back();
        if (each.find("://") != std::string::npos) continue;
        if (each.find(':') == std::string::npos && table.find("server_port") != nullptr)
            each += ':' + table.value_of("server_port");
        each.insert(0, "ldap://");
    }
    return servers;
}

std::string obstacle_in(const Table& table, const DirectoryUse& use) {
    const auto format = table.value_of("result_format") + table.value_of("result_filter");
    if (iequals(table.value_of("bind"), "sasl"))
        return "binds by SASL; give it a bind_dn and a bind_pw, and import again";
    if (table.value_of("search_base").find('%') != std::string::npos)
        return "has a search_base that depends on the address; give it a fixed one";
    if (RE2::PartialMatch(table.value_of("query_filter"), "%[^sud]"))
        return "has a query_filter with more than %s, %u and %d";
    if (use.has_aliases && !format.empty() && format != "%s")
        return "has a result_format, but an attribute must hold the whole address";
    return "";
}

void add_ldap(const Parameters& main, const Table& table, const Origin& origin, const DirectoryUse& use) {
    Draft& draft = main.site.draft;
    const auto filter =
        table.find("query_filter") != nullptr ? table.value_of("query_filter") : "(mailacceptinggeneralid=%s)";
    const bool is_windows =
        RE2::PartialMatch(filter, "(?i)proxyAddresses|sAMAccountName|userPrincipalName|userAccountControl");
    const auto servers = ldap_servers(table);
    auto domains = list_in(table, "domain");
    std::erase_if(domains, [&](auto& each) { return std::ranges::count(use.domains, lower(each)) == 0; });
    auto& block = draft.add_named("directory", Path(table.name).stem().string(), origin)
                      .set("preset", is_windows ? "active-directory" : "openldap")
                      .set("servers", servers)
                      .set("base", table.value_of("search_base").c_str())
                      .set("filter", filter.c_str())
                      .set("domains", domains.empty() ? use.domains : domains);
    if (servers.front().starts_with("ldap:") && !iequals(table.value_of("start_tls"), "yes"))
        block.set("tls", "none", "as before");
    if (const auto* file = table.find("tls_ca_cert_file"); file != nullptr && block.find("tls") == nullptr)
        if (const auto text = main.site.read(file->value, file->origin))
            block.set("ca_file", draft.add_file("authorities.pem", {*text}).c_str(), "", file->origin);
    if (!table.value_of("bind_dn").empty() && !iequals(table.value_of("bind"), "no"))
        block.set("bind_dn", table.value_of("bind_dn").c_str())
            .set("password_file",
                 draft.add_file(Draft::name_of(block) + ".password", {table.value_of("bind_pw") + '\n', true}).c_str());
    if (use.has_aliases) {
        auto results = list_in(table, "result_attribute");
        if (results.empty() && table.find("special_result_attribute") == nullptr) results.emplace_back("maildrop");
        // An entry's own address needs no forwarding.
        std::erase_if(results, [](auto& each) { return iequals(each, "mail"); });
        block.set("forward_attributes", results).set("member_attributes", list_in(table, "special_result_attribute"));
    } else if (use.store.empty()) {
        block.set("resolve", false);
    }
    if (!use.store.empty()) block.set("store", use.store.c_str());

    for (const auto& entry : table.entries) {
        const bool is_used = RE2::FullMatch(entry.key,
                                            "server_(host|port)|search_base|query_filter|domain|start_tls|tls_ca_cert_"
                                            "file|bind(_dn|_pw)?|(special_)?result_attribute");
        if (entry.key == "tls_cert" || entry.key == "tls_key" || (entry.key == "scope" && entry.value != "sub")) {
            draft.report.unsupported(
                entry.origin, "a directory is searched at any depth, with a simple bind; narrow its filter if need be");
        } else {
            draft.report.add(entry.origin, is_used ? Outcome::converted : Outcome::not_needed,
                             "see the [[directory]] " + Draft::name_of(block));
        }
    }
}

}  // namespace

bool add_directory(const Parameters& main, const Table& table, const Origin& origin, const DirectoryUse& use) {
    if (table.kind == Table::Kind::socketmap) {
        const auto& [address, map, place, is_negated] = table.entries.front();
        auto& block = main.site.draft.add_named("directory", map, origin)
                          .set("socketmap", main.service_address(address).c_str())
                          .set("map", map.c_str())
                          .set("holds", use.has_aliases ? "aliases" : "recipients")
                          .set("domains", use.domains);
        if (!use.store.empty()) block.set("store", use.store.c_str());
        return true;
    }
    const auto obstacle = obstacle_in(table, use);
    if (obstacle.empty()) add_ldap(main, table, origin, use);
    if (!obstacle.empty()) main.site.report.unsupported(origin, fmt::format("{} {}", table.name, obstacle));
    return obstacle.empty();
}

}  // namespace waypost::migration::postfix
