// The in-memory state of a queue, of its solutions, and of the MX site that it delivers to.
#pragma once

#include <deque>
#include <utility>

#include "lib/model/queue_record.hpp"
#include "queues/active_queue.hpp"
#include "queues/bounce_guard.hpp"
#include "queues/hop_progress.hpp"
#include "queues/site_throttle.hpp"

namespace waypost::queues {

struct Queue;

using QueueCounts = std::map<std::string, std::int64_t>;  // message counts, by queue

// A solution in memory. This copy is authoritative; its database row may lag behind.
struct CacheEntry {
    enum class Place { unpinned, active_queue, active };  // an unpinned entry is evicted once its row is current

    Solution solution;
    Place place = Place::unpinned;
    Queue* queue = nullptr;  // the queue whose totals include it; null once dropped

    // Actions postponed while the entry was active. They run when the attempt ends, even if the entry was dropped.
    std::vector<std::function<void(CacheEntry&)>> after_attempt;

    bool purging = false;  // if set, nothing is retained for restore or replay

    // Maintained by EntryCache.
    std::int64_t counted_bytes = 0, stored_body = 0;
    bool changed = false;
    std::optional<std::int64_t> bytes_in_submission;  // while storage still has it there; see save_later()
    std::uint64_t written_in = 0;

    // Maintained by Scheduler.
    ActiveQueue::Position position;
    std::size_t active_queue_bytes = 0;

    bool active() const { return place == Place::active; }
    bool dropped() const { return queue == nullptr; }
};

inline void run_after_attempt(CacheEntry& entry) {
    for (const auto& action : std::exchange(entry.after_attempt, {})) action(entry);
}

// State shared by all queues with the same NextHop::site().
struct MxSite {
    std::size_t active = 0;
    std::deque<Queue*> waiting;  // for a connection or for the site's rate limit
    SiteThrottle throttle;
    Time wakeup_at = never;
};

struct Queue : QueueRecord {
    std::optional<NextHop> hop;  // empty for built-in queues such as Submission, or if the connector was removed

    // The ready solutions that are in memory. The rest wait on disk, if `backlog` is set.
    ActiveQueue active_queue;
    std::size_t active_queue_bytes = 0;
    bool backlog = false, loading = false;
    std::string last_lane;

    std::set<CacheEntry*> active;
    std::size_t looking_up = 0;     // in Submission: active entries that are waiting for a lookup
    std::size_t concurrency = 0;    // zero until its first attempt
    bool recently_failed = false;   // the host has failed since the last success
    Time last_success, lowered_at;  // `lowered_at`: when a failure last reduced the concurrency
    bool message_at_fault = false;  // one message may have caused the last failure, so new mail need not wait
    std::shared_ptr<MxSite> site;   // for delivery by MX, once it has been looked up
    Time resolved_at;
    bool scheduled = false, needs_refill = false, resolving = false;

    Time resumed;
    std::optional<Suspension> lifted;  // by the last resume, for an undo
    bool awaits_last_attempt = false;  // some overdue mail gets one more attempt before it expires

    std::optional<Envelope> failed_envelope;  // the envelope at which the host last failed; cleared by a success
    HopProgress progress;
    BounceGuard bounce_guard;
    std::uint64_t entered = 0, left = 0;
    bool used = true;  // since the last EntryCache::evict_unused_queues()
};

}  // namespace waypost::queues
