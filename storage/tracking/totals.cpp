#include "storage/tracking/totals.hpp"

#include <boost/container_hash/hash.hpp>

#include <ctime>

#include "lib/base/log.hpp"
#include "lib/base/text.hpp"
#include "lib/sqlite/read_only.hpp"

namespace waypost::storage {
namespace {

using std::chrono::days;
using std::chrono::year_month_day;

constexpr std::int64_t totals_format = 1;
constexpr std::size_t max_pending_groups = 50'000;
constexpr std::int64_t max_names_a_month = 10'000;  // of each kind; strangers can fill only half of them
constexpr std::string_view other_names = "(others)";

enum class Span { day, third, month };

constexpr std::string_view add_on_conflict =
    "ON CONFLICT DO UPDATE SET messages = messages + excluded.messages, recipients = recipients + excluded.recipients, "
    "size = size + excluded.size, without_tls = without_tls + excluded.without_tls, "
    "refusals = refusals + excluded.refusals, failures = failures + excluded.failures, "
    "deliveries = deliveries + excluded.deliveries, delay_sum = delay_sum + excluded.delay_sum, "
    "longest_delay = max(longest_delay, excluded.longest_delay), last_sent = max(last_sent, excluded.last_sent), "
    "last_without_tls = max(last_without_tls, excluded.last_without_tls)";
constexpr std::string_view total_columns =
    "messages, recipients, size, without_tls, refusals, failures, deliveries, delay_sum, longest_delay, last_sent, "
    "last_without_tls";

std::int64_t day_number(Day day) {
    return day.time_since_epoch().count();
}

Period span_around(Day day, Span span) {
    const Period month{first_of_month(day), first_of_month(day, 1) - days(1)};
    if (span != Span::third) return span == Span::month ? month : Period{day, day};
    const auto third = std::min<days::rep>((day - month.first).count() / 10, 2);
    const Day first = month.first + days(10 * third);
    return {first, third == 2 ? month.last : first + days(9)};
}

Totals totals_of(const Event& event, std::int64_t recipients, bool counts_message) {
    const std::int64_t messages = counts_message ? 1 : 0, size = messages * static_cast<std::int64_t>(event.size);
    const auto time = event.time.time_since_epoch().count();
    const bool is_plain = event.tls.empty() && event.source == Source::smtp;
    switch (event.kind) {
    case EventKind::receive:
        return {messages, recipients, size, is_plain ? messages : 0, 0, 0, 0, 0, 0, time, is_plain ? time : 0};
    case EventKind::reject: return {.refusals = messages};
    case EventKind::fail: return {.failures = recipients};
    default:
        const auto delay = std::max(event.time - event.received, 0ms).count();
        return {.deliveries = recipients, .delay_sum = delay * recipients, .longest_delay = delay};
    }
}

// A connector's messages are those that it has delivered.
Totals queue_totals_of(const Event& event, std::int64_t recipients, bool counts_message) {
    if (event.kind == EventKind::receive || event.kind == EventKind::reject) return {};
    auto totals = totals_of(event, recipients, counts_message);
    if (event.kind == EventKind::fail) return totals;
    totals.recipients = recipients;
    totals.messages = counts_message && !event.continues ? 1 : 0;
    totals.size = totals.messages * static_cast<std::int64_t>(event.size);
    totals.without_tls = event.kind == EventKind::send && event.tls.empty() ? totals.messages : 0;
    totals.last_sent = event.time.time_since_epoch().count();
    return totals;
}

std::string_view domain_part(std::string_view address) {
    return address.substr(address.rfind('@') + 1);
}

}  // namespace

Day local_day(Time time) {
    const std::time_t seconds = floor<std::chrono::seconds>(time).time_since_epoch().count();
    std::tm local{};
    ::localtime_r(&seconds, &local);
    return floor<days>(time + std::chrono::seconds(local.tm_gmtoff));
}

Day first_of_month(Day day, int months_later) {
    const year_month_day date(day);
    return (date.year() / date.month() + std::chrono::months(months_later)) / 1;
}

Totals& Totals::operator+=(const Totals& other) {
    for (const auto sum : {&Totals::messages, &Totals::recipients, &Totals::size, &Totals::without_tls,
                           &Totals::refusals, &Totals::failures, &Totals::deliveries, &Totals::delay_sum})
        this->*sum += other.*sum;
    for (const auto most : {&Totals::longest_delay, &Totals::last_sent, &Totals::last_without_tls})
        this->*most = std::max(this->*most, other.*most);
    return *this;
}

TotalsByName read_totals(const Path& file, ReportBy by, Period period) {
    TotalsByName all;
    if (!exists(file)) return all;
    auto database = open_to_read(file);
    if (stored_format(database, file, totals_format) == 0) return all;
    const auto sql = fmt::format("SELECT name, {} FROM total WHERE kind = ? AND span = ? AND day = ?", total_columns);
    database.run("BEGIN");
    for (Day day = period.first; day <= period.last;) {
        const auto fits = [&](Span each) {
            const auto [first, last] = span_around(day, each);
            return by != ReportBy::day && first == day && last <= period.last;
        };
        const auto span = fits(Span::month) ? Span::month : fits(Span::third) ? Span::third : Span::day;
        auto row = database.query(sql);
        for (row.bind(static_cast<int>(by), static_cast<int>(span), day_number(day)); row.step();) {
            std::string name(row.text());
            if (by == ReportBy::day) name = rfc3339(day).substr(0, 10);
            all[name] += {row.number(), row.number(), row.number(), row.number(), row.number(), row.number(),
                          row.number(), row.number(), row.number(), row.number(), row.number()};
        }
        day = span_around(day, span).last + days(1);
    }
    return all;
}

std::size_t DailyTotals::GroupHash::operator()(const Group& group) const {
    std::size_t seed = 0;
    for (const auto* text : {&group.client, &group.user, &group.sender, &group.domain, &group.queue})
        boost::hash_combine(seed, std::hash<std::string>{}(*text));
    return seed;
}

void DailyTotals::add(const Event& event) {
    using enum EventKind;
    const bool is_arrival = event.kind == receive || event.kind == reject;
    if (is_arrival ? event.from_peer : event.kind != send && event.kind != deliver && event.kind != fail) return;
    if (event.source == Source::replication) return;
    std::map<std::string, std::int64_t> by_domain;
    for (const auto& recipient : event.recipients) ++by_domain[lower(domain_part(recipient))];
    if (by_domain.empty()) by_domain[""] = 0;

    Group group{
        .trusted = event.trusted,
        .is_own_mail = event.source == Source::dsn || event.source == Source::alert || event.source == Source::journal,
        .client = event.client_ip.empty() ? std::string(name_of(event.source)) : event.client_ip,
        .listener = event.listener,
        .user = event.user,
        .sender = event.from,
        .queue = is_arrival ? "" : std::string(split_once(event.queue, '/').first)};
    const std::lock_guard lock(pending_mutex_);
    if (const auto minute = floor<std::chrono::minutes>(event.time); std::exchange(minute_, minute) != minute)
        day_ = local_day(event.time);
    group.day = day_;
    for (bool is_first = true; const auto& [domain, recipients] : by_domain) {
        group.domain = domain;
        if (pending_.size() >= max_pending_groups) {
            group.sender = group.domain = other_names;
            if (!group.trusted) group.client = other_names;
        }
        auto& sums = pending_[group];
        sums.all += totals_of(event, recipients, is_first);
        sums.of_domain += totals_of(event, recipients, true);
        sums.of_queue += queue_totals_of(event, recipients, std::exchange(is_first, false));
    }
}

Database& DailyTotals::database() {
    if (database_) return *database_;
    Database opened(file_, Database::Access::write);
    const bool is_new = stored_format(opened, file_, totals_format) == 0;
    opened.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON");
    if (is_new)
        opened.execute(fmt::format(
            "BEGIN; CREATE TABLE total (kind, span, day, name, {}, PRIMARY KEY (kind, span, day, name)) WITHOUT ROWID; "
            "CREATE TABLE mailed (month INTEGER PRIMARY KEY); PRAGMA user_version = {}; COMMIT",
            total_columns, totals_format));
    return database_.emplace(std::move(opened));
}

std::string DailyTotals::name_with_room(ReportBy by, Day month, std::string name, bool trusted) {
    const int kind = static_cast<int>(by), span = static_cast<int>(Span::month);
    if (database().number("SELECT 1 FROM total WHERE kind = ? AND span = ? AND day = ? AND name = ?", kind, span,
                          day_number(month), name))
        return name;
    const auto [count, is_new] = name_counts_.try_emplace({by, month});
    if (is_new)
        count->second = *database().number("SELECT count(*) FROM total WHERE kind = ? AND span = ? AND day = ?", kind,
                                           span, day_number(month));
    if (count->second >= max_names_a_month / (trusted ? 1 : 2)) return std::string(other_names);
    ++count->second;
    return name;
}

void DailyTotals::store(ReportBy by, Day day, const std::string& name, const Totals& t) {
    static const auto sql =
        fmt::format("INSERT INTO total VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) {}", add_on_conflict);
    for (const auto span : {Span::day, Span::third, Span::month})
        database().run(sql, static_cast<int>(by), static_cast<int>(span), day_number(span_around(day, span).first),
                       name, t.messages, t.recipients, t.size, t.without_tls, t.refusals, t.failures, t.deliveries,
                       t.delay_sum, t.longest_delay, t.last_sent, t.last_without_tls);
}

void DailyTotals::store(const Pending& pending, const Naming& naming) {
    enum class Room { always, for_trusted, for_stranger };
    std::map<std::tuple<ReportBy, Day, std::string, Room>, Totals> rows;
    for (const auto& [group, sums] : pending) {
        const auto room = group.trusted ? Room::for_trusted : Room::for_stranger;
        const auto add_row = [&](ReportBy by, std::string_view name, Room needs, const Totals& totals) {
            if (!name.empty() || by == ReportBy::day) rows[{by, group.day, printable(name, 400), needs}] += totals;
        };
        if (sums.all.deliveries > 0 && !naming.delivers(group.queue)) continue;
        add_row(ReportBy::connector, group.queue, Room::always, sums.of_queue);
        if (group.is_own_mail) continue;
        const auto client = naming.client(group.client, group.listener);
        add_row(ReportBy::day, "", Room::always, sums.all);
        add_row(ReportBy::client, client.empty() ? group.client : client, client.empty() ? room : Room::always,
                sums.all);
        add_row(ReportBy::login, group.user, room, sums.all);
        add_row(ReportBy::domain, group.domain, room, sums.of_domain);
        if (naming.keeps_senders)
            add_row(ReportBy::sender, group.sender.empty() ? "<>" : fold_case(group.sender), room, sums.all);
    }
    for (const auto& [key, totals] : rows) {
        const auto& [by, day, name, room] = key;
        store(by, day,
              room == Room::always ? name : name_with_room(by, first_of_month(day), name, room == Room::for_trusted),
              totals);
    }
}

void DailyTotals::flush(const Naming& naming, Time now) {
    const std::lock_guard lock(database_mutex_);
    const auto pending = [this] {
        const std::lock_guard pending_lock(pending_mutex_);
        return std::exchange(pending_, {});
    }();
    if (pending.empty()) return;
    try {
        database().run("BEGIN");
        store(pending, naming);
        if (const Day oldest = oldest_reported(local_day(now)); std::exchange(cleaned_, oldest) != oldest)
            database().run("DELETE FROM total WHERE kind IN (0, 1, 2, 3, 4, 5) AND span IN (0, 1, 2) AND day < ?",
                           day_number(oldest));
        database().run("COMMIT");
        failing_ = false;
    } catch (const DatabaseError& failure) {
        if (!std::exchange(failing_, true))
            log::warning(log::storage, "the daily totals are not stored: {}", failure.what());
        database_.reset();
        name_counts_.clear();
        std::error_code ignored;
        if (failure.damaged) std::filesystem::rename(file_, Path(file_) += ".damaged", ignored);
    }
}

void DailyTotals::purge(const std::string& address) {
    const std::lock_guard lock(database_mutex_);
    const auto name = fold_case(address);
    database().run(fmt::format("INSERT INTO total SELECT kind, span, day, '(purged)', {} FROM total WHERE name = ? {}",
                               total_columns, add_on_conflict),
                   name);
    database().run("DELETE FROM total WHERE name = ?", name);
    database().execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

bool DailyTotals::is_mailed(Day month) {
    const std::lock_guard lock(database_mutex_);
    return database().number("SELECT 1 FROM mailed WHERE month = ?", day_number(month)).has_value();
}

void DailyTotals::set_mailed(Day month) {
    const std::lock_guard lock(database_mutex_);
    database().run("INSERT OR IGNORE INTO mailed VALUES (?)", day_number(month));
}

}  // namespace waypost::storage
