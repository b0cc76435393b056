#include "categorizer/directory.hpp"

#include <fmt/format.h>

#include "categorizer/remote_directory.hpp"
#include "lib/base/text.hpp"

namespace waypost::categorizer {

Status unknown_recipient(const Address& address) {
    return {550, "5.1.1", fmt::format("No such recipient here: {}", address.text())};
}

Status unusable_alias(const Address& address) {
    return {550, "5.2.4",
            fmt::format("The alias {} names a file or another target that is not supported", address.text())};
}

std::array<std::string, 3> keys_for(const Address& address) {
    const auto local = fold_case(address.local_part()), domain = '@' + address.domain();
    return {local + domain, std::string(split_once(local, '+').first) + domain, '*' + domain};
}

std::optional<Address> Directory::add(DirectoryEntry entry, const std::vector<Address>& aliases) {
    const auto index = entries_.size();
    const auto claim = [&](const Address& a) {
        return by_address_.try_emplace(a.mailbox_key(), index).first->second == index;
    };
    const Address& own = entries_.emplace_back(std::move(entry)).address;
    if (!claim(own)) return own;
    if (const auto& person = entries_.back().person)
        for (auto& spelling : spellings_of(person->front())) by_name_.emplace(std::move(spelling), index);
    for (const auto& alias : aliases)
        if (!claim(alias)) return alias;
    return std::nullopt;
}

const DirectoryEntry* Directory::find_person(std::span<const std::string> spellings) const {
    for (const auto& each : spellings)
        if (const auto found = by_name_.find(each); found != by_name_.end()) return &entries_[found->second];
    return nullptr;
}

bool Directory::add_forwarding(const Address& mailbox, std::vector<Address> targets,
                               const std::vector<Address>& aliases) {
    const auto found = by_address_.find(mailbox.mailbox_key());
    if (found == by_address_.end()) return false;
    const auto index = found->second;
    if (!entries_[index].keeps_mail() || !entries_[index].targets.empty()) return false;
    entries_[index].targets = std::move(targets);
    for (const auto& alias : aliases) by_address_.try_emplace(alias.mailbox_key(), index);
    return true;
}

bool Directory::add(AcceptedDomain domain) {
    if (by_domain_.contains(domain.name)) return false;
    by_domain_.add(domain.name, domains_.size());
    domains_.push_back(std::move(domain));
    return true;
}

const AcceptedDomain* Directory::accepted(std::string_view domain) const {
    if (domains_.empty()) return nullptr;
    const auto found = by_domain_.matching(domain);
    return found.empty() ? nullptr : &domains_[found.front()];
}

std::optional<DomainType> Directory::type_of(std::string_view domain) const {
    const auto* found = accepted(domain);
    return found != nullptr ? std::optional(found->type) : std::nullopt;
}

bool Directory::is_postmaster(const Address& address) const {
    return iequals(split_once(address.local_part(), '+').first, "postmaster") &&
           (address.domain() == hostname || type_of(address.domain()) || (srs && address.domain() == srs->domain));
}

// This server is the MX of the SRS domain, so mail sent out to that domain would only come back.
bool Directory::rejects_unknown_in(std::string_view domain) const {
    const auto type = type_of(domain);
    return type ? type == DomainType::authoritative : srs && domain == srs->domain && domain != hostname;
}

const DirectoryEntry* Directory::at(const std::string& key) const {
    const auto found = by_address_.find(key);
    return found == by_address_.end() ? nullptr : &entries_[found->second];
}

const DirectoryEntry* Directory::find_exactly(const Address& address) const {
    if (entries_.empty() || type_of(address.domain()) == DomainType::external_relay) return nullptr;
    return at(address.mailbox_key());
}

const DirectoryEntry* Directory::find(const Address& address) const {
    if (entries_.empty() || type_of(address.domain()) == DomainType::external_relay) return nullptr;
    for (const auto& key : keys_for(address))
        if (const auto* entry = at(key)) return entry;
    return nullptr;
}

std::vector<RemoteDirectory*> Directory::remotes_for(std::string_view domain) const {
    std::vector<RemoteDirectory*> found;
    if (remotes.empty() || type_of(domain).value_or(DomainType::external_relay) == DomainType::external_relay)
        return found;
    for (const auto& each : remotes) {
        const auto& own = each->scope().domains;
        if (own.empty() || std::ranges::any_of(own, [&](auto& pattern) { return pattern.specificity(domain) > 0; }))
            found.push_back(each.get());
    }
    return found;
}

RemoteDirectory* Directory::remote_named(std::string_view name) const {
    const auto found = std::ranges::find_if(remotes, [&](auto& each) { return each->scope().name == name; });
    return found == remotes.end() ? nullptr : found->get();
}

}  // namespace waypost::categorizer
