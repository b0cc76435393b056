#include "monitor/alerts.hpp"
#include "monitor/counters.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {
namespace {

using namespace monitor;

TEST_CASE("a condition that comes and goes makes one notice at each end, also across a restart") {
    const std::map<monitor::AlertKey, std::string> down{{{monitor::AlertKind::connector, "out"}, "It is down."}}, fine;
    monitor::AlertTracker tracker;
    std::string told;
    Time now = noon;
    for (const char state : std::string_view("x.xx.xxx.x..xxRx....")) {
        if (state == 'R') tracker = monitor::AlertTracker::parse(tracker.text());
        const auto notices = tracker.update(state == '.' ? fine : down, 2min, now += 1min);
        told += notices.empty() ? '_' : notices.front().has_ended ? 'E' : 'S';
    }
    CHECK(told == "_______S__________E_");
}

TEST_CASE("each critical problem raises an alert, unless its kind is ignored, and a plain warning raises none") {
    const HealthSnapshot health{.running = true,
                                .accepting = true,
                                .problems = {{Severity::critical, "stalled", "mx/example.org", "It hangs.", "Mend it."},
                                             {Severity::critical, "poison", "Poison"},
                                             {Severity::critical, "a cause of tomorrow", "", "New.", "Look."},
                                             {Severity::warning, "paced", "out"}}};
    CHECK(conditions_in(health, {.ignore = {AlertKind::poison}}) ==
          std::map<AlertKey, std::string>{{{AlertKind::connector, "mx"}, "It hangs. Mend it."},
                                          {{AlertKind::server, "a cause of tomorrow"}, "New. Look."}});
    CHECK(health.failure_of("mx") == health.problems.data());
    CHECK(health.failure_of("out") == nullptr);
    CHECK(health.verdict() == Verdict::stuck);
}

TEST_CASE("the flow's history outlasts a restart, with a gap and no false rate") {
    FlowHistory before;
    for (std::uint64_t i = 0; i < 10; ++i) before.add({noon + 2s * i, {.received = 100 + (2 * i)}, 0, noon});
    auto history = FlowHistory::parse(before.text() + "1767 cut short by a cra");
    for (std::uint64_t i = 0; i < 10; ++i) history.add({noon + 1min + 2s * i, {.received = 2 * i}, 0, noon + 1min});
    const auto points = history.points(5min, noon + 2min);
    CHECK(points.size() == 18);
    CHECK(std::ranges::count(points, 1.0, &FlowHistory::Point::received) == 18);
    CHECK(std::ranges::find(points, true, &FlowHistory::Point::follows_gap) - points.begin() == 9);
}

TEST_CASE("the flow's history gives rates and delays for any window, in a bounded number of points") {
    monitor::FlowHistory history;
    monitor::MailCounters counts;
    Time now = noon;
    for (; now < noon + 30h; now += 2s) {
        counts.add({.time = now, .kind = EventKind::send, .recipients = {"a", "b", "c", "d"}, .received = now - 3s});
        history.add({now, counts, 7});
    }
    for (const Duration window : {Duration(1min), Duration(1h), Duration(24h)}) {
        const auto points = history.points(window, now);
        REQUIRE((points.size() >= 29 && points.size() <= 152));
        CHECK(points.front().time < now - window * 9 / 10);
        CHECK(std::ranges::all_of(points, [](const auto& point) {
            return point.delivered == 2 && point.mean_delay == 3s && point.longest_delay == 3s && point.queued == 7;
        }));
    }
    history.add({noon, counts});
    CHECK(history.points(1h, noon).empty());
}

}  // namespace
}  // namespace waypost::test
