// Decides the reply to RCPT. An address that would bounce is refused here, so that a forged sender gets no backscatter.
#pragma once

#include "categorizer/lookup.hpp"
#include "categorizer/rewriting.hpp"

namespace waypost::categorizer {

struct RcptDecision {
    Status status{250, "2.1.5", "Recipient OK"};

    // With a callout, the status applies only if that host accepts the address.
    struct Callout {
        HostPort host;
        Address address;
    };
    std::optional<Callout> callout;
};

// The result is meaningless if the lookup has a lookup_error() afterwards.
RcptDecision admit(MessageLookup& lookup, const Rewrites& rewrites, const Message& message, const Recipient& marked,
                   Time now);

// Whether the recipient is within the organisation, for a client that may send nowhere else.
bool is_internal(const Directory& directory, const Address& recipient);

}  // namespace waypost::categorizer
