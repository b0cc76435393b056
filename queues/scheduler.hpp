// Decides which solution is worked on next, and which solutions are in memory.
//
// Each runnable queue keeps ready solutions in its ActiveQueue. New mail goes straight there; a backlog stays on disk
// and is loaded in batches. All active queues share one memory budget, and a waiting or suspended queue keeps nothing
// in memory, so any backlog needs only bounded memory. Queues are served round-robin, one solution each.
//
// A queue's concurrency grows with each successful connection and falls with each failed one. The queue backs off only
// when its last connection fails, so a round of parallel failures counts as one.
//
// A failing queue starts an attempt only while fewer than half of all slots are in use, and an MX queue without a
// recent success only below 90%. So unresponsive destinations always leave room for those that accept mail.
#pragma once

#include "queues/connector_quota.hpp"

namespace waypost::queues {

inline constexpr std::size_t categorizer_jobs = 20;

class Scheduler {
public:
    Scheduler(const EngineContext& context, EntryCache& cache);

    void offer(CacheEntry& entry);     // call after each change to an entry that is not active
    void withdraw(CacheEntry& entry);  // call before such a change

    CacheEntry* next();  // activates and returns the next entry to work on, or null
    void activate(CacheEntry& entry);
    void finished(CacheEntry& entry);
    std::size_t active() const { return active_; }
    QueueCounts draining_backlog() const;  // the sizes of backlogged queues that had a success in the last minute
    void refill();
    ConnectorQuota& quotas() { return quotas_; }

    void connected(Queue& queue);
    void succeeded(Queue& queue, bool throttled);  // the host replied, even if it deferred the mail
    void failed(Queue& queue, Cause cause, const std::string& error);
    void pace(Queue& queue, Time until, std::string reason);
    const routing::Connector* overflow_of(const Queue& queue) const;            // null if it has none that is enabled
    void site_refused(Queue& queue, const Outcome& reply, Time attempt_began);  // a rate-limiting reply
    std::string site_throttle_reason(const Queue& queue) const;                 // empty unless throttled

    void wake(Queue& queue);  // ends its wait
    void save(Queue& queue);  // stores and applies a suspension, a resume or a new wait
    void wake_due();
    Time next_wakeup() const;

private:
    enum Health { healthy, untried, failing };
    using QueuesByHealth = std::array<std::deque<Queue*>, 3>;

    Health health_of(const Queue& queue) const;
    Queue* pop_round_robin(QueuesByHealth& groups);
    Queue* next_ready_queue();
    bool may_start(Queue& queue);
    bool waits_for_quota(Queue& queue);
    bool has_room(const std::shared_ptr<MxSite>& site, const NextHop& hop);
    std::shared_ptr<MxSite> site_named(const std::string& name);
    void resolve_mx(Queue& queue);
    void leave_site(Queue& queue, std::size_t attempts);
    bool is_runnable(const Queue& queue) const;
    std::size_t capacity(const Queue& queue) const;
    bool is_over_budget() const;
    bool may_load_for(Health health) const;
    std::size_t free_slots(const Queue& queue) const;
    bool may_overtake(const CacheEntry& entry) const;
    void schedule(Queue& queue);
    void add_to_active_queue(CacheEntry& entry);
    void remove_from_active_queue(CacheEntry& entry);
    void load(Queue& queue, std::size_t limit);

    const EngineContext& context_;
    EntryCache& cache_;
    Queue& submission_;
    ConnectorQuota quotas_{context_, cache_};
    QueuesByHealth ready_queues_, refill_queues_;
    std::size_t turn_ = 0;
    std::map<std::string, std::shared_ptr<MxSite>> sites_;
    std::size_t sites_after_sweep_ = 0;
    std::multimap<Time, std::shared_ptr<MxSite>> site_wakeups_;
    std::deque<std::shared_ptr<MxSite>> freed_sites_;  // sites with waiting queues that may have room again
    std::multimap<Time, std::string> wakeups_;
    std::size_t active_queue_bytes_ = 0, active_ = 0, loads_ = 0;
};

}  // namespace waypost::queues
