// Operator commands on queues and messages. Each command calls back once its effect is stored.
//
// For a solution in an attempt, suspend and resume apply at once; other commands are applied when the attempt ends.
#pragma once

#include "queues/report_withdrawal.hpp"
#include "queues/rerouter.hpp"

namespace waypost::queues {

BOOST_DEFINE_ENUM_CLASS(Verb, suspend, resume, retry, resubmit, remove, restore, replay, redirect)

struct OperatorCommand {
    Verb verb = Verb::suspend;
    std::string by, reason;
    bool ndr = false, purge = false;  // for remove
    std::string connector;            // for redirect
    bool dry_run = false;
    bool hold = false;  // for restore: the message is restored as suspended
    bool undo = false;  // for the suspension of a queue: puts back the one that was last lifted
};

// The solutions that a command applies to. Without `only`, this includes parts split off after the ids were chosen.
struct MessageSelection {
    std::vector<std::string> ids;
    std::optional<std::set<SolutionKey>> only;
    std::string queue;                                        // any, if empty
    std::map<SolutionKey, std::set<std::string>> recipients;  // of finished solutions that are chosen only in part
};

// What a command has changed, or would change in a dry run.
struct MessageCounts {
    QueueTotals solutions;
    std::size_t in_delivery = 0, withdrawn_reports = 0;

    MessageCounts& operator+=(const MessageCounts& other) {
        solutions += other.solutions;
        in_delivery += other.in_delivery;
        withdrawn_reports += other.withdrawn_reports;
        return *this;
    }
};

inline bool takes_several_commits(std::int64_t messages) {
    return std::cmp_greater(messages, storage::LoadRequest{}.limit);
}

class CommandHandler {
public:
    CommandHandler(const EngineContext& context, EntryCache& cache, Scheduler& scheduler, Transitions& transitions,
                   AttemptRunner& attempts, Rerouter& rerouter)
        : context_(context),
          cache_(cache),
          scheduler_(scheduler),
          transitions_(transitions),
          attempts_(attempts),
          rerouter_(rerouter) {}

    using CountCallback = std::function<void(Result<std::size_t>)>;  // the queues' solutions that were affected
    using MessagesCallback = std::function<void(Result<MessageCounts>)>;

    // The verb must be suspend, resume, retry or resubmit.
    void command_queues(const std::vector<std::string>& ids, const OperatorCommand& command, CountCallback done);
    void command_messages(MessageSelection targets, OperatorCommand command, MessagesCallback done);

    // At start-up, completes the removals that were waiting for an attempt when the server stopped.
    void finish_removals();

private:
    struct Job {
        MessageSelection targets;
        OperatorCommand command;
        MessagesCallback done;
        MessageCounts counts;
        ReportWithdrawal reports;  // for restore
    };

    std::shared_ptr<Job> make_job(MessageSelection targets, OperatorCommand command, MessagesCallback done);
    void command_queue(Queue& queue, const OperatorCommand& command);
    void retry_messages(const std::vector<std::string>& queues, const OperatorCommand& command, std::size_t total,
                        CountCallback done);
    void finish_removal(const SolutionKey& key, const OperatorCommand& command);
    void step(const std::shared_ptr<Job>& job);
    void apply(Job& job, CacheEntry& entry);
    template <class Count>
    void finish(const std::function<void(Result<Count>)>& done, Count count, const std::string& error);
    bool applies(const OperatorCommand& command, const CacheEntry& entry) const;
    void execute(const OperatorCommand& command, CacheEntry& entry);
    void suspend(const OperatorCommand& command, CacheEntry& entry);
    void resume(const OperatorCommand& command, CacheEntry& entry);
    void remove(const OperatorCommand& command, CacheEntry& entry);
    void cancel_removal(const OperatorCommand& command, CacheEntry& entry);
    void requeue(const OperatorCommand& command, CacheEntry& entry);
    void redirect(const OperatorCommand& command, CacheEntry& entry);

    const EngineContext& context_;
    EntryCache& cache_;
    Scheduler& scheduler_;
    Transitions& transitions_;
    AttemptRunner& attempts_;
    Rerouter& rerouter_;
};

}  // namespace waypost::queues
