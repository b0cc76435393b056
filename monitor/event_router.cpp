#include "monitor/event_router.hpp"

#include "lib/base/log.hpp"

namespace waypost::monitor {
namespace {

constexpr std::size_t refusals_per_client = 30, refusals_in_total = 1000, max_clients = 5000;  // per minute

log::Component component_of(EventKind kind) {
    switch (kind) {
    case EventKind::receive:
    case EventKind::reject:
    case EventKind::filter: return log::receive;
    case EventKind::resolve:
    case EventKind::expand:
    case EventKind::redirect:
    case EventKind::transfer:
    case EventKind::rule:
    case EventKind::rewrite: return log::categorizer;
    case EventKind::defer:
    case EventKind::send:
    case EventKind::deliver:
    case EventKind::fail: return log::delivery;
    default: return log::queues;
    }
}

// A quoted address may hold a space, with which its sender could imitate the fields that follow.
void append_word(std::string& line, std::string_view text) {
    for (auto space = text.find_first_of(" \t"); space != std::string_view::npos; space = text.find_first_of(" \t")) {
        line.append(text.substr(0, space)).append("\\x20");
        text.remove_prefix(space + 1);
    }
    line += text;
}

void write_line(const Event& event) {
    constexpr std::size_t max_named = 50;
    const auto level = event.kind == EventKind::poison ? log::Level::warning : log::Level::info;
    const auto component = component_of(event.kind);
    if (level < log::level_of(component)) return;
    const auto named = std::span(event.recipients).first(std::min(max_named, event.recipients.size()));
    const auto others = event.recipients.size() - named.size();
    const bool refusal = event.kind == EventKind::reject;
    std::string line;
    line.reserve(256);
    line.append(name_of(event.kind)).append(" ").append(refusal ? "-" : event.id).append(" from=<");
    append_word(line, event.from);
    line += "> to=<";
    for (const auto& recipient : named) append_word(line += &recipient == named.data() ? "" : ">,<", recipient);
    const auto end = std::back_inserter(line += '>');
    if (others > 0) fmt::format_to(end, " and {} more", others);
    fmt::format_to(end, " {}={}: {}", refusal ? "client" : "queue", refusal ? event.client_ip : event.queue,
                   event.detail);
    if (event.kind == EventKind::receive && !event.message_id.empty())
        append_word(line += " message-id=", event.message_id);
    if (component == log::delivery) {
        const auto delay = std::max(event.time - event.received, 0ms).count();
        fmt::format_to(end, " delay={}.{:03}", delay / 1000, delay % 1000);
    }
    if (!event.tls.empty()) (line += " tls=") += event.tls;
    log::write(level, component, line);
}

}  // namespace

void EventRouter::record(Event event) {
    counts_.with([&](MailCounters& counts) { counts.add(event); });
    totals_.add(event);
    if (event.kind == EventKind::reject && !should_record_refusal(event)) return;
    if (event.kind == EventKind::send || event.kind == EventKind::deliver) last_delivery_ = event.time;
    notify_(event);
    write_line(event);
    tracker_.add(std::move(event));
}

MailCounters EventRouter::take_sample() {
    return counts_.with([](MailCounters& counts) {
        auto sample = counts;
        counts.longest_delay = {};
        return sample;
    });
}

bool EventRouter::should_record_refusal(const Event& event) {
    const std::lock_guard lock(mutex_);
    if (abs(event.time - minute_) >= 1min) {
        if (suppressed_ > 0)
            log::info(log::receive, "{} went unrecorded, because there were so many",
                      pluralize(suppressed_, "further refusal"));
        minute_ = event.time;
        refusals_.clear();
        recorded_ = suppressed_ = 0;
    }
    const auto count = refusals_.size() < max_clients ? ++refusals_[event.client_ip] : SIZE_MAX;
    const bool admitted = count == 1 || (count <= refusals_per_client && recorded_ < refusals_in_total);
    ++(admitted ? recorded_ : suppressed_);
    return admitted;
}

}  // namespace waypost::monitor
