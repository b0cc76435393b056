// A write-back cache over queue storage: the solutions in memory, each queue's totals, and the uncommitted changes.
//
// A solution stays in memory until its last change is synced, and storage answers requests in order. So a loaded row is
// either current or superseded by the copy here, and the rest of the engine never sees a stale one.
#pragma once

#include "queues/context.hpp"
#include "queues/queue.hpp"
#include "queues/records.hpp"
#include "storage/queue/store.hpp"

namespace waypost::queues {

class EntryCache {
public:
    EntryCache(const EngineContext& context, storage::QueueStore& store, const storage::StoredState& state);

    Queue& queue(std::string_view id);  // creates it if necessary
    std::map<std::string, Queue, std::less<>>& queues() { return queues_; }
    std::vector<Queue*> queues_of(std::string_view connector);
    void save(const Queue& queue);
    const std::set<std::string>& suspended_queues() const { return suspended_; }
    void refresh_hops();         // after the settings have changed
    void evict_unused_queues();  // empty queues that were not used since the last call

    EngineRecords& records() { return records_; }

    void accept(Solution solution, storage::AcceptRecords receipts,
                std::function<void(CacheEntry*, const std::string& error)> done);  // the entry is null after an error

    CacheEntry& add(Solution solution);  // as a new part of its message; save() must follow
    void add(const Body& body) { open_batch().bodies.push_back(body); }
    void add(storage::CopyRecord copy) { open_batch().copies.push_back(std::move(copy)); }
    void forget(storage::CopyRecord copy) { open_batch().forgotten_copies.push_back(std::move(copy)); }
    void save(CacheEntry& entry);
    void drop(CacheEntry& entry);

    // For an entry that has only moved from Submission to a next hop, perhaps with a new body in memory. Most mail is
    // delivered before that is written. After a crash it is simply categorized again.
    bool may_save_later(const CacheEntry& entry) const {
        return entry.solution.queue == submission_queue && !entry.changed;
    }
    void save_later(CacheEntry& entry);

    void request_secure_erase() { changes_.erase = true; }
    void unpin(CacheEntry& entry);  // allows eviction once its changes are synced

    struct Slice {
        std::vector<CacheEntry*> entries;  // valid during the callback; some may have changed since they were selected
        storage::LoadResult loaded;        // without its solutions
    };
    void load(storage::LoadRequest selection, std::function<void(const Slice&)> done);
    std::function<void(CacheEntry&, const std::string& damage)> on_damage;
    std::vector<CacheEntry*> in_memory(const std::string& id);

    Time flush_time() const;
    void flush_due();
    void flush();  // also what save_later() has put off

    // `done` runs when all changes so far are synced, or with the error when storage fails.
    void when_stored(std::function<void(const std::string& error)> done);

    const std::string& storage_error() const { return storage_error_; }
    void set_storage_error(const std::string& error);

private:
    CacheEntry& insert(Solution solution);
    void count(CacheEntry& entry, Queue* queue, bool in_storage_too);
    void count_move_in_storage(CacheEntry& entry);
    void save_moves_until(Time time);
    void send_batch();
    void mark_changed(CacheEntry& entry);
    storage::ChangeSet& open_batch();  // returns the pending changes, and starts the flush timer if necessary
    void on_synced(std::uint64_t batch, const std::vector<SolutionKey>& keys);
    void release(const SolutionKey& key);
    std::shared_ptr<const std::string> shared_text(std::int64_t key, std::shared_ptr<const std::string> loaded);

    const EngineContext& context_;
    storage::QueueStore& store_;
    std::map<std::string, Queue, std::less<>> queues_;
    std::set<std::string> suspended_;
    std::map<SolutionKey, CacheEntry> entries_;
    EngineRecords records_;
    std::map<std::int64_t, std::weak_ptr<const std::string>> texts_;  // by body key
    std::size_t texts_after_sweep_ = 0;

    storage::ChangeSet changes_;
    std::vector<CacheEntry*> changed_;
    std::vector<SolutionKey> unpinned_;
    std::vector<Body> made_bodies_;                   // of moves that have just been saved or dropped
    std::deque<std::pair<Time, SolutionKey>> moved_;  // by save_later(); some have been saved or dropped since
    Time first_change_ = never, last_write_, last_accepted_;
    std::size_t being_accepted_ = 0, accepted_in_a_row_ = 0;
    std::uint64_t batches_sent_ = 0, batches_synced_ = 0;
    std::deque<std::pair<std::uint64_t, std::function<void(const std::string&)>>> waiting_;
    std::string storage_error_;
};

}  // namespace waypost::queues
