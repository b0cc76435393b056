// The interface through which the queue engine stores and loads mail.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "lib/model/queue_record.hpp"

namespace waypost::storage {

// Records that another server holds a shadow copy. The record outlives the message until the holder drops the copy. So
// it proves that a message missing here was finished, and was not lost by a restore of an older disk state.
struct CopyRecord {
    std::string id, holder;
    std::int64_t first = 0;      // the serial of the copy's first part; 0 if the copy may be incomplete
    std::int64_t confirmed = 0;  // a serial taken after the holder had stored the copy
};

// Stored in the same commit as a new message.
struct AcceptRecords {
    std::string transfer;  // a second message with the same key is a duplicate, and is not stored
    std::optional<CopyRecord> copy;
};

// The error that accept() reports for a duplicate, followed by the id of the first message.
inline constexpr std::string_view duplicate_prefix = "it was taken before as ";

// Stored atomically.
struct ChangeSet {
    struct BodyUse {
        std::string id;
        std::int64_t body = 0;
    };

    std::vector<Body> bodies;
    std::vector<Solution> saved;
    std::vector<SolutionKey> dropped;
    std::vector<BodyUse> released;              // deleted unless a solution of that message still uses it
    std::map<std::string, QueueTotals> totals;  // added to each queue's totals
    std::vector<QueueRecord> queues;            // their `totals` are ignored
    std::map<std::string, std::string> notes;   // the engine's records; an empty text deletes one
    std::vector<CopyRecord> copies, forgotten_copies;
    std::vector<std::pair<std::string, std::string>> refused_transfers;  // each key with its message's id
    bool erase = false;                                                  // overwrite the dropped data on disk
};

// Ready solutions of one queue, taken round-robin from its lanes (by priority and source).
struct ReadyIn {
    std::string queue;
    std::string after_lane;
    std::set<SolutionKey> except;
};

struct DueBy {
    Time time;
    std::set<SolutionKey> except;
};

// Every solution of these messages. The limits are checked only between messages.
struct MessagesById {
    std::vector<std::string> ids;
};

inline const SolutionKey before_all_keys{"", INT64_MIN};

// The solutions of these queues in turn, each queue by key. An empty name stands for all mail.
struct InQueues {
    std::vector<std::string> queues{""};
    SolutionKey after = before_all_keys;  // in the first queue
    bool only_held = false;               // deferred or suspended; needs named queues
};

struct LoadRequest {
    std::variant<ReadyIn, DueBy, MessagesById, InQueues> which;
    std::size_t limit = 256;
    bool with_bodies = true;
};

struct StoredSolution {
    Solution solution;
    std::string damage;  // if not empty, the solution holds only what could be read
};

struct LoadResult {
    std::vector<StoredSolution> found;
    bool more = false;
    std::string last_lane;     // for ReadyIn
    Time next_due = never;     // for DueBy: the first due time after its `time`
    std::size_t ids_done = 0;  // for MessagesById and InQueues: how many messages or queues are complete
    SolutionKey last_key;      // for InQueues: the position in the first queue that is not complete
    std::string error;         // if not empty, nothing could be read
};

struct StoredState {
    std::vector<QueueRecord> queues;
    std::map<std::string, std::string> notes;
};

// Requests take effect in the order in which they were made. Their callbacks run in that order too, on the engine's
// thread and never inside the requesting call.
class QueueStore {
public:
    virtual ~QueueStore() = default;

    // Stores a new message in its queue. `done` gets an empty error after the sync, or else the message is not stored.
    virtual void accept(Solution solution, AcceptRecords records,
                        std::function<void(Solution, const std::string& error)> done) = 0;

    // Never fails: after an error the changes are kept and retried.
    virtual void commit(ChangeSet changes, std::function<void()> synced) = 0;

    virtual void load(LoadRequest request, std::function<void(LoadResult)> done) = 0;
};

}  // namespace waypost::storage
