#include "storage/queue/schema.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include "lib/base/json.hpp"
#include "lib/base/log.hpp"
#include "lib/sqlite/read_only.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::storage {
namespace {

// Times are milliseconds since 1970, and NULL means never.
constexpr auto first_format = R"(
CREATE TABLE solution (
    id TEXT NOT NULL, part INTEGER NOT NULL,
    queue TEXT NOT NULL, status TEXT NOT NULL, lane TEXT NOT NULL, turn INTEGER NOT NULL, due INTEGER,
    body INTEGER NOT NULL, body_size INTEGER NOT NULL, checksum INTEGER NOT NULL, in_file INTEGER NOT NULL,
    sender TEXT NOT NULL, received INTEGER NOT NULL, priority TEXT NOT NULL,
    source TEXT NOT NULL, listener TEXT NOT NULL, client_ip TEXT NOT NULL, user TEXT NOT NULL, trusted INTEGER NOT NULL,
    eight_bit INTEGER NOT NULL, utf8 INTEGER NOT NULL, dsn_return TEXT NOT NULL, envelope_id TEXT NOT NULL,
    subject TEXT NOT NULL, message_id TEXT NOT NULL, added_headers TEXT NOT NULL,
    suspended_by TEXT NOT NULL, suspended_at INTEGER, suspended_for TEXT NOT NULL,
    redirect TEXT NOT NULL, screened INTEGER NOT NULL,
    cause TEXT NOT NULL, last_error TEXT NOT NULL, retry_count INTEGER NOT NULL, deferrals INTEGER NOT NULL,
    last_attempt INTEGER NOT NULL, next_retry INTEGER,
    queued INTEGER NOT NULL, revived INTEGER NOT NULL, expires INTEGER, delay_noticed INTEGER NOT NULL,
    former_queue TEXT NOT NULL, recipients TEXT NOT NULL,
    PRIMARY KEY (id, part)
) WITHOUT ROWID;
CREATE INDEX solution_by_queue ON solution (queue);
CREATE INDEX solution_ready ON solution (queue, lane, turn) WHERE status = 'ready';
CREATE INDEX solution_held ON solution (queue, status) WHERE status != 'ready';
CREATE INDEX solution_by_due ON solution (due) WHERE due IS NOT NULL;

CREATE TABLE body (key INTEGER PRIMARY KEY, in_file INTEGER NOT NULL, text BLOB NOT NULL);

CREATE TABLE queue (
    id TEXT PRIMARY KEY, count INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
    suspended_by TEXT, suspended_at INTEGER, suspended_for TEXT,
    failures INTEGER, cause TEXT, last_error TEXT, last_retry INTEGER, next_retry INTEGER
) WITHOUT ROWID;

CREATE TABLE note (name TEXT PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID;
)";

constexpr auto second_format = R"(
    ALTER TABLE solution ADD COLUMN replaced INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE solution ADD COLUMN connector TEXT NOT NULL DEFAULT '';
    ALTER TABLE solution ADD COLUMN categorized INTEGER NOT NULL DEFAULT 1;
    UPDATE solution SET categorized = 0 WHERE queue IN ('Submission', 'Poison') OR former_queue = 'Submission';
)";

constexpr auto third_format = "ALTER TABLE solution ADD COLUMN seal INTEGER NOT NULL DEFAULT 0;";

constexpr auto fourth_format = "ALTER TABLE solution ADD COLUMN passage TEXT NOT NULL DEFAULT '';";

// Quarantine did not expire before format 5, so held mail gets its full time from now. Rows from before format 3 get
// their seal. All mail is rerouted once, since older formats do not record the time of the last write.
constexpr auto fifth_format = R"(
    ALTER TABLE solution ADD COLUMN sender_proof TEXT NOT NULL DEFAULT 'none';
    UPDATE solution INDEXED BY solution_held SET revived = unixepoch() * 1000 WHERE status != 'ready' AND suspended_by != '';
    UPDATE solution SET seal = seal_of(id, sender, recipients, envelope_id, replaced, connector, redirect, added_headers)
        WHERE count_progress(id) AND seal = 0;
    DELETE FROM note WHERE name = 'reviewed';
)";

// A salvage identifies rows by their columns, and cannot mistake these rows for another table's.
constexpr auto sixth_format = R"(
    CREATE TABLE copy (
        id TEXT NOT NULL, holder TEXT NOT NULL, first INTEGER NOT NULL, confirmed INTEGER NOT NULL,
        PRIMARY KEY (id, holder)
    ) WITHOUT ROWID;
    CREATE TABLE transfer (key TEXT PRIMARY KEY, taken INTEGER NOT NULL, id TEXT NOT NULL) WITHOUT ROWID;
    CREATE INDEX transfer_by_time ON transfer (taken);
)";

// Each migration starts from the previous format, and never changes once it is released.
constexpr std::array<const char*, queue_format> migrations{first_format,  second_format, third_format,
                                                           fourth_format, fifth_format,  sixth_format};

// A checksum of the envelope: SQLite checks only a page's structure, and one changed byte could misdirect mail.
std::int64_t seal_of(std::span<const std::string_view> columns) {
    fmt::memory_buffer text;
    fmt::format_to(std::back_inserter(text), "{}", fmt::join(columns, "\n"));
    return static_cast<std::int64_t>(XXH3_64bits(text.data(), text.size()));
}

std::int64_t seal_of(const Solution& s, std::string_view recipients) {
    const Message& m = s.message;
    const auto replaced = std::to_string(m.replaced);
    return seal_of(std::array<std::string_view, 8>{m.id, m.sender.text(), recipients, m.envelope_id, replaced,
                                                   s.connector, s.redirect, m.added_headers});
}

// For a migration that reads every row, which takes minutes for millions of messages on a slow disk.
Database::Function progress_counter(std::int64_t total) {
    constexpr std::int64_t fewest_worth_a_line = 50'000;
    const auto step = std::max(fewest_worth_a_line, total / 20);
    return [total, step, done = std::int64_t{0}](const auto&) mutable {
        if (++done % step == 0) log::info(log::storage, "converting the queue: {} of {} messages", done, total);
        return std::int64_t{1};
    };
}

void bind_suspension(SqlQuery& query, const std::optional<Suspension>& suspension) {
    if (suspension) {
        query.bind(suspension->by, suspension->at, suspension->reason);
    } else {
        query.bind("", never, "");
    }
}

}  // namespace

std::string stored_form(const std::vector<Recipient>& recipients) {
    json::monotonic_resource memory;
    json::array list(&memory);
    for (const auto& recipient : recipients) {
        auto& object = list.emplace_back(json::object_kind).get_object();
        const auto put = [&](std::string_view name, std::string_view text) {
            if (!text.empty()) object[name] = text;
        };
        put("address", recipient.address.text());
        put("original", recipient.original);
        put("notify", recipient.notify.text());
        put("mailbox", recipient.mailbox);
        if (recipient.last.status.code != 0) object["code"] = recipient.last.status.code;
        put("enhanced", recipient.last.status.enhanced);
        put("text", recipient.last.status.text);
        put("host", recipient.last.host);
        put("directory", recipient.directory);
        put("bound_for", recipient.bound_for);
        put("given", recipient.given.text());
        put("tag", recipient.tag);
        put("marks", recipient.marks);
        put("report", recipient.report);
        put("diverted", recipient.diverted ? "yes" : "");
    }
    return json::serialize(list);
}

std::optional<std::vector<Recipient>> parse_recipients(std::string_view stored) {
    json::error_code error;
    const auto list = json::parse(stored, error, {}, {.allow_invalid_utf8 = true});
    if (!list.is_array() || list.get_array().empty()) return std::nullopt;
    std::vector<Recipient> recipients;
    for (const auto& entry : list.get_array()) {
        if (!entry.is_object()) return std::nullopt;
        const auto text = [&](std::string_view name) {
            const auto* value = entry.get_object().if_contains(name);
            return value != nullptr && value->is_string() ? std::string(value->get_string()) : std::string();
        };
        const auto address = Address::parse(text("address"));
        if (!address) return std::nullopt;
        const auto* code = entry.get_object().if_contains("code");
        const Status status{code != nullptr ? code->to_number<int>(error) : 0, text("enhanced"), text("text")};
        recipients.push_back({*address,
                              text("original"),
                              Notify::parse(text("notify")).value_or(Notify{}),
                              text("mailbox"),
                              {status, text("host")},
                              text("directory"),
                              !text("diverted").empty(),
                              text("bound_for"),
                              Address::parse(text("given")).value_or(Address{}),
                              text("tag"),
                              text("marks"),
                              text("report")});
    }
    return recipients;
}

std::optional<Suspension> read_suspension(SqlQuery& row) {
    Suspension suspension{std::string(row.text()), row.time(), std::string(row.text())};
    if (suspension.at == never) return std::nullopt;
    return suspension;
}

const std::string solution_columns =
    "id, part, queue, status, turn, due, body, body_size, checksum, in_file, sender, received, priority, source, "
    "listener, client_ip, user, trusted, eight_bit, utf8, dsn_return, envelope_id, subject, message_id, "
    "added_headers, suspended_by, suspended_at, suspended_for, redirect, screened, cause, last_error, retry_count, "
    "deferrals, last_attempt, next_retry, queued, revived, expires, delay_noticed, former_queue, replaced, connector, "
    "categorized, passage, sender_proof, recipients, seal";

void prepare_schema(Database& database, const Path& path, std::int64_t wanted) {
    const auto format = stored_format(database, path, queue_format);
    // The first two are ignored once a database is in WAL mode.
    if (format == 0)
        database.execute(fmt::format("PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL", queue_page_size));
    database.execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
        "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864;"
        "PRAGMA cell_size_check = ON");
    if (format == wanted) return;
    database.define("seal_of", [](const std::vector<std::string_view>& columns) { return seal_of(columns); });
    database.define("count_progress",
                    progress_counter(format == 0 ? 0 : database.number("SELECT sum(count) FROM queue").value_or(0)));
    const auto missing =
        std::span(migrations).first(static_cast<std::size_t>(wanted)).subspan(static_cast<std::size_t>(format));
    database.execute(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT", fmt::join(missing, ""), wanted));
}

Database open_queue_to_read(const Path& path) {
    auto database = exists(path) ? open_to_read(path) : Database(":memory:", Database::Access::write);
    if (stored_format(database, path, queue_format) == queue_format) return database;
    auto copy = database.copy_to("");
    prepare_schema(copy, path);
    return copy;
}

void write_solution(Database& database, const Solution& s) {
    static const auto sql = [] {
        std::string marks = "?";
        for (auto count = split(solution_columns, ',').size(); count > 0; --count) marks += ",?";
        return fmt::format("INSERT OR REPLACE INTO solution ({}, lane) VALUES ({})", solution_columns, marks);
    }();
    const Message& m = s.message;
    const auto recipients = stored_form(s.recipients);
    const auto lane = holds_finished_mail(s.queue) ? "-" : s.lane();  // one lane, so the oldest is erased first
    auto query = database.query(sql);
    query.bind(m.id, s.part, s.queue, name_of(s.status), s.turn, s.due, m.body.key, m.body.size, m.body.checksum,
               m.body.in_file, m.sender.text(), m.received, name_of(m.priority), name_of(m.source), m.listener,
               m.client_ip, m.user, m.trusted, m.eight_bit, m.utf8, name_of(m.dsn_return), m.envelope_id, m.subject,
               m.message_id, m.added_headers);
    bind_suspension(query, s.suspension);
    query.bind(s.redirect, s.screened, name_of(s.cause), s.last_error, s.retry_count, s.deferrals, s.last_attempt,
               s.next_retry, s.queued, s.revived, s.expires, s.delay_noticed, s.former_queue, m.replaced, s.connector,
               s.categorized, m.transit, name_of(m.sender_proof), recipients, seal_of(s, recipients), lane);
    query.step();
}

StoredSolution read_solution(SqlQuery& row) {
    StoredSolution found;
    Solution& s = found.solution;
    Message& m = s.message;
    // The error quotes an unreadable value, since the row is about to be rewritten without it.
    const auto unreadable = [&](std::string_view what, std::string_view stored) {
        found.damage += fmt::format("{}its stored {} cannot be read: {}", found.damage.empty() ? "" : "; ", what,
                                    printable(stored));
    };
    const auto read_word = [&]<class Enum>(Enum& value, std::string_view what) {
        const auto word = row.text();
        if (!named<Enum>(word)) unreadable(what, word);
        value = named<Enum>(word).value_or(value);
    };
    m.id = row.text();
    s.part = row.number();
    s.queue = row.text();
    read_word(s.status, "status");
    s.turn = row.time();
    s.due = row.time();
    m.body = {row.number(), static_cast<std::uint64_t>(row.number()), static_cast<std::uint64_t>(row.number()),
              row.number() != 0};
    if (const auto sender = row.text(); !sender.empty()) {
        m.sender = Address::parse(sender).value_or(Address{});
        if (m.sender.is_null()) unreadable("sender", sender);
    }
    m.received = row.time();
    read_word(m.priority, "priority");
    read_word(m.source, "source");
    for (auto* text : {&m.listener, &m.client_ip, &m.user}) *text = row.text();
    for (auto* flag : {&m.trusted, &m.eight_bit, &m.utf8}) *flag = row.number() != 0;
    read_word(m.dsn_return, "RET parameter");
    for (auto* text : {&m.envelope_id, &m.subject, &m.message_id, &m.added_headers}) *text = row.text();
    s.suspension = read_suspension(row);
    s.redirect = row.text();
    s.screened = row.number() != 0;
    read_word(s.cause, "cause");
    s.last_error = row.text();
    for (auto* count : {&s.retry_count, &s.deferrals}) *count = static_cast<std::uint32_t>(row.number());
    for (auto* time : {&s.last_attempt, &s.next_retry, &s.queued, &s.revived, &s.expires}) *time = row.time();
    s.delay_noticed = row.number() != 0;
    s.former_queue = row.text();
    m.replaced = std::min(static_cast<std::uint64_t>(row.number()), m.body.size);
    s.connector = row.text();
    s.categorized = row.number() != 0;
    m.transit = row.text();
    read_word(m.sender_proof, "verdict on the sender");
    const auto stored = row.text();
    if (auto recipients = parse_recipients(stored)) {
        s.recipients = std::move(*recipients);
    } else {
        unreadable("recipients", stored);
    }
    if (const auto seal = row.number(); found.damage.empty() && seal != seal_of(s, stored))
        found.damage = "its stored envelope has changed; tracking has the sender and recipients that it came with";
    return found;
}

void read_body(Database& database, StoredSolution& found) {
    Body& body = found.solution.message.body;
    auto row = database.query("SELECT text FROM body WHERE key = ?");
    const bool present = row.bind(body.key).step();
    body.text = body_text(std::string(present ? row.text() : ""));
    if (found.damage.empty() && (!present || (!body.in_file && !is_intact(body))))
        found.damage =
            present ? "its stored body is damaged: the size or checksum has changed" : "its stored body is missing";
}

void write_queue(Database& database, const QueueRecord& queue) {
    auto query = database.query(
        "INSERT INTO queue (id, suspended_by, suspended_at, suspended_for, failures, cause, last_error, last_retry, "
        "next_retry) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET (suspended_by, "
        "suspended_at, suspended_for, failures, cause, last_error, last_retry, next_retry) = "
        "(?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)");
    bind_suspension(query.bind(queue.id), queue.suspension);
    query.bind(queue.failures, name_of(queue.cause), queue.last_error, queue.last_retry, queue.next_retry).step();
}

StoredState read_state(Database& database) {
    StoredState state;
    for (auto row = database.query("SELECT id, count, bytes, suspended_by, suspended_at, suspended_for, failures, "
                                   "cause, last_error, last_retry, next_retry FROM queue");
         row.step();) {
        state.queues.push_back({std::string(row.text()),
                                {row.number(), row.number()},
                                read_suspension(row),
                                static_cast<std::uint32_t>(row.number()),
                                named<Cause>(row.text()).value_or(Cause::backlog),
                                std::string(row.text()),
                                row.time(),
                                row.time()});
    }
    for (auto row = database.query("SELECT name, text FROM note"); row.step();) {
        const std::string name(row.text());
        state.notes[name] = row.text();
    }
    return state;
}

}  // namespace waypost::storage
