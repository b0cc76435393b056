#include "queues/entry_cache.hpp"

#include "lib/base/log.hpp"
#include "lib/model/ids.hpp"

namespace waypost::queues {
namespace {

constexpr Duration wait_for_acceptance = 3ms, save_move_after = 30ms;
constexpr std::size_t steady_stream = 16;  // acceptances in a row
constexpr Duration clock_precision = 30s;  // of EngineRecords::last_write

}  // namespace

EntryCache::EntryCache(const EngineContext& context, storage::QueueStore& store, const storage::StoredState& state)
    : context_(context), store_(store), records_(state.notes, [this](const std::string& name, std::string text) {
          open_batch().notes[name] = std::move(text);
      }) {
    for (const auto& record : state.queues) {
        Queue& stored = queue(record.id);
        static_cast<QueueRecord&>(stored) = record;
        stored.backlog = record.totals.count > 0;
        if (const auto* stall = records_.stalls.find(record.id)) stored.progress = HopProgress::from(*stall);
        if (record.suspension) suspended_.insert(record.id);
    }
}

Queue& EntryCache::queue(std::string_view id) {
    if (const auto found = queues_.find(id); found != queues_.end()) return found->second;
    Queue& made = queues_[std::string(id)];
    made.id = id;
    made.hop = context_.settings->categorizer.table.hop_of(id);
    return made;
}

std::vector<Queue*> EntryCache::queues_of(std::string_view connector) {
    std::vector<Queue*> found;
    for (auto at = queues_.lower_bound(connector); at != queues_.end() && at->first.starts_with(connector); ++at)
        if (split_once(at->first, '/').first == connector) found.push_back(&at->second);
    return found;
}

void EntryCache::save(const Queue& queue) {
    suspended_.erase(queue.id);
    if (queue.suspension) suspended_.insert(queue.id);
    open_batch().queues.push_back(static_cast<const QueueRecord&>(queue));
}

void EntryCache::refresh_hops() {
    for (auto& [id, queue] : queues_) {
        auto old = std::exchange(queue.hop, context_.settings->categorizer.table.hop_of(id));
        if (old && queue.hop) queue.hop->best_hosts = std::move(old->best_hosts);
        queue.resolved_at = {};
    }
}

void EntryCache::evict_unused_queues() {
    for (auto at = queues_.begin(); at != queues_.end();) {
        Queue& queue = at->second;
        const bool fixed = !is_next_hop(queue.id) || (queue.hop && queue.hop->domain.empty());
        const bool needed = queue.totals.count > 0 || queue.suspension || queue.scheduled || queue.needs_refill ||
                            queue.loading || queue.resolving;
        at = std::exchange(queue.used, false) || fixed || needed ? std::next(at) : queues_.erase(at);
    }
}

void EntryCache::accept(Solution solution, storage::AcceptRecords receipts,
                        std::function<void(CacheEntry*, const std::string&)> done) {
    send_batch();  // a power cut would repeat the deliveries in it
    const bool follows_closely = being_accepted_++ > 0 || abs(context_.now() - last_accepted_) <= 1ms;
    accepted_in_a_row_ = follows_closely ? accepted_in_a_row_ + 1 : 0;
    store_.accept(std::move(solution), std::move(receipts),
                  [this, done = std::move(done)](Solution stored, const std::string& error) {
                      --being_accepted_;
                      last_accepted_ = context_.now();
                      if (!error.empty()) return done(nullptr, error);
                      CacheEntry& entry = insert(std::move(stored));
                      count(entry, &queue(entry.solution.queue), false);
                      done(&entry, error);
                      release(entry.solution.key());
                  });
}

CacheEntry& EntryCache::insert(Solution solution) {
    CacheEntry& entry = entries_[solution.key()];
    entry.stored_body = solution.message.body.key;
    entry.solution = std::move(solution);
    return entry;
}

CacheEntry& EntryCache::add(Solution solution) {
    solution.part = next_serial();
    return insert(std::move(solution));
}

void EntryCache::count(CacheEntry& entry, Queue* queue, bool in_storage_too) {
    const auto bytes = static_cast<std::int64_t>(entry.solution.message.size());
    if (queue == entry.queue && bytes == entry.counted_bytes) return;
    const auto add_to = [&](Queue& counting, QueueTotals totals) {
        counting.totals += totals;
        counting.used = true;
        if (in_storage_too) changes_.totals[counting.id] += totals;
        if (queue != entry.queue) ++(totals.count > 0 ? counting.entered : counting.left);
    };
    if (queue != nullptr) add_to(*queue, {1, bytes});
    if (Queue* const old = entry.queue) {
        add_to(*old, -QueueTotals{1, entry.counted_bytes});
        // Reset an empty queue's back-off, so that its next message is tried at once.
        if (old->totals.count == 0 && old->failures > 0) {
            old->forget_failures();
            save(*old);
        }
        if (old->totals.count == 0 && std::exchange(old->progress.stalled_since, never) != never)
            records_.stalls.erase(old->id);
    }
    entry.queue = queue;
    entry.counted_bytes = bytes;
}

void EntryCache::save_later(CacheEntry& entry) {
    entry.bytes_in_submission = entry.counted_bytes;
    count(entry, &queue(entry.solution.queue), false);
    moved_.emplace_back(context_.now(), entry.solution.key());
}

void EntryCache::count_move_in_storage(CacheEntry& entry) {
    const auto bytes = std::exchange(entry.bytes_in_submission, std::nullopt);
    if (!bytes) return;
    changes_.totals[std::string(submission_queue)] += -QueueTotals{1, *bytes};
    changes_.totals[entry.queue->id] += {1, entry.counted_bytes};
    if (const Body& body = entry.solution.message.body; body.key != entry.stored_body) made_bodies_.push_back(body);
}

// An entry that is ahead of the clock was moved before the clock was set back.
void EntryCache::save_moves_until(Time time) {
    for (; !moved_.empty(); moved_.pop_front()) {
        const auto& [moved_at, key] = moved_.front();
        const auto found = entries_.find(key);
        if (found == entries_.end() || !found->second.bytes_in_submission) continue;
        if (moved_at > time && moved_at <= context_.now()) return;
        save(found->second);
    }
}

void EntryCache::save(CacheEntry& entry) {
    count_move_in_storage(entry);
    const Message& message = entry.solution.message;
    if (entry.stored_body != message.body.key)
        changes_.released.push_back({message.id, std::exchange(entry.stored_body, message.body.key)});
    count(entry, &queue(entry.solution.queue), true);
    mark_changed(entry);
}

void EntryCache::drop(CacheEntry& entry) {
    const bool is_body_stored = !entry.bytes_in_submission;
    count_move_in_storage(entry);
    Message& message = entry.solution.message;
    changes_.released.push_back({message.id, entry.stored_body});
    if (entry.stored_body != message.body.key && is_body_stored)
        changes_.released.push_back({message.id, message.body.key});
    message.body.text.reset();
    count(entry, nullptr, true);
    mark_changed(entry);
}

void EntryCache::mark_changed(CacheEntry& entry) {
    if (!std::exchange(entry.changed, true)) changed_.push_back(&entry);
    open_batch();
}

// The entry is freed later, so the caller can still use it.
void EntryCache::unpin(CacheEntry& entry) {
    entry.place = CacheEntry::Place::unpinned;
    if (entry.changed || entry.bytes_in_submission) return;
    unpinned_.push_back(entry.solution.key());
    open_batch();
}

storage::ChangeSet& EntryCache::open_batch() {
    if (first_change_ == never) first_change_ = context_.now();
    return changes_;
}

// A power cut repeats each delivery that is not committed, so changes go at once. But in a steady stream of new mail
// their sync would hold up the next message, whose commit they can just as well join.
Time EntryCache::flush_time() const {
    const Time now = context_.now();
    const auto after = [&](Time start, Duration delay) {
        return start == never ? never : now < start ? now : start + delay;
    };
    return std::min(after(first_change_, accepted_in_a_row_ >= steady_stream ? wait_for_acceptance : 0ms),
                    after(moved_.empty() ? never : moved_.front().first, save_move_after));
}

void EntryCache::flush_due() {
    const Time now = context_.now();
    save_moves_until(now - save_move_after);
    if (flush_time() <= now) send_batch();
}

void EntryCache::flush() {
    save_moves_until(never);
    send_batch();
}

void EntryCache::send_batch() {
    if (first_change_ == never) return;
    const auto batch = ++batches_sent_;
    auto keys = std::exchange(unpinned_, {});
    for (CacheEntry* entry : std::exchange(changed_, {})) {
        entry->changed = false;
        entry->written_in = batch;
        keys.push_back(entry->solution.key());
        if (entry->dropped()) {
            changes_.dropped.push_back(keys.back());
        } else {
            changes_.saved.push_back(entry->solution);
        }
    }
    // A body that a rule has made need not be stored if its mail has left already.
    for (auto& body : std::exchange(made_bodies_, {}))
        if (std::ranges::any_of(changes_.saved,
                                [&](const Solution& each) { return each.message.body.key == body.key; }))
            changes_.bodies.push_back(std::move(body));
    if (const Time now = context_.now(); !changes_.saved.empty() && abs(now - last_write_) > clock_precision) {
        last_write_ = now;
        records_.last_write.set("", now);
    }
    first_change_ = never;
    std::erase_if(changes_.totals, [](const auto& change) { return change.second == QueueTotals{}; });
    store_.commit(std::exchange(changes_, {}), [this, batch, keys = std::move(keys)] { on_synced(batch, keys); });
}

void EntryCache::on_synced(std::uint64_t batch, const std::vector<SolutionKey>& keys) {
    batches_synced_ = batch;
    for (const auto& key : keys) release(key);
    while (!waiting_.empty() && waiting_.front().first <= batch) {
        const auto done = std::move(waiting_.front().second);
        waiting_.pop_front();
        done("");
    }
}

void EntryCache::release(const SolutionKey& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return;
    const CacheEntry& entry = found->second;
    if (entry.place == CacheEntry::Place::unpinned && !entry.changed && !entry.bytes_in_submission &&
        entry.written_in <= batches_synced_)
        entries_.erase(found);
}

void EntryCache::when_stored(std::function<void(const std::string&)> done) {
    flush();
    if (!storage_error_.empty() || batches_synced_ == batches_sent_) return done(storage_error_);
    waiting_.emplace_back(batches_sent_, std::move(done));
}

void EntryCache::set_storage_error(const std::string& error) {
    storage_error_ = error;
    if (error.empty()) return;
    for (const auto& [batch, done] : std::exchange(waiting_, {})) done(error);
}

void EntryCache::load(storage::LoadRequest selection, std::function<void(const Slice&)> done) {
    flush();
    store_.load(std::move(selection), [this, done = std::move(done)](storage::LoadResult loaded) {
        if (!loaded.error.empty()) log::error(log::storage, "queued mail cannot be read: {}", loaded.error);
        Slice slice;
        std::vector<SolutionKey> keys;
        for (auto& [solution, damage] : std::exchange(loaded.found, {})) {
            keys.push_back(solution.key());
            const auto text = solution.message.body.text;
            const auto body_key = solution.message.body.key;
            const auto known = entries_.find(keys.back());
            CacheEntry& entry = known != entries_.end() ? known->second : insert(std::move(solution));
            if (known == entries_.end()) {
                entry.queue = &queue(entry.solution.queue);
                entry.counted_bytes = static_cast<std::int64_t>(entry.solution.message.size());
            }
            if (entry.dropped()) continue;
            Body& body = entry.solution.message.body;
            const bool from_storage = known == entries_.end() || (!body.text && body.key == body_key);
            if (from_storage) body.text = damage.empty() ? shared_text(body.key, text) : text;
            if (from_storage && !damage.empty()) on_damage(entry, damage);
            slice.entries.push_back(&entry);
        }
        slice.loaded = std::move(loaded);
        done(slice);
        for (const auto& key : keys) release(key);
    });
}

// Shares equal bodies: each row is loaded with its own copy, and a message may have a thousand rows.
std::shared_ptr<const std::string> EntryCache::shared_text(std::int64_t key,
                                                           std::shared_ptr<const std::string> loaded) {
    if (!loaded || loaded->size() < 4_KB) return loaded;
    if (texts_.size() > 2 * texts_after_sweep_) {
        std::erase_if(texts_, [](const auto& each) { return each.second.expired(); });
        texts_after_sweep_ = texts_.size();
    }
    auto& known = texts_[key];
    if (auto text = known.lock()) return text;
    known = loaded;
    return loaded;
}

std::vector<CacheEntry*> EntryCache::in_memory(const std::string& id) {
    std::vector<CacheEntry*> found;
    for (auto at = entries_.lower_bound({id, INT64_MIN}); at != entries_.end() && at->first.id == id; ++at)
        if (!at->second.dropped()) found.push_back(&at->second);
    return found;
}

}  // namespace waypost::queues
