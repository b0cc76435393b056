// Applies the transport rules to a message and its final recipients. A rule that matches only some recipients forks the
// message, and later rules see each branch with the earlier rules' changes.
#pragma once

#include "categorizer/notices.hpp"
#include "categorizer/resolve.hpp"
#include "categorizer/rule.hpp"
#include "lib/model/solution.hpp"

namespace waypost::categorizer {

struct RuleBranch {
    std::vector<Recipient> recipients;
    std::optional<Message> changed;  // if a rule has changed the message
    std::string connector;
    std::optional<Suspension> hold;  // its time is not yet set
    bool is_accepted = false;
    bool is_permitted = false;         // by a policy service, which has not seen the content
    std::vector<const Rule*> notices;  // which are added once all rules have been applied
};

struct RuleResult {
    std::vector<RuleBranch> branches;            // each recipient is in one
    std::vector<Recipient> rejected, discarded;  // each with the reason in `last`
    bool rejected_whole = false;                 // by a rule without recipient conditions, before any fork
    const Rule* rejects_all = nullptr;           // the first, if every recipient is rejected
    Status refusal;                              // its reply
    std::vector<Address> archives;               // that get a journal report
};

struct RuleOptions {
    bool report_misses = false;  // a rule that matches nobody gets a step too
    bool can_defer = false;      // the client still waits for its reply; otherwise a 4xx holds the message
    // The rules have been applied to these on another server, so a rule that selects one skips all reached through it.
    std::span<const Recipient> ruled;
    NoticeAdder* notices = nullptr;
};

// Moves the recipients out of the resolution, and adds to it the rules' steps and the expansion of their redirects.
RuleResult apply_rules(const std::vector<Rule>& rules, const Message& message, Resolution& resolution,
                       MessageLookup& lookup, RuleOptions options);

// The first rule that sends a blind copy to that address, or null.
const Rule* rule_copying_to(const std::vector<Rule>& rules, const std::string& mailbox_key);

}  // namespace waypost::categorizer
