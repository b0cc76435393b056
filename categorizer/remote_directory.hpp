// A [[directory]]: a service that knows recipients and groups. Thread-safe.
#pragma once

#include "categorizer/entry.hpp"
#include "lib/base/outages.hpp"
#include "routing/domain_pattern.hpp"

namespace waypost::categorizer {

struct DirectoryScope {
    std::string name;
    std::vector<routing::DomainPattern> domains;  // if empty, all accepted domains except external relays
    std::string store;                            // of its mailboxes; if empty, they are reached through a connector
};

class RemoteDirectory {
public:
    virtual ~RemoteDirectory() = default;

    virtual const DirectoryScope& scope() const = 0;

    // These never block. They return nullopt on a cache miss.
    virtual std::optional<FoundEntry> cached(const Address& address) const = 0;
    virtual std::optional<AddressList> cached_members(const DirectoryEntry& group) const = 0;

    // The entry of a person with one of these spellings_of() a name.
    virtual std::optional<FoundEntry> cached_person(std::span<const std::string> /*spellings*/) const {
        return FoundEntry();
    }
    virtual Result<FoundEntry> find_person(std::span<const std::string> /*spellings*/) { return FoundEntry(); }

    virtual Result<FoundEntry> find(const Address& address) = 0;
    virtual Result<AddressList> members(const DirectoryEntry& group) = 0;

    // If claim_check() returns true, call check(). It blocks, and returns whether the directory has just come up.
    virtual bool claim_check(Time now) = 0;
    virtual bool check() = 0;
    virtual std::optional<Outage> outage() const = 0;
    virtual bool answers_while_down() const { return false; }  // from a copy

    virtual Result<Done> probe() const = 0;  // blocks, and changes nothing
};

}  // namespace waypost::categorizer
