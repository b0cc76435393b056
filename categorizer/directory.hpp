// The organisation's accepted domains and addresses, as configured.
#pragma once

#include <deque>
#include <unordered_set>

#include "categorizer/entry.hpp"
#include "lib/mailauth/srs.hpp"
#include "lib/model/message.hpp"
#include "lib/sqlite/expiring_map.hpp"
#include "routing/domain_index.hpp"

namespace waypost::categorizer {

class RemoteDirectory;

enum class DomainType { authoritative, internal_relay, external_relay };
constexpr auto names_of(DomainType) {
    return words("authoritative", "internal-relay", "external-relay");
}

struct AcceptedDomain {
    routing::DomainPattern name;
    DomainType type = DomainType::authoritative;

    // For a relay domain: two ways to verify that the downstream system has a recipient.
    std::optional<std::unordered_set<std::string>> recipients;  // mailbox keys; *@domain stands for all
    std::optional<HostPort> callout;
};

class Directory {
public:
    std::string hostname;
    std::optional<Address> postmaster;
    std::vector<std::shared_ptr<RemoteDirectory>> remotes;
    std::optional<Srs> srs;
    std::shared_ptr<ExpiringMap> srs_senders;  // set if `srs` is

    bool add(AcceptedDomain domain);  // false if the domain already exists
    const std::vector<AcceptedDomain>& domains() const { return domains_; }

    // Returns the first of the entry's addresses that is already taken, if any.
    std::optional<Address> add(DirectoryEntry entry, const std::vector<Address>& aliases = {});

    // Adds forwarding to a mailbox. Returns false if there is no such mailbox, or it already forwards.
    bool add_forwarding(const Address& mailbox, std::vector<Address> targets, const std::vector<Address>& aliases);
    const std::deque<DirectoryEntry>& entries() const { return entries_; }

    const AcceptedDomain* accepted(std::string_view domain) const;
    std::optional<DomainType> type_of(std::string_view domain) const;
    // Whether another server has sent the recipient here to be resolved.
    bool is_home_of(const Recipient& recipient) const {
        return recipient.bound_for == to_home_domain &&
               type_of(recipient.address.domain()) == DomainType::authoritative;
    }
    bool is_postmaster(const Address& address) const;
    bool rejects_unknown_in(std::string_view domain) const;

    // These search only the configured entries. MessageLookup also searches the remote directories.
    const DirectoryEntry* find_exactly(const Address& address) const;
    const DirectoryEntry* find(const Address& address) const;  // then without the +tag, then the domain's catch-all

    const DirectoryEntry* find_person(std::span<const std::string> spellings) const;

    std::vector<RemoteDirectory*> remotes_for(std::string_view domain) const;
    RemoteDirectory* remote_named(std::string_view name) const;

private:
    const DirectoryEntry* at(const std::string& key) const;

    std::vector<AcceptedDomain> domains_;
    routing::DomainIndex by_domain_;
    std::deque<DirectoryEntry> entries_;
    std::unordered_map<std::string, std::size_t> by_address_, by_name_;
};

// The keys under which an address may be listed, best first: exact, without its +tag, and its domain's catch-all.
std::array<std::string, 3> keys_for(const Address& address);

Status unknown_recipient(const Address& address);
Status unusable_alias(const Address& address);

}  // namespace waypost::categorizer
