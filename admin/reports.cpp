#include "admin/reports.hpp"

#include <future>

#include "admin/handlers.hpp"
#include "admin/remote.hpp"
#include "lib/base/csv.hpp"

namespace waypost::admin {
namespace {

using storage::Day;
using storage::Totals;

constexpr std::array<std::pair<std::string_view, std::int64_t Totals::*>, 7> report_counts{
    {{"message_count", &Totals::messages},
     {"recipient_count", &Totals::recipients},
     {"size", &Totals::size},
     {"refusal_count", &Totals::refusals},
     {"failure_count", &Totals::failures},
     {"delivered_count", &Totals::deliveries},
     {"without_tls_count", &Totals::without_tls}}};
constexpr std::array<std::pair<std::string_view, std::int64_t Totals::*>, 2> report_times{
    {{"last_sent", &Totals::last_sent}, {"last_without_tls", &Totals::last_without_tls}}};

Row report_row(std::string_view by, const std::string& name, const Totals& totals) {
    const auto seconds = [&](std::int64_t delay, std::int64_t count) {
        const auto milliseconds = delay / std::max<std::int64_t>(count, 1);
        return totals.deliveries == 0 ? json::value() : json::value(static_cast<double>(milliseconds) / 1000);
    };
    Row row(12);
    row[by] = name;
    for (const auto& [key, count] : report_counts) row[key] = totals.*count;
    row["mean_delay"] = seconds(totals.delay_sum, totals.deliveries);
    row["longest_delay"] = seconds(totals.longest_delay, 1);
    for (const auto& [key, time] : report_times)
        row[key] = storage::to_json(totals.*time == 0 ? never : Time(Duration(totals.*time)));
    return row;
}

Totals totals_in(const JsonFields& row) {
    const auto milliseconds = [&](std::string_view key) {
        return row.value(key).is_number() ? std::llround(1000 * row.value(key).to_number<double>()) : 0;
    };
    Totals totals{.longest_delay = milliseconds("longest_delay")};
    for (const auto& [key, count] : report_counts) totals.*count = static_cast<std::int64_t>(row.number(key));
    for (const auto& [key, time] : report_times)
        totals.*time = parse_time(row.text(key)).value_or(Time()).time_since_epoch().count();
    totals.delay_sum = milliseconds("mean_delay") * totals.deliveries;
    return totals;
}

std::string date_of(Day day) {
    return rfc3339(day).substr(0, 10);
}

// A month stands for its first day as `since`, and for its last as `until`.
std::optional<Day> day_argument(const ApiCall& call, std::string_view name) {
    const auto given = call.find(name);
    if (!given) return std::nullopt;
    auto text = trim(*given);
    if (const auto month = text.size() == 7 ? parse_time(std::string(text) + "-01") : std::nullopt) {
        const auto first = floor<std::chrono::days>(*month);
        return name == "since" ? first : storage::first_of_month(first, 1) - std::chrono::days(1);
    }
    if (const auto time = parse_time(text))
        return text.size() == 10 ? floor<std::chrono::days>(*time) : storage::local_day(*time);
    if (text.ends_with(" ago")) text.remove_suffix(4);
    if (const auto ago = parse_duration(text)) return storage::local_day(call.now() - *ago);
    throw ApiError(
        400, fmt::format("{} must be a day such as 2026-11-05, a month such as 2026-11, or '30d ago', not '{}'", name,
                         printable(*given, 100)));
}

// A server without mail in the oldest month is younger than that, so an earlier start of a period leaves nothing out.
bool has_dropped_totals(const ApiCall& call, Day oldest) {
    const storage::Period month{oldest, storage::first_of_month(oldest, 1) - std::chrono::days(1)};
    return !storage::read_totals(call.config().folder.totals(), storage::ReportBy::day, month).empty();
}

// A device keeps what it sent before it had a name, or before the name's spelling changed.
void put_under_present_names(storage::TotalsByName& rows, const submission::NamedClients& clients) {
    storage::TotalsByName named(rows.size());
    for (const auto& [name, totals] : rows) {
        const auto* client = clients.named(name);
        if (const auto ip = client == nullptr ? Ip::parse(name) : std::nullopt) client = clients.at(*ip);
        named[client != nullptr ? client->name : name] += totals;
    }
    rows = std::move(named);
}

}  // namespace

void Report::require_complete() const {
    if (!gaps.empty())
        throw ApiError(502, fmt::format("the totals would be incomplete, since {}; --server NAME asks one server alone",
                                        fmt::join(gaps, ", and ")));
}

std::vector<Row> Report::to_rows(std::size_t limit) const {
    std::vector<const storage::TotalsByName::value_type*> sorted;
    sorted.reserve(rows.size());
    for (const auto& each : rows) sorted.push_back(&each);
    std::ranges::sort(sorted, {}, [this](const auto* each) {
        const int weight = by == storage::ReportBy::day ? 0 : -1;
        return std::tuple(weight * each->second.messages, weight * each->second.refusals,
                          std::string_view(each->first));
    });
    sorted.resize(std::min(limit, sorted.size()));
    std::vector<Row> all;
    all.reserve(sorted.size());
    for (const auto* each : sorted) all.push_back(report_row(name_of(by), each->first, each->second));
    return all;
}

storage::DailyTotals::Naming naming_of(const config::Config& config) {
    const auto client_name = [&config](const std::string& address, const std::string& listener) {
        const auto ip = Ip::parse(address);
        const auto* client = ip ? config.submission.policies.clients.at(*ip, listener) : nullptr;
        return client != nullptr ? client->name : "";
    };
    const auto delivers = [&config, &table = config.queues.categorizer.table](std::string_view queue) {
        return config.organization.topology.is_alone() || table.connector(queue) != nullptr || table.store(queue);
    };
    return {client_name, delivers, config.tracking.enabled};
}

Report gather_report(const ApiCall& call, storage::ReportBy by, storage::Period period) {
    const auto& topology = call.config().organization.topology;
    const Query query{
        {"by", std::string(name_of(by))}, {"since", date_of(period.first)}, {"until", date_of(period.last)}};
    Report report{by};
    std::map<std::string, std::future<Result<json::value>>> asked;
    for (const auto& server : topology.servers) {
        if (server.name == topology.server || call.find("server")) continue;
        if (call.control() == nullptr) {
            report.gaps.push_back(server.name + " cannot be asked while this server is not running");
        } else {
            asked[server.name] =
                std::async(std::launch::async, get_remote, std::cref(call), server.name, "report", query);
        }
    }
    if (call.control() != nullptr) call.control()->totals();
    // No day after today has totals, and whole months are read faster.
    if (const auto today = storage::local_day(call.now()); period.last >= today && by != storage::ReportBy::day)
        period.last = storage::first_of_month(today, 1) - std::chrono::days(1);
    report.rows = storage::read_totals(call.config().folder.totals(), by, period);
    for (auto& [server, future] : asked) {
        const auto answer = future.get();
        if (!answer || !answer->is_array()) {
            report.gaps.push_back(
                fmt::format("{} could not be asked ({})", server,
                            answer ? printable(JsonFields(*answer).text("error")) : answer.error().text));
            continue;
        }
        for (const auto& row : answer->get_array())
            report.rows[JsonFields(row).text(name_of(by))] += totals_in(JsonFields(row));
    }
    if (by == storage::ReportBy::client)
        put_under_present_names(report.rows, call.config().submission.policies.clients);
    return report;
}

std::string report_csv(std::span<const Row> rows, std::string_view by) {
    std::vector<std::string> keys;
    for (const auto& each : report_row(by, "", {})) keys.emplace_back(each.key());
    auto csv = csv_line(keys);
    for (const auto& row : rows) {
        std::vector<std::string> cells;
        cells.reserve(keys.size());
        for (const auto& key : keys)
            cells.push_back(row.at(key).is_double() ? fmt::format("{:.3f}", row.at(key).get_double())
                                                    : text_of(row, key));
        csv += csv_line(cells);
    }
    return csv;
}

std::string devices_csv(const json::array& devices) {
    const std::vector<std::string> keys{"name",        "addresses", "recipients", "owner",
                                        "description", "state",     "last_sent",  "tls"};
    auto csv = csv_line(keys);
    for (const auto& each : devices) {
        const JsonFields device(each);
        std::vector<std::string> cells;
        cells.reserve(keys.size());
        for (const auto& key : keys)
            cells.push_back(device.text(key) + fmt::to_string(fmt::join(device.texts(key), " ")));
        csv += csv_line(cells);
    }
    return csv;
}

void show_report(ApiCall& call) {
    const auto written = lower(call.find("by").value_or("client"));
    const auto by = named<storage::ReportBy>(written == "device" ? "client" : written);
    if (!by) throw ApiError(400, fmt::format("by must be one of {}", fmt::join(names_of(storage::ReportBy{}), ", ")));
    const Day today = storage::local_day(call.now()), oldest = storage::oldest_reported(today);
    const auto until = day_argument(call, "until");
    const Day last = until.value_or(today), first = day_argument(call, "since").value_or(storage::first_of_month(last));
    if (until && first > last) throw ApiError(400, "the period ends before it begins");
    if (last < oldest || (first < oldest && has_dropped_totals(call, oldest)))
        throw ApiError(400, "totals are kept for 13 months, so the first day is " + date_of(oldest));
    if (first > today) return;
    const auto report = gather_report(call, *by, {std::max(first, oldest), std::min(last, today)});
    report.require_complete();
    for (auto& row : report.to_rows(call.search({}).limit)) call.emit(std::move(row));
}

}  // namespace waypost::admin
