// Counts mail events since the server started, and keeps a history of the counts.
#pragma once

#include <deque>

#include "lib/model/event.hpp"

namespace waypost::monitor {

struct MailCounters {
    static constexpr std::array<Duration, 11> delay_bounds{10ms, 100ms, 1s, 5s, 15s, 1min, 5min, 15min, 1h, 4h, 24h};

    std::uint64_t received = 0, refused = 0;                      // messages
    std::uint64_t delivered = 0, deferred = 0, failed = 0;        // recipients
    std::array<std::uint64_t, delay_bounds.size() + 1> delays{};  // histogram of the time from acceptance to delivery
    Duration delay_sum{}, longest_delay{};                        // `longest_delay` is since the last sample

    void add(const Event& event);
};

// Samples for charts: one every two seconds for the last hour, and one a minute for the last day.
class FlowHistory {
public:
    static constexpr Duration interval = 2s, longest = 24h;

    struct Sample {
        Time time;
        MailCounters counts;
        std::int64_t queued = 0;
        Time started;  // of the server, when the counts began at zero

        std::string line() const;
    };
    void add(const Sample& sample);

    std::string text() const;                         // the lines of all samples
    static FlowHistory parse(std::string_view text);  // skips invalid lines, such as one that a crash has cut

    struct Point {
        Time time;
        double received = 0, refused = 0, delivered = 0, deferred = 0, failed = 0;  // per second
        std::int64_t queued = 0;
        std::optional<Duration> mean_delay, longest_delay;  // if anything was delivered
        bool follows_gap = false;                           // the server was stopped before it
    };
    std::vector<Point> points(Duration window, Time now) const;  // about 150 at most

private:
    std::deque<Sample> fine_, coarse_;
    Duration longest_in_minute_{};
};

}  // namespace waypost::monitor
