#include "receive/directory_login.hpp"

#include <fmt/ranges.h>

#include "lib/auth/users_file.hpp"

namespace waypost::receive {
namespace {

constexpr auto naming_attributes = words("sAMAccountName", "uid", "mail");

Result<std::vector<LdapEntry>> search_by_name(const AuthSettings& settings, std::string_view name) {
    const auto& directory = settings.directory->settings();
    LdapQuery query{directory.base, LdapQuery::Scope::subtree, filter_with(settings.filter, escape_for_filter(name)),
                    directory.schema.address_attributes};
    query.attributes.insert(query.attributes.end(), naming_attributes.begin(), naming_attributes.end());
    query.attributes.insert(query.attributes.end(), {"userPrincipalName", "userAccountControl", "accountExpires",
                                                     "pwdAccountLockedTime", "nsAccountLock"});
    return settings.directory->pool().search({&query, 1});
}

// Returns corp.example.com for a DN that ends in DC=corp,DC=example,DC=com.
std::string dns_domain_of(std::string_view dn) {
    std::vector<std::string_view> labels;
    for (const auto part : split(dn, ','))
        istarts_with(trim(part), "dc=") ? labels.push_back(trim(part).substr(3)) : labels.clear();
    return lower(fmt::to_string(fmt::join(labels, ".")));
}

// Active Directory lists its forest's domains under CN=Partitions. For other directories the first DNS label is used.
Result<std::string> netbios_name_of(LdapPool& pool, const std::string& dns_domain) {
    const LdapQuery root{.attributes = {"configurationNamingContext"}};
    const auto server = pool.search({&root, 1});
    if (!server) return server.error();
    const auto contexts = server->empty() ? std::span<const std::string>() : server->front().values(root.attributes[0]);
    if (contexts.empty()) return std::string(split_once(dns_domain, '.').first);
    const LdapQuery partition{"CN=Partitions," + contexts.front(),
                              LdapQuery::Scope::one,
                              fmt::format("(&(nETBIOSName=*)(dnsRoot={}))", escape_for_filter(dns_domain)),
                              {"nETBIOSName"}};
    const auto found = pool.search({&partition, 1});
    if (!found) return found.error();
    const auto names = found->empty() ? std::span<const std::string>() : found->front().values("nETBIOSName");
    return names.empty() ? std::string() : fold_case(names.front());
}

Result<bool> is_in_domain(const AuthSettings& settings, const LdapEntry& entry, std::string_view domain) {
    const auto dns_domain = dns_domain_of(entry.dn);
    if (domain.empty() || domain == settings.domain || domain == dns_domain) return true;
    const auto netbios = netbios_name_of(settings.directory->pool(), dns_domain);
    if (!netbios) return netbios.error();
    return domain == *netbios;
}

// An entry has one login, whichever of its names was typed. Otherwise limits and blocks could be evaded.
LoginIdentity identity_of(const LdapEntry& entry, const categorizer::LdapSchema& schema, std::string_view typed_name) {
    LoginIdentity identity{
        .addresses = schema.addresses_of(entry), .dn = entry.dn, .typed_name = std::string(typed_name)};
    for (const auto& principal : entry.values("userPrincipalName"))
        if (auto address = Address::parse(principal)) identity.addresses.push_back(std::move(*address));
    auto& names = identity.names;
    for (const auto attribute : naming_attributes)
        std::ranges::transform(entry.values(attribute), std::back_inserter(names), canonical_login);
    identity.login = names.empty() ? names.emplace_back(canonical_login(entry.dn)) : names.front();
    for (const auto& address : identity.addresses) names.push_back(fold_case(address.text()));
    names.push_back(identity.login + '@' + dns_domain_of(entry.dn));  // the UPN that every account has
    return identity;
}

// As Active Directory, OpenLDAP's password policy and 389 Directory Server record it.
bool is_disabled(const LdapEntry& entry) {
    const auto value = [&](std::string_view name) {
        return entry.values(name).empty() ? "" : entry.values(name).front();
    };
    constexpr unsigned account_disabled = 2;
    constexpr std::int64_t ticks_a_second = 10'000'000, seconds_from_1601_to_1970 = 11'644'473'600;
    const auto expiry = parse_number<std::int64_t>(value("accountExpires")).value_or(0) / ticks_a_second;
    return (parse_number<unsigned>(value("userAccountControl")).value_or(0) & account_disabled) != 0 ||
           (expiry > 0 && expiry - seconds_from_1601_to_1970 < wall_clock().time_since_epoch() / 1s) ||
           value("pwdAccountLockedTime") == "000001010000Z" || iequals(value("nsAccountLock"), "true");
}

}  // namespace

Result<std::optional<LoginIdentity>> log_in_by_directory(const AuthSettings& settings, std::string_view login,
                                                         const std::string& password) {
    const auto name = without_domain(login);
    const auto domain = login.find('\\') == std::string_view::npos ? "" : trim(split_once(login, '\\').first);
    const auto found = search_by_name(settings, name);
    if (!found) return found.error();
    std::vector<const LdapEntry*> candidates;
    for (const auto& entry : *found) {
        const auto fits = is_in_domain(settings, entry, domain);
        if (!fits) return fits.error();
        if (*fits && !is_disabled(entry)) candidates.push_back(&entry);
    }
    if (candidates.size() != 1) return std::optional<LoginIdentity>();
    const auto is_correct = settings.directory->pool().is_password_of(candidates.front()->dn, password);
    if (!is_correct) return is_correct.error();
    if (!*is_correct) return std::optional<LoginIdentity>();
    return std::optional(identity_of(*candidates.front(), settings.directory->settings().schema, name));
}

Result<std::vector<std::string>> logins_named(const AuthSettings& settings, std::string_view name) {
    const auto& schema = settings.directory->settings().schema;
    std::vector<std::string> logins;
    // The filter may match the whole name, or only the account name before the @.
    for (const auto asked : {name, split_once(name, '@').first}) {
        const auto found = search_by_name(settings, asked);
        if (!found) return found.error();
        for (const auto& entry : *found)
            if (auto identity = identity_of(entry, schema, asked); std::ranges::count(identity.names, name) != 0)
                logins.push_back(std::move(identity.login));
    }
    return logins;
}

Result<bool> is_still_in_directory(const AuthSettings& settings, const LoginIdentity& identity) {
    if (!settings.directory) return false;
    const auto found = search_by_name(settings, identity.typed_name);
    if (!found) return found.error();
    return std::ranges::any_of(*found,
                               [&](const LdapEntry& each) { return each.dn == identity.dn && !is_disabled(each); });
}

// The matching rule makes Active Directory follow nested groups; other servers skip it (RFC 4511 section 4.5.1.7.7).
Result<bool> is_in_group(const AuthSettings& settings, const LoginIdentity& identity, const std::string& group_dn) {
    const LdapQuery query{
        group_dn,
        LdapQuery::Scope::base,
        fmt::format("(|(member={0})(uniqueMember={0})(memberUid={1})(member:1.2.840.113556.1.4.1941:={0}))",
                    escape_for_filter(identity.dn), escape_for_filter(identity.login)),
        {"cn"}};
    const auto found = settings.directory->pool().search({&query, 1});
    if (!found) return found.error();
    return !found->empty();
}

}  // namespace waypost::receive
