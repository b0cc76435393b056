// All state changes of a solution. Each transition keeps the entry cache, the scheduler and tracking consistent, and is
// stored in a single commit, so a failure is never stored without its DSN.
#pragma once

#include "lib/mail/dsn.hpp"
#include "queues/scheduler.hpp"

namespace waypost::queues {

// For the NDR, which must not reveal the operator's name or reason.
inline const Status removed_by_operator{550, "5.3.2", "an administrator removed the message from the queue"};

class Transitions {
public:
    Transitions(const EngineContext& context, EntryCache& cache, Scheduler& scheduler)
        : context_(context), cache_(cache), scheduler_(scheduler) {}

    // Saves and reschedules a changed entry, in the queue that its solution names. Drops it if no recipients are left.
    enum class Saving { now, later };  // see EntryCache::save_later()
    void update(CacheEntry& entry, Saving saving = Saving::now);
    void drop(CacheEntry& entry);

    void limit_recipients(CacheEntry& entry, std::size_t kept);  // the other recipients become a new solution
    void categorize(CacheEntry& entry, categorizer::Partition partition);
    void resubmit(CacheEntry& entry, std::string reason);
    void redirect(CacheEntry& entry, const std::string& connector, std::string reason);
    void put_back(CacheEntry& entry);  // returns removed mail to the queue in which it was suspended
    void poison(CacheEntry& entry, const std::string& reason);
    void defer(CacheEntry& entry);  // applies the per-message back-off; update() must follow
    static void make_ready(Solution& solution);

    // These take recipients that have been removed from the entry, each with its outcome in `last`.
    void fail(const CacheEntry& entry, std::vector<Recipient> recipients);
    std::string report(const CacheEntry& entry, std::span<const Recipient> recipients, DsnAction action);  // its id
    void report_failure(const CacheEntry& entry, std::span<Recipient> recipients);  // each remembers the NDR
    void retain(const CacheEntry& entry, std::vector<Recipient> recipients, Cause cause,
                std::optional<Suspension> suspension = {});
    void note_blind_copies(std::span<const Recipient> recipients);  // by `last`; one without it has been restored
    void discard(const CacheEntry& entry, std::vector<Recipient> recipients);
    void stop_in_sandbox(const CacheEntry& entry, std::vector<Recipient> recipients);

    // One event for each run of recipients with the same outcome.
    void record_outcomes(EventKind kind, const Solution& solution, std::span<const Recipient> recipients,
                         std::string_view tls = {}) const;

    const RetryPolicy& policy_of(const Solution& solution);
    void set_times(Solution& solution);  // `expires` and `due`, from its state and its queue's policy

    // Mail queued before this time gets one attempt before it may expire. Renewed at start-up and after a clock jump.
    Time grace_start() const { return grace_; }
    void renew_grace();
    void clamp_times(CacheEntry& entry);  // moves times that are in the future back to now

    // When the next solution is due. May be too early, but never too late.
    Time next_due = Time::min();

    void note_refused_report(const Solution& solution, const std::string& error);  // if it is a journal report

private:
    void add_journal_report(categorizer::JournalReport report, const Message& about);
    void forget_refused_report(const Solution& solution);
    void place(CacheEntry& entry, categorizer::Partition::Part part, bool divided, Saving saving);
    CacheEntry& split(const CacheEntry& entry, std::vector<Recipient> recipients);
    void move_to(Solution& solution, std::string_view queue) const;

    const EngineContext& context_;
    EntryCache& cache_;
    Scheduler& scheduler_;
    Time grace_;
};

}  // namespace waypost::queues
