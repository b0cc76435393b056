// The queues as one request sees them: live from the engine, or as they were stored if the server is stopped.
#pragma once

#include "admin/call.hpp"
#include "admin/identities.hpp"
#include "storage/queue/reader.hpp"

namespace waypost::admin {

inline constexpr std::string_view without_final_reply = ", and does not answer after it has got a whole message";

class QueueOverview {
public:
    using QueueState = queues::EngineSnapshot::QueueState;

    explicit QueueOverview(const ApiCall& call);

    storage::QueueReader& reader() { return reader_; }
    const queues::EngineSnapshot& snapshot() const { return snapshot_; }

    // Submission, Unreachable, Poison if it holds mail, and then the next hops by name.
    std::vector<const QueueState*> listed() const;
    QueueState& queue(const std::string& id);         // adds an empty state for an unknown id
    bool has_stalled(const QueueState& state) const;  // it has had mail for `stall_time`, and its next hop took none

    // The non-empty queues of shadow copies, each with the name of the server that owns the mail.
    std::vector<std::pair<std::string, const QueueState*>> copy_queues() const;

    static std::span<const FilterField> queue_fields();
    Row row_of(const QueueState& queue, bool with_oldest = true);  // `with_oldest` costs a database query

    // Resolves a name from the operator to a queue id, even if that queue is empty. Throws a 404 if it cannot exist.
    std::string queue_id(std::string_view written) const;

    std::vector<receive::ClientBlock> blocks() { return receive::ClientBlock::in(records().blocks.all()); }
    std::string account_refusal(std::string_view queue);  // the smart host's reply that holds the queue, if any

    // Built from the arguments `queue`, `filter`, `recipient` and `ids`.
    storage::MessageScope scope() const;

    const queues::EngineRecords& records();

private:
    void settle_cause(QueueState& state) const;

    const ApiCall& call_;
    storage::QueueReader reader_;
    queues::EngineSnapshot snapshot_;
    std::map<std::string, QueueState> queues_;
    std::optional<queues::EngineRecords> records_;  // read when first needed
};

}  // namespace waypost::admin
