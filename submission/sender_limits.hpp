// Enforces the policies that apply to one sender: a client, a login or a local user. Every policy must allow the mail.
#pragma once

#include "lib/model/solution.hpp"
#include "submission/decision.hpp"
#include "submission/rate_limiter.hpp"
#include "submission/settings.hpp"

namespace waypost::submission {

class SenderPolicyChecker {  // the settings and the policies must outlive it
public:
    SenderPolicyChecker(const Settings& settings, RateLimiter& limiter) : settings_(settings), limiter_(limiter) {}

    // For a Unix user or an API token. The [[user]] named * is meant for logins, so only its flood rate applies.
    static SenderPolicyChecker of_local_sender(const Settings& settings, RateLimiter& limiter, const Message& message);

    // `section` is the policy's section in the configuration, for messages to the operator.
    void add(const SenderPolicy& policy, std::string_view section, std::string rate_key);
    void set_own_addresses(std::vector<Address> addresses, bool only_these);

    bool limits_senders() const;
    std::uint64_t largest_message() const;
    std::string size_limited_by() const;  // the section whose `message_size` that is
    Rate flood_rate() const { return flood_rate_; }

    Refusal check_sender(const Address& sender) const;
    Refusal check_recipient(const Address& recipient) const;
    Refusal count_message() const { return count("message", &SenderPolicy::message_rate, 1); }
    Refusal count_recipients(std::size_t amount) const {
        return count("recipient", &SenderPolicy::recipient_rate, amount);
    }
    Refusal check_envelope(const Solution& solution) const;  // all of the above and the size, but it counts nothing
    Refusal count_envelope(const Solution& solution) const;
    Refusal check_author(const Message& message) const;  // for the repaired message

private:
    struct AppliedPolicy {
        const SenderPolicy* policy;
        std::string_view section;
        std::string rate_key;

        std::string label() const { return std::string(section) + (policy->name.empty() ? "" : " ") + policy->name; }
    };

    Refusal count(std::string_view what, Rate SenderPolicy::* which, std::size_t amount,
                  RateLimiter::Count when = RateLimiter::Count::if_room) const;
    bool owns(const Address& address) const;
    std::optional<std::string> forbidden_by(const Address& sender) const;  // names the policy that forbids it

    const Settings& settings_;
    RateLimiter& limiter_;
    std::vector<AppliedPolicy> policies_;
    Rate flood_rate_;  // of the first policy that has one
    std::vector<Address> own_addresses_;
    bool only_own_addresses_ = false;
};

}  // namespace waypost::submission
