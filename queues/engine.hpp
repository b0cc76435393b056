// The queue engine: all queue state, on one thread, with no socket, file or clock of its own.
//
// The driver must call run() after every call into the engine or one of its callbacks, and at next_wakeup().
#pragma once

#include "queues/control.hpp"
#include "queues/copies.hpp"
#include "queues/expiry_scanner.hpp"
#include "queues/poison_check.hpp"

namespace waypost::queues {

// A copy of the engine's state, for status displays.
struct EngineSnapshot {
    struct QueueState : QueueRecord {
        std::size_t active = 0;
        std::uint64_t entered = 0, left = 0;  // since the queue was loaded or created
        HopProgress progress;
        std::string site_throttle_reason;
    };

    std::vector<QueueState> queues;
    std::map<SolutionKey, AttemptInfo> activities;
    std::vector<std::string> suspects;
    std::string storage_error;
    std::set<std::string> awaited;
    std::map<std::string, HopProgress> mx_connectors;
};

// The health of one queue's next hop, as seen by deliveries.
struct HopStatus {
    std::string failure;  // set while the queue waits because no host answers
    std::optional<Envelope> failed_envelope;
    Time last_success;
};

class Engine {
public:
    Engine(EngineContext context, storage::QueueStore& store, const storage::StoredState& state);

    // `done` gets an empty error once the message is synced. `steps` are the tracking events from its submission.
    void accept(Solution solution, std::function<void(const std::string& error)> done,
                std::vector<TrackingStep> steps = {}, storage::AcceptRecords receipts = {});

    // For mail that may be submitted twice. Never refuses it, and stores a receipt in the same commit.
    void accept_with_receipt(const std::string& key, std::string outcome, Solution solution,
                             std::vector<TrackingStep> steps);
    RecordTable<Receipt>& receipts() { return cache_.records().receipts; }
    RecordTable<Suspension>& blocks() { return cache_.records().blocks; }

    // `done` runs when all changes so far are synced, or with the error when storage fails.
    void when_stored(Rerouter::Completion done) { cache_.when_stored(std::move(done)); }
    const std::string& storage_error() const { return cache_.storage_error(); }

    void run();
    Time next_wakeup() const;

    // `done` runs when all queued mail has been reviewed against the new settings.
    void reconfigure(std::shared_ptr<const Settings> settings, Rerouter::Completion done);
    void clock_jumped();
    void directory_recovered();
    void hop_recovered(std::string_view queue) { scheduler_.wake(cache_.queue(queue)); }

    // While any condition is awaited, mail is accepted but not processed. `what` completes "it waits for".
    void await(std::string_view what) { awaited_.emplace(what); }
    void stop_awaiting(std::string_view what) { awaited_.erase(std::string(what)); }
    void set_storage_error(const std::string& error) { cache_.set_storage_error(error); }

    // Starts no more work and cancels agents and lookups. Results of running work are still applied.
    void stop();
    bool has_agents_running() const;
    QueueCounts draining_backlog() const { return scheduler_.draining_backlog(); }
    bool idle() const { return scheduler_.active() == 0; }

    CommandHandler& control() { return control_; }
    ShadowCopies& copies() { return copies_; }
    ConnectorQuota& quotas() { return scheduler_.quotas(); }
    void quota_increased(std::string_view connector);
    const Settings& settings() const { return *context_.settings; }
    std::int64_t message_count(std::string_view queue) { return cache_.queue(queue).totals.count; }
    std::int64_t unfinished_count();  // in all queues, without shadow copies
    HopStatus hop_status(std::string_view id);
    EngineSnapshot snapshot();

private:
    friend struct EngineInspector;  // for the unit tests
    static constexpr Duration eviction_interval = 1min;

    bool paused() const;
    void wake_all();
    void cancel_jobs();

    EngineContext context_;
    EntryCache cache_;
    Scheduler scheduler_;
    Transitions transitions_;
    AttemptRunner attempts_;
    Rerouter rerouter_;
    ExpiryScanner expiry_;
    PoisonCheck poison_check_;
    CommandHandler control_;
    ShadowCopies copies_{context_, cache_, transitions_, rerouter_};
    std::set<std::string> awaited_;
    Time next_eviction_ = context_.now() + eviction_interval;
    bool stopping_ = false;
};

}  // namespace waypost::queues
