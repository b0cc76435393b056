// The organisation's domains and addresses.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "base/names.hpp"
#include "mail/address.hpp"
#include "mail/status.hpp"
#include "routing/domain_pattern.hpp"

namespace waypost::categorizer {

enum class DomainType { authoritative, internal_relay, external_relay };
constexpr auto names_of(DomainType) {
    return words("authoritative", "internal-relay", "external-relay");
}

struct AcceptedDomain {
    routing::DomainPattern name;
    DomainType type = DomainType::authoritative;
};

// A mailbox or a group.
struct Entry {
    Address address;               // *@domain catches the rest of the domain
    std::string store;             // where it keeps mail; empty if it only passes mail on
    std::vector<Address> targets;  // forwarding addresses, or members
    bool is_group = false;

    bool catches_all() const { return address.local_part() == "*"; }
};

class Directory {
public:
    std::string hostname;
    std::optional<Address> postmaster;
    std::vector<AcceptedDomain> domains;

    // Gives the first of its addresses that is already taken, if any is.
    std::optional<Address> add(Entry entry, const std::vector<Address>& aliases = {});

    std::optional<DomainType> type_of(std::string_view domain) const;
    bool is_postmaster(const Address& address) const;

    const Entry* find_exactly(const Address& address) const;
    const Entry* find(const Address& address) const;  // also without its +tag, and then the domain's catch-all

    // The reply to RCPT.
    Status check(const Address& recipient, bool trusted) const;

private:
    const Entry* at(const std::string& key) const;

    std::deque<Entry> entries_;
    std::unordered_map<std::string, std::size_t> by_address_;
};

Status unknown_recipient(const Address& address);

}  // namespace waypost::categorizer
