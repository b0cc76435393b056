// What a client or a login may send, and how much of it.
#pragma once

#include <map>
#include <set>
#include <span>

#include "lib/base/names.hpp"
#include "lib/base/rate.hpp"
#include "lib/mail/address_pattern.hpp"

namespace waypost::submission {

BOOST_DEFINE_ENUM_CLASS(RecipientScope, any, internal)

struct SenderPolicy {
    std::string name;
    std::vector<AddressPattern> senders;  // any, if there are none and `own_address` is not set
    std::optional<bool> own_address;      // also allows the login's own addresses
    RecipientScope recipients = RecipientScope::any;
    std::optional<std::uint64_t> message_size;
    std::size_t connections = SIZE_MAX;  // from one address
    Rate message_rate, recipient_rate;   // beyond these, mail is deferred
    Rate flood_rate;                     // beyond this, mail is accepted and suspended

    bool limits_senders() const { return own_address == true || !senders.empty(); }
    bool allows(const Address& sender, bool is_own) const;
};

struct NamedClient : SenderPolicy {
    std::string description, owner;
    std::vector<std::string> ranges;  // as written
    std::vector<IpNetwork> addresses;
    bool is_managed = false;
    std::vector<std::string> listeners;  // all, if empty

    bool is_at(std::string_view listener) const {
        return listeners.empty() || std::ranges::count(listeners, listener) > 0;
    }
};

std::string client_key(std::string_view name);  // the form in which names are compared
long double address_count(std::vector<IpNetwork> networks, bool v4);

// A lookup costs one search for each prefix length in use, whatever the number of clients.
class NamedClients {
public:
    void add(NamedClient client);
    const std::vector<NamedClient>& all() const { return clients_; }
    const NamedClient* named(std::string_view name) const;

    // If several match, returns the one with the fewest addresses in the family of `ip`, and of those the first.
    const NamedClient* at(const Ip& ip, std::optional<std::string_view> listener = {}) const;

private:
    std::vector<NamedClient> clients_;
    std::map<std::string, std::size_t> by_name_;
    std::multimap<IpNetwork, std::pair<long double, std::size_t>> by_network_;  // the address count and the index
    std::set<unsigned> prefix_lengths_;
};

struct SenderPolicies {
    static constexpr std::string_view any_user = "*";

    NamedClients clients;
    std::vector<SenderPolicy> users;
    SenderPolicy trusted;
    SenderPolicy stranger{.message_rate = {1200, 1min}};

    const SenderPolicy* of_user(std::span<const std::string> names) const;  // the first match, or else *
};

}  // namespace waypost::submission
