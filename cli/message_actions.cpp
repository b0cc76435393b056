// The commands that list, show, export and change messages.
#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "admin/call.hpp"
#include "cli/actions.hpp"
#include "cli/all_servers.hpp"
#include "cli/piped_ids.hpp"

namespace waypost::cli {
namespace {

void print_message(const json::object& message, bool& first) {
    if (!std::exchange(first, false)) fmt::print("\n");
    const auto agent = text(message, "agent"), listener = text(message, "listener");
    const auto in_agent =
        agent.empty() ? "" : fmt::format(", in agent {}, started {}", agent, relative(message, "active_since"));
    const auto origin =
        listener.empty() ? "" : fmt::format(", from {} on listener {}", text(message, "client_ip"), listener);
    print_details({{"Id", text(message, "id")},
                   {"Server", text(message, "server")},
                   {"Queue", text(message, "queue")},
                   {"Status", text(message, "status") + in_agent},
                   {"Suspended", suspension(message)},
                   {"From", sender(message)},
                   {"Subject", text(message, "subject")},
                   {"Message-ID", text(message, "message_id")},
                   {"Size", size(message, "size")},
                   {"Source", text(message, "source") + origin},
                   {"User", text(message, "user")},
                   {"Received", timestamp(message, "received")},
                   {"Expires", timestamp(message, "expires")},
                   {"Failed attempts", number(message, "retry_count") > 0 ? text(message, "retry_count") : ""},
                   {"Next retry", timestamp(message, "next_retry")}});
    for (const auto& recipient : rows(message, "recipients")) {
        print_paragraph("  to ", fmt::format("{} ({})", text(recipient, "address"), text(recipient, "status")),
                        Colour::dim);
        print_paragraph("     ", text(recipient, "last_error"));
    }
}

void narrow_to_queues(Invocation& call, const std::vector<std::string>& queues) {
    const auto own = call.take("filter");
    call.arguments["filter"] =
        fmt::format("(queue -eq '{}'){}", fmt::join(queues, "' -or queue -eq '"), own ? " -and (" + *own + ")" : "");
}

// Groups the given ids by queue, and calls `send` once for each group.
void for_each_batch(Invocation& call, const std::function<void()>& send) {
    const auto given = take_ids(call);
    if (given && given->of_queues) narrow_to_queues(call, given->all());
    if (!given || given->of_queues) return send();
    decltype(given->by_queue) batches;
    for (const auto& [queue, ids] : given->by_queue) {
        for (const auto& id : ids) {
            const auto last = id.rfind('\\');  // of Exchange's SERVER\QUEUE\ID
            batches[last == std::string::npos ? queue : id.substr(0, last)].push_back(id);
        }
    }
    if (batches.empty()) batches[""];
    // Mail that was listed a moment ago may have been delivered since.
    if (given->piped) call.arguments["if_present"] = true;
    if (!given->parts.empty() && (call.command.name == "message restore" || call.command.name == "message replay"))
        call.arguments["parts"] = json_list(given->parts);
    const auto wanted_queue = call.take("queue");
    for (const auto& [queue, ids] : batches) {
        call.arguments["ids"] = json_list(ids);
        call.arguments.erase("queue");
        if (wanted_queue || !queue.empty()) call.arguments["queue"] = wanted_queue.value_or(queue);
        send();
    }
}

void print_count(const Invocation& call, std::uint64_t count, std::string_view addition) {
    const auto verb = split_once(call.command.name, ' ').second;
    if (call.as_json) return print_json(json::object{{"count", count}});
    if (call.arguments.contains("dry_run")) return fmt::print("Would {} {}.\n", verb, pluralize(count, "message"));
    fmt::print("{} {}{}.\n", past_tense(verb), pluralize(count, "message"), count > 0 ? addition : "");
}

// Standard input may hold the ids, so the answer is read from the terminal. A script is told, and not asked.
void confirm_removal(const Invocation& call, std::string_view warning) {
    fmt::print(stderr, "waypost: {}\n", printable(warning));
    std::ifstream terminal("/dev/tty");
    if (call.as_json || ::isatty(STDERR_FILENO) == 0 || !terminal) return;
    fmt::print(stderr, "Remove it all the same? [y/N] ");
    if (std::string answer; !std::getline(terminal, answer) || !istarts_with(trim(answer), "y"))
        throw CommandError("it was not removed");
}

}  // namespace

std::string_view past_tense(std::string_view verb) {
    static const std::map<std::string_view, std::string_view> words{
        {"suspend", "Suspended"},    {"resume", "Resumed"},      {"retry", "Retrying"},
        {"resubmit", "Resubmitted"}, {"redirect", "Redirected"}, {"remove", "Removed"},
        {"restore", "Restored"},     {"replay", "Replayed"},     {"export", "Exported"}};
    return words.at(verb);
}

int list_messages(Invocation& call) {
    if (const auto piped = listing_in_pipe(500ms); piped && (piped->of_queues || piped->by_queue.empty()))
        narrow_to_queues(call, piped->all());
    const bool in_full = call.take("recipients").has_value();
    TextTable table({{"ID"},
                     {"QUEUE"},
                     {"STATUS", Fit::status},
                     {"RECEIVED", Fit::optional},
                     {"TO", Fit::cut},
                     {"SUBJECT", Fit::cut},
                     {"FROM", Fit::optional},
                     {"SIZE", Fit::optional},
                     {"LAST ERROR", Fit::optional}});
    bool first = true;
    const auto add = [&](const json::object& message) {
        if (in_full) return print_message(message, first);
        const auto server = message.contains("server") ? text(message, "server") + '\\' : "";
        table.add({text(message, "id"), server + text(message, "queue"), text(message, "status"),
                   relative(message, "received"), recipients(message), text(message, "subject"), sender(message),
                   size(message, "size"), cause_first(message, "last_error")});
    };
    const auto [as_text, code] = print_list_of_servers(call, {"GET", "messages"}, add);
    if (as_text && first) table.print("No messages.");
    return code;
}

int show_message(Invocation& call) {
    bool first = true;
    const auto path = "messages/" + *call.take("id");
    print_list(call, {"GET", path}, [&](const json::object& message) { print_message(message, first); });
    return 0;
}

int command_messages(Invocation& call) {
    const auto verb = split_once(call.command.name, ' ').second;
    std::uint64_t count = 0, in_delivery = 0, withdrawn = 0;
    std::string no_undo;
    if (verb == "remove" && !call.arguments.contains("dry_run")) call.arguments["if_restorable"] = true;
    for_each_batch(call, [&] {
        const auto send = [&] {
            return fetch_with_progress(call, {"POST", fmt::format("messages/{}", verb)},
                                       [&](const json::object& report) {
                                           return pluralize(count + number(report, "count"), "message") + " so far";
                                       });
        };
        json::object result;
        try {
            result = send();
        } catch (const CommandError& refusal) {
            if (!std::string_view(refusal.what()).starts_with(admin::cannot_be_undone)) throw;
            confirm_removal(call, refusal.what());
            call.arguments.erase("if_restorable");
            result = send();
        }
        count += number(result, "count");
        in_delivery += number(result, "in_delivery");
        withdrawn += number(result, "withdrawn_reports");
        if (result.contains("no_undo")) no_undo = text(result, "no_undo");
    });
    print_count(call, count,
                withdrawn > 0      ? fmt::format(", and withdrew {} that had not left", pluralize(withdrawn, "NDR"))
                : verb != "remove" ? ""
                : call.arguments.contains("purge") || !no_undo.empty() ? " for good"
                                                                       : "; `waypost message restore` undoes that");
    if (verb == "remove" && call.arguments.contains("purge") && count > 0) no_undo = "--purge erases the mail";
    if (!no_undo.empty() && call.arguments.contains("dry_run"))
        fmt::print(stderr, "waypost: {}{}\n", admin::cannot_be_undone, no_undo);
    if (in_delivery > 0 && !call.as_json)
        fmt::print("For {} in delivery, that takes effect only if {}.\n", pluralize(in_delivery, "message"),
                   verb == "remove" ? "the next hop has not taken it yet" : "the attempt fails");
    return 0;
}

int export_messages(Invocation& call) {
    const Path folder = *call.take("path");
    const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
    std::uint64_t count = 0;
    bool faulty = false;
    File file;
    const auto receive = [&](const json::object& piece) {
        const auto id = text(piece, "id");
        if (const auto* data = piece.if_contains("data")) {
            if (!file) make_folders(folder);
            if (!file) file = File(folder / (id + ".eml"), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
            return file.write(from_base64(data->as_string()));
        }
        if (file) std::exchange(file, {}).sync();  // the next command may remove the message
        const auto problem = text(piece, "problem");
        faulty |= !problem.empty();
        if (!problem.empty()) fmt::print(stderr, "waypost: {} may be incomplete: {}\n", id, problem);
        if (++count % 100 == 0 && on_terminal) fmt::print(stderr, "{} so far\r", pluralize(count, "message"));
    };
    for_each_batch(call, [&] { stream(call, {"POST", "messages/export"}, receive); });
    if (!call.arguments.contains("dry_run")) {
        make_folders(folder);
        sync_folder(folder);
    }
    print_count(call, count, " to " + printable(folder.string()));
    return faulty ? 1 : 0;
}

}  // namespace waypost::cli
