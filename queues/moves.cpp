#include "queues/moves.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "queues/reports.hpp"

namespace waypost::queues {

const RetryPolicy& Moves::policy_of(const Solution& solution) {
    const auto& hop = ledger_.queue(solution.queue).hop;
    return hop ? hop->outlet->retry : context_.settings->retry;
}

void Moves::set_times(Solution& solution) {
    const Settings& settings = *context_.settings;
    if (holds_finished_mail(solution.queue)) {
        const auto& retention = solution.queue == removed_queue ? settings.removed : settings.delivered;
        solution.due = solution.expires = solution.turn + retention.time;
        return;
    }
    const auto& policy = policy_of(solution);
    solution.expires = solution.queue == poison_queue ? never : solution.queued + policy.expiry;
    solution.due = solution.next_retry;
    if (solution.status == QueueStatus::suspended) solution.due = never;
    if (solution.status == QueueStatus::suspended || ledger_.queue(solution.queue).suspension) return;
    solution.due = std::min(solution.due, solution.expires);
    if (!solution.delay_noticed) solution.due = std::min(solution.due, solution.queued + policy.delay_notice);
}

void Moves::settle(Entry& entry) {
    if (entry.solution.recipients.empty() && entry.solution.queue != poison_queue) return drop(entry);
    // An entry that stays ready in its queue keeps its place in the window.
    const bool stays =
        !entry.dropped() && entry.queue->id == entry.solution.queue && entry.solution.status == QueueStatus::ready;
    if (!stays) scheduler_.withdraw(entry);
    set_times(entry.solution);
    next_due = std::min(next_due, entry.solution.due);
    ledger_.save(entry);
    scheduler_.offer(entry);
}

void Moves::drop(Entry& entry) {
    scheduler_.withdraw(entry);
    ledger_.drop(entry);
}

void Moves::make_ready(Solution& solution) {
    if (solution.status == QueueStatus::retry) solution.status = QueueStatus::ready;
    solution.next_retry = never;
}

void Moves::move_to(Solution& solution, std::string_view queue) const {
    make_ready(solution);
    solution.former_queue = holds_finished_mail(queue) ? solution.queue : "";
    solution.queue = queue;
    solution.cause = Cause::backlog;
    solution.last_error.clear();
    solution.deferrals = 0;
}

Entry& Moves::split(const Entry& entry, std::vector<Recipient> recipients) {
    Entry& part = ledger_.add(entry.solution);
    part.solution.recipients = std::move(recipients);
    return part;
}

void Moves::categorize(Entry& entry) {
    Solution& solution = entry.solution;
    auto [by_queue, resolution] = context_.settings->categorizer.partition(solution);
    solution.recipients.clear();
    for (auto& step : resolution.steps)
        context_.record(step.kind, solution, std::move(step.recipients), std::move(step.detail));
    report(entry, resolution.expanded, DsnAction::expanded);
    fail(entry, std::move(resolution.failed));

    const bool divided = by_queue.size() > 1;
    const Time now = context_.now();
    for (auto left = by_queue.size(); auto& [queue, recipients] : by_queue) {
        Entry& part = --left == 0 ? entry : split(entry, {});
        Solution& routed = part.solution;
        routed.recipients = std::move(recipients);
        move_to(routed, queue);
        if (queue == unreachable_queue) {
            routed.cause = Cause::no_route;
            routed.last_error = routed.recipients.front().last.text();
            record_outcomes(EventKind::defer, routed, routed.recipients);
        } else {
            if (divided) context_.record(EventKind::transfer, routed, "these recipients share a next hop");
            if (now >= routed.queued + policy_of(routed).expiry) routed.revived = now;
        }
        settle(part);
    }
    if (by_queue.empty()) drop(entry);
}

void Moves::resubmit(Entry& entry, std::string reason) {
    context_.record(EventKind::resubmit, entry.solution, std::move(reason));
    move_to(entry.solution, submission_queue);
    entry.solution.revived = context_.now();  // or old mail could expire on its way through Submission
    settle(entry);
}

void Moves::poison(Entry& entry, const std::string& reason) {
    Solution& solution = entry.solution;
    context_.record(EventKind::poison, solution, reason);
    move_to(solution, poison_queue);
    solution.status = QueueStatus::suspended;
    solution.suspension = Suspension{"waypost", context_.now(), reason};
    solution.cause = Cause::poison;
    solution.last_error = reason;
    settle(entry);
}

void Moves::defer(Entry& entry) {
    Solution& solution = entry.solution;
    if (solution.status != QueueStatus::suspended) solution.status = QueueStatus::retry;
    solution.next_retry = policy_of(solution).next_message_retry(++solution.deferrals, context_.now());
}

void Moves::fail(const Entry& entry, std::vector<Recipient> recipients) {
    record_outcomes(EventKind::fail, entry.solution, recipients);
    report(entry, recipients, DsnAction::failed);
    retain(entry, std::move(recipients), Cause::failed);
}

void Moves::report(const Entry& entry, std::span<const Recipient> recipients, DsnAction action) {
    if (recipients.empty()) return;
    const Solution& about = entry.solution;
    const auto hold = context_.crash_watch.hold(about.message.id);
    auto report = make_report(*context_.settings, about, recipients, action, context_.now());
    if (!report) return;
    context_.record(
        EventKind::dsn, about, recipients,
        fmt::format("{} report {} to {}", name_of(action), report->message.id, report->recipients[0].address.text()));
    context_.record(EventKind::receive, *report, fmt::format("{} report about {}", name_of(action), about.message.id));
    ledger_.add(report->message.body);
    settle(ledger_.add(std::move(*report)));
}

void Moves::retain(const Entry& entry, std::vector<Recipient> recipients, Cause cause) {
    const bool delivered = cause == Cause::delivered;
    const auto& retention = delivered ? context_.settings->delivered : context_.settings->removed;
    if (recipients.empty() || entry.purging || retention.time == Duration::zero()) return;
    Entry& kept = split(entry, std::move(recipients));
    Solution& solution = kept.solution;
    move_to(solution, delivered ? delivered_queue : removed_queue);
    solution.status = QueueStatus::ready;
    solution.suspension.reset();
    solution.turn = context_.now();
    solution.cause = cause;
    solution.last_error = solution.recipients.front().last.text();
    settle(kept);
}

void Moves::record_outcomes(EventKind kind, const Solution& solution, std::span<const Recipient> recipients) const {
    while (!recipients.empty()) {
        const Outcome& outcome = recipients.front().last;
        const auto run_end = std::ranges::find_if(recipients, [&](auto& other) { return other.last != outcome; });
        const bool own_failure = kind == EventKind::fail && outcome.host.empty();
        context_.record(kind, solution, std::span(recipients.begin(), run_end),
                        own_failure ? outcome.status.enhanced + " " + outcome.text() : outcome.text());
        recipients = {run_end, recipients.end()};
    }
}

}  // namespace waypost::queues
