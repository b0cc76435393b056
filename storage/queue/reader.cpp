#include "storage/queue/reader.hpp"

#include <fmt/format.h>

#include "lib/base/json.hpp"
#include "lib/base/text.hpp"
#include "storage/queue/database.hpp"

namespace waypost::storage {
namespace {

constexpr std::int64_t range_size = 4000;

template <class Enum>
std::vector<std::string_view> values_of() {
    const auto names = names_of(Enum{});
    return {names.begin(), names.end()};
}

Database open_for_reading(const DataFolder& folder) {
    require_database(folder);
    return open_queue_to_read(folder.database());
}

json::array recipients_of(std::string_view stored, const Row& message) {
    json::array list;
    for (const auto& recipient : parse_recipients(stored).value_or(std::vector<Recipient>{})) {
        const bool tried = recipient.last.status.code != 0;
        list.push_back(
            {{"address", recipient.address.text()},
             {"status", message.at("status")},
             {"last_error", tried ? json::value(printable(recipient.last.text())) : message.at("last_error")}});
    }
    return list;
}

constexpr auto all_recipients = "iif(json_valid(s.recipients), s.recipients, '[]')";
constexpr std::string_view overlays = "LEFT JOIN q ON q.id = s.queue LEFT JOIN a ON (a.id, a.part) = (s.id, s.part)";

SqlView view_with(const std::string& recipients) {
    using enum FilterField::Type;
    return SqlView({
        {.field = {"id", text, "Identity"}, .sql = "s.id", .shortcut = "s.id = upper(?)"},
        // Finished mail is shown in its former queue, with its outcome as the status.
        {{"queue"}, "iif(s.former_queue = '', s.queue, s.former_queue)"},
        {{"status", text, "", {"ready", "active", "retry", "suspended", "failed", "removed", "delivered"}},
         "CASE WHEN s.former_queue != '' THEN s.cause WHEN a.id IS NULL OR s.status = 'suspended' THEN s.status ELSE "
         "'active' END"},
        {{"from", text, "FromAddress Sender"}, "s.sender"},
        {{"subject"}, "nullif(s.subject, '')"},
        {{"message_id", text, "InternetMessageId"}, "nullif(s.message_id, '')"},
        {{"size", number}, std::string(size_in_sql)},
        {{"source", text, "MessageSourceName"}, "s.source"},
        {{"listener"}, "nullif(s.listener, '')"},
        {{"client_ip", text, "SourceIP"}, "nullif(s.client_ip, '')"},
        {{"user"}, "nullif(s.user, '')"},
        {{"priority", text, "", values_of<Priority>()}, "s.priority"},
        {{"received", time, "DateReceived"}, "s.received"},
        {{"expires", time, "ExpirationTime"}, "s.expires"},
        {{"retry_count", number}, "s.retry_count"},
        // Most mail in a deferred queue has had no attempt of its own, so it shows the queue's cause.
        {{"cause", text, "", values_of<Cause>()},
         "CASE WHEN s.cause = 'poison' THEN s.cause WHEN s.status = 'suspended' THEN 'message_suspended' "
         "WHEN a.stage = 'delivery' THEN 'in_delivery' WHEN a.stage = 'agents' THEN 'agent_running' WHEN a.id IS NOT "
         "NULL THEN 'backlog' "
         "WHEN q.suspended THEN 'queue_suspended' WHEN s.status = 'retry' THEN s.cause "
         "WHEN q.cause IS NOT NULL THEN q.cause "
         "WHEN s.cause IN ('no_route', 'failed', 'removed', 'delivered') THEN s.cause ELSE 'backlog' END"},
        {{"last_error"}, "coalesce(a.removal, iif(s.status = 'ready', q.last_error, NULL), nullif(s.last_error, ''))"},
        {{"next_retry", time, "NextRetryTime"},
         "iif(s.status = 'suspended' OR q.suspended, NULL, max(coalesce(s.next_retry, q.next_retry), "
         "coalesce(q.next_retry, s.next_retry)))"},
        {{"suspension"}, "iif(s.suspended_at IS NULL, NULL, s.suspended_by || ': ' || s.suspended_for)"},
        {{"stage"}, "a.stage"},
        {{"agent"}, "nullif(a.agent, '')"},
        {{"active_since", time}, "a.since"},
        {{"recipient", list, "Recipients To"}, "item.value ->> 'address'", recipients},
        {{"recipient_domain", list}, "domain_of(item.value ->> 'address')", recipients},
        {.field = {"from_domain"}, .sql = "domain_of(s.sender)", .shown = false},
        {.field = {"origin"}, .sql = "coalesce(nullif(s.user, ''), nullif(s.client_ip, ''), s.source)", .shown = false},
    });
}

}  // namespace

const SqlView& message_view() {
    static const SqlView view = view_with(all_recipients);
    return view;
}

QueueReader::QueueReader(const DataFolder& folder) : database_(open_for_reading(folder)) {
    prepare_for_search(database_);
    database_.execute(
        "PRAGMA temp_store = MEMORY;"
        "CREATE TEMP TABLE q (id TEXT PRIMARY KEY, suspended, cause, last_error, next_retry) WITHOUT ROWID;"
        "CREATE TEMP TABLE a (id TEXT, part INTEGER, stage, agent, since, removal, PRIMARY KEY (id, part)) WITHOUT "
        "ROWID");
}

StoredState QueueReader::state() {
    return read_state(database_);
}

void QueueReader::overlay(const std::vector<QueueRecord>& queues, const std::vector<Active>& active) {
    database_.execute("BEGIN; DELETE FROM q; DELETE FROM a");
    for (const auto& queue : queues) {
        const bool is_delayed = queue.cause != Cause::backlog;
        if (!queue.suspension && !is_delayed) continue;
        database_.run("INSERT INTO q VALUES (?, ?, nullif(?, ''), nullif(?, ''), ?)", queue.id,
                      queue.suspension.has_value(), is_delayed ? name_of(queue.cause) : "", queue.last_error,
                      queue.next_retry);
    }
    for (const auto& [key, stage, agent, since, removal] : active)
        database_.run("INSERT INTO a VALUES (?, ?, ?, ?, ?, nullif(?, ''))", key.id, key.part, stage, agent, since,
                      removal);
    database_.execute("COMMIT");
}

void QueueReader::for_each_range(const MessageScope& scope, std::string_view joined,
                                 const std::function<bool(const SqlView::Condition&)>& visit, bool backwards) {
    auto range = message_view().condition(scope.filter);
    const bool by_queue = !scope.queue.empty();
    const auto* table =
        by_queue && scope.ids.empty() ? "solution AS s INDEXED BY solution_by_queue" : "solution AS s NOT INDEXED";
    const auto* in_scope = by_queue ? "s.queue = ?"
                           : scope.finished_too
                               ? "? = '' AND s.queue NOT GLOB 'Shadow:*'"
                               : "s.queue NOT IN (?, 'Removed', 'Delivered') AND s.queue NOT GLOB 'Shadow:*'";
    range.sql = fmt::format("FROM {} {} {} WHERE {} AND {} AND s.id >= ? AND s.id <= ?", table, overlays, joined,
                            range.sql, in_scope);
    range.parameters.insert(range.parameters.end(), {scope.queue, nullptr, nullptr});
    const auto visit_between = [&](const std::string& first, const std::string& last) {
        range.parameters.end()[-2] = first;
        range.parameters.end()[-1] = last;
        return visit(range);
    };
    for (const auto& id : scope.ids)
        if (!visit_between(id, id)) return;
    if (!scope.ids.empty()) return;

    const auto text_of = [&](const std::string& sql, const auto&... values) {
        auto query = database_.query(sql);
        return query.bind(values...).step() ? std::string(query.text()) : std::string();
    };
    const auto newest = text_of("SELECT max(id) FROM solution");
    const auto range_end =
        fmt::format("SELECT id FROM {} WHERE {} AND id {} LIMIT 1 OFFSET ?", table, by_queue ? "queue = ?" : "? = ''",
                    backwards ? "<= ? ORDER BY id DESC" : ">= ? ORDER BY id");
    auto left = scope.newest;
    for (auto last = newest; backwards; left -= range_size) {
        const auto below = text_of(range_end, scope.queue, last, range_size);
        if (!visit_between(below + '\1', last) || below.empty() || left <= range_size) return;
        // One message may have more solutions than a range has rows.
        if (below == last && !visit_between(last, last)) return;
        last = below != last ? below : text_of("SELECT max(id) FROM solution WHERE id < ?", last);
    }
    for (std::string first, last; last < newest; first = last + '\1') {
        last = text_of(range_end, scope.queue, first, range_size);
        if (last.empty() || last > newest) last = newest;
        if (!visit_between(first, last)) return;
    }
}

void QueueReader::list(const MessageScope& scope, const std::vector<Ordering>& sort, std::size_t limit,
                       const RowSink& sink) {
    const SqlView& view = message_view();
    // Ranges come in id order, so a sort by id can stop without reading the rest of a long queue.
    const bool by_id = scope.ids.empty() && sort.size() == 1 && view.fields()[sort[0].field].name == "id";
    const SearchRequest search{.sort = by_id ? std::vector<Ordering>() : sort, .limit = limit};
    RowMerger merger(view, search, sink);
    const auto take = [&](const SqlView::Condition& range) {
        std::vector<Row> rows;
        const auto sql = fmt::format(
            "SELECT {}, suspended_by, suspended_at, suspended_for, recipients {} ORDER BY {} s.id, s.part LIMIT ?",
            view.select_list(), range.sql, view.order_by(sort));
        for (auto query = range.query(database_, sql, merger.limit()); query.step();) {
            Row& row = rows.emplace_back(view.read_row(query));
            row["suspension"] = to_json(read_suspension(query));
            auto recipients = recipients_of(query.text(), row);
            row["recipients"] = std::move(recipients);
        }
        merger.take(std::move(rows));
        return merger.wants_more();
    };
    for_each_range(scope, "", take, by_id && sort[0].descending);
    merger.finish();
}

void QueueReader::for_each_page(const MessageScope& scope,
                                const std::function<void(const std::vector<SolutionKey>&)>& visit) {
    std::vector<SolutionKey> keys;
    for_each_range(scope, "", [&](const SqlView::Condition& range) {
        const auto sql = fmt::format("SELECT s.id, s.part {} ORDER BY s.id, s.part", range.sql);
        for (auto row = range.query(database_, sql); row.step();)
            keys.push_back({std::string(row.text()), row.number()});
        if (std::ssize(keys) >= range_size / 4) visit(std::exchange(keys, {}));
        return true;
    });
    if (!keys.empty()) visit(keys);
}

QueueTotals QueueReader::totals(const MessageScope& scope) {
    QueueTotals all;
    for_each_range(scope, "", [&](const SqlView::Condition& range) {
        auto row =
            range.query(database_, fmt::format("SELECT count(*), coalesce(sum({}), 0) {}", size_in_sql, range.sql));
        if (row.step()) all += {row.number(), row.number()};
        return true;
    });
    return all;
}

std::set<std::string> QueueReader::recipients_matching(const SolutionKey& key, const Filter& filter) {
    static const SqlView one_by_one = view_with("json_array(json(one.value))");
    const auto condition = one_by_one.condition(filter);
    const auto sql = fmt::format(
        "SELECT one.value ->> 'address' FROM solution AS s {} JOIN json_each({}) AS one WHERE {} AND s.id = ? AND "
        "s.part = ?",
        overlays, all_recipients, condition.sql);
    std::set<std::string> addresses;
    for (auto row = condition.query(database_, sql, key.id, key.part); row.step();) addresses.emplace(row.text());
    return addresses;
}

std::optional<StoredSolution> QueueReader::solution(const SolutionKey& key, bool with_body) {
    auto row = database_.query(fmt::format("SELECT {} FROM solution WHERE id = ? AND part = ?", solution_columns));
    if (!row.bind(key.id, key.part).step()) return std::nullopt;
    auto found = read_solution(row);
    if (with_body) read_body(database_, found);
    return found;
}

std::vector<Solution> QueueReader::unfinished(const std::string& id) {
    std::vector<Solution> parts;
    auto row = database_.query(fmt::format("SELECT {} FROM solution WHERE id = ?", solution_columns));
    for (row.bind(id); row.step();)
        if (auto part = read_solution(row).solution; !holds_finished_mail(part.queue) && !is_shadow_queue(part.queue))
            parts.push_back(std::move(part));
    return parts;
}

std::vector<Row> QueueReader::digest(const MessageScope& scope, std::size_t field) {
    struct Group {
        QueueTotals totals;
        Time oldest = never;
        std::set<std::string> queues;
        SqlValue last_error;
    };
    const SqlView& view = message_view();
    const auto& column = view.column(field);
    const auto sql_of = [&](std::string_view name) { return view.column(*find_field(view.fields(), name)).sql; };
    std::map<std::string, std::pair<SqlValue, Group>> groups;
    const auto joined = column.list.empty() ? "" : fmt::format("JOIN json_each({}) AS item", column.list);
    for_each_range(scope, joined, [&](const SqlView::Condition& range) {
        // DISTINCT, because a message with two recipients in one domain is still one message.
        const auto sql = fmt::format(
            "SELECT value, queue, count(*), sum(size), min(received), max(error) FROM "
            "(SELECT {} s.id, s.part, {} AS value, "
            "{} AS queue, {} AS size, s.received, {} AS error {}) GROUP BY 1, 2",
            column.list.empty() ? "" : "DISTINCT", column.sql, sql_of("queue"), sql_of("size"), sql_of("last_error"),
            range.sql);
        for (auto query = range.query(database_, sql); query.step();) {
            auto value = query.value();
            auto& [kept, group] = groups[fold_case(serialize(to_json(value, column.field.type)))];
            kept = std::move(value);
            group.queues.emplace(query.text());
            group.totals += {query.number(), query.number()};
            group.oldest = std::min(group.oldest, query.time());
            if (auto error = query.value(); error.index() != 0) group.last_error = std::move(error);
        }
        return true;
    });
    std::vector<Row> rows;
    for (const auto& [key, entry] : groups) {
        const auto& [value, group] = entry;
        // A field with the same name as one of the totals appears only as "value".
        rows.push_back({{"value", to_json(value, column.field.type)},
                        {"message_count", group.totals.count},
                        {"size", group.totals.bytes},
                        {"oldest", rfc3339(group.oldest)},
                        {"queues", json_list(group.queues)},
                        {"last_error", to_json(group.last_error, FilterField::Type::text)}});
        rows.back().emplace(column.field.name, to_json(value, column.field.type));
    }
    std::ranges::sort(rows, {}, [](const Row& row) {
        return std::pair(-row.at("message_count").as_int64(), serialize(row.at("value")));
    });
    return rows;
}

std::string QueueReader::first_id_in(const std::string& queue) {
    auto row =
        database_.query("SELECT id FROM solution INDEXED BY solution_by_queue WHERE queue = ? ORDER BY id LIMIT 1");
    return row.bind(queue).step() ? std::string(row.text()) : std::string();
}

Time QueueReader::oldest_in(const std::string& queue) {
    auto row = database_.query(
        "SELECT received FROM solution INDEXED BY solution_by_queue WHERE queue = ? ORDER BY id LIMIT 1");
    return row.bind(queue).step() ? row.time() : never;
}

Time QueueReader::oldest_suspension() {
    auto row = database_.query(
        "SELECT min(suspended_at) FROM (SELECT suspended_at FROM solution INDEXED BY solution_held WHERE status != "
        "'ready' AND status = 'suspended' AND queue NOT IN ('Poison', 'Removed', 'Delivered') AND queue NOT GLOB "
        "'Shadow:*' LIMIT 10000)");
    return row.step() ? row.time() : never;
}

std::vector<QueueReader::Held> QueueReader::held() {
    std::vector<Held> all;
    for (auto row = database_.query("SELECT queue, status, count(*) FROM solution INDEXED BY solution_held WHERE "
                                    "status != 'ready' GROUP BY 1, 2 ORDER BY 1");
         row.step();)
        all.push_back(
            {std::string(row.text()), named<QueueStatus>(row.text()).value_or(QueueStatus::suspended), row.number()});
    return all;
}

}  // namespace waypost::storage
