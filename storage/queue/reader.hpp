// Answers the operator's queries about queued mail on a read-only connection, with or without a running server.
//
// Searches read the queue one range of keys at a time, so that no snapshot lasts long enough to keep the writer from
// checkpointing. Failures throw DatabaseError.
#pragma once

#include "storage/data_folder.hpp"
#include "storage/queue/store.hpp"
#include "storage/search.hpp"

namespace waypost::storage {

// The fields of `message list`. Each row also has `recipients`.
const SqlView& message_view();

struct MessageScope {
    std::string queue;  // if empty, all queues of unfinished mail
    bool finished_too = false;
    std::vector<std::string> ids;  // if empty, any
    Filter filter;
    std::int64_t newest = INT64_MAX;  // a list from the newest down ends after about this many, matching or not
};

class QueueReader {
public:
    explicit QueueReader(const DataFolder& folder);

    StoredState state();

    // overlay() adds the state that only the engine has: that of each queue, and which solutions are being processed.
    struct Active {
        SolutionKey key;
        std::string stage, agent;
        Time since;
        std::string removal;
    };
    void overlay(const std::vector<QueueRecord>& queues, const std::vector<Active>& active);

    void list(const MessageScope& scope, const std::vector<Ordering>& sort, std::size_t limit, const RowSink& sink);

    // Covers the mail that had arrived when the search began. `visit` runs between queries, so it may be slow.
    void for_each_page(const MessageScope& scope, const std::function<void(const std::vector<SolutionKey>&)>& visit);
    QueueTotals totals(const MessageScope& scope);
    std::set<std::string> recipients_matching(const SolutionKey& key, const Filter& filter);  // each judged alone
    std::optional<StoredSolution> solution(const SolutionKey& key, bool with_body);
    std::vector<Solution> unfinished(const std::string& id);  // the message's solutions that are still queued

    // One row for each value of the field, the most frequent first.
    std::vector<Row> digest(const MessageScope& scope, std::size_t field);

    std::string first_id_in(const std::string& queue);  // empty if there is none
    Time oldest_in(const std::string& queue);
    Time oldest_suspension();  // of messages outside Poison, among the first 10,000 that are suspended

    struct Held {
        std::string queue;
        QueueStatus status;
        std::int64_t count;
    };
    std::vector<Held> held();  // how many are deferred or suspended in each queue, sorted by queue

private:
    // `visit` gets the FROM and WHERE clauses for each range in turn, and returns whether to continue.
    void for_each_range(const MessageScope& scope, std::string_view joined,
                        const std::function<bool(const SqlView::Condition&)>& visit, bool backwards = false);

    Database database_;
};

}  // namespace waypost::storage
