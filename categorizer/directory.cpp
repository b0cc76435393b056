#include "categorizer/directory.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace waypost::categorizer {

Status unknown_recipient(const Address& address) {
    return {550, "5.1.1", fmt::format("No such recipient here: {}", address.text())};
}

std::optional<Address> Directory::add(Entry entry, const std::vector<Address>& aliases) {
    const auto index = entries_.size();
    const auto claim = [&](const Address& a) {
        return by_address_.try_emplace(a.mailbox_key(), index).first->second == index;
    };
    const Address& own = entries_.emplace_back(std::move(entry)).address;
    if (!claim(own)) return own;
    for (const auto& alias : aliases)
        if (!claim(alias)) return alias;
    return std::nullopt;
}

std::optional<DomainType> Directory::type_of(std::string_view domain) const {
    std::optional<DomainType> type;
    for (std::size_t best = 0; const auto& accepted : domains) {
        const auto match = accepted.name.specificity(domain);
        if (match > best) type = accepted.type;
        best = std::max(best, match);
    }
    return type;
}

bool Directory::is_postmaster(const Address& address) const {
    return same_word(address.local_part(), "postmaster") && (address.domain() == hostname || type_of(address.domain()));
}

const Entry* Directory::at(const std::string& key) const {
    const auto found = by_address_.find(key);
    return found == by_address_.end() ? nullptr : &entries_[found->second];
}

const Entry* Directory::find_exactly(const Address& address) const {
    if (entries_.empty() || type_of(address.domain()) == DomainType::external_relay) return nullptr;
    return at(address.mailbox_key());
}

const Entry* Directory::find(const Address& address) const {
    if (entries_.empty() || type_of(address.domain()) == DomainType::external_relay) return nullptr;
    const auto local = fold_case(address.local_part());
    for (const auto name : {std::string_view(local), cut_at(local, '+').first, std::string_view("*")})
        if (const auto* entry = at(fmt::format("{}@{}", name, address.domain()))) return entry;
    return nullptr;
}

Status Directory::check(const Address& recipient, bool trusted) const {
    const auto type = type_of(recipient.domain());
    if (!is_postmaster(recipient)) {  // who must always be reachable (RFC 5321 section 4.5.1)
        if (!trusted && !type) return {550, "5.7.1", fmt::format("Relay access denied for {}", recipient.text())};
        // A server behind this one might read a second destination out of these, and relay for a stranger.
        if (!trusted && recipient.local_part().find_first_of("%!@") != std::string::npos)
            return {550, "5.7.1", "Relay access denied: the local part names another destination"};
        if (type == DomainType::authoritative && find(recipient) == nullptr) return unknown_recipient(recipient);
    }
    return {250, "2.1.5", "Recipient OK"};
}

}  // namespace waypost::categorizer
