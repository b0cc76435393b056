// The commands for managed entries, and `waypost report`. All work while the server is stopped too.
#include <sys/stat.h>

#include "admin/entries/device_list.hpp"
#include "admin/reports.hpp"
#include "cli/actions.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

std::string route_of(const Invocation& call) {
    const auto noun = split_once(call.command.name, ' ').first;
    return noun == "alias" ? "aliases" : noun == "user" ? "logins" : "devices";
}

std::string changed_by(const json::object& row) {
    if (text(row, "source") == "file") return "in the file";
    return text(row, "problem").empty() ? text(row, "changed_by") + ", " + relative(row, "changed")
                                        : "NOT IN FORCE: " + text(row, "problem");
}

std::string delay_in(const json::object& row, std::string_view key) {
    if (!row.at(key).is_number()) return "";
    const auto seconds = row.at(key).to_number<double>();
    return seconds < 60 ? fmt::format("{:.1f}s", seconds) : short_duration(Duration(std::llround(1000 * seconds)));
}

int print_csv(const std::string& csv) {
    fmt::print("{}{}", is_ascii(csv) ? "" : byte_order_mark, csv);  // by which Excel knows UTF-8
    return 0;
}

}  // namespace

json::object send_change(const Invocation& call, const ApiRequest& request) {
    ::umask(0077);
    if (const auto folder = config::data_folder_of(call.config_file);
        !exists(folder.root) && !call.arguments.contains("dry_run"))
        server::make_data_folder(config::ServerHome::of(call.config_file));
    return fetch(call, request);
}

void print_reach(const json::object& result) {
    for (const auto& warning : JsonFields(result).texts("warnings"))
        fmt::print(stderr, "waypost: warning: {}\n", printable(warning));
    if (!listed(result, "pending_servers").empty())
        fmt::print("It has not reached {} yet, and will as soon as that is possible.\n",
                   listed(result, "pending_servers"));
}

int print_change(const Invocation& call, const json::object& result) {
    if (call.as_json) return answer_in_json(result);
    const auto entries = rows(result, "entries");
    const bool is_trial = call.arguments.contains("dry_run");
    for (const auto& each : entries)
        fmt::print("{} {} the {} {}{}\n", is_trial ? "Would have" : "Done:", text(each, "action"), text(each, "kind"),
                   text(each, "name"), text(each, "detail").empty() ? "." : ": " + text(each, "detail"));
    if (result.contains("unchanged_count"))
        fmt::print("{} {}, and {} as listed already.\n", pluralize(entries.size(), "device"),
                   is_trial ? "to add or change" : "added or changed", number(result, "unchanged_count"));
    else if (entries.empty())
        fmt::print("It is so already.\n");
    print_reach(result);
    if (!text(result, "change").empty()) fmt::print("To undo: waypost change undo {}\n", text(result, "change"));
    return 0;
}

int change_entry(Invocation& call) {
    const auto verb = split_once(call.command.name, ' ').second;
    return print_change(call, send_change(call, {verb == "remove" ? "DELETE" : "POST",
                                                 route_of(call) + (verb == "set" ? "/set" : "")}));
}

int import_devices(Invocation& call) {
    const auto given = *call.take("file");
    const Path file = given == "-" ? "/dev/stdin" : given;
    if (std::error_code unknown; is_regular_file(file, unknown) && file_size(file) > admin::max_device_list_size)
        throw CommandError("the list is larger than the limit of " + rough_size(admin::max_device_list_size), 2);
    call.arguments["file"] = base64(read_file(file));
    return print_change(call, send_change(call, {"POST", "devices/import"}));
}

int list_devices(Invocation& call) {
    if (call.take("csv")) return print_csv(admin::devices_csv(fetch_all(call, {"GET", "devices"})));
    TextTable table({{"NAME"},
                     {"ADDRESSES", Fit::cut},
                     {"RECIPIENTS"},
                     {"LAST SENT"},
                     {"TLS"},
                     {"OWNER", Fit::optional},
                     {"CHANGED", Fit::cut},
                     {"DESCRIPTION", Fit::optional}});
    return print_table(call, {"GET", "devices"}, table, "There is no such client.", [&](const json::object& row) {
        table.add({text(row, "name"), listed(row, "addresses"), text(row, "recipients"),
                   text(row, "state") == "unseen"  ? "never"
                   : row.at("last_sent").is_null() ? "unknown"
                                                   : relative(row, "last_sent"),
                   text(row, "tls"), text(row, "owner"), changed_by(row), text(row, "description")});
    });
}

int list_aliases(Invocation& call) {
    TextTable table({{"ADDRESS"}, {"GOES TO", Fit::cut}, {"CHANGED", Fit::cut}});
    return print_table(call, {"GET", "aliases"}, table, "There is no such alias.", [&](const json::object& row) {
        table.add({text(row, "name"), listed(row, "forward_to"), changed_by(row)});
    });
}

int list_changes(Invocation& call) {
    TextTable table({{"CHANGE"}, {"WHEN"}, {"BY"}, {"WHAT", Fit::cut}});
    return print_table(call, {"GET", "changes"}, table, "There is nothing to undo.", [&](const json::object& row) {
        table.add({text(row, "change"), relative(row, "time"), text(row, "user"), text(row, "summary")});
    });
}

int undo_change(Invocation& call) {
    return print_change(call, send_change(call, {"POST", "changes/undo"}));
}

int export_entries(Invocation& call) {
    const auto result = fetch(call, {"POST", "config/export"});
    return print_result(call, result, "{}", JsonFields(result).text("toml"));
}

int show_report(Invocation& call) {
    auto by = lower(text(call.arguments, "by"));
    if (by.empty() || by == "device") by = "client";
    if (call.take("csv")) {
        std::vector<json::object> all;
        stream(call, {"GET", "report"}, [&](const json::object& row) { all.push_back(row); });
        return print_csv(admin::report_csv(all, by));
    }
    auto heading = by;
    std::ranges::transform(heading, heading.begin(), [](unsigned char c) { return std::toupper(c); });
    TextTable table({{heading, Fit::cut},
                     {"MESSAGES", Fit::number},
                     {"RECIPIENTS", Fit::number},
                     {"SIZE", Fit::number},
                     {"REFUSED", Fit::number},
                     {"FAILED", Fit::number},
                     {"NO TLS", Fit::number},
                     {"MEAN DELAY", Fit::number},
                     {"LONGEST", Fit::number}});
    return print_table(
        call, {"GET", "report"}, table, "There was no mail in that period.", [&](const json::object& row) {
            table.add({text(row, by), text(row, "message_count"), text(row, "recipient_count"), size(row, "size"),
                       text(row, "refusal_count"), text(row, "failure_count"), text(row, "without_tls_count"),
                       delay_in(row, "mean_delay"), delay_in(row, "longest_delay")});
        });
}

}  // namespace waypost::cli
