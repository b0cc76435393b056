// Asks the rules at each step of one SMTP session, and fetches what they need without blocking the network thread.
//
// Rules take effect in the categorizer. Here they only refuse, and leave marks on the recipients for the conditions
// that cannot be tested later. The caller owns the arguments of each coroutine and awaits the result.
#pragma once

#include "categorizer/categorizer.hpp"
#include "categorizer/early_rules.hpp"
#include "lib/base/outages.hpp"
#include "lib/base/snapshot.hpp"
#include "lib/smtp/server_session.hpp"
#include "receive/policy_client.hpp"
#include "receive/settings.hpp"
#include "submission/message_filter.hpp"

namespace waypost::receive {

struct RuleServices {
    Latest<categorizer::Categorizer> categorizer;
    Latest<routing::PathTable> paths;
    storage::DataFolder folder;
    ThreadPool& lookups;
    Outages& outages;
};

class SessionRules final : public submission::MessageFilter {
public:
    SessionRules(net::NetworkThread& thread, RuleServices& services, const net::DnsSettings& dns)
        : thread_(thread), services_(services), dns_settings_(dns), policy_client_(thread) {}

    categorizer::SessionFacts facts;  // the session keeps these current
    bool tests_early_talking(const smtp::SessionSettings& session);

    Async<Refusal> check_client(const smtp::SessionSettings& session);
    Async<Refusal> check_sender(const Message& message, const std::string& tls);

    // Policy services are asked last, so that they do not hear of recipients that do not exist.
    Async<Refusal> check_recipient(const Message& message, Recipient& recipient);  // adds its marks
    bool is_accepted() const { return answer_.is_accepted; }
    const categorizer::Rule* pending_service() const { return answer_.asks; }
    Async<Refusal> ask_services(const Message& message, Recipient& recipient);
    void keep(const Recipient& recipient);  // it has got its 250

    bool is_active() const { return !open_.empty(); }  // if not, no later step of this message needs a check
    Async<Refusal> check_message(Solution& solution, std::vector<TrackingStep>& steps) override;

private:
    using Work = std::function<void(categorizer::MessageLookup&)>;
    void select_rules(categorizer::Moment moment, const Message& message);
    Async<Refusal> run(Work work);
    Async<Refusal> decide(categorizer::Moment moment, const Message& message, Recipient* recipient);
    bool may_reject(const Solution& solution, categorizer::MessageLookup& lookup) const;
    std::string request_about(const Message& message, const Recipient& recipient);
    void note_outage(const std::string& name, const std::string& error);

    net::NetworkThread& thread_;
    RuleServices& services_;
    net::DnsSettings dns_settings_;
    PolicyClient policy_client_;
    std::shared_ptr<const categorizer::Categorizer> categorizer_;

    // Of the current message.
    std::vector<const categorizer::Rule*> open_;  // that may still match, and refuse, spare or need a mark
    std::string instance_, tls_;
    std::map<std::string, std::string> marks_;                                // by recipient
    std::vector<std::pair<std::string, categorizer::PolicyAnswer>> effects_;  // headers, holds and discards, by rule
    bool has_begun_ = false;

    // Of the current recipient.
    categorizer::PolicyAnswers answers_;
    categorizer::EarlyAnswer answer_;
};

}  // namespace waypost::receive
