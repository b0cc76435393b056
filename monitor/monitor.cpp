#include "monitor/monitor.hpp"

#include <fcntl.h>

#include "lib/base/log.hpp"
#include "monitor/targets.hpp"

namespace waypost::monitor {

void Monitor::start(std::string_view stored_alerts) {
    tracker_.with([&](AlertTracker& tracker) { tracker = AlertTracker::parse(stored_alerts); });
    try {
        if (exists(history_file_))
            history_.with([&](FlowHistory& history) { history = FlowHistory::parse(read_file(history_file_)); });
    } catch (const std::system_error& failure) {
        log::warning(log::server, "the charts begin empty: {}", failure.what());
    }
    thread_ = periodic_thread("monitor", [this](const auto&) { return round(); });
}

Duration Monitor::round() {
    const auto settings = settings_();
    if (settings->samples_flow && Steady::now() >= sampled_ + FlowHistory::interval) {
        sampled_ = Steady::now();
        store(hooks_.take_sample());
    }
    if (Steady::now() >= checked_ + settings->alerts.interval) {
        raise_alerts(*settings);
        checked_ = Steady::now();
    }
    return std::min(FlowHistory::interval, settings->alerts.interval);
}

// The file is never synced: a power cut may cost the charts, and must not cost a disk's time every two seconds.
void Monitor::store(const FlowHistory::Sample& sample) {
    const bool rewrites = Steady::now() >= next_rewrite_;
    const auto lines = history_.with([&](FlowHistory& history) {
        history.add(sample);
        return rewrites ? history.text() : sample.line();
    });
    if (rewrites) next_rewrite_ = Steady::now() + 1h;
    try {
        File(history_file_, O_WRONLY | O_CREAT | (rewrites ? O_TRUNC : O_APPEND)).write(lines);
    } catch (const std::system_error& failure) {
        log::debug(log::server, "the charts are not stored: {}", failure.what());
    }
}

void Monitor::raise_alerts(const Settings& settings) {
    std::map<AlertKey, std::string> conditions;
    try {
        if (settings.alerts.enabled) conditions = conditions_in(hooks_.read_health(), settings.alerts);
    } catch (const std::runtime_error& failure) {
        // Without a snapshot, assume that the announced alerts continue.
        for (const auto& alert : alerts()) conditions[alert.key] = alert.text;
        conditions[{AlertKind::storage, "server"}] =
            printable(fmt::format("The queue cannot be read: {}", failure.what()));
    }
    const Time now = wall_clock();
    const auto notices =
        tracker_.with([&](AlertTracker& tracker) { return tracker.update(conditions, settings.alerts.delay, now); });
    if (notices.empty()) return;
    for (const auto& [alert, has_ended] : notices)
        log::write(
            has_ended ? log::Level::info : log::Level::warning, log::server,
            fmt::format("alert {} has {}: {}", name_of(alert.key.first), has_ended ? "ended" : "started", alert.text));
    outbox_.add(bodies_for(settings, notices, now), tracker_.copy().text());
}

}  // namespace waypost::monitor
