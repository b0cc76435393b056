// Makes a long queue faster than SMTP could: copies a stopped server's mail under new ids, in the order of its arrival.
//
//   fill-queue DATA_DIR MESSAGES
#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/model/ids.hpp"
#include "storage/queue/database.hpp"

int main(int count, char** words) {
    using namespace waypost;
    const auto wanted = count == 3 ? parse_number<std::size_t>(words[2]) : std::nullopt;
    if (!wanted) return 2;
    const storage::DataFolder folder{words[1]};
    Database database(folder.database(), Database::Access::write);
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN");

    std::vector<storage::StoredSolution> samples;
    for (auto row = database.query(fmt::format("SELECT {} FROM solution", storage::solution_columns)); row.step();)
        storage::read_body(database, samples.emplace_back(storage::read_solution(row)));
    if (samples.empty()) return 1;

    std::map<std::string, QueueTotals> added;
    for (auto made = samples.size(); made < *wanted; ++made) {
        Solution& solution = samples[made % samples.size()].solution;
        Message& message = solution.message;
        message.id = new_message_id();
        message.body.key = next_serial();
        const auto later = wall_clock() - message.received;
        for (Time* time : {&message.received, &solution.queued, &solution.turn, &solution.due, &solution.expires})
            *time += later;
        database.run("INSERT INTO body VALUES (?, 0, ?)", message.body.key, Blob{*message.body.text});
        storage::write_solution(database, solution);
        added[solution.queue] += {1, static_cast<std::int64_t>(message.size())};
    }
    for (const auto& [queue, totals] : added)
        database.run("UPDATE queue SET count = count + ?, bytes = bytes + ? WHERE id = ?", totals.count, totals.bytes,
                     queue);
    database.execute("COMMIT; PRAGMA journal_mode = WAL");
}
