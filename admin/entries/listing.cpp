// API handlers that list clients, logins and aliases: the managed ones, and those of the configuration's files.
#include "admin/handlers.hpp"
#include "admin/reports.hpp"
#include "config/entries.hpp"
#include "lib/auth/users_file.hpp"

namespace waypost::admin {
namespace {

Row entry_row(const ApiCall& call, const json::object& value, const storage::ManagedEntries::Map::value_type* managed) {
    Row row = value;
    row.erase("hash");
    const auto& problems = call.config().entry_problems;
    const auto problem = managed != nullptr ? problems.find(managed->first) : problems.end();
    const storage::EntryChange none{.time = never}, &change = managed != nullptr ? managed->second.change : none;
    row.insert({{"source", managed != nullptr ? "managed" : "file"},
                {"version", text_or_null(change.id)},
                {"changed", storage::to_json(change.time)},
                {"changed_by", text_or_null(change.user)},
                {"problem", text_or_null(problem != problems.end() ? problem->second : "")}});
    return row;
}

Row with_keys(const Row& row, std::initializer_list<std::pair<std::string_view, json::value>> defaults) {
    Row whole(defaults.begin(), defaults.end());
    for (const auto& [key, value] : row) whole[key] = value;
    return whole;
}

json::object device_fields(const submission::NamedClient& client) {
    json::array senders;
    for (const auto& each : client.senders) senders.emplace_back(each.text());
    return {{"name", client.name},
            {"description", text_or_null(client.description)},
            {"owner", text_or_null(client.owner)},
            {"addresses", json_list(client.ranges)},
            {"recipients", name_of(client.recipients)},
            {"senders", std::move(senders)},
            {"message_size", text_or_null(client.message_size ? exact_size(*client.message_size) : "")}};
}

bool has_text(const Row& row, const std::string& wanted) {
    if (wanted.empty()) return true;
    const JsonFields fields(row);
    const auto ip = Ip::parse(wanted);
    auto texts = fields.texts("addresses");
    if (ip)
        return std::ranges::any_of(texts,
                                   [&](const auto& range) { return any_contains(IpNetwork::covering(range), *ip); });
    std::ranges::copy(fields.texts("forward_to"), std::back_inserter(texts));
    for (const auto* key : {"name", "description", "owner"}) texts.push_back(fields.text(key));
    return std::ranges::any_of(
        texts, [&](const auto& text) { return submission::client_key(text).find(wanted) != std::string::npos; });
}

void emit_entries(ApiCall& call, const std::vector<Row>& rows, std::span<const FilterField> fields) {
    const auto wanted = submission::client_key(call.find("text").value_or(""));
    auto search = call.search(fields);
    search.sort.push_back({*find_field(fields, "name")});
    storage::TempTable table(fields);
    for (const auto& row : rows)
        if (has_text(row, wanted)) table.add(row);
    table.select(search, call.rows());
}

const std::vector<FilterField>& entry_fields() {
    using enum FilterField::Type;
    static const std::vector<FilterField> fields{
        {"name"}, {"source", text, "", {"file", "managed"}}, {"changed", time}, {"changed_by"}};
    return fields;
}

// The list of clients also knows what was sent before there were daily totals.
Report device_activity(const ApiCall& call) {
    const auto today = storage::local_day(call.now());
    auto report = gather_report(call, storage::ReportBy::client, {storage::oldest_reported(today), today});
    const auto& clients = call.config().submission.policies.clients;
    const storage::SearchRequest senders{storage::client_view().where("message_count", 0, Comparison::gt)};
    storage::search_clients(call.config().folder.clients(), senders, [&](const Row& seen) {
        const auto ip = Ip::parse(text_of(seen, "client_ip"));
        const auto* client = ip ? clients.at(*ip, text_of(seen, "listener")) : nullptr;
        if (client == nullptr || report.rows[client->name].last_sent != 0) return true;
        const auto time = parse_time(text_of(seen, "last_seen")).value_or(Time()).time_since_epoch().count();
        report.rows[client->name] += {.last_sent = time, .last_without_tls = seen.at("tls").is_null() ? time : 0};
        return true;
    });
    return report;
}

}  // namespace

void list_devices(ApiCall& call) {
    const auto only = call.find("only").value_or("");
    if (std::ranges::count(words("", "unseen", "silent", "without_tls"), only) == 0)
        throw ApiError(400, "only must be unseen, silent or without_tls");
    auto activity = device_activity(call);
    if (!only.empty()) activity.require_complete();
    std::vector<Row> rows;
    const auto add = [&](Row row) {
        const auto& totals = activity.rows[text_of(row, "name")];
        const Time last = totals.last_sent == 0 ? never : Time(Duration(totals.last_sent));
        const std::string_view state = last != never && call.now() - last < call.config().reports.silent_after
                                           ? "active"
                                       : !activity.gaps.empty() ? "unknown"
                                       : last == never          ? "unseen"
                                                                : "silent";
        const bool is_plain = last != never && totals.last_without_tls == totals.last_sent;
        row.insert({{"state", state},
                    {"last_sent", storage::to_json(last)},
                    {"tls", text_or_null(last == never ? ""
                                         : is_plain    ? "no"
                                                       : "yes")}});
        if (only.empty() || only == state || (only == "without_tls" && is_plain && state == "active"))
            rows.push_back(std::move(row));
    };
    for (const auto& client : call.config().submission.policies.clients.all())
        if (!client.is_managed) add(entry_row(call, device_fields(client), nullptr));
    const auto defaults = device_fields({});
    for (const auto* each : call.config().entries->of(storage::EntryKind::client)) {
        auto value = defaults;
        for (const auto& [key, given] : each->second.value) value[key] = given;
        add(entry_row(call, value, each));
    }

    using enum FilterField::Type;
    auto fields = entry_fields();
    fields.insert(fields.end(), {{"description"},
                                 {"owner"},
                                 {"addresses", list},
                                 {"recipients"},
                                 {"last_sent", time},
                                 {"state", text, "", {"active", "silent", "unseen", "unknown"}},
                                 {"tls", text, "", {"yes", "no"}}});
    emit_entries(call, rows, fields);
}

void list_logins(ApiCall& call) {
    std::vector<Row> rows;
    const auto add = [&](const Row& row) {
        rows.push_back(with_keys(row, {{"name", ""}, {"recipients", nullptr}, {"senders", json::array()}}));
    };
    for (const auto& [name, hash] : read_users(call.config().receive.auth.users_file))
        add(entry_row(call, {{"name", name}}, nullptr));
    for (const auto* each : call.config().entries->of(storage::EntryKind::login))
        add(entry_row(call, each->second.value, each));
    emit_entries(call, rows, entry_fields());
}

void list_aliases(ApiCall& call) {
    const auto& config = call.config();
    std::vector<Row> rows;
    for (const auto& entry :
         (config.without_entries ? *config.without_entries : config).queues.categorizer.directory->entries()) {
        json::array targets;
        for (const auto& each : entry.targets) targets.emplace_back(each.text());
        if (!targets.empty())
            rows.push_back(entry_row(call, {{"name", entry.address.text()}, {"forward_to", targets}}, nullptr));
    }
    for (const auto* each : config.entries->of(storage::EntryKind::alias))
        rows.push_back(entry_row(call,
                                 {{"name", config::entry_name(each->first, each->second)},
                                  {"forward_to", JsonFields(each->second.value).list("forward_to")}},
                                 each));
    emit_entries(call, rows, entry_fields());
}

}  // namespace waypost::admin
