#include "storage/tracking/segment.hpp"

#include <fmt/format.h>

#include "lib/base/json.hpp"
#include "lib/base/text.hpp"
#include "lib/sqlite/read_only.hpp"

namespace waypost::storage {
namespace {

constexpr std::int64_t tracking_format = 1;

SqlView make_view(bool indexed) {
    using enum FilterField::Type;
    const auto kinds = names_of(EventKind{});
    const auto* by_party = indexed ? "event.rowid IN (SELECT event FROM party WHERE name = fold(?))" : "";
    const auto* by_recipient = indexed ? by_party : "instr(fold(recipients), json_quote(fold(?)))";
    return SqlView({
        {{"time", time, "Timestamp Received"}, "time"},
        {{"event", text, "EventId", {kinds.begin(), kinds.end()}}, "kind"},
        {.field = {"id", text, "Identity InternalMessageId"},
         .sql = "nullif(event.id, '')",
         .shortcut = "event.id = upper(?)"},
        {.field = {"message_id", text, "InternetMessageId"}, .sql = "nullif(message_id, '')", .shortcut = by_party},
        {.field = {"from", text, "Sender FromAddress"}, .sql = "sender", .shortcut = by_party},
        {{"subject", text, "MessageSubject"}, "nullif(subject, '')"},
        {.field = {"client_ip", text, "SourceIP"}, .sql = "nullif(client_ip, '')", .shortcut = by_party},
        {{"queue"}, "nullif(queue, '')"},
        {{"detail"}, "detail"},
        {.field = {"recipient", list, "Recipients To"},
         .sql = "item.value",
         .list = "recipients",
         .shortcut = by_recipient},
    });
}

bool is_address_character(char c) {
    return static_cast<unsigned char>(c) > ' ' && std::string_view("<>()[],;:\"'").find(c) == std::string_view::npos;
}

// Replaces only whole addresses: purging ann@ leaves joann@ alone.
std::string without_address(std::string_view text, std::string_view address) {
    std::string result;
    while (!text.empty()) {
        const auto length = std::max<std::size_t>(
            1, static_cast<std::size_t>(std::ranges::find_if_not(text, is_address_character) - text.begin()));
        const auto rest = text.substr(std::min(address.size(), text.size()));
        const auto after = rest.starts_with('.') ? rest.substr(1) : rest;
        const bool whole =
            fold_case(text.substr(0, address.size())) == address && (after.empty() || !is_address_character(after[0]));
        result += whole ? "(purged)" : text.substr(0, length);
        text = whole ? rest : text.substr(length);
    }
    return result;
}

}  // namespace

const SqlView& event_view() {
    static const SqlView view = make_view(false);
    return view;
}

bool is_newest_first(const std::vector<Ordering>& sort) {
    return !sort.empty() && sort.front().field == 0 && sort.front().descending;
}

std::vector<Path> tracking_segments(const Path& folder) {
    return files_in(folder, ".db");
}

std::uint64_t size_of_segment(const Path& path) {
    std::uint64_t total = 0;
    for (const auto* suffix : {"", "-wal"}) {
        std::error_code missing;
        const auto size = std::filesystem::file_size(path.string() + suffix, missing);
        if (!missing) total += size;
    }
    return total;
}

void remove_segment(const Path& path) {
    for (const auto* suffix : {"", "-wal", "-shm"}) std::filesystem::remove(path.string() + suffix);
}

TrackingSegment::TrackingSegment(const Path& path, Database::Access access)
    : database_(access == Database::Access::read ? open_to_read(path) : Database(path, access)),
      has_tables_(stored_format(database_, path, tracking_format) > 0) {
    prepare_for_search(database_);
    if (access == Database::Access::read) return;
    // Events are never synced individually, so a crash may lose the last second.
    database_.execute(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF");
    if (std::exchange(has_tables_, true)) return;
    // Ids rise with time, so their index grows at one end and is cheap to maintain.
    database_.execute(fmt::format(R"(
        BEGIN;
        CREATE TABLE event (
            time INTEGER NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL, message_id TEXT NOT NULL, sender TEXT NOT NULL,
            subject TEXT NOT NULL, client_ip TEXT NOT NULL, queue TEXT NOT NULL, detail TEXT NOT NULL,
            recipients TEXT NOT NULL);
        CREATE INDEX event_by_id ON event (id);
        PRAGMA user_version = {};
        COMMIT)",
                                  tracking_format));
}

void TrackingSegment::append(std::span<const Event> events) {
    database_.run("BEGIN");
    for (const auto& event : events) {
        database_.run("INSERT INTO event VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", event.time, name_of(event.kind),
                      event.id, event.message_id, event.from, event.subject, event.client_ip, event.queue, event.detail,
                      json::serialize(json_list(event.recipients)));
    }
    database_.run("COMMIT");
}

// The `party` table indexes events by Message-ID, sender, client IP address and recipient.
void TrackingSegment::close() {
    database_.execute(R"(
        BEGIN;
        CREATE INDEX IF NOT EXISTS event_by_id ON event (id);
        CREATE TABLE party (name TEXT NOT NULL, event INTEGER NOT NULL, PRIMARY KEY (name, event)) WITHOUT ROWID;
        INSERT OR IGNORE INTO party SELECT * FROM (
            SELECT fold(message_id), rowid FROM event UNION ALL
            SELECT fold(sender), rowid FROM event UNION ALL
            SELECT client_ip, rowid FROM event UNION ALL
            SELECT fold(item.value), event.rowid FROM event, json_each(recipients) AS item) ORDER BY 1, 2;
        COMMIT;
        PRAGMA wal_checkpoint(TRUNCATE))");
}

Time TrackingSegment::time_of(std::string_view sql) {
    if (!has_tables_) return never;
    auto row = database_.query(sql);
    return row.step() ? row.time() : never;
}

std::int64_t TrackingSegment::purge(const std::string& address) {
    const auto name = fold_case(address);
    database_.define("scrubbed", [name](const auto& arguments) { return without_address(arguments.at(0), name); });
    database_.execute("PRAGMA secure_delete = ON; BEGIN");
    database_.run("DELETE FROM event WHERE fold(sender) = ?1 OR fold(recipients) = json_array(?1)", name);
    auto count = database_.changed_rows();
    database_.run(
        "UPDATE event SET detail = scrubbed(detail), subject = scrubbed(subject), recipients = "
        "(SELECT json_group_array(value) FROM json_each(recipients) WHERE fold(value) != ?1) "
        "WHERE instr(fold(recipients), json_quote(?1)) OR (instr(fold(detail || subject), ?1) AND "
        "scrubbed(detail || ' ' || subject) != detail || ' ' || subject)",
        name);
    count += database_.changed_rows();
    if (count > 0 && is_closed())
        database_.run("DELETE FROM party WHERE name = ? OR event NOT IN (SELECT rowid FROM event)", name);
    database_.execute("COMMIT; PRAGMA secure_delete = OFF; PRAGMA wal_checkpoint(TRUNCATE)");
    return count;
}

void TrackingSegment::search(const Filter& filter, const std::vector<Ordering>& sort, RowMerger& merger) {
    static const SqlView indexed = make_view(true);
    if (!has_tables_) return;
    const bool closed = is_closed();
    const SqlView& view = closed ? indexed : event_view();
    // Reading in ranges bounds both the rows in memory and the lifetime of a snapshot.
    const std::int64_t rows_per_range = closed && merger.limit() < 20'000 ? 1'000'000 : 20'000;
    const auto condition = view.condition(filter);
    // The event that was written last counts as the newest, so that a busy address needs no sort of all its events.
    const bool backwards = is_newest_first(sort), by_position = backwards && sort.size() == 1;
    const auto sql = fmt::format(
        "SELECT {}, recipients FROM event WHERE {} AND event.rowid > ? AND event.rowid <= ? ORDER BY {} event.rowid {} "
        "LIMIT ?",
        view.select_list(), condition.sql, by_position ? "" : view.order_by(sort), backwards ? "DESC" : "");
    for (std::int64_t done = 0, all = count(); done < all && merger.wants_more(); done += rows_per_range) {
        if (by_position && std::cmp_greater_equal(merger.taken(), merger.limit())) return;
        const auto after = backwards ? all - done - rows_per_range : done;
        std::vector<Row> rows;
        for (auto query = condition.query(database_, sql, after, after + rows_per_range, merger.limit());
             query.step();) {
            Row& row = rows.emplace_back(view.read_row(query));
            row["recipients"] = parse_array(query.text());
        }
        merger.take(std::move(rows));
    }
}

}  // namespace waypost::storage
