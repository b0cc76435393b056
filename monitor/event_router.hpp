// Passes each mail event to the counters, totals, webhooks, log and tracking. Thread-safe. Refusals are all counted,
// but are otherwise limited per minute: a flood must neither fill the disk nor hide another client's first refusal.
#pragma once

#include "lib/base/snapshot.hpp"
#include "monitor/counters.hpp"
#include "storage/tracking/totals.hpp"
#include "storage/tracking/tracker.hpp"

namespace waypost::monitor {

class EventRouter {
public:
    EventRouter(storage::Tracker& tracker, storage::DailyTotals& totals, std::function<void(const Event&)> notify)
        : tracker_(tracker), totals_(totals), notify_(std::move(notify)) {}

    void record(Event event);

    Time last_delivery() const { return last_delivery_; }
    std::uint64_t failed_recipients() const { return counts().failed; }
    MailCounters counts() const { return counts_.copy(); }
    MailCounters take_sample();  // also resets `longest_delay`

private:
    bool should_record_refusal(const Event& event);

    storage::Tracker& tracker_;
    storage::DailyTotals& totals_;
    std::function<void(const Event&)> notify_;
    std::atomic<Time> last_delivery_{};
    Synchronized<MailCounters> counts_;

    std::mutex mutex_;
    Time minute_;
    std::unordered_map<std::string, std::size_t> refusals_;  // in this minute, by client
    std::size_t recorded_ = 0, suppressed_ = 0;
};

}  // namespace waypost::monitor
