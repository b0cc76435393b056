// The commands for public folders.
#include <unistd.h>

#include "cli/actions.hpp"

namespace waypost::cli {
namespace {

// Maps the command's name to its route: `folder item post` becomes folders/item/post.
ApiRequest request_for(const Invocation& call, std::string method) {
    auto path = fmt::format("folders/{}", split_once(call.command.name, ' ').second);
    std::ranges::replace(path, ' ', '/');
    return {std::move(method), std::move(path)};
}

void print_folder(const json::object& folder) {
    std::vector<std::string> permissions;
    for (const auto& each : rows(folder, "permissions"))
        permissions.push_back(fmt::format("{}={}{}", text(each, "who"), text(each, "level"),
                                          each.at("inherited").as_bool() ? " (inherited)" : ""));
    print_details({{"Folder", text(folder, "path")},
                   {"Description", text(folder, "description")},
                   {"Address", text(folder, "address")},
                   {"Replicas", listed(folder, "replicas")},
                   {"Permissions", fmt::to_string(fmt::join(permissions, ", "))},
                   {"Items", text(folder, "item_count")},
                   {"Maildir", text(folder, "maildir")}});
    if (folder.contains("warning")) print_paragraph("Warning: ", text(folder, "warning"), Colour::yellow);
}

std::string remark_on(const json::object& row) {
    const auto state = text(row, "state");
    if (state == "leaving") return "it keeps the folder until a replica has all of it";
    if (state == "waiting") return "content has come before its folder";
    if (state == "no_store") return "it is not known to have a folder store";
    if (state == "elsewhere") return "this server is no replica; ask there with --server";
    if (!text(row, "asked").empty())
        return fmt::format("asked {}; again {}", text(row, "asked"), relative(row, "next_request"));
    return row.at("next_request").is_null() ? "" : "backfill " + relative(row, "next_request");
}

}  // namespace

int list_folders(Invocation& call) {
    TextTable table(
        {{"FOLDER"}, {"ITEMS", Fit::number}, {"ADDRESS"}, {"REPLICAS", Fit::cut}, {"DESCRIPTION", Fit::cut}});
    return print_table(call, {"GET", "folders"}, table, "There are no public folders.", [&](const json::object& row) {
        table.add({text(row, "path"), text(row, "item_count"), text(row, "address"), listed(row, "replicas"),
                   text(row, "description")});
    });
}

int show_folder(Invocation& call) {
    const auto folder = fetch(call, request_for(call, "GET"));
    if (call.as_json) return answer_in_json(folder);
    print_folder(folder);
    return 0;
}

int change_folder(Invocation& call) {
    const auto result = fetch(call, request_for(call, "POST"));
    if (call.as_json) return answer_in_json(result);
    if (!result.contains("count")) print_folder(result);
    if (result.contains("count")) fmt::print("Removed {}.\n", pluralize(number(result, "count"), "folder"));
    return 0;
}

int folder_status(Invocation& call) {
    TextTable table({{"FOLDER"},
                     {"REPLICA"},
                     {"STATE", Fit::status},
                     {"MISSING", Fit::number},
                     {"SINCE"},
                     {"HEARD", Fit::optional},
                     {"REMARK", Fit::cut},
                     {"CHANGES", Fit::cut}});
    return print_table(call, request_for(call, "GET"), table, "", [&](const json::object& row) {
        const auto state = text(row, "state");
        const bool is_known = state == "current" || state == "behind" || state == "unconfirmed";
        table.add({text(row, "folder"), text(row, "replica"), state, is_known ? text(row, "missing_count") : "?",
                   relative(row, "since"), relative(row, "heard"), remark_on(row), text(row, "missing")});
    });
}

int sync_folders(Invocation& call) {
    const auto result = fetch(call, request_for(call, "POST"));
    if (call.as_json) return answer_in_json(result);
    const auto asked = listed(result, "asked");
    fmt::print("{}\n", asked.empty() ? "No other folder store is known."
                                     : fmt::format("Asked {}. `waypost folder status` shows the progress.", asked));
    return 0;
}

int list_items(Invocation& call) {
    const bool with_versions = call.arguments.contains("versions"), deleted = call.arguments.contains("deleted");
    std::vector<TextTable::Column> columns{{"ID"},
                                           {deleted ? "DELETED" : "POSTED", Fit::optional},
                                           {"SIZE", Fit::number},
                                           {"FROM", Fit::cut},
                                           {"SUBJECT", Fit::cut}};
    if (with_versions) columns.insert(columns.begin() + 1, {"VERSION"});
    TextTable table(std::move(columns));
    const auto add = [&](const json::object& row) {
        std::vector cells{text(row, "id"), relative(row, "time"), size(row, "size"), text(row, "from"),
                          text(row, "subject")};
        if (with_versions)
            cells.insert(cells.begin() + 1, text(row, "version") + (row.at("shown").as_bool() ? "" : " (lost)"));
        table.add(std::move(cells));
    };
    return print_table(call, request_for(call, "GET"), table,
                       deleted ? "Nothing can be restored." : "The folder is empty.", add);
}

// A file or a pipe gets the raw bytes; a terminal gets printable text.
int show_item(Invocation& call) {
    const auto item = fetch(call, request_for(call, "GET"));
    if (call.as_json) return answer_in_json(item);
    const auto content = from_base64(item.at("message").as_string());
    if (::isatty(STDOUT_FILENO) == 0)
        return std::fwrite(content.data(), 1, content.size(), stdout) == content.size() ? 0 : 1;
    for (std::string_view rest = content; !rest.empty(); rest = split_once(rest, '\n').second)
        fmt::print("{}\n", printable(split_once(rest, '\n').first));
    return 0;
}

int change_items(Invocation& call) {
    if (const auto file = call.take("file")) attach_message(call, *file);
    const auto result = fetch(call, request_for(call, "POST"));
    if (call.as_json) return answer_in_json(result);
    fmt::print("{}\n", result.contains("count") ? fmt::format("{} {}.", result.contains("ids") ? "Restored" : "Removed",
                                                              pluralize(number(result, "count"), "item"))
                                                : fmt::format("Stored item {}.", text(result, "id")));
    return 0;
}

}  // namespace waypost::cli
