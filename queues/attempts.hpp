// Starts agent runs, lookups and deliveries, and turns their results into transitions.
//
// A host failure backs off the whole queue. A 4xx reply for a recipient, or a connection that keeps dropping on one
// message, defers only that message. An interrupted delivery counts against neither.
#pragma once

#include "queues/transitions.hpp"

namespace waypost::queues {

// What is being done with an active solution.
struct AttemptInfo {
    std::string queue;
    std::string stage;  // agents, lookup or delivery
    std::string agent;
    Time since;                 // of the stage, or of the agent
    std::string removal;        // set if an operator's removal waits for the attempt to end
    bool awaits_reply = false;  // the next hop has the whole message
};

class AttemptRunner {
public:
    AttemptRunner(const EngineContext& context, EntryCache& cache, Scheduler& scheduler, Transitions& transitions)
        : context_(context), cache_(cache), scheduler_(scheduler), transitions_(transitions) {}

    // The entry must be active. `then` runs when the attempt ends, which may be before start() returns.
    void start(CacheEntry& entry, std::function<void()> then = {});

    void cancel(const CacheEntry& entry);   // cancels its agent run or lookup, if any
    void abandon(const CacheEntry& entry);  // also cancels its delivery, unless the final dot has been sent

    void restart_stalled(const Queue& queue);  // abandons the deliveries that its next hop has left hanging

    std::map<SolutionKey, AttemptInfo> activities() const;
    const std::map<std::string, HopProgress>& mx_connectors() const { return mx_connectors_; }

    std::function<void(Queue&)> on_queue_waits;

private:
    struct Attempt {
        AttemptInfo activity;
        std::stop_source stop{std::nostopstate};
        storage::CrashWatch::Hold hold;
        std::function<void()> then;
        std::vector<TrackingStep> rewrites;
        ConnectorQuota::Use quota_use;
        bool began_refused = false;  // the smart host was refusing the account when the attempt began
        bool is_repeat = false;      // a retry at the peer that may already have the message
    };

    void screen(CacheEntry& entry, Attempt& attempt);
    void screened(CacheEntry& entry, categorizer::AgentVerdict verdict);
    void categorize(CacheEntry& entry);
    void look_up(CacheEntry& entry, Attempt& attempt);
    void categorized(CacheEntry& entry, categorizer::Categorized partition);
    void defer(CacheEntry& entry, Cause cause, const Status& status);
    bool passes_sandbox(CacheEntry& entry);
    bool overflows(CacheEntry& entry);
    void deliver(CacheEntry& entry, Attempt& attempt);
    std::optional<NextHop> unanswering_peer_of(const CacheEntry& entry);
    void record_unanswering_peer(const CacheEntry& entry, const DeliveryResult& result);
    void delivered(CacheEntry& entry, const NextHop& hop, DeliveryResult result);
    void guard_against_mass_bounce(CacheEntry& entry, const NextHop& hop, DeliveryResult& result);
    void update_quota(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result);
    void update_site_throttle(CacheEntry& entry, const DeliveryResult& result);
    void update_progress(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result);
    void apply_verdicts(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result);
    void finish(CacheEntry& entry);

    const EngineContext& context_;
    EntryCache& cache_;
    Scheduler& scheduler_;
    Transitions& transitions_;
    std::map<const CacheEntry*, Attempt> attempts_;
    std::map<std::string, HopProgress> mx_connectors_;  // over all domains of each
};

}  // namespace waypost::queues
