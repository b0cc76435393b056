#include "monitor/counters.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::monitor {

void MailCounters::add(const Event& event) {
    const auto recipients = event.recipients.size();
    if (event.kind == EventKind::receive) ++received;
    if (event.kind == EventKind::reject) ++refused;
    if (event.kind == EventKind::defer) deferred += recipients;
    if (event.kind == EventKind::fail) failed += recipients;
    if (event.kind != EventKind::send && event.kind != EventKind::deliver) return;
    const auto delay = std::max(event.time - event.received, 0ms);
    delivered += recipients;
    delays.at(static_cast<std::size_t>(std::ranges::lower_bound(delay_bounds, delay) - delay_bounds.begin())) +=
        recipients;
    delay_sum += delay * recipients;
    longest_delay = std::max(longest_delay, delay);
}

void FlowHistory::add(const Sample& sample) {
    if (!fine_.empty() && sample.time <= fine_.back().time) *this = {};  // the clock was set back
    fine_.push_back(sample);
    longest_in_minute_ = std::max(longest_in_minute_, sample.counts.longest_delay);
    if (coarse_.empty() || sample.time >= coarse_.back().time + 1min)
        coarse_.emplace_back(sample).counts.longest_delay = std::exchange(longest_in_minute_, {});
    while (fine_.front().time < sample.time - 1h) fine_.pop_front();
    while (coarse_.front().time < sample.time - longest) coarse_.pop_front();
}

std::string FlowHistory::Sample::line() const {
    return fmt::format("{} {} {} {} {} {} {} {} {} {}\n", time.time_since_epoch().count(),
                       started.time_since_epoch().count(), queued, counts.received, counts.refused, counts.delivered,
                       counts.deferred, counts.failed, counts.delay_sum.count(), counts.longest_delay.count());
}

std::string FlowHistory::text() const {
    std::string lines;
    for (const auto& sample : coarse_)
        if (sample.time < fine_.front().time) lines += sample.line();
    for (const auto& sample : fine_) lines += sample.line();
    return lines;
}

FlowHistory FlowHistory::parse(std::string_view text) {
    FlowHistory history;
    for (const auto line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
        std::vector<std::int64_t> n;
        for (const auto word : split(line, ' ')) n.push_back(parse_number<std::int64_t>(word).value_or(-1));
        if (n.size() != 10 || std::ranges::any_of(n, [](auto each) { return each < 0 || each > INT64_MAX / 4; }))
            continue;
        const auto count = [&](std::size_t i) { return static_cast<std::uint64_t>(n[i]); };
        history.add({Time(Duration(n[0])),
                     {count(3), count(4), count(5), count(6), count(7), {}, Duration(n[8]), Duration(n[9])},
                     n[2],
                     Time(Duration(n[1]))});
    }
    return history;
}

// Steps begin at whole multiples of their length, so that a chart does not change shape as it moves.
std::vector<FlowHistory::Point> FlowHistory::points(Duration window, Time now) const {
    const auto& samples = window > 1h ? coarse_ : fine_;
    const auto step = std::max(window / 150, 1ms);
    std::vector<Point> all;
    const Sample* from = nullptr;
    Duration slowest{};
    bool follows_gap = false;
    for (std::size_t next = 0; const auto& sample : samples) {
        ++next;
        if (from == nullptr || sample.time < now - window || sample.started != from->started) {
            follows_gap = !all.empty();
            from = &sample;
            continue;
        }
        const MailCounters &counts = sample.counts, &before = from->counts;
        slowest = std::max(slowest, counts.longest_delay);
        const bool is_last = next == samples.size() || samples[next].started != sample.started;
        if (sample.time.time_since_epoch() / step == from->time.time_since_epoch() / step && !is_last) continue;
        const auto rate = [&](std::uint64_t MailCounters::* which) {
            return static_cast<double>(counts.*which - before.*which) /
                   std::chrono::duration<double>(sample.time - from->time).count();
        };
        auto& point = all.emplace_back(Point{sample.time, rate(&MailCounters::received), rate(&MailCounters::refused),
                                             rate(&MailCounters::delivered), rate(&MailCounters::deferred),
                                             rate(&MailCounters::failed), sample.queued});
        if (const auto delivered = static_cast<std::int64_t>(counts.delivered - before.delivered); delivered > 0) {
            point.mean_delay = (counts.delay_sum - before.delay_sum) / delivered;
            point.longest_delay = slowest;
        }
        point.follows_gap = std::exchange(follows_gap, false);
        from = &sample;
        slowest = {};
    }
    return all;
}

}  // namespace waypost::monitor
