// The commands that explain: status, why, track, trace, route, dns, probe, audit and clients.

#include <fcntl.h>

#include "cli/actions.hpp"
#include "cli/all_servers.hpp"

namespace waypost::cli {
namespace {

std::string clock_time(const json::object& row) {
    const auto time = text(row, "time");
    if (terminal_width().value_or(SIZE_MAX) >= 120) return time.substr(0, 19) + 'Z';
    return time.starts_with(rfc3339(wall_clock()).substr(0, 10)) ? time.substr(11, 8) + 'Z' : relative(row, "time");
}

void print_stages(const json::object& stages) {
    std::vector<std::string> parts;
    for (const auto* stage :
         {"submission", "categorizing", "remote", "local", "unreachable", "poison", "deferred", "suspended"})
        parts.push_back(fmt::format("{} {}", stage, number(stages, stage)));
    print_paragraph("Stages    ", fmt::format("{}", fmt::join(parts, ", ")), Colour::dim);
}

void print_status(const json::object& report) {
    const auto verdict = text(report, "verdict");
    fmt::print("{}\n", paint(text(report, "headline"), verdict == "flowing"         ? Colour::green
                                                       : verdict == "no_deliveries" ? Colour::yellow
                                                                                    : Colour::red));
    const auto state = !report.at("running").as_bool()
                           ? "not running"
                           : fmt::format("started {}, {}, {}", relative(report, "started"),
                                         report.at("accepting").as_bool() ? "accepting mail" : "refusing mail",
                                         pluralize(number(report, "sessions"), "session"));
    print_paragraph("Server    ",
                    fmt::format("{}, Waypost {}, {}", text(report, "hostname"), text(report, "version"), state),
                    Colour::dim);
    print_paragraph("Queued    ",
                    fmt::format("{} ({})", pluralize(number(report, "message_count"), "message"), size(report, "size")),
                    Colour::dim);
    print_stages(report.at("stages").as_object());
    for (const auto& problem : rows(report, "problems")) {
        const bool critical = problem.at("critical").as_bool();
        fmt::print("\n");
        print_paragraph(critical ? "Problem   " : "Warning   ", text(problem, "explanation"),
                        critical ? Colour::red : Colour::yellow);
        print_paragraph("Next      ", text(problem, "advice"), Colour::dim);
    }
}

void print_finding(const json::object& finding, bool& first) {
    const auto id = text(finding, "id"), cause = text(finding, "cause"), subject = text(finding, "subject"),
               to = recipients(finding);
    fmt::print("{}{}{}\n", std::exchange(first, false) ? "" : "\n", id.empty() ? "" : paint(id, Colour::bold) + "  ",
               paint(cause, colour_of(cause)));
    if (finding.contains("server")) print_paragraph("  On    ", text(finding, "server"), Colour::dim);
    if (!to.empty() || !text(finding, "from").empty())
        print_paragraph("  Mail  ",
                        fmt::format("from {}{}{}", sender(finding), to.empty() ? "" : " to " + to,
                                    subject.empty() ? "" : ", \"" + subject + '"'),
                        Colour::dim);
    for (const auto& step : finding.at("steps").as_array()) print_paragraph("  Step  ", step.as_string(), Colour::dim);
    print_paragraph("  Why   ", text(finding, "explanation"), Colour::dim);
    print_paragraph("  Next  ", text(finding, "advice"), Colour::dim);
}

// The words of a pasted text need no quotes.
void join_text(Invocation& call) {
    const auto* given = call.arguments.if_contains("text");
    if (given == nullptr) return;
    std::string whole;
    for (const auto& word : given->as_array()) whole.append(whole.empty() ? "" : " ").append(word.as_string());
    call.arguments["text"] = whole;
}

}  // namespace

int status(Invocation& call) {
    json::array reports;
    bool healthy = true;
    const auto send = [&] {
        const auto& report = reports.emplace_back(fetch(call, {"GET", "status"})).as_object();
        healthy &= report.at("healthy").as_bool();
        if (call.as_json) return;
        if (reports.size() > 1) fmt::print("\n");
        print_status(report);
    };
    const bool everywhere = call.take("all_servers").has_value();
    if (!everywhere) send();
    const int code = (!everywhere || on_each_server(call, send)) && healthy ? 0 : 1;
    return call.as_json ? answer_in_json(everywhere ? json::value(reports) : reports.front(), code) : code;
}

int why(Invocation& call) {
    join_text(call);
    const bool needs_all = call.take("all_servers").has_value();
    const auto findings = fetch_all(call, {"GET", "why"});
    const bool all_answered = std::ranges::none_of(
        findings, [](const json::value& each) { return each.at("id").is_null() && each.at("cause").is_null(); });
    const int code = all_answered || !needs_all ? 0 : 1;
    if (call.as_json) return answer_in_json(findings, code);
    for (bool first = true; const auto& finding : findings) print_finding(finding.as_object(), first);
    return code;
}

int track(Invocation& call) {
    join_text(call);
    const bool one_message = call.arguments.contains("id");
    TextTable table = one_message ? TextTable({{"TIME"},
                                               {"EVENT", Fit::status},
                                               {"QUEUE", Fit::optional},
                                               {"TO", Fit::optional},
                                               {"DETAIL", Fit::cut}})
                                  : TextTable({{"TIME"},
                                               {"EVENT", Fit::status},
                                               {"ID"},
                                               {"TO", Fit::cut},
                                               {"FROM", Fit::optional},
                                               {"SUBJECT", Fit::optional},
                                               {"DETAIL", Fit::cut}});
    const auto add = [&](const json::object& event) {
        const auto server =
            event.contains("server") ? std::string(split_once(text(event, "server"), '.').first) + '\\' : "";
        if (one_message)
            return table.add({clock_time(event), text(event, "event"), server + text(event, "queue"), recipients(event),
                              cause_first(event, "detail")});
        // A refusal has no id, so show the client's address instead.
        table.add({clock_time(event), text(event, "event"), text(event, event.at("id").is_null() ? "client_ip" : "id"),
                   recipients(event), sender(event), text(event, "subject"), cause_first(event, "detail")});
    };
    try {
        if (!print_list(call, {"GET", "events"}, add)) return 0;
        call.arguments.clear();
        table.print("No events.");
        if (const auto caller = fetch(call, {"GET", "caller"}); text(caller, "tracking") == "false")
            fmt::print(stderr, "waypost: tracking is off, so no new events are recorded\n");
    } catch (const CommandError&) {
        table.print("");  // the events up to the server that did not answer
        throw;
    }
    return 0;
}

int purge_tracking(Invocation& call) {
    const auto result = fetch(call, {"POST", "events/purge"});
    return print_result(call, result, "Erased the address from {}.\n", pluralize(number(result, "count"), "event"));
}

// The output is endless, so --json prints one value per line.
int trace(Invocation& call) {
    stream(call, {"GET", "trace"}, [&](const json::object& line) {
        const auto peer = text(line, "client_ip") + text(line, "host"), mark = text(line, "mark");
        if (!line.contains("conversation")) {
            fmt::print(stderr, "{}\n", text(line, "text"));
        } else if (call.as_json) {
            print_json(line);
        } else {
            fmt::print(
                "{} {} {}\n",
                paint(fmt::format("{} #{} {}", text(line, "time").substr(11, 12), text(line, "conversation"), peer),
                      Colour::dim),
                mark, paint(text(line, "text"), mark == "*" ? Colour::dim : Colour::none));
        }
        std::fflush(stdout);
    });
    return 0;
}

int route(Invocation& call) {
    const auto input = call.take("message"), output = call.take("output");
    if (input) attach_message(call, *input);
    std::error_code unknown;
    if (input && output && std::filesystem::equivalent(*input, *output, unknown))
        throw UsageError("--output would overwrite the message; name another file");
    if (output && !call.arguments.contains("message")) throw UsageError("--output needs --message");
    if (output) call.arguments["output"] = true;
    auto result = fetch(call, {"POST", "route"});
    // A draft that was copied from the running server's file has its data_dir too.
    if (const Path used = text(result, "config_file"); !call.server && std::filesystem::exists(used, unknown) &&
                                                       !std::filesystem::equivalent(used, call.config_file, unknown))
        result = fetch(call, {"POST", "route", true});
    for (std::size_t count = 0;
         auto& copy : output ? std::span<json::value>(result.at("copies").as_array()) : std::span<json::value>()) {
        Path file = *output;
        if (++count > 1)
            file.replace_filename(fmt::format("{}-{}{}", file.stem().string(), count, file.extension().string()));
        File(file, O_WRONLY | O_CREAT | O_TRUNC).write(from_base64(copy.at("message").as_string()));
        copy.as_object().erase("message");
        copy.as_object()["file"] = printable(file.string());
    }
    if (call.as_json) return answer_in_json(result);
    for (const auto& step : result.at("steps").as_array()) print_paragraph("- ", step.as_string());
    fmt::print("\n");
    TextTable table({{"RECIPIENT"}, {"QUEUE"}, {"PROBLEM", Fit::cut}});
    for (const auto& each : rows(result, "recipients"))
        table.add({text(each, "address"), text(each, "queue"), text(each, "error")});
    table.print("");
    if (!output) return 0;
    for (const auto& each : rows(result, "copies"))
        fmt::print("Wrote {}, as it would go to {}.\n", text(each, "file"), listed(each, "recipients"));
    if (rows(result, "copies").empty()) fmt::print("Nothing would leave, so no file was written.\n");
    return 0;
}

int look_up(Invocation& call) {
    const auto result = fetch(call, {"GET", "dns", true});
    const auto& hosts = result.at("hosts").as_array();
    if (call.as_json) return answer_in_json(result, hosts.empty() ? 1 : 0);
    for (const auto& query : rows(result, "queries"))
        print_paragraph(fmt::format("{:<6}", text(query, "type")),
                        fmt::format("{}: {}", text(query, "name"), text(query, "answer")),
                        query.at("ok").as_bool() ? Colour::dim : Colour::red);
    if (hosts.empty())
        throw CommandError(fmt::format("mail would {}: {}", result.at("permanent").as_bool() ? "bounce" : "wait",
                                       text(result, "error")));
    fmt::print("\nHosts, in the order in which they are tried:\n");
    for (const auto& host : hosts) fmt::print("  {}\n", printable(host.as_string()));
    return 0;
}

int probe(Invocation& call) {
    json::array steps;
    std::string host;
    bool ready = false;
    stream(call, {"GET", "probe", true}, [&](const json::object& step) {
        steps.push_back(step);
        ready |= text(step, "stage") == "ready";
        if (call.as_json) return;
        if (std::exchange(host, text(step, "host")) != text(step, "host"))
            fmt::print("{}\n", paint(host, Colour::bold));
        const bool ok = step.at("ok").as_bool();
        print_paragraph(fmt::format("  {:<8}{:<8}", text(step, "stage"), ok ? "ok" : "failed"), text(step, "detail"),
                        ok ? Colour::green : Colour::red);
        std::fflush(stdout);
    });
    if (call.as_json) print_json({{"ok", ready}, {"steps", steps}});
    if (!ready)
        throw CommandError(host.starts_with("directory ") || host.starts_with("milter ") ? host + " does not work"
                                                                                         : "no host would take mail");
    return 0;
}

int list_audit(Invocation& call) {
    TextTable table({{"TIME"}, {"USER"}, {"ACTION"}, {"DETAIL", Fit::cut}, {"RESULT", Fit::cut}});
    return print_table(call, {"GET", "audit"}, table, "No entries.", [&](const json::object& row) {
        table.add({clock_time(row), text(row, "user"), text(row, "action"), text(row, "detail"), text(row, "result")});
    });
}

int list_clients(Invocation& call) {
    for (const auto* only : {"unseen", "silent", "without_tls"})
        if (call.take(only) && !call.arguments.emplace("only", only).second)
            throw UsageError("give only one of --unseen, --silent and --without-tls");
    if (call.arguments.contains("only")) return list_devices(call);
    if (call.take("csv")) throw UsageError("--csv goes with --unseen, --silent or --without-tls");
    TextTable table({{"CLIENT"},
                     {"NAME"},
                     {"LOGIN"},
                     {"LAST SEEN"},
                     {"SENT", Fit::number},
                     {"REFUSED", Fit::number},
                     {"TLS"},
                     {"SENDERS", Fit::cut},
                     {"GREETING", Fit::optional},
                     {"LAST REFUSAL", Fit::cut}});
    return print_table(call, {"GET", "clients"}, table, "No client has been seen.", [&](const json::object& row) {
        std::vector<std::string> senders;
        for (const auto& each : row.at("senders").as_array())
            senders.push_back(each.as_string().empty() ? "<>" : printable(each.get_string()));
        const bool is_local = row.at("client_ip").is_null();
        table.add({text(row, is_local ? "listener" : "client_ip"), text(row, "name"), text(row, "user"),
                   relative(row, "last_seen"), text(row, "message_count"), text(row, "refusal_count"),
                   row.at("tls").is_null() && !is_local ? "none" : text(row, "tls"),
                   fmt::to_string(fmt::join(senders, " ")), text(row, "greeting"), text(row, "last_refusal")});
    });
}

}  // namespace waypost::cli
