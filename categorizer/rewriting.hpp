// Rewrites addresses in the envelope and the headers.
//
// A recipient rewrite that applies to all connectors affects the route, so it runs before resolving. All other rewrites
// apply to a copy at each delivery: the queue keeps the true sender for routing and DSNs, and mail that moves to
// another connector gets that connector's addresses.
#pragma once

#include "categorizer/conditions.hpp"
#include "lib/mail/address_pattern.hpp"
#include "lib/model/event.hpp"
#include "lib/model/solution.hpp"

namespace waypost::categorizer {

struct Rewrite {
    std::string name;
    bool of_senders = false, of_recipients = false;
    std::vector<AddressPattern> patterns;
    std::string to;                       // "ann@example.com", "@example.com", or with $1 after an expression
    std::vector<std::string> connectors;  // if empty, all connectors and stores
    bool envelope = true, headers = true;
    bool reply_to = false;   // keep the old From in Reply-To
    bool strangers = false;  // also rewrite untrusted senders, which makes their mail look like ours

    std::optional<Rule> condition;  // without actions. Its name is the mark of the recipients for which it holds.

    std::optional<Address> of(const Address& address) const;
};

struct Rewrites {
    std::vector<Rewrite> all;  // the first that matches an address is used

    // Marks the recipients, as they were given, for which a rewrite's conditions hold.
    void mark(std::span<Recipient> recipients, Facts& facts) const;

    Address before_resolving(const Recipient& recipient) const;
    void before_resolving(std::span<Recipient> recipients, std::vector<TrackingStep>& steps) const;

    Address at_delivery(const Recipient& recipient, std::string_view transport) const;
    // The body's text must be loaded. Returns a step for each rewrite that changed something.
    std::vector<TrackingStep> at_delivery(Solution& solution, std::string_view transport,
                                          std::string_view hostname) const;
};

}  // namespace waypost::categorizer
