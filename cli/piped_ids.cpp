#include "cli/piped_ids.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <iostream>

#include "cli/output.hpp"

namespace waypost::cli {
namespace {

bool input_is_piped() {
    struct stat input{};
    return ::fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode);
}

IdsByQueue ids_in_json(std::string_view listing) {
    json::error_code error;
    auto value = json::parse(listing, error);
    if (error) throw UsageError("standard input is not valid JSON: " + error.message());
    IdsByQueue ids;
    for (const auto& element : value.is_array() ? value.get_array() : json::array{value}) {
        const auto* row = element.if_object();
        if (element.is_string()) ids[""].emplace_back(element.get_string());
        // An event names the queue that its message was in then.
        if (row != nullptr && !text(*row, "id").empty())
            ids[row->contains("event") ? "" : text(*row, "queue")].push_back(text(*row, "id"));
    }
    return ids;
}

}  // namespace

IdsByQueue parse_ids(std::string_view listing) {
    if (listing.starts_with("\uFEFF")) listing.remove_prefix(3);
    listing = trim(listing);
    if (listing.starts_with('[') || listing.starts_with('{')) return ids_in_json(listing);
    IdsByQueue ids;
    for (const auto line : split(listing, '\n')) {
        const auto cells = split(trim(line), ' ');
        if (cells.empty() || cells[0] == "ID" || cells[0] == "QUEUE") continue;
        // Only a table has two spaces in a row. Its heading may have been lost to grep.
        if (trim(line).find("  ") == std::string_view::npos) {
            ids[""].insert(ids[""].end(), cells.begin(), cells.end());
        } else {
            ids[std::string(cells[1])].emplace_back(cells[0]);
        }
    }
    return ids;
}

std::optional<GivenIds> take_ids(Invocation& call) {
    const auto given = json::parse(call.take("ids").value_or("[]"), {}, {.allow_invalid_utf8 = true}).as_array();
    const bool unspecified = given.empty() && !call.arguments.contains("filter") && !call.arguments.contains("queue");
    if ((given.size() == 1 && given[0] == "-") || (unspecified && input_is_piped()))
        return GivenIds{parse_ids(std::string(std::istreambuf_iterator<char>(std::cin), {})), true};
    if (given.empty()) return std::nullopt;
    GivenIds ids;
    for (const auto& each : given) ids.by_queue[""].emplace_back(each.as_string());
    return ids;
}

}  // namespace waypost::cli
