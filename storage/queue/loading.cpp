#include "storage/queue/loading.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::storage {
namespace {

constexpr std::uint64_t slice_bytes = 4_MB;

// The same shares as in ActiveQueue: 4:2:1 by priority (a lane name's first character), and equal within a priority.
std::vector<std::size_t> shares_of(const std::vector<std::string>& lanes, std::size_t limit) {
    const auto weight_of = [](const std::string& lane) { return lane[0] == '2' ? 4U : lane[0] == '0' ? 1U : 2U; };
    std::map<std::size_t, std::size_t> lanes_by_weight;
    std::size_t total = 0;
    for (const auto& lane : lanes)
        if (lanes_by_weight[weight_of(lane)]++ == 0) total += weight_of(lane);
    std::vector<std::size_t> shares;
    shares.reserve(lanes.size());
    for (const auto& lane : lanes)
        shares.push_back(std::max<std::size_t>(1, limit * weight_of(lane) / total / lanes_by_weight[weight_of(lane)]));
    return shares;
}

class SliceBuilder {
public:
    SliceBuilder(Database& database, const LoadRequest& request) : database_(database), request_(request) {}

    LoadResult take() {
        std::visit([this](const auto& which) { fill(which); }, request_.which);
        return std::move(loaded_);
    }

private:
    void fill(const ReadyIn& ready) {
        const auto lanes = lanes_of(ready);
        if (lanes.empty()) return;
        const auto shares = shares_of(lanes, request_.limit);
        std::vector<std::vector<SolutionKey>> heads;
        for (const auto& lane : lanes) {
            auto rows = database_.query(
                "SELECT id, part FROM solution INDEXED BY solution_ready "
                "WHERE queue = ? AND lane = ? AND status = 'ready' ORDER BY turn");
            heads.push_back(keys(rows.bind(ready.queue, lane), shares[heads.size()], ready.except));
        }
        for (std::size_t round = 0, rounds = std::ranges::max(shares); round < rounds; ++round) {
            for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
                if (round >= heads[lane].size()) continue;
                if (!has_room()) return;
                add(heads[lane][round]);
                loaded_.last_lane = lanes[lane];
            }
        }
    }

    void fill(const DueBy& due) {
        auto rows =
            database_.query("SELECT id, part FROM solution INDEXED BY solution_by_due WHERE due <= ? ORDER BY due");
        add_all(keys(rows.bind(due.time), request_.limit, due.except));
        auto next = database_.query("SELECT min(due) FROM solution INDEXED BY solution_by_due WHERE due > ?");
        next.bind(due.time).step();
        loaded_.next_due = next.time();
    }

    void fill(const MessagesById& wanted) {
        static const auto sql = fmt::format("SELECT {} FROM solution WHERE id = ?", solution_columns);
        for (const auto& id : wanted.ids) {
            if (!has_room()) return;
            auto rows = database_.query(sql);
            for (rows.bind(id); rows.step();) add(rows);
            ++loaded_.ids_done;
        }
    }

    void fill(const InQueues& wanted) {
        constexpr auto in_any =
            "SELECT id, part FROM solution WHERE (id, part) > (?1, ?2) AND ?3 = '' ORDER BY id, part";
        constexpr auto in_one =
            "SELECT id, part FROM solution INDEXED BY solution_by_queue WHERE (id, part) > (?1, ?2) AND queue = ?3 "
            "ORDER BY id, part";
        // The index has each status in the order of the keys, so SQLite merges the two without a sort.
        static const auto held_in_one = fmt::format(
            "{0} 'retry' UNION ALL {0} 'suspended' ORDER BY id, part",
            "SELECT id, part FROM solution INDEXED BY solution_held WHERE (id, part) > (?1, ?2) AND queue = ?3 AND "
            "status != 'ready' AND status =");
        SolutionKey& position = loaded_.last_key = wanted.after;
        for (const auto& queue : wanted.queues) {
            auto rows = database_.query(queue.empty() ? in_any : wanted.only_held ? held_in_one.c_str() : in_one);
            for (auto& key :
                 keys(rows.bind(position.id, position.part, queue), request_.limit - loaded_.found.size())) {
                if (!has_room()) return;
                add(position = std::move(key));
            }
            if (loaded_.more) return;
            ++loaded_.ids_done;
            position = before_all_keys;
        }
    }

    // The lanes that have ready mail, starting after the one that was served last.
    std::vector<std::string> lanes_of(const ReadyIn& ready) {
        std::vector<std::string> lanes;
        const auto max_lanes = request_.limit + ready.except.size();  // a lane may hold only excluded solutions
        for (std::string after = ready.after_lane; lanes.size() < max_lanes;) {
            auto row = database_.query(
                "SELECT lane FROM solution INDEXED BY solution_ready "
                "WHERE queue = ? AND lane > ? AND status = 'ready' ORDER BY lane LIMIT 1");
            const bool any = row.bind(ready.queue, after).step();
            const std::string lane(any ? row.text() : "");
            if ((!any && after.empty()) || (!lanes.empty() && lane == lanes.front())) return lanes;
            if (any) lanes.push_back(lane);
            after = lane;
        }
        loaded_.more = true;
        return lanes;
    }

    std::vector<SolutionKey> keys(SqlQuery& rows, std::size_t limit, const std::set<SolutionKey>& except = {}) {
        std::vector<SolutionKey> result;
        while (rows.step()) {
            SolutionKey key{std::string(rows.text()), rows.number()};
            if (except.contains(key)) continue;
            if (result.size() == limit) {
                loaded_.more = true;
                break;
            }
            result.push_back(std::move(key));
        }
        return result;
    }

    // Call it only when there is something to add, since it sets `more`.
    bool has_room() {
        const bool room = loaded_.found.size() < request_.limit && bytes_ < slice_bytes;
        if (!room) loaded_.more = true;
        return room;
    }

    void add_all(const std::vector<SolutionKey>& all) {
        for (const auto& key : all)
            if (has_room()) add(key);
    }

    void add(const SolutionKey& key) {
        static const auto sql = fmt::format("SELECT {} FROM solution WHERE id = ? AND part = ?", solution_columns);
        if (auto row = database_.query(sql); row.bind(key.id, key.part).step()) add(row);
    }

    void add(SqlQuery& row) {
        StoredSolution& found = loaded_.found.emplace_back(read_solution(row));
        bytes_ += found.solution.message.added_headers.size() + (found.solution.recipients.size() * sizeof(Recipient));
        if (!request_.with_bodies) return;
        read_body(database_, found);
        bytes_ += found.solution.message.body.text->size();
    }

    Database& database_;
    const LoadRequest& request_;
    LoadResult loaded_;
    std::uint64_t bytes_ = 0;
};

}  // namespace

LoadResult load_slice(Database& database, const LoadRequest& request) {
    return SliceBuilder(database, request).take();
}

}  // namespace waypost::storage
