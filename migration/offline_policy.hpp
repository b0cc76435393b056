// What a configuration does with an envelope from a log. Rules that need DNS, a policy service or the content are
// skipped: the log does not have the content, and DNS has changed since.
#pragma once

#include "config/config.hpp"
#include "lib/auth/users_file.hpp"
#include "migration/logs/observation.hpp"
#include "receive/client_policy.hpp"

namespace waypost::migration {

struct Verdict {
    struct Way {
        Address address;
        std::optional<NextHop> hop;
        std::string otherwise;  // without a hop, such as "held by rule x"
    };

    std::optional<Status> refusal;
    std::vector<Way> ways;
    std::string named_client;
    bool is_relayed = false;  // the recipient is outside the accepted domains
};

class OfflinePolicy {
public:
    explicit OfflinePolicy(const config::Config& config);

    // Asks directories as the server would. Throws InputError if one does not answer.
    Verdict decide(const OldSession& session, std::string_view recipient, bool needs_ways);

    const std::vector<std::string>& skipped() const { return skipped_; }  // such as "rule block-lists"

private:
    const receive::ListenerConfig* listener_for(const OldSession& session, const Ip& client) const;
    std::optional<Status> check_session(const OldSession& session, Message& message, const Recipient& recipient,
                                        categorizer::MessageLookup& lookup, Verdict& verdict);
    void find_ways(const Solution& solution, categorizer::MessageLookup& lookup, Verdict& verdict) const;

    const config::Config& config_;
    categorizer::Categorizer categorizer_;
    std::vector<const categorizer::Rule*> all_rules_, rules_without_greeting_;
    std::vector<std::string> skipped_;
    PasswordHashes logins_;
    submission::RateLimiter limiter_;
};

}  // namespace waypost::migration
