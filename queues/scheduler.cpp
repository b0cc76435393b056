#include "queues/scheduler.hpp"

#include "lib/base/log.hpp"

namespace waypost::queues {
namespace {

constexpr std::size_t max_total_bytes = 64_MB, max_queue_bytes = 16_MB, max_queue_entries = 1024;
constexpr std::size_t initial_concurrency = 4, max_loads = 4, max_lookups = 500;
constexpr std::array<std::size_t, 3> max_active{4000, 3600, 2000};  // by Health
constexpr std::size_t active_without_memory = 100, active_when_busy = 100, messages_per_connection = 25;
constexpr Duration site_ttl = 5min, healthy_for = 10min;
constexpr Duration load_retry_delay = 5s, growth_delay = 2s;

bool is_schedulable(const Queue& queue) {
    return queue.id == submission_queue || is_next_hop(queue.id);
}

bool is_by_mx(const Queue& queue) {
    return queue.hop && !queue.hop->domain.empty();
}

std::size_t memory_of(const Solution& solution) {
    const Message& message = solution.message;
    return sizeof(CacheEntry) + 1_KB + message.added_headers.size() + message.body.text->size() +
           (solution.recipients.size() * sizeof(Recipient));
}

Time earliest(const auto& wakeups) {
    return wakeups.empty() ? never : wakeups.begin()->first;
}

}  // namespace

Scheduler::Scheduler(const EngineContext& context, EntryCache& cache)
    : context_(context), cache_(cache), submission_(cache.queue(submission_queue)) {}

bool Scheduler::is_runnable(const Queue& queue) const {
    return is_schedulable(queue) && !queue.suspension && !queue.waiting();
}

std::size_t Scheduler::capacity(const Queue& queue) const {
    if (!queue.hop) return categorizer_jobs + std::min(queue.looking_up, max_lookups);
    if (queue.failures > 0 && queue.concurrency == 0) return 1;
    return std::min(queue.concurrency == 0 ? initial_concurrency : queue.concurrency,
                    queue.hop->transport->max_connections);
}

bool Scheduler::is_over_budget() const {
    return active_queue_bytes_ >= max_total_bytes || context_.is_memory_short();
}

// A body stays in memory for a whole attempt, and attempts at unresponsive hosts take longest.
bool Scheduler::may_load_for(Health health) const {
    return active_ < max_active.at(health) &&
           (health == healthy || active_ < active_without_memory || !context_.is_memory_short());
}

// How many more solutions the active queue may take. Over budget or failing, a queue gets only what it can start now.
std::size_t Scheduler::free_slots(const Queue& queue) const {
    if (!is_runnable(queue)) return 0;
    const bool restricted = is_over_budget() || queue.active_queue_bytes >= max_queue_bytes || queue.failures > 0;
    const auto held = queue.active_queue.size() + queue.active.size();
    const bool site_is_busy = queue.site && !queue.site->waiting.empty();
    const auto room = !restricted ? max_queue_entries : site_is_busy ? queue.active.size() + 1 : capacity(queue);
    return room > held && (may_load_for(health_of(queue)) || &queue == &submission_) ? room - held : 0;
}

void Scheduler::offer(CacheEntry& entry) {
    if (entry.place != CacheEntry::Place::unpinned || entry.solution.status != QueueStatus::ready) return;
    Queue& queue = *entry.queue;
    if (!is_schedulable(queue)) return;
    const bool ends_wait = entry.solution.retry_count == 0 && std::exchange(queue.message_at_fault, false);
    if (ends_wait) queue.next_retry = never;
    if (entry.solution.message.body.text &&
        (((ends_wait || !queue.backlog) && free_slots(queue) > 0) || may_overtake(entry))) {
        add_to_active_queue(entry);
    } else {
        queue.backlog = true;
    }
    schedule(queue);
}

// A full active queue still admits the first solution of a new lane.
bool Scheduler::may_overtake(const CacheEntry& entry) const {
    const Queue& queue = *entry.queue;
    return is_runnable(queue) && queue.failures == 0 && !queue.active_queue.empty() && !is_over_budget() &&
           !queue.active_queue.has_lane(entry.solution.lane());
}

void Scheduler::add_to_active_queue(CacheEntry& entry) {
    entry.place = CacheEntry::Place::active_queue;
    entry.active_queue_bytes = memory_of(entry.solution);
    entry.position = entry.queue->active_queue.add(&entry, entry.solution);
    entry.queue->active_queue_bytes += entry.active_queue_bytes;
    active_queue_bytes_ += entry.active_queue_bytes;
}

void Scheduler::remove_from_active_queue(CacheEntry& entry) {
    entry.queue->active_queue.remove(entry.position);
    entry.queue->active_queue_bytes -= entry.active_queue_bytes;
    active_queue_bytes_ -= entry.active_queue_bytes;
}

void Scheduler::withdraw(CacheEntry& entry) {
    if (entry.place != CacheEntry::Place::active_queue) return;
    remove_from_active_queue(entry);
    cache_.unpin(entry);
    schedule(*entry.queue);
}

void Scheduler::schedule(Queue& queue) {
    if (!is_runnable(queue)) return;
    if (!queue.active_queue.empty() && &queue != &submission_ && !std::exchange(queue.scheduled, true))
        ready_queues_.at(health_of(queue)).push_back(&queue);
    if (queue.backlog && !std::exchange(queue.needs_refill, true))
        refill_queues_.at(health_of(queue)).push_back(&queue);
}

Scheduler::Health Scheduler::health_of(const Queue& queue) const {
    if (queue.failures > 0) return failing;
    // Smart hosts and stores need no recent success: the operator chose them, and there are few.
    return !is_by_mx(queue) || queue.last_success + healthy_for > context_.now() ? healthy : untried;
}

Queue* Scheduler::pop_round_robin(QueuesByHealth& groups) {
    for (std::size_t looked = 0; looked < groups.size(); ++looked) {
        const auto health = turn_++ % groups.size();
        auto& waiting = groups.at(health);
        if (waiting.empty() || active_ >= max_active.at(health)) continue;
        if (&groups == &refill_queues_ && !may_load_for(static_cast<Health>(health))) continue;
        Queue* const queue = waiting.front();
        waiting.pop_front();
        return queue;
    }
    return nullptr;
}

// Queues waiting at a site come first, or the queue whose attempt has just ended would always reuse the connection.
Queue* Scheduler::next_ready_queue() {
    for (; !freed_sites_.empty() && active_ < max_active[healthy]; freed_sites_.pop_front()) {
        MxSite& site = *freed_sites_.front();
        if (site.waiting.empty()) continue;
        Queue* const queue = site.waiting.front();
        if (queue->hop && !has_room(freed_sites_.front(), *queue->hop)) continue;
        site.waiting.pop_front();
        return queue;
    }
    return pop_round_robin(ready_queues_);
}

// If this returns false, the queue is either no longer scheduled or waiting at its site.
bool Scheduler::may_start(Queue& queue) {
    queue.scheduled = false;
    if (queue.active_queue.empty() || queue.active.size() >= capacity(queue) || waits_for_quota(queue)) return false;
    if (!is_by_mx(queue)) return true;
    if (abs(context_.now() - queue.resolved_at) > site_ttl) resolve_mx(queue);
    if (!queue.site) return false;
    if (has_room(queue.site, *queue.hop)) return true;
    queue.scheduled = true;
    queue.site->waiting.push_back(&queue);
    return false;
}

// If the site's rate or pause is the only obstacle, this also schedules a wakeup.
bool Scheduler::has_room(const std::shared_ptr<MxSite>& site, const NextHop& hop) {
    const auto limits = hop.site_limits();
    const Time now = context_.now();
    if (site->active >= site->throttle.connections(limits, now)) return false;
    const Time ready = site->throttle.ready_at(limits, now);
    if (ready > now && ready < site->wakeup_at) site_wakeups_.emplace(site->wakeup_at = ready, site);
    return ready <= now;
}

std::shared_ptr<MxSite> Scheduler::site_named(const std::string& name) {
    if (sites_.size() > 2 * sites_after_sweep_) {
        std::erase_if(sites_, [now = context_.now()](const auto& each) {
            return each.second.use_count() == 1 && !each.second->throttle.is_worth_keeping(now);
        });
        sites_after_sweep_ = sites_.size();
    }
    auto& site = sites_[name];
    if (!site) site = std::make_shared<MxSite>();
    return site;
}

void Scheduler::site_refused(Queue& queue, const Outcome& reply, Time attempt_began) {
    MxSite& site = *queue.site;
    const Time now = context_.now();
    if (site.throttle.back_off(
            {reply.text(), attempt_began, site.active + 1, queue.hop->transport->retry.glitch_interval}, now))
        log::info(log::queues, "site {} {}", queue.hop->site(),
                  site.throttle.throttle_reason(queue.hop->site_limits(), now));
}

std::string Scheduler::site_throttle_reason(const Queue& queue) const {
    if (!queue.site || !queue.hop || queue.site->waiting.empty()) return {};
    const auto text = queue.site->throttle.throttle_reason(queue.hop->site_limits(), context_.now());
    return text.empty() ? text : fmt::format("site {} {}", queue.hop->site(), text);
}

bool Scheduler::waits_for_quota(Queue& queue) {
    if (!queue.hop) return false;
    auto wait = quotas_.required_wait(*queue.hop->transport, context_.now());
    if (const auto* other = wait ? overflow_of(queue) : nullptr) {
        const auto theirs = quotas_.required_wait(*other->transport, context_.now());
        if (theirs) wait = {std::min(wait->until, theirs->until), wait->reason + ", and " + theirs->reason};
        if (!theirs) wait.reset();
    }
    if (wait) pace(queue, wait->until, std::move(wait->reason));
    if (!wait && queue.cause == Cause::paced) queue.forget_failures();
    return wait.has_value();
}

const routing::Connector* Scheduler::overflow_of(const Queue& queue) const {
    const auto& name = queue.hop->transport->overflow;
    const auto* other = name.empty() ? nullptr : context_.settings->categorizer.table.connector(name);
    return other != nullptr && other->enabled ? other : nullptr;
}

void Scheduler::pace(Queue& queue, Time until, std::string reason) {
    log::debug(log::queues, "queue {} waits {}: {}", queue.id, rough_duration(until - context_.now()), reason);
    queue.forget_failures();  // they will be stale by the next attempt
    queue.cause = Cause::paced;
    queue.last_error = std::move(reason);
    queue.next_retry = until;
    wakeups_.emplace(queue.next_retry, queue.id);
    save(queue);
}

void Scheduler::resolve_mx(Queue& queue) {
    if (std::exchange(queue.resolving, true)) return;
    ++active_;
    context_.deliveries.resolve_mx(*queue.hop, [this, &queue](std::vector<std::string> hosts) {
        --active_;
        queue.resolving = false;
        if (!hosts.empty()) queue.resolved_at = context_.now();
        if (queue.hop && (!hosts.empty() || !queue.site)) {
            queue.hop->best_hosts = std::move(hosts);
            leave_site(queue, queue.active.size());
            queue.site = site_named(queue.hop->site());
            queue.site->active += queue.active.size();
        }
        schedule(queue);
    });
}

void Scheduler::leave_site(Queue& queue, std::size_t attempts) {
    if (!queue.site) return;
    queue.site->active -= attempts;
    if (!queue.site->waiting.empty()) freed_sites_.push_back(queue.site);
}

CacheEntry* Scheduler::next() {
    Queue* chosen = may_start(submission_) ? &submission_ : nullptr;
    while (chosen == nullptr) {
        Queue* const queue = next_ready_queue();
        if (queue == nullptr) return nullptr;
        if (may_start(*queue)) chosen = queue;
    }

    if (chosen->site && chosen->hop) chosen->site->throttle.started(chosen->hop->site_limits(), context_.now());
    CacheEntry& entry = chosen->active_queue.select_next();
    activate(entry);
    return &entry;
}

void Scheduler::activate(CacheEntry& entry) {
    if (entry.place == CacheEntry::Place::active_queue) remove_from_active_queue(entry);
    entry.place = CacheEntry::Place::active;
    entry.queue->active.insert(&entry);
    if (entry.queue->site) ++entry.queue->site->active;
    ++active_;
    schedule(*entry.queue);
}

void Scheduler::finished(CacheEntry& entry) {
    entry.queue->active.erase(&entry);
    leave_site(*entry.queue, 1);
    --active_;
    cache_.unpin(entry);
    schedule(*entry.queue);
}

void Scheduler::refill() {
    while (loads_ < max_loads) {
        Queue* const queue = pop_round_robin(refill_queues_);
        if (queue == nullptr) return;
        queue->needs_refill = false;
        // Refill an active queue in large batches, unless it is empty.
        const auto wanted = free_slots(*queue);
        if (queue->backlog && !queue->loading && wanted >= (queue->active_queue.empty() ? 1 : max_queue_entries / 2))
            load(*queue, std::min(wanted, max_queue_entries / 4));
    }
}

void Scheduler::load(Queue& queue, std::size_t limit) {
    storage::ReadyIn ready{queue.id, queue.last_lane};
    for (const CacheEntry* entry : queue.active_queue.entries()) ready.except.insert(entry->solution.key());
    for (const CacheEntry* entry : queue.active) ready.except.insert(entry->solution.key());
    queue.backlog = false;  // set again by any solution that is left on disk from now on
    queue.loading = true;
    ++loads_;
    cache_.load({std::move(ready), limit}, [this, &queue](const EntryCache::Slice& slice) {
        queue.loading = false;
        --loads_;
        if (!slice.loaded.error.empty()) {
            queue.backlog = true;
            wakeups_.emplace(context_.now() + load_retry_delay, queue.id);
            return;
        }
        log::debug(log::queues, "queue {} loaded {} from disk", queue.id, pluralize(slice.entries.size(), "message"));
        queue.last_lane = slice.loaded.last_lane;
        for (CacheEntry* entry : slice.entries) {
            const Solution& solution = entry->solution;
            if (entry->queue != &queue || entry->place != CacheEntry::Place::unpinned ||
                solution.status != QueueStatus::ready)
                continue;
            if (is_runnable(queue) && solution.message.body.text) {
                add_to_active_queue(*entry);
            } else {
                queue.backlog = true;
            }
        }
        queue.backlog |= slice.loaded.more;
        schedule(queue);
    });
}

// Concurrency does not grow after a failure, or a queue whose host greets and then fails would never back off.
void Scheduler::connected(Queue& queue) {
    if (queue.recently_failed || abs(context_.now() - queue.lowered_at) < growth_delay) return;
    // A connection costs as much as several messages, which a server that is busy anyway does not get back.
    if (is_by_mx(queue) && active_ > active_when_busy &&
        std::cmp_less(queue.totals.count, capacity(queue) * messages_per_connection))
        return;
    queue.concurrency = capacity(queue) + 1;
    schedule(queue);
}

void Scheduler::succeeded(Queue& queue, bool throttled) {
    queue.recently_failed = throttled;
    queue.last_success = context_.now();
    if (throttled) queue.concurrency = std::max<std::size_t>(capacity(queue) - 1, 1);
    if (queue.active.size() + 1 >= capacity(queue)) connected(queue);
    if (queue.failures == 0) return;
    queue.forget_failures();
    cache_.save(queue);
    schedule(queue);
}

void Scheduler::failed(Queue& queue, Cause cause, const std::string& error) {
    queue.recently_failed = true;
    queue.message_at_fault = false;
    queue.concurrency = queue.active.size();
    const Time now = context_.now();
    queue.lowered_at = queue.active.empty() ? Time{} : now;
    if (!queue.active.empty()) return;
    const auto& policy = queue.hop ? queue.hop->transport->retry : context_.settings->retry;
    ++queue.failures;
    queue.cause = cause;
    queue.last_error = error;
    queue.last_retry = now;
    queue.next_retry = queue.hop && queue.hop->transport->is_store() ? now + policy.local_interval
                                                                     : policy.next_queue_retry(queue.failures, now);
    log::info(log::queues, "queue {} waits {} after {}: {}", queue.id, rough_duration(queue.next_retry - now),
              pluralize(queue.failures, "failed attempt"), error);
    wakeups_.emplace(queue.next_retry, queue.id);
    save(queue);
}

QueueCounts Scheduler::draining_backlog() const {
    const Time cutoff = context_.now() - 1min;
    QueueCounts counts;
    for (const auto& [id, queue] : cache_.queues())
        if (queue.last_success > cutoff && queue.backlog && is_runnable(queue)) counts.emplace(id, queue.totals.count);
    return counts;
}

void Scheduler::wake(Queue& queue) {
    queue.next_retry = never;
    if (queue.site && !queue.site->waiting.empty()) freed_sites_.push_back(queue.site);  // its limits may have changed
    schedule(queue);
}

void Scheduler::save(Queue& queue) {
    cache_.save(queue);
    while (!is_runnable(queue) && !queue.active_queue.empty()) {
        queue.backlog = true;
        withdraw(queue.active_queue.front());
    }
    schedule(queue);
}

void Scheduler::wake_due() {
    const Time now = context_.now();
    for (; earliest(site_wakeups_) <= now; site_wakeups_.erase(site_wakeups_.begin()))
        freed_sites_.emplace_back(site_wakeups_.begin()->second)->wakeup_at = never;
    for (; earliest(wakeups_) <= now; wakeups_.erase(wakeups_.begin())) {
        const auto found = cache_.queues().find(wakeups_.begin()->second);
        if (found == cache_.queues().end()) continue;
        if (found->second.next_retry <= now) found->second.next_retry = never;
        schedule(found->second);
    }
}

Time Scheduler::next_wakeup() const {
    return std::min(earliest(wakeups_), earliest(site_wakeups_));
}

}  // namespace waypost::queues
