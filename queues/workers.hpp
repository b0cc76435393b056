// Interfaces for the slow work that the engine delegates. Callbacks run on the engine's thread, never inside the call.
#pragma once

#include <set>
#include <stop_token>

#include "categorizer/verdict.hpp"
#include "queues/settings.hpp"

namespace waypost::queues {

struct DeliveryResult {
    // One for each recipient. Where a verdict is missing, `failure`, `damage` or `interrupted` says why.
    std::vector<std::optional<RecipientVerdict>> verdicts;

    Cause cause = Cause::connect_failed;
    std::string failure;                      // names each host that was tried
    std::optional<Outcome> host_refusal;      // the last reply that counted as a host failure
    bool in_transaction = false;              // a host failed after accepting MAIL, so the message may be the cause
    std::string damage;                       // the stored message cannot be read
    bool interrupted = false;                 // the server is stopping, or the delivery was abandoned
    std::optional<Envelope> failed_envelope;  // set if the connection was lost in the envelope or the content
    Duration pause{};      // the next hop asks for this, for the reason in `failure`; that is no failure of its own
    std::string_view tls;  // the version, as static text; empty in plain text
    std::string unanswering_peer;  // a peer that received the whole message but did not reply
};

class CategorizerWorkers {
public:
    virtual ~CategorizerWorkers() = default;

    struct Screening {
        std::function<void(std::string agent)> on_agent;
        std::function<void(categorizer::AgentVerdict)> done;
        std::stop_token cancelled;
    };
    virtual void screen(std::shared_ptr<const Settings> settings, const Solution& solution, Screening screening) = 0;

    // For a message whose categorization needs a blocking lookup.
    virtual void categorize(std::shared_ptr<const Settings> settings, const Solution& solution,
                            std::stop_token cancelled, std::function<void(categorizer::Categorized)> done) = 0;
};

class DeliveryWorkers {
public:
    virtual ~DeliveryWorkers() = default;

    // Looks up the domain's most preferred MX hosts. `done` gets them sorted, or none if the lookup fails.
    virtual void resolve_mx(const NextHop& hop, std::function<void(std::vector<std::string>)> done) = 0;

    struct Delivery {
        std::function<void()> on_connected;  // a new connection is ready for mail
        std::function<void(DeliveryResult)> done;
        std::function<void()> prepare;  // optional and blocking; must succeed before the delivery starts
    };
    virtual void deliver(const NextHop& hop, const Solution& solution, Delivery delivery) = 0;

    // Interrupts the solution's delivery, unless the final dot has been sent.
    virtual void abandon(const SolutionKey& key) = 0;

    // The deliveries that abandon() would leave alone.
    virtual std::set<SolutionKey> awaiting_reply() const { return {}; }

    // Processes the content as a delivery would, but sends nothing.
    virtual void dry_run(const Solution& solution, std::function<void()> done) = 0;
};

}  // namespace waypost::queues
