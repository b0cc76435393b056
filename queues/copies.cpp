#include "queues/copies.hpp"

#include <fmt/format.h>

namespace waypost::queues {

ShadowCopies::Suspensions ShadowCopies::suspended_queues() const {
    Suspensions all;
    for (const auto& id : cache_.suspended_queues()) {
        const Suspension& own = *cache_.queue(id).suspension;
        all[id] = {own.by, own.at,
                   fmt::format("queue {} of {} was suspended{}{}", id, context_.settings->hostname,
                               own.reason.empty() ? "" : ": ", own.reason)};
    }
    return all;
}

std::optional<Suspension> ShadowCopies::suspension_of(const Solution& solution) const {
    if (solution.suspension || cache_.suspended_queues().empty()) return solution.suspension;
    const auto suspended = suspended_queues();
    if (suspended.contains(solution.queue)) return suspended.at(solution.queue);
    const auto hold = context_.crash_watch.hold(solution.message.id);
    if (const auto partition = context_.settings->categorizer.partition(solution))
        for (const auto& part : partition->parts)
            if (suspended.contains(part.queue)) return suspended.at(part.queue);
    return std::nullopt;
}

void ShadowCopies::visit(std::vector<std::string> ids, std::function<void(CacheEntry&)> action, Completion done) {
    if (ids.empty()) return cache_.when_stored(std::move(done));
    cache_.load({.which = storage::MessagesById{ids}, .with_bodies = false},
                [this, left = ids, action, done](const EntryCache::Slice& slice) mutable {
                    if (!slice.loaded.error.empty()) return done(slice.loaded.error);
                    for (CacheEntry* entry : slice.entries)
                        if (!entry->dropped() && !entry->active()) action(*entry);
                    left.erase(left.begin(), left.begin() + static_cast<std::ptrdiff_t>(slice.loaded.ids_done));
                    visit(std::move(left), action, done);
                });
}

void ShadowCopies::follow(const std::string& queue, std::map<std::string, PrimaryStatus> statuses, Completion done) {
    std::vector<std::string> ids;
    ids.reserve(statuses.size());
    for (const auto& [id, status] : statuses) ids.push_back(id);
    const auto action = [this, queue,
                         all = std::make_shared<const decltype(statuses)>(std::move(statuses))](CacheEntry& entry) {
        if (entry.solution.queue == queue) follow(entry, all->at(entry.solution.message.id));
    };
    visit(std::move(ids), action, std::move(done));
}

// A copy's status stays `ready`, so that it is not counted as suspended mail of this server.
void ShadowCopies::follow(CacheEntry& entry, const PrimaryStatus& status) {
    if (status.finished || entry.solution.part < status.first) return transitions_.drop(entry);
    if (status.lost) return adopt(entry, "its server has lost it");
    Solution& copy = entry.solution;
    const auto state = [&] {
        return std::tuple(copy.suspension.has_value(), copy.cause, copy.recipients.size(), copy.categorized);
    };
    const auto before = state();
    copy.suspension = status.suspension;
    copy.cause = status.poison ? Cause::poison : Cause::backlog;
    // The copy has the original recipients. If a waiting address is not among them, any of them may have expanded to
    // it. The resolved recipients can replace them, unless the copy still lacks a change by a rule or agent.
    const auto own = address_texts(copy.recipients);
    if (!status.resolved.empty() && status.size == copy.message.size()) {
        copy.recipients = status.resolved;
        copy.screened = copy.categorized = true;
    } else if (!status.waiting.empty() && std::ranges::includes(std::set(own.begin(), own.end()), status.waiting)) {
        std::erase_if(copy.recipients,
                      [&](const Recipient& each) { return !status.waiting.contains(each.address.text()); });
    }
    if (state() != before) cache_.save(entry);
}

void ShadowCopies::adopt(CacheEntry& entry, const std::string& reason) {
    Solution& copy = entry.solution;
    context_.record(EventKind::receive, copy, "its shadow copy was taken over, because " + reason);
    if (copy.cause == Cause::poison) return transitions_.poison(entry, copy.suspension.value_or(Suspension{}).reason);
    if (copy.suspension) copy.status = QueueStatus::suspended;
    transitions_.resubmit(entry, "taken over");
}

void ShadowCopies::take_over(const std::string& queue, const std::string& reason, Completion done) {
    constexpr std::size_t ids_per_record = 256;
    const auto action = [this, queue, reason, ids = std::vector<std::string>()](CacheEntry& entry) mutable {
        if (ids.size() == ids_per_record) ids.clear();
        ids.push_back(entry.solution.message.id);
        cache_.records().takeovers.set(queue.substr(shadow_queue_prefix.size()) + ' ' + ids.front(), ids);
        adopt(entry, reason);
    };
    rerouter_.walk({{queue}}, action, [this, done](const std::string& error) {
        if (!error.empty()) return done(error);
        cache_.when_stored(done);
    });
}

ShadowCopies::Takeovers ShadowCopies::taken_from(const std::string& owner, const std::string& instance,
                                                 const std::vector<std::string>& acknowledged) {
    constexpr std::size_t max_records = 40;
    auto& takeovers = cache_.records().takeovers;
    Takeovers unacknowledged;
    std::vector<std::string> outdated;
    for (const auto& [key, ids] : takeovers.all()) {
        if (split_once(key, ':').first != owner) continue;
        if (!key.starts_with(fmt::format("{}:{} ", owner, instance)) || std::ranges::count(acknowledged, key) > 0) {
            outdated.push_back(key);
        } else if (unacknowledged.size() < max_records) {
            unacknowledged[key] = ids;
        }
    }
    for (const auto& key : outdated) takeovers.erase(key);
    return unacknowledged;
}

QueueCounts ShadowCopies::held_counts() const {
    const auto& all = cache_.queues();
    QueueCounts counts;
    for (auto at = all.lower_bound(shadow_queue_prefix); at != all.end() && is_shadow_queue(at->first); ++at)
        if (at->second.totals.count > 0) counts.emplace(at->first, at->second.totals.count);
    return counts;
}

void ShadowCopies::drop_taken_over(std::vector<std::string> ids, const std::string& holder, Completion done) {
    std::set<std::string_view> adopted;
    for (const auto& [key, taken] : cache_.records().takeovers.all()) adopted.insert(taken.begin(), taken.end());
    std::erase_if(ids, [&](const std::string& id) { return adopted.contains(id); });
    const auto action = [this, holder](CacheEntry& entry) {
        const Solution& own = entry.solution;
        if (holds_finished_mail(own.queue) || is_shadow_queue(own.queue)) return;
        context_.record(EventKind::remove, own, fmt::format("taken over as {} on {}", own.message.id, holder));
        transitions_.drop(entry);
    };
    visit(std::move(ids), action, std::move(done));
}

}  // namespace waypost::queues
