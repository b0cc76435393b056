// Turns the restriction lists of one smtpd service into rules, and finds who may relay there.
//
// Postfix ends one list at a permit and goes on with the next, while Waypost's `accept` ends all checks. So a permit
// becomes no rule: it is negated, and added to the conditions of the rest of its list.
#pragma once

#include "migration/postfix/conditions.hpp"
#include "migration/postfix/installation.hpp"

namespace waypost::migration::postfix {

// One step of a restriction list.
struct Check {
    enum class Kind {
        permit,
        permit_own_domains,
        act,           // as `action` says
        end_relaying,  // reject_unauth_destination
        unknown        // it may have refused anyone
    };
    Kind kind = Kind::act;
    Conditions when;
    json::object action;
    std::string name;
    Origin origin;
};

// What the lists ask of the rest of the configuration.
struct Wishes {
    bool enforces_spf = false, verifies_recipients = false, limits_logins = false;
};

std::vector<Check> checks_in(const Parameters& smtpd, std::string_view list, Wishes& wishes);
std::vector<Check> postscreen_checks(const Parameters& postscreen);

// The keys of the rule for an action in an access or content table, such as "REJECT text". Nothing if it is no such
// action, and an empty object if it has no effect.
std::optional<json::object> rule_action(const Parameters& parameters, std::string_view written,
                                        std::string_view standard_reply);

struct ListenerRule {
    std::string name;
    Origin origin;
    json::object keys;
    bool limits_relaying = false;
    std::string comment;
};

struct ListenerPolicy {
    Networks relay_networks;
    bool refuses_strangers = false;
    std::vector<ListenerRule> rules;
    Wishes wishes;
};

// `postscreen` is null unless that stands before the service.
ListenerPolicy policy_of(const Parameters& smtpd, const Parameters* postscreen, bool has_logins,
                         const std::vector<std::string>& own_domains);

Networks own_networks(const Parameters& smtpd);  // mynetworks

}  // namespace waypost::migration::postfix
