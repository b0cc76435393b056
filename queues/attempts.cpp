#include "queues/attempts.hpp"

#include <fmt/format.h>

#include "queues/outgoing.hpp"
#include "routing/paths.hpp"

namespace waypost::queues {
namespace {

bool is_taken(const std::optional<RecipientVerdict>& verdict) {
    return verdict && verdict->outcome.status.ok();
}

// Hosts throttle a sender by deferring every recipient for policy or congestion (RFC 3463 sections 3.5 and 3.8).
bool is_throttled(const DeliveryResult& result) {
    return std::ranges::all_of(result.verdicts, [](const auto& verdict) {
        return verdict &&
               (verdict->outcome.status.enhanced.starts_with("4.7.") || verdict->outcome.status.enhanced == "4.4.5");
    });
}

}  // namespace

void AttemptRunner::start(CacheEntry& entry, std::function<void()> then) {
    Solution& solution = entry.solution;
    Attempt& attempt = attempts_[&entry];
    attempt.activity = {.queue = solution.queue, .since = context_.now()};
    attempt.then = std::move(then);
    if (entry.queue->hop) {
        attempt.activity.stage = "delivery";
        return deliver(entry, attempt);
    }
    if (solution.queue != submission_queue) {
        scheduler_.finished(entry);
        transitions_.resubmit(entry, "its connector or store is gone");
        return finish(entry);
    }
    attempt.hold = context_.crash_watch.hold(solution.message.id);
    if (!context_.settings->agents.agents.empty() && !solution.screened) return screen(entry, attempt);
    solution.screened = true;
    categorize(entry);
}

void AttemptRunner::screen(CacheEntry& entry, Attempt& attempt) {
    transitions_.limit_recipients(entry, categorizer::recipients_for_one_run(entry.solution.recipients));
    attempt.activity.stage = "agents";
    attempt.stop = {};
    const auto on_agent = [this, &attempt](std::string agent) {
        attempt.activity.agent = std::move(agent);
        attempt.activity.since = context_.now();
    };
    const auto done = [this, &entry](categorizer::AgentVerdict verdict) { screened(entry, std::move(verdict)); };
    context_.categorizers.screen(context_.settings, entry.solution, {on_agent, done, attempt.stop.get_token()});
}

void AttemptRunner::screened(CacheEntry& entry, categorizer::AgentVerdict verdict) {
    using Kind = categorizer::AgentVerdict::Kind;
    Solution& solution = entry.solution;
    if (verdict.replacement) {
        solution.message = std::move(*verdict.replacement);
        cache_.add(solution.message.body);
        cache_.save(entry);
    }
    solution.screened |= verdict.kind == Kind::pass;
    const bool stopped = attempts_.at(&entry).stop.stop_requested();
    if (verdict.kind == Kind::pass && !stopped) return categorize(entry);

    scheduler_.finished(entry);
    if (stopped) {
        transitions_.update(entry);
    } else if (verdict.kind == Kind::damaged) {
        transitions_.poison(entry, verdict.reason);
    } else if (verdict.kind == Kind::reject) {
        for (auto& recipient : solution.recipients) recipient.last = {{550, "5.7.1", verdict.reason}};
        solution.message.dsn_return = DsnReturn::headers;  // it may be a virus
        transitions_.fail(entry, std::exchange(solution.recipients, {}));
        transitions_.update(entry);
    } else {
        defer(entry, Cause::agent_deferred, {451, "4.7.0", verdict.reason});
    }
    finish(entry);
}

void AttemptRunner::categorize(CacheEntry& entry) {
    auto partition = context_.settings->categorizer.partition(entry.solution);
    if (!partition) return look_up(entry, attempts_.at(&entry));
    categorized(entry, std::move(partition));
}

// A lookup does not count against `categorizer_jobs`, so it does not hold up mail that needs none.
void AttemptRunner::look_up(CacheEntry& entry, Attempt& attempt) {
    attempt.activity = {.queue = entry.solution.queue, .stage = "lookup", .since = context_.now()};
    attempt.stop = {};
    attempt.hold.reset();
    ++entry.queue->looking_up;
    const auto done = [this, &entry, &attempt, settings = context_.settings,
                       redirect = entry.solution.redirect](categorizer::Categorized partition) {
        --entry.queue->looking_up;
        if (!attempt.stop.stop_requested() && settings == context_.settings && redirect == entry.solution.redirect)
            return categorized(entry, std::move(partition));
        scheduler_.finished(entry);  // the answer is out of date
        transitions_.update(entry);
        finish(entry);
    };
    context_.categorizers.categorize(context_.settings, entry.solution, attempt.stop.get_token(), done);
}

void AttemptRunner::categorized(CacheEntry& entry, categorizer::Categorized partition) {
    using Kind = categorizer::LookupError::Kind;
    scheduler_.finished(entry);
    if (partition) {
        transitions_.categorize(entry, std::move(*partition));
    } else if (const auto& [kind, text] = partition.error(); kind == Kind::damaged) {
        transitions_.poison(entry, text);
    } else if (kind == Kind::directory) {
        defer(entry, Cause::directory_unavailable, {451, "4.4.3", text});
    } else {
        defer(entry, Cause::agent_deferred, {451, "4.3.0", text});
    }
    finish(entry);
}

void AttemptRunner::defer(CacheEntry& entry, Cause cause, const Status& status) {
    Solution& solution = entry.solution;
    for (auto& recipient : solution.recipients) recipient.last = {status};
    context_.record(EventKind::defer, solution, status.text);
    solution.cause = cause;
    solution.last_error = status.text;
    solution.last_attempt = context_.now();
    ++solution.retry_count;
    transitions_.defer(entry);
    if (cause == Cause::directory_unavailable)
        solution.next_retry =
            std::min(solution.next_retry, context_.now() + context_.settings->retry.directory_interval);
    transitions_.update(entry);
}

// Removes the recipients that the sandbox does not allow. Returns whether any are left.
bool AttemptRunner::passes_sandbox(CacheEntry& entry) {
    const Settings& settings = *context_.settings;
    auto& recipients = entry.solution.recipients;
    std::vector<Recipient> stopped;
    for (auto& recipient : std::exchange(recipients, {})) {
        const auto outgoing = settings.categorizer.rewrites.at_delivery(recipient, entry.queue->hop->transport->name);
        (settings.sandbox->permits(outgoing) ? recipients : stopped).push_back(std::move(recipient));
    }
    if (stopped.empty()) return true;
    transitions_.stop_in_sandbox(entry, std::move(stopped));
    if (!recipients.empty()) cache_.save(entry);
    return !recipients.empty();
}

// The scheduler starts mail beyond a connector's quota only if it has an overflow. Returns whether the attempt is over.
bool AttemptRunner::overflows(CacheEntry& entry) {
    const auto* other = scheduler_.overflow_of(*entry.queue);
    auto wait = other != nullptr ? scheduler_.quotas().required_wait(*entry.queue->hop->transport, context_.now())
                                 : std::nullopt;
    if (!wait) return false;
    scheduler_.finished(entry);
    Solution& solution = entry.solution;
    if (solution.message.size() <= other->max_message_size) {
        transitions_.redirect(
            entry, other->transport->name,
            fmt::format("it overflows to connector {}, since {}", other->transport->name, wait->reason));
        return true;
    }
    solution.status = QueueStatus::retry;
    solution.cause = Cause::remote_deferred;
    solution.last_error = fmt::format("{}, and the message is too large for {}", wait->reason, other->transport->name);
    solution.next_retry = wait->until;
    transitions_.update(entry);
    return true;
}

void AttemptRunner::deliver(CacheEntry& entry, Attempt& attempt) {
    const Settings& settings = *context_.settings;
    if (settings.sandbox && !is_for_folder_stores(entry.solution) && !passes_sandbox(entry)) {
        scheduler_.finished(entry);
        transitions_.drop(entry);
        return finish(entry);
    }
    if (overflows(entry)) return finish(entry);
    const auto peer = unanswering_peer_of(entry);
    attempt.is_repeat = peer.has_value();
    const NextHop& hop = peer ? *peer : *entry.queue->hop;
    transitions_.limit_recipients(
        entry, scheduler_.quotas().room_for(*hop.transport, entry.solution.recipients.size(), context_.now()));
    auto hold = context_.crash_watch.hold(entry.solution.message.id);
    auto outgoing = prepare_outgoing(settings, entry.solution, *hop.transport, context_.now());
    hold.reset();
    attempt.rewrites = std::move(outgoing.steps);
    attempt.began_refused = cache_.records().account_refusals.find(entry.queue->id) != nullptr;
    attempt.quota_use = {context_.now(), 1, entry.solution.recipients.size()};
    scheduler_.quotas().count(*hop.transport, attempt.quota_use, {});
    const auto on_connected = [this, &entry] { scheduler_.connected(*entry.queue); };
    const auto done = [this, &entry, hop, indexes = std::move(outgoing.indexes)](DeliveryResult result) {
        if (indexes.size() > result.verdicts.size()) {
            const auto merged = std::exchange(result.verdicts, {});
            for (const auto index : indexes) result.verdicts.push_back(merged.at(index));
        }
        delivered(entry, hop, std::move(result));
    };
    context_.deliveries.deliver(hop, outgoing.changed ? *outgoing.changed : entry.solution,
                                {on_connected, done, std::move(outgoing.prepare)});
}

// The peer that may already have the message. It overrides the route, since any other server would create a duplicate.
std::optional<NextHop> AttemptRunner::unanswering_peer_of(const CacheEntry& entry) {
    const auto& paths = context_.settings->categorizer.table.paths;
    if (!paths) return std::nullopt;
    auto& unanswered = cache_.records().unanswered;
    std::vector<std::string> over;
    for (const auto& [key, transfer] : unanswered.all())
        if (transfer.until <= context_.now()) over.push_back(key);
    for (const auto& key : over) unanswered.erase(key);
    const auto* transfer = unanswered.find(entry.solution.key().text());
    auto transport = transfer != nullptr ? paths->transport_to(transfer->peer) : nullptr;
    return transport ? std::optional(NextHop{std::move(transport)}) : std::nullopt;
}

void AttemptRunner::record_unanswering_peer(const CacheEntry& entry, const DeliveryResult& result) {
    if (!result.unanswering_peer.empty()) {
        cache_.records().unanswered.set(entry.solution.key().text(),
                                        {context_.now() + context_.settings->wait_for_peer, result.unanswering_peer});
    } else if (attempts_.at(&entry).is_repeat && std::ranges::all_of(result.verdicts, is_taken)) {
        cache_.records().unanswered.erase(entry.solution.key().text());
    }
}

void AttemptRunner::delivered(CacheEntry& entry, const NextHop& hop, DeliveryResult result) {
    scheduler_.finished(entry);
    record_unanswering_peer(entry, result);
    update_quota(entry, hop, result);
    update_site_throttle(entry, result);
    if (std::ranges::any_of(result.verdicts, [](const auto& verdict) { return verdict.has_value(); }))
        context_.record(entry.solution, std::move(attempts_.at(&entry).rewrites));
    if (result.pause > 0ms && entry.queue->hop) {
        scheduler_.pace(*entry.queue, context_.now() + result.pause, result.failure);
        result.interrupted = true;
    }
    if (result.interrupted) {  // counts against neither the next hop nor the message
        if (std::ranges::any_of(result.verdicts, is_taken)) update_progress(entry, hop, result);
        apply_verdicts(entry, hop, result);
        transitions_.update(entry);
        return finish(entry);
    }
    Queue& queue = *entry.queue;
    Solution& solution = entry.solution;
    guard_against_mass_bounce(entry, hop, result);
    const bool host_failed = !result.failure.empty();
    // If a reload has replaced the next hop, this result says nothing about the new one.
    const bool same_hop = queue.hop && queue.hop->transport == hop.transport;
    // A host that repeatedly drops the connection on one message, while accepting others, is not failing.
    const bool dropped = host_failed && result.in_transaction && result.cause == Cause::connect_failed;
    const bool message_fault =
        dropped && solution.retry_count > 0 && (solution.deferrals > 0 || queue.last_success >= solution.last_attempt);
    const bool is_repeat = attempts_.at(&entry).is_repeat;
    if (host_failed && same_hop && !message_fault) scheduler_.failed(queue, result.cause, result.failure);
    if (same_hop && (result.failed_envelope || !host_failed))
        queue.failed_envelope = host_failed ? result.failed_envelope : std::nullopt;
    if (!host_failed && result.damage.empty() && !is_repeat) scheduler_.succeeded(queue, is_throttled(result));
    if (same_hop && !message_fault && result.damage.empty()) update_progress(entry, hop, result);

    apply_verdicts(entry, hop, result);
    if (!solution.recipients.empty() && !result.damage.empty()) {
        transitions_.poison(entry, result.damage);
        return finish(entry);
    }
    if (!solution.recipients.empty()) {
        transitions_.record_outcomes(EventKind::defer, solution, solution.recipients);
        solution.cause = host_failed ? result.cause : Cause::remote_deferred;
        solution.last_error = host_failed ? result.failure : solution.recipients.front().last.text();
        solution.last_attempt = context_.now();
        ++solution.retry_count;
        // A message that may have broken the connection must not be the queue's next probe, nor be tried in a loop.
        if (result.in_transaction) solution.turn = queue.waiting() ? queue.next_retry : context_.now();
        if ((dropped || (result.in_transaction && result.cause == Cause::auth_failed)) && !message_fault &&
            queue.waiting())
            queue.message_at_fault = solution.retry_count > 1;
        // The deferral of a recipient that was already deferred by itself says little about new mail.
        if (host_failed && result.cause == Cause::remote_deferred && solution.deferrals > 0 && queue.waiting())
            queue.message_at_fault = true;
        if (!host_failed || message_fault || is_repeat || (result.in_transaction && !queue.waiting()))
            transitions_.defer(entry);
        if (host_failed && (solution.deferrals == 1 || is_repeat) && solution.status == QueueStatus::retry)
            solution.next_retry = std::min(solution.next_retry, context_.now() + hop.transport->retry.glitch_interval);
    }
    transitions_.update(entry);
    if (queue.waiting()) on_queue_waits(queue);
    finish(entry);
}

void AttemptRunner::guard_against_mass_bounce(CacheEntry& entry, const NextHop& hop, DeliveryResult& result) {
    if (!hop.transport->is_relay() || hop.transport->is_peer()) return;
    auto& refusals = cache_.records().account_refusals;
    // When the account works again, a last refusal may arrive behind the first success.
    const bool was_refused = attempts_.at(&entry).began_refused || refusals.find(entry.queue->id) != nullptr;
    const auto finding = entry.queue->bounce_guard.evaluate(entry.solution, result.verdicts, was_refused);
    if (finding == BounceGuard::Finding::account_works) refusals.erase(entry.queue->id);
    if (finding != BounceGuard::Finding::account_refused) return;
    for (const auto& verdict : result.verdicts)
        if (verdict && verdict->waits) return refusals.set(entry.queue->id, verdict->outcome.text());
}

void AttemptRunner::update_quota(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result) {
    const auto& planned = attempts_.at(&entry).quota_use;
    ConnectorQuota::Use used{context_.now()};
    for (const auto& verdict : result.verdicts) {
        if (verdict) used.messages = 1;
        if (verdict && verdict->outcome.status.ok()) ++used.recipients;
    }
    scheduler_.quotas().count(*hop.transport, used, planned);
    if (used.recipients < planned.recipients && entry.queue->is_paced() && hop.transport->has_rates())
        scheduler_.wake(*entry.queue);
}

// A site that accepted any recipient is not overloaded.
void AttemptRunner::update_site_throttle(CacheEntry& entry, const DeliveryResult& result) {
    Queue& queue = *entry.queue;
    if (!queue.site || !queue.hop) return;
    auto refusal = result.host_refusal;
    for (const auto& verdict : result.verdicts) {
        if (verdict && verdict->outcome.status.ok()) return queue.site->throttle.delivered();
        if (verdict && is_rate_limiting(verdict->outcome.status)) refusal = verdict->outcome;
    }
    if (refusal && is_rate_limiting(refusal->status))
        scheduler_.site_refused(queue, *refusal, attempts_.at(&entry).activity.since);
}

void AttemptRunner::update_progress(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result) {
    const Solution& solution = entry.solution;
    HopProgress::Attempt attempt{.message = solution.message,
                                 .began = attempts_.at(&entry).activity.since,
                                 .is_first = solution.retry_count == 0,
                                 .was_deferred = solution.deferrals > 0 && result.failure.empty()};
    for (std::size_t i = 0; i < solution.recipients.size(); ++i) {
        const auto& verdict = result.verdicts.at(i);
        attempt.is_taken |= is_taken(verdict);
        attempt.leaves_mail |= !verdict || !verdict->bounces();
        if (!verdict || is_taken(verdict)) continue;
        attempt.refusal = &*verdict;
        attempt.refused_recipient = solution.recipients[i].address.text();
    }
    const Time now = context_.now();
    Queue& queue = *entry.queue;
    HopProgress& progress = queue.progress;
    const bool was_stalled = progress.stalled_since != never;
    if (hop.domain.empty()) progress.record_sender(attempt, now);
    progress.record(attempt, now);
    if (!hop.domain.empty()) {
        if (attempt.is_taken || !attempt.leaves_mail) mx_connectors_[hop.transport->name].record(attempt, now);
    } else if (progress.stalled_since == never) {
        if (was_stalled) cache_.records().stalls.erase(queue.id);
    } else if (attempt.refusal != nullptr && attempt.leaves_mail) {
        cache_.records().stalls.set(queue.id, {progress.stalled_since, attempt.refusal->outcome.text()});
    }
}

// Leaves in the solution only the recipients that must be tried again.
void AttemptRunner::apply_verdicts(CacheEntry& entry, const NextHop& hop, const DeliveryResult& result) {
    Solution& solution = entry.solution;
    std::vector<Recipient> sent, to_confirm, failed;
    // A refused handover must not bounce the mail, which can still take its normal route.
    const bool may_bounce =
        hop.transport->name != context_.settings->categorizer.handover && solution.message.source != Source::journal;
    auto recipients = std::exchange(solution.recipients, {});
    for (std::size_t i = 0; i < recipients.size(); ++i) {
        Recipient& recipient = recipients[i];
        const auto& verdict = result.verdicts.at(i);
        if (!verdict && result.interrupted) {
            solution.recipients.push_back(std::move(recipient));
            continue;
        }
        const char* const no_reply = result.cause == Cause::dns_failed ? "4.4.3" : "4.4.1";
        recipient.last = verdict ? verdict->outcome : Outcome{{451, no_reply, result.failure + result.damage}};
        const Status& status = recipient.last.status;
        if (status.ok() && recipient.notify.success && !verdict->hop_offers_dsn) to_confirm.push_back(recipient);
        if (verdict && !status.ok()) transitions_.note_refused_report(solution, recipient.last.text());
        const bool bounces = verdict && verdict->bounces() && may_bounce;
        (status.ok() ? sent : bounces ? failed : solution.recipients).push_back(std::move(recipient));
    }
    transitions_.note_blind_copies(sent);
    const bool local = hop.transport->is_store();
    transitions_.record_outcomes(local ? EventKind::deliver : EventKind::send, solution, sent, result.tls);
    transitions_.report(entry, to_confirm, local ? DsnAction::delivered : DsnAction::relayed);  // RFC 3461 section 5.2
    transitions_.retain(entry, std::move(sent), Cause::delivered);
    transitions_.fail(entry, std::move(failed));
}

void AttemptRunner::finish(CacheEntry& entry) {
    const auto then = std::move(attempts_.at(&entry).then);
    attempts_.erase(&entry);
    run_after_attempt(entry);
    if (then) then();
}

void AttemptRunner::cancel(const CacheEntry& entry) {
    if (const auto found = attempts_.find(&entry); found != attempts_.end()) found->second.stop.request_stop();
}

void AttemptRunner::abandon(const CacheEntry& entry) {
    cancel(entry);
    context_.deliveries.abandon(entry.solution.key());
}

void AttemptRunner::restart_stalled(const Queue& queue) {
    const Time cutoff = context_.now() - context_.settings->stall_time;
    if (!queue.hop || queue.progress.last_taken > cutoff) return;
    for (const CacheEntry* entry : std::set(queue.active))
        if (const auto found = attempts_.find(entry);
            found != attempts_.end() && found->second.activity.since <= cutoff)
            abandon(*entry);
}

std::map<SolutionKey, AttemptInfo> AttemptRunner::activities() const {
    std::map<SolutionKey, AttemptInfo> all;
    const auto sent = context_.deliveries.awaiting_reply();
    for (const auto& [entry, attempt] : attempts_) {
        const auto key = entry->solution.key();
        auto& activity = all.emplace(key, attempt.activity).first->second;
        activity.awaits_reply = sent.contains(key);
        if (const auto* removal = cache_.records().removals.find(key.text()))
            activity.removal = fmt::format("to be removed by {}{}{}", removal->by, removal->reason.empty() ? "" : ": ",
                                           removal->reason);
    }
    return all;
}

}  // namespace waypost::queues
