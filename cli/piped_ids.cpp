#include "cli/piped_ids.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iostream>

#include "cli/output.hpp"
#include "lib/model/ids.hpp"

namespace waypost::cli {
namespace {

mode_t input_mode() {
    struct stat input{};
    return ::fstat(STDIN_FILENO, &input) == 0 ? input.st_mode : S_IFCHR;
}

GivenIds read_input() {
    return parse_ids(std::string(std::istreambuf_iterator<char>(std::cin), {}));
}

// Returns the first bytes in the pipe without consuming them.
std::string peek_at_input(Duration timeout) {
    pollfd input{STDIN_FILENO, POLLIN};
    std::array<int, 2> ends{};
    if (::poll(&input, 1, static_cast<int>(timeout.count())) <= 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
    const File copy = File::adopt(ends[0], "a pipe"), writing_end = File::adopt(ends[1], "a pipe");
    std::string start(
        static_cast<std::size_t>(std::max<ssize_t>(0, ::tee(STDIN_FILENO, ends[1], 64, SPLICE_F_NONBLOCK))), '\0');
    copy.read(start);
    return start;
}

bool is_finished(std::string_view status) {
    return status == "failed" || status == "removed" || status == "delivered";
}

GivenIds ids_in_json(std::string_view listing) {
    json::error_code error;
    auto value = json::parse(listing, error);
    if (error) throw UsageError("standard input is not valid JSON: " + error.message());
    GivenIds ids{.piped = true};
    for (const auto& element : value.is_array() ? value.get_array() : json::array{value}) {
        if (element.is_string()) ids.by_queue[""].emplace_back(element.get_string());
        const auto* row = element.if_object();
        if (row == nullptr || text(*row, "id").empty()) continue;
        ids.of_queues = row->contains("kind");
        // An event's queue may be out of date, so it is ignored.
        ids.by_queue[row->contains("event") ? "" : text(*row, "queue")].push_back(text(*row, "id"));
        const auto recipients = JsonFields(element).list("recipients");
        if (is_finished(text(*row, "status")) && !recipients.empty())
            ids.parts.push_back(text(*row, "id") + ' ' + JsonFields(recipients[0]).text("address"));
    }
    return ids;
}

GivenIds ids_in_details(std::string_view listing) {
    GivenIds ids{.piped = true};
    for (std::string id; const auto line : split(listing, '\n')) {
        const auto [label, value] = split_once(line, ' ');
        if (label == "Id") id = trim(value);
        if (label == "Queue") ids.by_queue[std::string(trim(value))].push_back(id);
    }
    return ids;
}

}  // namespace

std::vector<std::string> GivenIds::all() const {
    std::vector<std::string> ids;
    for (const auto& [queue, some] : by_queue) ids.insert(ids.end(), some.begin(), some.end());
    return ids;
}

GivenIds parse_ids(std::string_view listing) {
    if (listing.starts_with(byte_order_mark)) listing.remove_prefix(byte_order_mark.size());
    listing = trim(listing);
    if (listing.starts_with('[') || listing.starts_with('{')) return ids_in_json(listing);
    if (listing.starts_with("Id  ")) return ids_in_details(listing);
    GivenIds ids{.piped = true, .of_queues = listing.starts_with("QUEUE  ")};
    for (const auto line : split(listing, '\n')) {
        const auto cells = split(trim(line), ' ');
        // Only a table has two spaces in a row. grep may have removed its heading, so classify each line by itself.
        if (trim(line).find("  ") == std::string_view::npos) {
            ids.by_queue[""].insert(ids.by_queue[""].end(), cells.begin(), cells.end());
        } else if (cells[0] == "TIME" && std::ranges::count(cells, "ID") == 0) {
            throw UsageError("the table on standard input has no ids; give that command --ids");
        } else if (parse_time(cells[0])) {
            if (cells.size() > 2 && is_message_id(cells[2])) ids.by_queue[""].emplace_back(cells[2]);
        } else if (cells[0] != "ID" && cells[0] != "QUEUE" && cells[0] != "TIME") {
            ids.by_queue[is_message_id(cells[0]) ? std::string(cells[1]) : ""].emplace_back(cells[0]);
            const auto to =
                std::ranges::find_if(cells, [](auto cell) { return cell.find('@') != std::string_view::npos; });
            if (cells.size() > 3 && is_finished(cells[2]) && to != cells.end() && Address::parse(*to))
                ids.parts.push_back(fmt::format("{} {}", cells[0], *to));
        }
    }
    return ids;
}

std::optional<GivenIds> listing_in_pipe(Duration timeout) {
    if (!S_ISFIFO(input_mode())) return std::nullopt;
    const auto start = peek_at_input(timeout);
    const auto begins = [&](std::string_view prefix) { return start.starts_with(prefix); };
    if (std::ranges::none_of(words("ID  ", "Id  ", "QUEUE  ", "TIME  ", "[{\"", "[]"), begins) &&
        !is_message_id(start.substr(0, start.find_first_of(" \n"))))
        return std::nullopt;
    return read_input();
}

std::optional<GivenIds> take_ids(Invocation& call) {
    const auto given = json::parse(call.take("ids").value_or("[]"), {}, {.allow_invalid_utf8 = true}).as_array();
    if (given.size() == 1 && given[0] == "-") return read_input();
    if (given.empty() &&
        (call.arguments.contains("filter") || call.arguments.contains("queue") || call.arguments.contains("recipient")))
        return listing_in_pipe(call.command.name == "message remove" ? 2s : 500ms);
    if (given.empty()) return S_ISCHR(input_mode()) ? std::nullopt : std::optional(read_input());
    GivenIds ids;
    for (const auto& each : given) ids.by_queue[""].emplace_back(each.as_string());
    return ids;
}

}  // namespace waypost::cli
