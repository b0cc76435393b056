// Reviews queued mail after settings or routes change: resubmits mail whose route is now different, and recomputes the
// times of the rest from the current policy. It works in batches, between the engine's other work.
//
// The settings fingerprint is stored only when a review is complete. So start-up repeats a review that a crash
// interrupted. It also reviews all mail if the clock is behind the last write.
#pragma once

#include "queues/attempts.hpp"

namespace waypost::queues {

class Rerouter {
public:
    Rerouter(const EngineContext& context, EntryCache& cache, Transitions& transitions, AttemptRunner& attempts);

    void run();
    Time next_wakeup() const { return next_try_; }
    bool is_reviewing() const { return reviews_ > 0 || next_try_ != never; }

    using Completion = std::function<void(const std::string& error)>;

    // Calls `action` for each of these solutions. For an active one, after its attempt ends.
    void walk(storage::InQueues which, std::function<void(CacheEntry&)> action, Completion done);

    void review(storage::InQueues which = {}, Completion done = {});
    void review(CacheEntry& entry);

    // Whether a running review will resubmit this entry when it gets there. It must not leave by its old route first.
    bool awaits_rerouting(const CacheEntry& entry) const;
    void reroute(CacheEntry& entry);

    // If the server stops before this entry's attempt is over, the next start reviews all mail.
    void mark_review_pending(CacheEntry& active);

    void clock_jumped();

private:
    struct Walk {
        storage::InQueues which;  // its queues are sorted, and `after` belongs to the first that is not done
        std::function<void(CacheEntry&)> action;
        Completion done;
        std::size_t queues_done = 0;

        void visit(CacheEntry& entry) const;
    };

    bool is_misrouted(const CacheEntry& entry) const;
    void store_fingerprint_if_done();
    void step(const std::shared_ptr<Walk>& walk);

    const EngineContext& context_;
    EntryCache& cache_;
    Transitions& transitions_;
    std::size_t reviews_ = 0, pending_reviews_ = 0;
    std::map<std::string, Time, std::less<>> review_began_;  // by queue, until no review is running
    Time next_try_ = never;                                  // after a review that failed
};

}  // namespace waypost::queues
