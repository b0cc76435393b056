#include "categorizer/ldap_schema.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::categorizer {
namespace {

std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

bool has_address(const LdapEntry& entry, const std::string& attribute, const Address& address) {
    return std::ranges::any_of(entry.values(attribute), [key = address.mailbox_key()](const std::string& value) {
        const auto held = address_in_value(value);
        return held && held->mailbox_key() == key;
    });
}

}  // namespace

LdapSchema LdapSchema::of(LdapPreset preset) {
    if (preset == LdapPreset::active_directory) {
        return {.filter = "(|(proxyAddresses=smtp:%s)(mail=%s))",
                .address_attributes = {"proxyAddresses", "mail"},
                .member_attributes = {"member"},
                .forward_attributes = {"targetAddress", "altRecipient"},
                .group_classes = {"group", "msExchDynamicDistributionList"},
                .mail_may_be_private = true};
    }
    return {.filter = "(|(mail=%s)(mailLocalAddress=%s)(mailAlternateAddress=%s))",
            .address_attributes = {"mail", "mailLocalAddress", "mailAlternateAddress"},
            .member_attributes = {"member", "uniqueMember", "rfc822MailMember"},
            .forward_attributes = {"mailRoutingAddress", "mailForwardingAddress"},
            .group_classes = {"groupOfNames", "groupOfUniqueNames", "groupOfMembers", "groupOfURLs", "nisMailAlias"}};
}

std::string LdapSchema::filter_for(const Address& address) const {
    const auto user = escape_for_filter(address.local_part()), domain = escape_for_filter(address.domain());
    return filter_with(filter, user + '@' + domain, user, domain);
}

std::string LdapSchema::filter_for_members() const {
    auto any = "(|" + filter_with(filter, "*", "*", "*");
    for (const auto& name : group_classes) any += fmt::format("(objectClass={})", escape_for_filter(name));
    return any + ')';
}

std::vector<std::string> LdapSchema::own_attributes() const {
    auto about_person = address_attributes;
    for (const auto& field : person_fields)
        for (const auto attribute : split(field.ldap, ' ')) about_person.emplace_back(attribute);
    return joined(joined(std::move(about_person), forward_attributes),
                  {"objectClass", "deliverAndRedirect", "authOrig", "dLMemSubmitPerms", "msExchRequireAuthToSendTo",
                   "unauthOrig", "dLMemRejectPerms", "msExchEnableModeration", "msExchModeratedByLink",
                   "msExchBypassModerationLink", "msExchBypassModerationFromDLMembersLink"});
}

std::vector<std::string> LdapSchema::group_attributes() const {
    return joined(member_attributes, {"memberURL", "msExchDynamicDLFilter", "msExchDynamicDLBaseDN"});
}

bool LdapSchema::is_mail_enabled(const LdapEntry& entry) const {
    const auto is_address = [](const std::string& value) { return address_in_value(value).has_value(); };
    return !mail_may_be_private || std::ranges::any_of(entry.values(address_attributes.front()), is_address) ||
           std::ranges::any_of(entry.values("targetAddress"), is_address);
}

bool LdapSchema::is_group(const LdapEntry& entry) const {
    return std::ranges::any_of(entry.values("objectClass"), [&](const std::string& name) {
        return std::ranges::any_of(group_classes, std::bind_front(iequals, name));
    });
}

std::vector<Address> LdapSchema::addresses_of(const LdapEntry& entry) const {
    std::vector<Address> addresses;
    for (const auto& attribute : address_attributes) {
        for (const auto& value : entry.values(attribute)) {
            const bool is_primary = value.starts_with("SMTP:");
            if (auto address = address_in_value(value))
                addresses.insert(is_primary ? addresses.begin() : addresses.end(), std::move(*address));
        }
    }
    return addresses;
}

// An administrator's second account often has the first one's address in `mail`, but never in `proxyAddresses`.
std::vector<const LdapEntry*> LdapSchema::owners_of(const Address& address,
                                                    const std::vector<LdapEntry>& candidates) const {
    std::vector<const LdapEntry*> owners;
    for (const auto& attribute : address_attributes) {
        for (const auto& entry : candidates)
            if (has_address(entry, attribute, address)) owners.push_back(&entry);
        if (!owners.empty()) return owners;
    }
    for (const auto& entry : candidates) owners.push_back(&entry);  // the filter matched some other attribute
    return owners;
}

bool LdapSchema::is_primary_owner(const LdapEntry& entry, const Address& address) const {
    return !address_attributes.empty() && has_address(entry, address_attributes.front(), address);
}

std::vector<LdapQuery> LdapSchema::dynamic_members(const LdapEntry& group) {
    std::vector<LdapQuery> queries;
    for (const auto& url : group.values("memberURL"))
        if (auto query = LdapQuery::in_url(url)) queries.push_back(std::move(*query));
    for (const auto& base : group.values("msExchDynamicDLBaseDN"))
        for (const auto& selection : group.values("msExchDynamicDLFilter"))
            queries.push_back({base, LdapQuery::Scope::subtree, selection});
    return queries;
}

std::optional<Address> address_in_value(std::string_view value) {
    value = trim(value);
    if (istarts_with(value, "smtp:")) value.remove_prefix(5);
    if (value.find_first_of(":,") != std::string_view::npos) return std::nullopt;
    return Address::parse(value);
}

}  // namespace waypost::categorizer
