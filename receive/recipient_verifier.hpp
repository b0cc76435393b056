// Decides the reply to RCPT: from the cache, or else by LDAP and callouts, without blocking the network thread.
#pragma once

#include "categorizer/categorizer.hpp"
#include "delivery/callouts.hpp"
#include "receive/settings.hpp"

namespace waypost::receive {

class RecipientVerifier {
public:
    RecipientVerifier(Latest<categorizer::Categorizer> categorizer, Latest<routing::PathTable> paths,
                      delivery::Callouts& callouts, ThreadPool& lookups)
        : categorizer_(std::move(categorizer)), paths_(std::move(paths)), callouts_(callouts), lookups_(lookups) {}

    // The caller owns the arguments and awaits the result.
    Async<PolicyReply> check(net::NetworkThread& thread, const Message& message, const Recipient& recipient);

private:
    Latest<categorizer::Categorizer> categorizer_;
    Latest<routing::PathTable> paths_;
    delivery::Callouts& callouts_;
    ThreadPool& lookups_;
};

}  // namespace waypost::receive
