// Expands aliases, forwarding addresses and groups to their final recipients, without duplicates.
#pragma once

#include "categorizer/lookup.hpp"
#include "lib/model/event.hpp"

namespace waypost::categorizer {

struct Resolution {
    std::vector<Recipient> recipients;
    std::vector<Recipient> failed;    // each with the reason in `last`
    std::vector<Recipient> expanded;  // asked for a success DSN, and became several (RFC 3461 section 5.2.7.3)
    std::vector<TrackingStep> steps;  // each lists an address, and then what it resolved to

    // These mailbox keys, and those of all addresses reached through them.
    std::unordered_set<std::string> reached_through(std::vector<std::string> waiting) const;
    std::unordered_multimap<std::string, std::string> leads_to;
};

// Sender restrictions are checked against `message`. It is null for recipients that the operator has chosen.
Resolution resolve(MessageLookup& lookup, const std::vector<Recipient>& recipients, const Message* message);

}  // namespace waypost::categorizer
