// The answers that a client would get in an SMTP session, for `waypost route`. It asks DNS and the directory as the
// server would, but no milter, callout host or policy service, since those keep state.
#pragma once

#include "admin/call.hpp"
#include "receive/client_policy.hpp"
#include "receive/session_rules.hpp"
#include "submission/sender_authentication.hpp"

namespace waypost::admin {

class DrySession {
public:
    // Fills in the message's client and trust. Each answer is added to `steps`.
    DrySession(const ApiCall& call, const receive::ListenerConfig& listener, Message& message,
               std::vector<std::string>& steps);

    // Each returns the refusal, if any.
    std::optional<Status> begin();                      // connect and MAIL
    std::optional<Status> check(Recipient& recipient);  // the checks before the recipient is looked up
    void admitted(const Recipient& recipient);
    std::optional<Status> end(Solution& solution);

private:
    receive::Refusal wait_for(Async<receive::Refusal> check);
    std::optional<Status> answered(std::string_view step, const receive::Refusal& refusal, std::string_view usual);

    const ApiCall& call_;
    const receive::ListenerConfig& listener_;
    Message& message_;
    std::vector<std::string>& steps_;
    submission::RateLimiter limiter_;
    Outages outages_;
    net::NetworkThread thread_;
    ThreadPool lookups_{"route", 1};
    receive::RuleServices services_;
    receive::SessionRules rules_{thread_, services_, call_.config().receive.dns};
    submission::SenderAuthentication authentication_{thread_, services_.folder, lookups_, outages_};
    std::optional<receive::ClientPolicy> client_;
    smtp::SessionSettings settings_;
};

}  // namespace waypost::admin
