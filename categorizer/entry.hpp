// A directory entry: a mailbox or group from the configuration or a [[directory]], or a public folder (its store is
// `to_folder`).
#pragma once

#include "categorizer/person.hpp"
#include "lib/mail/address_pattern.hpp"

namespace waypost::categorizer {

// A group's address stands for its members.
struct SenderList {
    std::vector<AddressPattern> patterns;
    std::vector<std::string> groups;  // DNs of groups without an address
};

struct DirectoryEntry {
    Address address;               // *@domain is the domain's catch-all
    std::string store;             // of a configured mailbox; empty if the entry only forwards
    std::vector<Address> targets;  // forwarding addresses, or the members of a configured group
    bool is_group = false;

    std::optional<SenderList> senders;  // who may send to it
    SenderList refused_senders;
    bool trusted_only = false;
    bool system_only = false;          // a folder store
    bool has_unusable_target = false;  // /etc/aliases names a file; that copy is reported as failed

    enum class Home {
        none,
        mailbox,     // in its directory's store, or else reached through a connector
        elsewhere,   // a contact: always reached through a connector
        unresolved,  // likewise, but under the address that the sender wrote
    };
    std::string directory, dn;  // of an entry from a [[directory]]
    Home home = Home::none;
    bool expanded_elsewhere = false;  // a group whose mail goes to its `home` or `targets`, and not to its members

    std::shared_ptr<const Person> person;  // may be null

    bool keeps_mail() const { return !store.empty() || home != Home::none; }
    bool is_catch_all() const { return directory.empty() && address.local_part() == "*"; }
};

using FoundEntry = std::shared_ptr<const DirectoryEntry>;  // null if there is none
using AddressList = std::shared_ptr<const std::vector<Address>>;

}  // namespace waypost::categorizer
