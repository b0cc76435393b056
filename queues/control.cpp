#include "queues/control.hpp"

#include <fmt/format.h>

#include "lib/base/partition.hpp"

namespace waypost::queues {
namespace {

constexpr std::string_view awaits_removal = "to be removed when its attempt ends";

std::string attributed(std::string_view action, const OperatorCommand& command) {
    return fmt::format("{} by {}{}{}", action, command.by, command.reason.empty() ? "" : ": ", command.reason);
}

}  // namespace

std::shared_ptr<CommandHandler::Job> CommandHandler::make_job(MessageSelection targets, OperatorCommand command,
                                                              MessagesCallback done) {
    return std::make_shared<Job>(
        Job{std::move(targets), std::move(command), std::move(done), {}, {context_, cache_, transitions_, attempts_}});
}

void CommandHandler::finish_removals() {
    for (const auto& [key, removal] : cache_.records().removals.all()) {
        const auto [id, part] = split_once(key, ' ');
        finish_removal({std::string(id), parse_number<std::int64_t>(part).value_or(0)},
                       {Verb::remove, removal.by, removal.reason, removal.ndr, removal.purge});
    }
}

void CommandHandler::finish_removal(const SolutionKey& key, const OperatorCommand& command) {
    const auto done = [this, key, command](const Result<MessageCounts>& removed) {
        if (!removed) return finish_removal(key, command);  // the new load waits until storage has recovered
        if (removed->solutions.count == 0) cache_.records().removals.erase(key.text());
    };
    step(make_job({{key.id}, std::set{key}}, command, done));
}

template <class Count>
void CommandHandler::finish(const std::function<void(Result<Count>)>& done, Count count, const std::string& error) {
    if (!error.empty()) return done(Error{error});
    cache_.when_stored([done, count](const std::string& failure) {
        if (failure.empty()) return done(count);
        done(Error{"the change is in effect, but cannot be stored yet: " + failure});
    });
}

void CommandHandler::command_queues(const std::vector<std::string>& ids, const OperatorCommand& command,
                                    CountCallback done) {
    if (!cache_.storage_error().empty()) return done(Error{cache_.storage_error()});
    std::size_t total = 0;
    for (const auto& id : ids) {
        const Queue& queue = cache_.queue(id);
        total += static_cast<std::size_t>(queue.totals.count);
        if (command.verb == Verb::retry && queue.suspension)
            return done(Error{
                fmt::format("queue {} is suspended; `waypost queue resume {}` lets its mail go", id, shell_word(id))});
    }
    if (!command.dry_run)
        for (const auto& id : ids) command_queue(cache_.queue(id), command);
    if (command.verb == Verb::retry || command.verb == Verb::resubmit)
        return retry_messages(ids, command, total, std::move(done));
    if (command.dry_run) return done(total);
    if (command.verb == Verb::suspend) return finish(done, total, "");
    rerouter_.review({ids}, [this, done, total](const std::string& error) { finish(done, total, error); });
}

void CommandHandler::command_queue(Queue& queue, const OperatorCommand& command) {
    if (command.verb == Verb::suspend) {
        if (command.undo && !queue.suspension) queue.suspension = std::exchange(queue.lifted, {});
        if (!queue.suspension || !command.reason.empty())
            queue.suspension = Suspension{command.by, context_.now(), command.reason};
        return scheduler_.save(queue);
    }
    if (queue.site) queue.site->throttle.end_pause();
    scheduler_.wake(queue);
    if (command.verb != Verb::resume) return attempts_.restart_stalled(queue);
    if (queue.suspension) queue.lifted = std::exchange(queue.suspension, {});
    queue.resumed = context_.now();
    scheduler_.save(queue);
}

// Ready mail only waits for its queue, so a retry need not read it: in a backlog, that is nearly all.
void CommandHandler::retry_messages(const std::vector<std::string>& queues, const OperatorCommand& command,
                                    std::size_t total, CountCallback done) {
    const bool only_held =
        command.dry_run || (command.verb == Verb::retry && std::ranges::count(queues, unreachable_queue) == 0);
    const auto count = std::make_shared<std::size_t>(total);
    const auto action = [this, command, count](CacheEntry& entry) {
        const bool waits = entry.solution.status == QueueStatus::retry || entry.solution.queue == unreachable_queue;
        if (!applies(command, entry)) {
            *count -= *count > 0;
        } else if (!command.dry_run && (waits || command.verb == Verb::resubmit)) {
            execute(command, entry);
        }
    };
    // Mail that returns to a queue during the walk is behind the walk's position, so it is not visited twice.
    rerouter_.walk({.queues = queues, .only_held = only_held}, action,
                   [this, done = std::move(done), count](const std::string& error) { finish(done, *count, error); });
}

void CommandHandler::command_messages(MessageSelection targets, OperatorCommand command, MessagesCallback done) {
    if (!cache_.storage_error().empty()) return done(Error{cache_.storage_error()});
    step(make_job(std::move(targets), std::move(command), std::move(done)));
}

void CommandHandler::step(const std::shared_ptr<Job>& job) {
    const bool with_bodies = job->command.ndr || job->command.verb == Verb::redirect;  // a DSN quotes the message
    const auto& left = job->targets.ids;
    const auto next = std::span(left).first(std::min(left.size(), storage::LoadRequest{}.limit));
    cache_.load({.which = storage::MessagesById{{next.begin(), next.end()}}, .with_bodies = with_bodies},
                [this, job](const EntryCache::Slice& slice) {
                    auto& ids = job->targets.ids;
                    const auto done = ids.begin() + static_cast<std::ptrdiff_t>(slice.loaded.ids_done);
                    for (const auto& id : std::span(ids.begin(), done))
                        for (CacheEntry* entry : cache_.in_memory(id)) apply(*job, *entry);
                    ids.erase(ids.begin(), done);
                    const auto go_on = [this, job, error = slice.loaded.error] {
                        if (!job->targets.ids.empty() && error.empty()) return step(job);
                        job->counts.withdrawn_reports = job->reports.count();
                        finish(job->done, job->counts, error);
                    };
                    job->command.dry_run ? go_on() : job->reports.run(go_on);
                });
}

void CommandHandler::apply(Job& job, CacheEntry& entry) {
    const auto& [ids, only, queue, chosen] = job.targets;
    Solution& solution = entry.solution;
    if ((only && !only->contains(solution.key())) || (!queue.empty() && solution.queue != queue)) return;
    if (entry.dropped() || !applies(job.command, entry) || job.reports.contains(solution.message.id)) return;
    job.counts.solutions += {1, static_cast<std::int64_t>(solution.message.size())};
    job.counts.in_delivery += entry.active() && entry.queue->hop;

    auto count = solution.recipients.size();
    if (const auto found = chosen.find(solution.key()); found != chosen.end() && holds_finished_mail(solution.queue)) {
        const auto is_chosen = [&](const Recipient& each) { return found->second.contains(each.address.text()); };
        count = move_to_front(solution.recipients, is_chosen);
    }
    if (job.command.verb == Verb::restore) job.reports.add(solution, count);
    if (job.command.dry_run) return;
    transitions_.limit_recipients(entry, count);
    execute(job.command, entry);
}

bool CommandHandler::applies(const OperatorCommand& command, const CacheEntry& entry) const {
    const Solution& solution = entry.solution;
    if (is_shadow_queue(solution.queue)) return false;
    // Nothing but a restore may release or split what is about to be removed.
    if (const auto* removal = cache_.records().removals.find(solution.key().text()))
        return command.verb == Verb::remove || (command.verb == Verb::restore && !removal->purge);
    if (command.verb == Verb::restore) return solution.queue == removed_queue;
    if (command.verb == Verb::replay) return solution.queue == delivered_queue;
    if (holds_finished_mail(solution.queue)) return command.verb == Verb::remove && command.purge;
    const bool suspended = solution.status == QueueStatus::suspended;
    switch (command.verb) {
    case Verb::resume: return suspended && !solution.recipients.empty();
    case Verb::redirect: return solution.queue != poison_queue;
    case Verb::remove: return true;
    case Verb::suspend: return !suspended || solution.is_quarantined();  // stops the quarantine's expiry
    default: return !suspended;
    }
}

void CommandHandler::execute(const OperatorCommand& command, CacheEntry& entry) {
    Solution& solution = entry.solution;
    if (command.verb == Verb::suspend) return suspend(command, entry);
    if (command.verb == Verb::resume) return resume(command, entry);
    if (command.verb == Verb::restore && solution.queue != removed_queue) return cancel_removal(command, entry);
    if (entry.active()) {
        if (command.verb == Verb::remove) {
            if (!solution.suspension) suspend({.by = command.by, .reason = std::string(awaits_removal)}, entry);
            cache_.records().removals.set(solution.key().text(),
                                          {command.ndr, command.purge, command.by, command.reason});
            attempts_.abandon(entry);
        }
        entry.purging |= command.purge;
        entry.after_attempt.emplace_back([this, command](CacheEntry& later) {
            auto& removals = cache_.records().removals;
            const auto key = later.solution.key().text();
            if (later.dropped()) return removals.erase(key);
            const bool is_cancelled = command.verb == Verb::remove && removals.find(key) == nullptr;
            if (!is_cancelled && applies(command, later)) execute(command, later);
        });
        if (command.verb == Verb::redirect) {
            solution.redirect = command.connector;
            rerouter_.mark_review_pending(entry);
        }
        cache_.save(entry);
        return;
    }
    switch (command.verb) {
    case Verb::remove: return remove(command, entry);
    case Verb::redirect: return redirect(command, entry);
    case Verb::restore:
    case Verb::replay: return requeue(command, entry);
    default: break;
    }
    if (command.verb == Verb::resubmit || solution.queue == unreachable_queue) {
        solution.redirect.clear();
        return transitions_.resubmit(entry, attributed("resubmitted", command));
    }
    Transitions::make_ready(solution);
    solution.deferrals = 0;
    scheduler_.wake(*entry.queue);
    transitions_.update(entry);
}

void CommandHandler::suspend(const OperatorCommand& command, CacheEntry& entry) {
    entry.solution.status = QueueStatus::suspended;
    entry.solution.suspension = Suspension{command.by, context_.now(), command.reason};
    context_.record(EventKind::suspend, entry.solution, attributed("suspended", command));
    attempts_.cancel(entry);
    transitions_.update(entry);
}

void CommandHandler::resume(const OperatorCommand& command, CacheEntry& entry) {
    Solution& solution = entry.solution;
    solution.status = QueueStatus::ready;
    solution.suspension.reset();
    solution.next_retry = never;
    solution.revived = context_.now();
    context_.record(EventKind::resume, solution, attributed("resumed", command));
    if (solution.queue == poison_queue) {
        solution.message.body.text.reset();  // so that it is read and checked again
        return transitions_.resubmit(entry, "released from Poison");
    }
    transitions_.update(entry);
    if (!entry.active()) rerouter_.review(entry);
}

void CommandHandler::remove(const OperatorCommand& command, CacheEntry& entry) {
    Solution& solution = entry.solution;
    cache_.records().removals.erase(solution.key().text());
    const auto detail = attributed(command.purge ? "purged" : "removed", command);
    context_.record(EventKind::remove, solution, detail);
    for (auto& recipient : solution.recipients) recipient.last = {removed_by_operator};
    if (command.ndr && !holds_finished_mail(solution.queue)) {
        if (command.purge || solution.queue == poison_queue) solution.message.body.text.reset();  // do not quote it
        transitions_.report_failure(entry, solution.recipients);
    }
    for (auto& recipient : solution.recipients) recipient.last.status.text = detail;
    if (command.purge) {
        cache_.request_secure_erase();
    } else {
        const bool was_held = solution.suspension && solution.suspension->reason != awaits_removal;
        transitions_.retain(entry, solution.recipients, Cause::removed, was_held ? solution.suspension : std::nullopt);
    }
    transitions_.drop(entry);
}

void CommandHandler::cancel_removal(const OperatorCommand& command, CacheEntry& entry) {
    const auto& held = entry.solution.suspension;
    cache_.records().removals.erase(entry.solution.key().text());
    if (held && held->reason == awaits_removal) command.hold ? suspend(command, entry) : resume(command, entry);
}

// Restarts the message's lifetime, or expired mail would expire again at its first failure.
void CommandHandler::requeue(const OperatorCommand& command, CacheEntry& entry) {
    Solution& solution = entry.solution;
    solution.turn = solution.queued = solution.revived = context_.now();
    solution.retry_count = 0;
    solution.delay_noticed = false;
    for (auto& recipient : solution.recipients) {
        recipient.last = {};
        recipient.report.clear();
        if (command.verb == Verb::replay) recipient.notify.success = false;  // success was already reported
    }
    auto detail = attributed(command.verb == Verb::restore ? "restored" : "replayed", command);
    if (command.verb == Verb::restore) transitions_.note_blind_copies(solution.recipients);
    if (solution.suspension) {
        context_.record(EventKind::resubmit, solution, std::move(detail));
        return transitions_.put_back(entry);
    }
    transitions_.resubmit(entry, std::move(detail));
    if (command.hold) suspend(command, entry);
}

void CommandHandler::redirect(const OperatorCommand& command, CacheEntry& entry) {
    transitions_.redirect(entry, command.connector,
                          attributed("redirected to connector " + command.connector, command));
}

}  // namespace waypost::queues
