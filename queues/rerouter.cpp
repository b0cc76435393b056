#include "queues/rerouter.hpp"

namespace waypost::queues {

Rerouter::Rerouter(const EngineContext& context, EntryCache& cache, Transitions& transitions, AttemptRunner& attempts)
    : context_(context), cache_(cache), transitions_(transitions) {
    transitions_.renew_grace();
    attempts.on_queue_waits = [this](Queue& queue) {
        if (std::exchange(queue.awaits_last_attempt, false)) review({{queue.id}});
    };
    const auto* reviewed = cache_.records().reviewed.find();
    const auto* last_write = cache_.records().last_write.find();
    if (reviewed == nullptr || *reviewed != context_.settings->fingerprint ||
        (last_write != nullptr && *last_write > context_.now()))
        review();
}

void Rerouter::clock_jumped() {
    transitions_.renew_grace();
    next_try_ = never;
    review();
}

void Rerouter::run() {
    if (context_.now() < next_try_) return;
    next_try_ = never;
    review();
}

void Rerouter::Walk::visit(CacheEntry& entry) const {
    const auto& queues = which.queues;
    if (!entry.dropped() && (queues.front().empty() || std::ranges::binary_search(queues, entry.solution.queue)))
        action(entry);
}

void Rerouter::walk(storage::InQueues which, std::function<void(CacheEntry&)> action, Completion done) {
    std::ranges::sort(which.queues);
    const auto walk = std::make_shared<Walk>(Walk{std::move(which), std::move(action), std::move(done)});
    if (walk->which.only_held)  // a running attempt may yet defer its solution
        for (const auto& id : walk->which.queues)
            for (CacheEntry* entry : cache_.queue(id).active)
                entry->after_attempt.emplace_back(std::bind_front(&Walk::visit, walk));
    step(walk);
}

void Rerouter::step(const std::shared_ptr<Walk>& walk) {
    const auto left = std::span(walk->which.queues).subspan(walk->queues_done);
    if (left.empty()) return walk->done("");
    const auto next = left.first(std::min(left.size(), storage::LoadRequest{}.limit));
    storage::InQueues part{{next.begin(), next.end()}, walk->which.after, walk->which.only_held};
    cache_.load({.which = std::move(part), .with_bodies = false}, [this, walk](const EntryCache::Slice& slice) {
        for (CacheEntry* entry : slice.entries) {
            if (entry->active()) {
                entry->after_attempt.emplace_back(std::bind_front(&Walk::visit, walk));
                if (reviews_ > 0) mark_review_pending(*entry);
            } else {
                walk->visit(*entry);
            }
        }
        if (!slice.loaded.error.empty()) return walk->done(slice.loaded.error);
        walk->queues_done += slice.loaded.ids_done;
        walk->which.after = slice.loaded.last_key;
        step(walk);
    });
}

void Rerouter::review(storage::InQueues which, Completion done) {
    ++reviews_;
    cache_.records().reviewed.erase();
    for (const auto& id : which.queues) review_began_[id] = context_.now();
    walk(
        std::move(which), [this](CacheEntry& entry) { review(entry); },
        [this, done = std::move(done)](const std::string& error) {
            if (!error.empty()) next_try_ = context_.now() + 5s;
            --reviews_;
            if (!is_reviewing()) review_began_.clear();
            store_fingerprint_if_done();
            if (done) done(error);
        });
}

void Rerouter::mark_review_pending(CacheEntry& active) {
    ++pending_reviews_;
    cache_.records().reviewed.erase();
    active.after_attempt.emplace_back([this](CacheEntry&) {
        --pending_reviews_;
        store_fingerprint_if_done();
    });
}

void Rerouter::store_fingerprint_if_done() {
    if (!is_reviewing() && pending_reviews_ == 0) cache_.records().reviewed.set("", context_.settings->fingerprint);
}

bool Rerouter::is_misrouted(const CacheEntry& entry) const {
    const Solution& solution = entry.solution;
    const bool routed = is_next_hop(solution.queue) || solution.queue == unreachable_queue;
    const bool held = solution.status == QueueStatus::suspended || entry.queue->suspension;
    return routed && !held && !context_.settings->categorizer.is_in_place(solution);
}

// Mail that was resubmitted or received since the review began has its route already.
bool Rerouter::awaits_rerouting(const CacheEntry& entry) const {
    const Solution& solution = entry.solution;
    const auto predates_review = [&](std::string_view queue) {
        const auto found = review_began_.find(queue);
        return found != review_began_.end() && solution.queued <= found->second && solution.revived < found->second;
    };
    return (predates_review("") || predates_review(solution.queue)) && is_misrouted(entry);
}

void Rerouter::reroute(CacheEntry& entry) {
    transitions_.resubmit(entry, "its route has changed");
}

void Rerouter::review(CacheEntry& entry) {
    Solution& solution = entry.solution;
    const auto times = [&] {
        return std::tuple(solution.status, solution.expires, solution.due, solution.last_attempt, solution.revived);
    };
    const auto before = times();
    transitions_.clamp_times(entry);

    if (is_misrouted(entry)) return reroute(entry);

    // End the wait: the agents may have changed, the retry policy may be shorter, or the clock was set back.
    if (solution.queue == submission_queue ||
        solution.next_retry > context_.now() + transitions_.policy_of(solution).longest_wait())
        Transitions::make_ready(solution);
    transitions_.set_times(solution);
    if (before != times()) transitions_.update(entry);
}

}  // namespace waypost::queues
