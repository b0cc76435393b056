// A thread that samples the mail flow for the console, and checks the server's health to raise alerts.
#pragma once

#include "lib/base/snapshot.hpp"
#include "monitor/alerts.hpp"
#include "monitor/counters.hpp"
#include "monitor/outbox.hpp"

namespace waypost::monitor {

class Monitor {
public:
    struct Hooks {
        std::function<FlowHistory::Sample()> take_sample;
        std::function<HealthSnapshot()> read_health;  // may throw std::runtime_error
    };

    Monitor(Latest<Settings> settings, Outbox& outbox, Path history_file, Hooks hooks)
        : settings_(std::move(settings)),
          outbox_(outbox),
          history_file_(std::move(history_file)),
          hooks_(std::move(hooks)) {}

    void start(std::string_view stored_alerts);
    void stop() { thread_.request_stop(); }

    std::vector<FlowHistory::Point> flow(Duration window, Time now) {
        return history_.with([&](const FlowHistory& history) { return history.points(window, now); });
    }
    std::vector<Alert> alerts() const { return tracker_.copy().announced(); }
    std::uint64_t dropped_events() const { return outbox_.dropped(); }

private:
    Duration round();
    void store(const FlowHistory::Sample& sample);
    void raise_alerts(const Settings& settings);

    Latest<Settings> settings_;
    Outbox& outbox_;
    Path history_file_;
    Hooks hooks_;
    Synchronized<FlowHistory> history_;
    Synchronized<AlertTracker> tracker_;
    Steady::time_point sampled_, checked_, next_rewrite_;
    std::jthread thread_;
};

}  // namespace waypost::monitor
