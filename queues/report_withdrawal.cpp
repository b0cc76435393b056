#include "queues/report_withdrawal.hpp"

#include "lib/base/partition.hpp"

namespace waypost::queues {

void ReportWithdrawal::add(const Solution& solution, std::size_t restored) {
    const auto others = std::span(solution.recipients).subspan(restored);
    for (const auto& recipient : std::span(solution.recipients).first(restored)) {
        if (recipient.report.empty() || whole_.contains(recipient.report) || partial_.contains(recipient.report))
            continue;
        if (std::ranges::count(others, recipient.report, &Recipient::report) > 0) {
            partial_.emplace(recipient.report, solution.message.id);
        } else {
            whole_.insert(recipient.report);
        }
    }
}

void ReportWithdrawal::run(const std::function<void()>& done) {
    if (whole_.empty() && partial_.empty()) return done();
    const bool is_whole = !whole_.empty();
    std::vector<std::string> ids(whole_.begin(), whole_.end());
    whole_.clear();
    if (!is_whole) {
        ids = {partial_.begin()->first, partial_.begin()->second};
        partial_.erase(partial_.begin());
    }
    cache_.load({.which = storage::MessagesById{ids}, .limit = SIZE_MAX, .with_bodies = !is_whole},
                [this, ids, is_whole, done](const EntryCache::Slice& slice) {
                    if (is_whole) {
                        for (const auto& id : ids) withdraw(id, true);
                    } else if (slice.loaded.ids_done == ids.size() && withdraw(ids[0], false)) {
                        report_again(ids[1], ids[0]);
                    }
                    run(done);
                });
}

// An NDR that has itself failed goes too, or a restore of everything would send it.
bool ReportWithdrawal::withdraw(const std::string& report, bool is_whole) {
    auto parts = cache_.in_memory(report);
    std::erase_if(parts, [&](const CacheEntry* part) {
        return part->solution.queue == delivered_queue || (!is_whole && part->solution.queue == removed_queue);
    });
    if (parts.empty() || (!is_whole && std::ranges::any_of(parts, &CacheEntry::active))) return false;
    count_ +=
        std::ranges::any_of(parts, [](auto* part) { return !part->active() && part->solution.queue != removed_queue; });
    const auto drop = [&context = context_, &transitions = transitions_](CacheEntry& part) {
        if (part.dropped()) return;
        context.record(EventKind::remove, part.solution, "withdrawn, since the mail that it reports on was restored");
        transitions.drop(part);
    };
    for (CacheEntry* part : parts) {
        if (!part->active()) {
            drop(*part);
            continue;
        }
        part->purging = true;
        part->after_attempt.emplace_back(drop);
        attempts_.abandon(*part);
    }
    return true;
}

void ReportWithdrawal::report_again(const std::string& id, const std::string& report) {
    for (CacheEntry* entry : cache_.in_memory(id)) {
        auto& recipients = entry->solution.recipients;
        if (entry->solution.queue != removed_queue) continue;
        const auto named = std::span(recipients).subspan(move_to_front(recipients, [&](const Recipient& each) {
            return each.report != report;
        }));
        if (named.empty()) continue;
        // The operator's name and reason are in `last` of removed mail, and must not reach the sender.
        std::vector told(named.begin(), named.end());
        if (entry->solution.cause == Cause::removed)
            for (auto& recipient : told) recipient.last = {removed_by_operator};
        auto& dsn_return = entry->solution.message.dsn_return;
        const auto wanted = std::exchange(dsn_return, DsnReturn::headers);  // it may have been rejected as a virus
        const auto replacement = transitions_.report(*entry, told, DsnAction::failed);
        dsn_return = wanted;
        for (auto& recipient : named) recipient.report = replacement;
        cache_.save(*entry);
    }
}

}  // namespace waypost::queues
