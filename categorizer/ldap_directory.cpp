#include "categorizer/ldap_directory.hpp"

#include <set>

#include "lib/base/log.hpp"

namespace waypost::categorizer {
namespace {

// Searches sent before the first reply is read. slapd closes an anonymous connection with over 100 pending.
constexpr std::size_t batch_size = 50;

bool is_true(const LdapEntry& entry, std::string_view attribute) {
    return std::ranges::any_of(entry.values(attribute), std::bind_front(iequals, "TRUE"));
}

// Each value is an address or a DN. Appends the addresses, and returns the DNs.
std::vector<std::string> take_addresses(std::span<const std::string> values, std::vector<Address>& addresses) {
    std::vector<std::string> dns;
    for (const auto& value : values) {
        if (auto address = address_in_value(value)) {
            addresses.push_back(std::move(*address));
        } else if (value.find('=') != std::string::npos) {
            // Strip a uniqueMember's UID (RFC 4517 section 3.3.21).
            dns.push_back(value.substr(0, value.rfind("#'")));
        }
    }
    return dns;
}

std::shared_ptr<const Person> person_in(const LdapEntry& found) {
    Person person;
    for (std::size_t i = 0; i < person.size(); ++i)
        for (const auto attribute : split(person_fields.at(i).ldap, ' '))
            if (const auto values = found.values(attribute); !values.empty() && person.at(i).empty())
                person.at(i) = values.front();
    return std::make_shared<const Person>(std::move(person));
}

}  // namespace

bool LdapDirectory::check() {
    const bool came_up = pool_.check(settings_.base);
    const auto outage = pool_.outage();
    if (reported_down_.exchange(outage.has_value()) != outage.has_value()) {
        if (outage) log::warning(log::categorizer, "directory {} is down: {}", settings_.name, outage->error);
        if (!outage) log::info(log::categorizer, "directory {} answers again", settings_.name);
    }
    return came_up;
}

Result<Done> LdapDirectory::probe() const {
    LdapPool own(settings_.access);
    own.check(settings_.base);
    if (const auto outage = own.outage()) return Error{outage->error};
    return Done{};
}

std::optional<FoundEntry> LdapDirectory::cached(const Address& address) const {
    const auto key = address.mailbox_key();
    const auto known = known_.find(key, wall_clock());
    return known ? known : unknown_.find(key, wall_clock());
}

Result<FoundEntry> LdapDirectory::find(const Address& address) {
    const LdapSchema& schema = settings_.schema;
    const LdapQuery query{settings_.base, LdapQuery::Scope::subtree, schema.filter_for(address),
                          schema.own_attributes(), true};
    const auto found = pool_.search({&query, 1});
    if (!found) return found.error();
    const auto owners = schema.owners_of(address, *found);
    if (owners.empty()) {
        unknown_.put(address.mailbox_key(), nullptr, wall_clock(), settings_.negative_cache);
        return FoundEntry{};
    }

    auto entry = entry_for(*owners.front(), address);
    for (const LdapEntry* owner : std::span(owners).subspan(1)) {
        if (!entry) break;
        auto other = entry_for(*owner, address);
        if (!other) return other;
        const DirectoryEntry &a = **entry, &b = **other;
        if (a.is_group || b.is_group || a.address.mailbox_key() != b.address.mailbox_key() || a.targets != b.targets)
            return Error{printable(fmt::format("both {} and {} have the address {}", a.dn, b.dn, address.text()))};
    }
    if (entry) known_.put(address.mailbox_key(), *entry, wall_clock(), settings_.cache);
    return entry;
}

std::optional<FoundEntry> LdapDirectory::cached_person(std::span<const std::string> spellings) const {
    return by_name_.find(spellings.front(), wall_clock());
}

Result<FoundEntry> LdapDirectory::find_person(std::span<const std::string> spellings) {
    std::string names;
    for (const auto& each : spellings) names += fmt::format("(displayName={0})(cn={0})", escape_for_filter(each));
    const LdapQuery query{settings_.base, LdapQuery::Scope::subtree, "(|" + names + ')',
                          settings_.schema.own_attributes(), true};
    const auto found = pool_.search({&query, 1});
    if (!found) return found.error();
    FoundEntry entry;
    for (const auto& each : *found)
        for (const auto& address : settings_.schema.addresses_of(each))
            if (!settings_.schema.is_group(each) &&
                std::ranges::any_of(settings_.accepted_domains,
                                    [&](const auto& domain) { return domain.specificity(address.domain()) > 0; }) &&
                !entry)
                entry = std::make_shared<const DirectoryEntry>(
                    DirectoryEntry{.address = address, .person = person_in(each)});
    by_name_.put(spellings.front(), entry, wall_clock(), settings_.cache);
    return entry;
}

Result<FoundEntry> LdapDirectory::entry_for(const LdapEntry& found, const Address& fallback) {
    const auto addresses = settings_.schema.addresses_of(found);
    DirectoryEntry entry{.address = addresses.empty() ? fallback : addresses.front(),
                         .is_group = settings_.resolve && settings_.schema.is_group(found),
                         .trusted_only = is_true(found, "msExchRequireAuthToSendTo"),
                         .directory = settings_.name,
                         .dn = found.dn,
                         .person = settings_.schema.is_group(found) ? nullptr : person_in(found)};
    if (!settings_.resolve) {
        entry.home = DirectoryEntry::Home::unresolved;
    } else if (!entry.is_group || !found.values("targetAddress").empty()) {
        if (const auto read = read_forwarding(found, entry); !read) return read.error();
        entry.expanded_elsewhere = entry.is_group;
    }
    if (const auto read = read_restrictions(found, entry); !read) return read.error();
    return std::make_shared<const DirectoryEntry>(std::move(entry));
}

Result<Done> LdapDirectory::read_forwarding(const LdapEntry& found, DirectoryEntry& entry) {
    const auto own = settings_.schema.addresses_of(found);
    for (const auto& attribute : settings_.schema.forward_attributes) {
        for (const auto& value : found.values(attribute)) {
            const auto targets = resolve_addresses({&value, 1});
            if (!targets) return targets.error();
            for (const auto& target : *targets) {
                if (std::ranges::count(own, target.mailbox_key(), &Address::mailbox_key) == 0) {
                    entry.targets.push_back(target);
                } else if (istarts_with(value, "smtp:")) {  // a contact, or a mailbox that has moved to the cloud
                    entry.address = target;
                    entry.home = DirectoryEntry::Home::elsewhere;
                } else {
                    entry.home = DirectoryEntry::Home::mailbox;
                }
            }
        }
    }
    const bool keeps_copy = is_true(found, "deliverAndRedirect");
    if (entry.home == DirectoryEntry::Home::none && (entry.targets.empty() || keeps_copy))
        entry.home = DirectoryEntry::Home::mailbox;
    if (keeps_copy && settings_.store.empty()) entry.targets.clear();  // the server that gets the copy forwards it
    return Done{};
}

Result<Done> LdapDirectory::read_restrictions(const LdapEntry& found, DirectoryEntry& entry) {
    constexpr auto admitted = words("authOrig", "dLMemSubmitPerms"), refused = words("unauthOrig", "dLMemRejectPerms");
    constexpr auto unmoderated =
        words("msExchModeratedByLink", "msExchBypassModerationLink", "msExchBypassModerationFromDLMembersLink");
    // Only a downstream server can ask a moderator. Without one, only senders who need no approval may send.
    const bool moderated = is_true(found, "msExchEnableModeration");
    const bool closed = moderated && !settings_.store.empty() && !entry.expanded_elsewhere;
    if (moderated && !closed && entry.home == DirectoryEntry::Home::none && !entry.expanded_elsewhere) {
        entry.home = DirectoryEntry::Home::elsewhere;
        entry.targets.clear();
        entry.expanded_elsewhere = entry.is_group;
    }
    if (closed || std::ranges::any_of(admitted, [&](auto name) { return !found.values(name).empty(); })) {
        auto senders = closed ? senders_in(found, unmoderated) : senders_in(found, admitted);
        if (!senders) return senders.error();
        entry.senders = std::move(*senders);
    }
    auto others = senders_in(found, refused);
    if (!others) return others.error();
    entry.refused_senders = std::move(*others);
    return Done{};
}

Result<SenderList> LdapDirectory::senders_in(const LdapEntry& found, std::span<const std::string_view> attributes) {
    SenderList list;
    for (const auto attribute : attributes) {
        const auto senders = resolve_addresses(found.values(attribute), &list.groups);
        if (!senders) return senders.error();
        std::ranges::transform(*senders, std::back_inserter(list.patterns), AddressPattern::of);
    }
    return list;
}

// An account without a mailbox often has its owner's private address in `mail`.
bool LdapDirectory::gets_group_mail(const LdapEntry& member, const Address& address) const {
    return settings_.schema.is_mail_enabled(member) ||
           std::ranges::any_of(settings_.accepted_domains,
                               [&](const auto& domain) { return domain.specificity(address.domain()) > 0; });
}

Result<std::vector<Address>> LdapDirectory::resolve_addresses(std::span<const std::string> values,
                                                              std::vector<std::string>* groups_without_address) {
    std::vector<Address> addresses;
    const auto read = for_each_entry(take_addresses(values, addresses), [&](const LdapEntry& found) {
        const auto own = settings_.schema.addresses_of(found);
        if (!own.empty()) addresses.push_back(own.front());
        if (own.empty() && groups_without_address != nullptr && settings_.schema.is_group(found))
            groups_without_address->push_back(found.dn);
    });
    if (!read) return read.error();
    return addresses;
}

// A nested group with an address is an ordinary member. One without an address must be expanded here.
Result<AddressList> LdapDirectory::members(const DirectoryEntry& group) {
    std::vector<Address> members;
    std::set<std::string> visited;
    for (std::vector<std::string> waiting{group.dn}; !waiting.empty();) {
        const LdapQuery query{.base = waiting.back(), .attributes = settings_.schema.group_attributes()};
        waiting.pop_back();
        if (!visited.insert(fold_case(query.base)).second) continue;
        const auto found = pool_.search({&query, 1});
        if (!found) return found.error();
        for (const auto& each : *found)
            if (const auto added = add_members(each, members, waiting); !added) return added.error();
    }
    const auto all = std::make_shared<const std::vector<Address>>(std::move(members));
    members_.put(group.dn, all, wall_clock(), settings_.cache, 1 + all->size());
    return all;
}

Result<Done> LdapDirectory::add_members(const LdapEntry& group, std::vector<Address>& members,
                                        std::vector<std::string>& nested) {
    const LdapSchema& schema = settings_.schema;
    const auto add = [&](const LdapEntry& member) {
        const auto addresses = schema.addresses_of(member);
        if (addresses.empty() || !gets_group_mail(member, addresses.front())) {
            if (schema.is_group(member)) nested.push_back(member.dn);
            return;
        }
        // Cache the member, which is looked up next. If this fails, that lookup reports the error.
        const auto entry = entry_for(member, addresses.front());
        members.push_back(entry ? (*entry)->address : addresses.front());
        if (entry && schema.is_primary_owner(member, members.back()))
            known_.put(members.back().mailbox_key(), *entry, wall_clock(), settings_.cache);
    };
    for (const auto& attribute : schema.member_attributes)
        if (auto read = for_each_entry(take_addresses(group.values(attribute), members), add); !read) return read;
    for (auto query : LdapSchema::dynamic_members(group)) {
        query.filter = fmt::format(fmt::runtime(query.filter.starts_with('(') ? "(&{}{})" : "(&({}){})"), query.filter,
                                   schema.filter_for_members());
        query.attributes = schema.own_attributes();
        const auto found = pool_.search({&query, 1});
        if (!found) return found.error();
        std::ranges::for_each(*found, add);
    }
    return Done{};
}

Result<Done> LdapDirectory::for_each_entry(std::span<const std::string> dns,
                                           const std::function<void(const LdapEntry&)>& visit) {
    while (!dns.empty()) {
        std::vector<LdapQuery> queries(
            std::min(dns.size(), batch_size),
            {.filter = settings_.schema.filter_for_members(), .attributes = settings_.schema.own_attributes()});
        for (std::size_t i = 0; i < queries.size(); ++i) queries[i].base = dns[i];
        dns = dns.subspan(queries.size());
        const auto found = pool_.search(queries);
        if (!found) return found.error();
        std::ranges::for_each(*found, visit);
    }
    return Done{};
}

}  // namespace waypost::categorizer
