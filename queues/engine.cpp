#include "queues/engine.hpp"

namespace waypost::queues {

Engine::Engine(EngineContext context, storage::QueueStore& store, const storage::StoredState& state)
    : context_(std::move(context)),
      cache_(context_, store, state),
      scheduler_(context_, cache_),
      transitions_(context_, cache_, scheduler_),
      attempts_(context_, cache_, scheduler_, transitions_),
      rerouter_(context_, cache_, transitions_, attempts_),
      expiry_(context_, cache_, scheduler_, transitions_, attempts_, rerouter_),
      poison_check_(context_, cache_, scheduler_, transitions_, attempts_),
      control_(context_, cache_, scheduler_, transitions_, attempts_, rerouter_) {
    cache_.on_damage = [this](CacheEntry& entry, const std::string& damage) {
        const auto& queue = entry.solution.queue;
        if (queue != poison_queue && !holds_finished_mail(queue) && !is_shadow_queue(queue))
            transitions_.poison(entry, damage);
    };
    wake_all();
    control_.finish_removals();
    // A crash between the removal of a file and that of its receipt leaves the receipt behind.
    for (const auto& [key, receipt] : std::map(receipts().all()))
        if (receipt.time < context_.now() - std::chrono::days(90)) receipts().erase(key);
}

void Engine::accept(Solution solution, std::function<void(const std::string&)> done, std::vector<TrackingStep> steps,
                    storage::AcceptRecords receipts) {
    solution.turn = solution.queued = solution.message.received;
    transitions_.set_times(solution);
    cache_.accept(
        std::move(solution), std::move(receipts),
        [this, answer = std::move(done), earlier = std::move(steps)](CacheEntry* entry, const std::string& error) {
            answer(error);
            if (entry == nullptr || is_shadow_queue(entry->solution.queue)) return;
            const Solution& stored = entry->solution;
            context_.record(EventKind::receive, stored, stored.message.arrival());
            context_.record(stored, earlier);
            transitions_.next_due = std::min(transitions_.next_due, stored.due);
            scheduler_.offer(*entry);
        });
}

void Engine::accept_with_receipt(const std::string& key, std::string outcome, Solution solution,
                                 std::vector<TrackingStep> steps) {
    solution.turn = solution.queued = solution.message.received;
    context_.record(EventKind::receive, solution, solution.message.arrival());
    context_.record(solution, std::move(steps));
    receipts().set(key, {context_.now(), std::move(outcome)});
    cache_.add(solution.message.body);
    transitions_.update(cache_.add(std::move(solution)));
}

// A storage error pauses the engine, because a crash would repeat every delivery whose result is not stored.
bool Engine::paused() const {
    return stopping_ || !awaited_.empty() || poison_check_.in_progress() || !cache_.storage_error().empty();
}

void Engine::run() {
    if (!paused()) {
        scheduler_.wake_due();
        while (CacheEntry* entry = scheduler_.next()) {
            if (rerouter_.awaits_rerouting(*entry)) {
                scheduler_.finished(*entry);
                rerouter_.reroute(*entry);
            } else {
                attempts_.start(*entry);
            }
        }
        scheduler_.refill();
        rerouter_.run();
        expiry_.run();
    }
    cache_.flush_due();
    if (const Time now = context_.now(); next_eviction_ <= now) {
        cache_.evict_unused_queues();
        next_eviction_ = now + eviction_interval;
    }
}

Time Engine::next_wakeup() const {
    const Time own = std::min(cache_.flush_time(), next_eviction_);
    return paused() ? own : std::min({own, scheduler_.next_wakeup(), rerouter_.next_wakeup(), expiry_.next_wakeup()});
}

void Engine::reconfigure(std::shared_ptr<const Settings> settings, Rerouter::Completion done) {
    const bool same = settings->fingerprint == context_.settings->fingerprint;
    // Restart running jobs with the new agents, or removing a hung agent would not free them.
    if (settings->agents_fingerprint != context_.settings->agents_fingerprint) cancel_jobs();
    const auto before = std::exchange(context_.settings, std::move(settings));
    cache_.refresh_hops();
    if (same) return done("");
    std::vector<std::string> changed;
    for (auto& [id, queue] : cache_.queues()) {
        if (is_shadow_queue(id) || context_.settings->has_same_routes(*before, id)) continue;
        scheduler_.wake(queue);  // the change may have fixed its failure
        if (queue.totals.count > 0) changed.push_back(id);
    }
    rerouter_.review({std::move(changed)}, std::move(done));
}

void Engine::quota_increased(std::string_view connector) {
    for (Queue* queue : cache_.queues_of(connector))
        if (queue->is_paced()) scheduler_.wake(*queue);
}

void Engine::clock_jumped() {
    next_eviction_ = context_.now();
    for (auto& [id, queue] : cache_.queues())
        for (Time* time : {&queue.progress.last_taken, &queue.progress.stalled_since})
            if (*time != never) *time = std::min(*time, context_.now());
    wake_all();
    expiry_.clock_jumped();
    rerouter_.clock_jumped();
}

void Engine::directory_recovered() {
    const auto release = [this](CacheEntry& entry) {
        if (entry.solution.cause != Cause::directory_unavailable || entry.solution.status != QueueStatus::retry) return;
        Transitions::make_ready(entry.solution);
        entry.solution.deferrals = 0;
        transitions_.update(entry);
    };
    rerouter_.walk({.queues = {std::string(submission_queue)}, .only_held = true}, release, [](const std::string&) {});
}

void Engine::stop() {
    stopping_ = true;
    cancel_jobs();
}

void Engine::cancel_jobs() {
    for (const CacheEntry* entry : cache_.queue(submission_queue).active) attempts_.cancel(*entry);
}

bool Engine::has_agents_running() const {
    return std::ranges::any_of(attempts_.activities(), [](const auto& each) { return each.second.stage == "agents"; });
}

void Engine::wake_all() {
    for (auto& [id, queue] : cache_.queues()) scheduler_.wake(queue);
}

std::int64_t Engine::unfinished_count() {
    std::int64_t count = 0;
    for (const auto& [id, queue] : cache_.queues())
        if (!holds_finished_mail(id) && !is_shadow_queue(id)) count += queue.totals.count;
    return count;
}

// Only connection, DNS and TLS failures count: a probe cannot detect the end of a quota, login or message problem.
HopStatus Engine::hop_status(std::string_view id) {
    const auto found = cache_.queues().find(id);
    if (found == cache_.queues().end()) return {};
    const Queue& queue = found->second;
    constexpr std::array causes{Cause::connect_failed, Cause::dns_failed, Cause::tls_failed};
    const bool is_down = queue.failures > 0 && !queue.suspension && !queue.message_at_fault &&
                         std::ranges::count(causes, queue.cause) > 0;
    return {is_down ? queue.last_error : "", queue.failed_envelope, queue.last_success};
}

EngineSnapshot Engine::snapshot() {
    EngineSnapshot snapshot{.activities = attempts_.activities(),
                            .suspects = {poison_check_.suspects().begin(), poison_check_.suspects().end()},
                            .storage_error = cache_.storage_error(),
                            .awaited = awaited_,
                            .mx_connectors = attempts_.mx_connectors()};
    for (const auto& [id, queue] : cache_.queues())
        snapshot.queues.push_back({static_cast<const QueueRecord&>(queue), queue.active.size(), queue.entered,
                                   queue.left, queue.progress, scheduler_.site_throttle_reason(queue)});
    return snapshot;
}

}  // namespace waypost::queues
