#include "queues/transitions.hpp"

#include <fmt/format.h>

#include "categorizer/rules.hpp"
#include "lib/model/message_headers.hpp"
#include "queues/reports.hpp"

namespace waypost::queues {
namespace {

// Nothing else, such as a DSN, has to be committed together with it.
bool is_only_a_move(const categorizer::Partition& partition) {
    if (partition.parts.size() != 1 || partition.journal) return false;
    const auto& part = partition.parts.front();
    return is_next_hop(part.queue) && (partition.new_bodies.empty() || (part.changed && !part.changed->body.in_file)) &&
           partition.failed.empty() && partition.rejected.empty() && partition.discarded.empty() &&
           partition.expanded.empty();
}

}  // namespace

const RetryPolicy& Transitions::policy_of(const Solution& solution) {
    const auto& hop = cache_.queue(solution.queue).hop;
    return hop ? hop->transport->retry : context_.settings->retry;
}

void Transitions::set_times(Solution& solution) {
    const Settings& settings = *context_.settings;
    if (holds_finished_mail(solution.queue)) {
        const auto& retention = solution.queue == removed_queue ? settings.removed : settings.delivered;
        solution.due = solution.expires = solution.turn + retention.time;
        return;
    }
    if (is_shadow_queue(solution.queue)) return;
    const auto& policy = policy_of(solution);
    // Without the directory, it is unknown whether the recipients exist, or even where an NDR would go.
    const bool never_expires = solution.queue == poison_queue || solution.cause == Cause::directory_unavailable ||
                               solution.message.source == Source::journal;
    solution.expires = never_expires ? never : solution.queued + policy.expiry;
    solution.due = solution.next_retry;
    if (solution.status == QueueStatus::suspended) solution.due = never;
    if (solution.is_quarantined()) {
        solution.expires = std::max(solution.suspension->at, solution.revived) + settings.quarantine;
        if (!cache_.queue(solution.queue).suspension) solution.due = solution.expires;
    }
    if (solution.status == QueueStatus::suspended || cache_.queue(solution.queue).suspension) return;
    solution.due = std::min(solution.due, solution.expires);
    if (!solution.delay_noticed) solution.due = std::min(solution.due, solution.queued + policy.delay_notice);
}

// After the clock is set back, earlier events must not appear to lie within the new grace period.
void Transitions::renew_grace() {
    grace_ = context_.now();
    for (auto& [id, queue] : cache_.queues()) {
        queue.resumed = {};
        if (queue.failures > 0 && queue.last_retry > grace_) queue.last_retry = grace_ - 1ms;
    }
}

// A grace period that starts in the future would grant one last attempt after another, in a loop.
void Transitions::clamp_times(CacheEntry& entry) {
    const Time now = context_.now();
    for (Time* start : {&grace_, &entry.queue->resumed, &entry.solution.revived}) *start = std::min(*start, now);
    if (entry.solution.last_attempt > now) entry.solution.last_attempt = grace_ - 1ms;
}

void Transitions::update(CacheEntry& entry, Saving saving) {
    if (entry.solution.recipients.empty() && entry.solution.queue != poison_queue) return drop(entry);
    if (holds_finished_mail(entry.solution.queue)) forget_refused_report(entry.solution);
    // An entry that stays ready in the same queue keeps its position in the active queue.
    const bool stays =
        !entry.dropped() && entry.queue->id == entry.solution.queue && entry.solution.status == QueueStatus::ready;
    if (!stays) scheduler_.withdraw(entry);
    set_times(entry.solution);
    next_due = std::min(next_due, entry.solution.due);
    saving == Saving::later ? cache_.save_later(entry) : cache_.save(entry);
    scheduler_.offer(entry);
    if (saving == Saving::later && entry.place == CacheEntry::Place::unpinned) cache_.save(entry);  // it has to wait
}

void Transitions::drop(CacheEntry& entry) {
    forget_refused_report(entry.solution);
    scheduler_.withdraw(entry);
    cache_.drop(entry);
}

void Transitions::make_ready(Solution& solution) {
    if (solution.status == QueueStatus::retry) solution.status = QueueStatus::ready;
    solution.next_retry = never;
}

void Transitions::move_to(Solution& solution, std::string_view queue) const {
    make_ready(solution);
    solution.former_queue = holds_finished_mail(queue) ? solution.queue : "";
    solution.queue = queue;
    solution.cause = Cause::backlog;
    solution.last_error.clear();
    solution.deferrals = 0;
}

CacheEntry& Transitions::split(const CacheEntry& entry, std::vector<Recipient> recipients) {
    CacheEntry& part = cache_.add(entry.solution);
    part.solution.recipients = std::move(recipients);
    return part;
}

void Transitions::limit_recipients(CacheEntry& entry, std::size_t kept) {
    auto& recipients = entry.solution.recipients;
    if (kept >= recipients.size()) return;
    std::vector rest(recipients.begin() + static_cast<std::ptrdiff_t>(kept), recipients.end());
    recipients.resize(kept);
    cache_.save(entry);
    update(split(entry, std::move(rest)));
}

void Transitions::categorize(CacheEntry& entry, categorizer::Partition partition) {
    Solution& solution = entry.solution;
    solution.recipients.clear();
    context_.record(solution, std::move(partition.steps));
    const auto saving = cache_.may_save_later(entry) && is_only_a_move(partition) ? Saving::later : Saving::now;
    for (const auto& body : partition.new_bodies) {
        const auto has_it = [&](const auto& part) { return part.changed && part.changed->body.key == body->key(); };
        if (saving == Saving::now && std::ranges::any_of(partition.parts, has_it)) cache_.add(body->take());
    }
    if (partition.journal) add_journal_report(std::move(*partition.journal), solution.message);
    report(entry, partition.expanded, DsnAction::expanded);
    fail(entry, std::move(partition.failed));

    // Set before the discards and rejections, so that restoring such mail does not run the rules again.
    solution.categorized = true;
    discard(entry, std::move(partition.discarded));
    const auto wanted = std::exchange(solution.message.dsn_return, DsnReturn::headers);  // it may be a virus
    fail(entry, std::move(partition.rejected));
    solution.message.dsn_return = wanted;

    auto& parts = partition.parts;
    for (auto left = parts.size(); auto& part : parts)
        place(--left == 0 ? entry : split(entry, {}), std::move(part), parts.size() > 1, saving);
    if (parts.empty()) drop(entry);
}

// It is in the same commit that marks the message as categorized, so a crash leaves both or neither.
void Transitions::add_journal_report(categorizer::JournalReport report, const Message& about) {
    report.solution.turn = report.solution.queued = context_.now();
    context_.record(EventKind::receive, report.solution, "journal report about " + about.id);
    cache_.add(report.body->take());
    update(cache_.add(std::move(report.solution)));
}

// A few are enough to keep the alert on for as long as any waits.
void Transitions::note_refused_report(const Solution& solution, const std::string& error) {
    constexpr std::size_t most_recorded = 100;
    auto& refused = cache_.records().refused_reports;
    if (solution.message.source == Source::journal && refused.all().size() < most_recorded)
        refused.set(solution.key().text(), error);
}

void Transitions::forget_refused_report(const Solution& solution) {
    auto& refused = cache_.records().refused_reports;
    if (solution.message.source == Source::journal && refused.find(solution.key().text()) != nullptr)
        refused.erase(solution.key().text());
}

void Transitions::place(CacheEntry& entry, categorizer::Partition::Part part, bool divided, Saving saving) {
    Solution& solution = entry.solution;
    const Time now = context_.now();
    solution.recipients = std::move(part.recipients);
    solution.connector = std::move(part.connector);
    if (part.changed) solution.message = std::move(*part.changed);
    move_to(solution, part.queue);
    if (part.hold) {
        solution.status = QueueStatus::suspended;
        solution.suspension = Suspension{part.hold->by, now, part.hold->reason};
        context_.record(EventKind::suspend, solution, fmt::format("held by {}: {}", part.hold->by, part.hold->reason));
    } else if (part.queue == unreachable_queue) {
        solution.cause = Cause::no_route;
        solution.last_error = solution.recipients.front().last.text();
        note_refused_report(solution, solution.last_error);
        record_outcomes(EventKind::defer, solution, solution.recipients);
    } else {
        if (divided) context_.record(EventKind::transfer, solution, "these recipients share a next hop");
        if (now >= solution.queued + policy_of(solution).expiry) solution.revived = now;
    }
    update(entry, saving);
}

void Transitions::resubmit(CacheEntry& entry, std::string reason) {
    context_.record(EventKind::resubmit, entry.solution, std::move(reason));
    move_to(entry.solution, submission_queue);
    entry.solution.revived = context_.now();  // or old mail could expire on its way through Submission
    update(entry);
}

void Transitions::redirect(CacheEntry& entry, const std::string& connector, std::string reason) {
    Solution& solution = entry.solution;
    solution.redirect = connector;
    context_.record(EventKind::redirect, solution, std::move(reason));
    if (solution.queue == submission_queue) return update(entry);
    auto partition = context_.settings->categorizer.partition(solution);
    if (!partition) return resubmit(entry, "its recipients must be looked up");
    categorize(entry, std::move(*partition));
}

void Transitions::put_back(CacheEntry& entry) {
    Solution& solution = entry.solution;
    const Suspension& held = *solution.suspension;
    const auto queue =
        solution.former_queue == unreachable_queue ? std::string(submission_queue) : solution.former_queue;
    move_to(solution, queue);
    solution.status = QueueStatus::suspended;
    if (queue == poison_queue) std::tie(solution.cause, solution.last_error) = std::pair(Cause::poison, held.reason);
    context_.record(
        EventKind::suspend, solution,
        fmt::format("suspended as before by {}{}{}", held.by, held.reason.empty() ? "" : ": ", held.reason));
    update(entry);
}

void Transitions::poison(CacheEntry& entry, const std::string& reason) {
    Solution& solution = entry.solution;
    context_.record(EventKind::poison, solution, reason);
    move_to(solution, poison_queue);
    solution.status = QueueStatus::suspended;
    solution.suspension = Suspension{"waypost", context_.now(), reason};
    solution.cause = Cause::poison;
    solution.last_error = reason;
    update(entry);
}

void Transitions::defer(CacheEntry& entry) {
    Solution& solution = entry.solution;
    if (solution.status != QueueStatus::suspended) solution.status = QueueStatus::retry;
    solution.next_retry = policy_of(solution).next_message_retry(++solution.deferrals, context_.now());
}

void Transitions::fail(const CacheEntry& entry, std::vector<Recipient> recipients) {
    record_outcomes(EventKind::fail, entry.solution, recipients);
    note_blind_copies(recipients);
    report_failure(entry, recipients);
    retain(entry, std::move(recipients), Cause::failed);
}

void Transitions::discard(const CacheEntry& entry, std::vector<Recipient> recipients) {
    record_outcomes(EventKind::remove, entry.solution, recipients);
    retain(entry, std::move(recipients), Cause::removed);
}

void Transitions::stop_in_sandbox(const CacheEntry& entry, std::vector<Recipient> recipients) {
    constexpr std::size_t max_named = 100;
    const auto& redirect_to = context_.settings->sandbox->redirect_to;
    // If the redirect address is itself rewritten to one outside the sandbox, another redirect would loop.
    if (!redirect_to || std::ranges::any_of(recipients, &Recipient::diverted)) {
        for (auto& recipient : recipients)
            recipient.last = {{550, "5.7.1", "discarded by the sandbox, which does not allow this recipient"}};
        return discard(entry, std::move(recipients));
    }
    auto concerned = address_texts(recipients);
    concerned.push_back(redirect_to->text());
    context_.record(EventKind::redirect, entry.solution, std::move(concerned),
                    "the sandbox redirected it to " + redirect_to->text());
    CacheEntry& copy = split(entry, {{.address = *redirect_to, .notify = Notify::never(), .diverted = true}});
    Solution& solution = copy.solution;
    MessageHeaders headers(solution.message);
    for (const auto& recipient : std::span(recipients).first(std::min(recipients.size(), max_named)))
        headers.add_on_top("X-Original-To", recipient.address.text());
    headers.store_in(solution.message);
    solution.connector.clear();
    solution.redirect.clear();
    solution.revived = context_.now();
    move_to(solution, submission_queue);
    update(copy);
}

void Transitions::note_blind_copies(std::span<const Recipient> recipients) {
    auto& refused = cache_.records().refused_copies;
    for (const auto& recipient : recipients) {
        const Status& status = recipient.last.status;
        const bool has_failed = status.code != 0 && !status.ok();
        if (recipient.notify.failure || (!has_failed && refused.all().empty())) continue;
        const auto address = (recipient.given.is_null() ? recipient.address : recipient.given).mailbox_key();
        const auto* earlier = refused.find(address);
        if (has_failed) {
            if (categorizer::rule_copying_to(context_.settings->categorizer.rules, address) != nullptr)
                refused.set(address, {context_.now(), false, recipient.last.text()});
        } else if (earlier != nullptr && (!status.ok() || context_.now() > earlier->time + RefusedCopy::shown_for)) {
            refused.erase(address);
        } else if (earlier != nullptr && !earlier->taken_since) {
            refused.set(address, {earlier->time, true, earlier->error});
        }
    }
}

void Transitions::report_failure(const CacheEntry& entry, std::span<Recipient> recipients) {
    const auto id = report(entry, recipients, DsnAction::failed);
    for (auto& recipient : recipients) recipient.report = recipient.notify.failure ? id : "";
}

std::string Transitions::report(const CacheEntry& entry, std::span<const Recipient> recipients, DsnAction action) {
    if (recipients.empty()) return {};
    const Solution& about = entry.solution;
    const auto hold = context_.crash_watch.hold(about.message.id);
    if (about.message.sender_proof == SenderProof::forged && wants_report(recipients, action))
        context_.record(EventKind::dsn, about, recipients,
                        fmt::format("{} is not told ({}), since that sender is forged", about.message.sender.text(),
                                    name_of(action)));
    auto report = make_report(*context_.settings, about, recipients, action, context_.now());
    if (!report) return {};
    auto id = report->message.id;
    context_.record(
        EventKind::dsn, about, recipients,
        fmt::format("{} report {} to {}", name_of(action), report->message.id, report->recipients[0].address.text()));
    context_.record(EventKind::receive, *report, fmt::format("{} report about {}", name_of(action), about.message.id));
    cache_.add(report->message.body);
    update(cache_.add(std::move(*report)));
    return id;
}

void Transitions::retain(const CacheEntry& entry, std::vector<Recipient> recipients, Cause cause,
                         std::optional<Suspension> suspension) {
    const bool delivered = cause == Cause::delivered;
    const auto& retention = delivered ? context_.settings->delivered : context_.settings->removed;
    if (recipients.empty() || entry.purging || retention.time == Duration::zero()) return;
    CacheEntry& kept = split(entry, std::move(recipients));
    Solution& solution = kept.solution;
    move_to(solution, delivered ? delivered_queue : removed_queue);
    solution.status = QueueStatus::ready;
    solution.suspension = std::move(suspension);
    solution.turn = context_.now();
    solution.cause = cause;
    solution.last_error = solution.recipients.front().last.text();
    update(kept);
}

void Transitions::record_outcomes(EventKind kind, const Solution& solution, std::span<const Recipient> recipients,
                                  std::string_view tls) const {
    for (bool continues = false; !recipients.empty(); continues = true) {
        const Outcome& outcome = recipients.front().last;
        const auto run_end = std::ranges::find_if(recipients, [&](auto& other) { return other.last != outcome; });
        const bool own_failure = kind == EventKind::fail && outcome.host.empty();
        auto event = event_for(solution.message,
                               {kind, address_texts({recipients.begin(), run_end}),
                                own_failure ? outcome.status.enhanced + " " + outcome.text() : outcome.text()},
                               solution.queue, context_.now());
        event.tls = tls;
        event.continues = continues;
        context_.on_event(std::move(event));
        recipients = {run_end, recipients.end()};
    }
}

}  // namespace waypost::queues
