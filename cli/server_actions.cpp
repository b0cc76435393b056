// The commands that run and reconfigure the server, and block, drain and set log levels.
#include "cli/actions.hpp"
#include "cli/all_servers.hpp"
#include "config/entries.hpp"
#include "server/privileges.hpp"
#include "server/server.hpp"

namespace waypost::cli {
namespace {

void print_warnings(const json::array& warnings) {
    for (const auto& warning : warnings) fmt::print(stderr, "waypost: warning: {}\n", printable(warning.as_string()));
}

void print_toml(const json::object& table, const std::string& prefix) {
    const auto is_tables = [](const json::value& value) {
        return value.is_array() && !value.get_array().empty() && value.get_array()[0].is_object();
    };
    for (const auto& [key, value] : table)
        if (!value.is_object() && !is_tables(value))
            fmt::print("{} = {}\n", std::string_view(key), config::toml_value(value));
    for (const auto& [key, value] : table) {
        const auto name = prefix + std::string(key);
        if (!value.is_object() && !is_tables(value)) continue;
        for (const auto& inner : value.is_object() ? json::array{value} : value.get_array()) {
            fmt::print(fmt::runtime(value.is_object() ? "\n[{}]\n" : "\n[[{}]]\n"), name);
            print_toml(inner.as_object(), name + '.');
        }
    }
}

}  // namespace

int serve(Invocation& call) {
    server::serve(call.config_file);
}

int check_config(Invocation& call) {
    const auto config = server::check_config_as_user(call.config_file);
    const auto warnings = json_list(config.warnings);
    if (call.as_json) return answer_in_json({{"file", printable(config.file.string())}, {"warnings", warnings}});
    print_warnings(warnings);
    fmt::print("{} is valid.\n", printable(call.config_file.string()));
    return 0;
}

int show_config(Invocation& call) {
    const auto described = call.server ? fetch(call, {"GET", "config"})
                                       : config::load_config(call.config_file, config::KeyLoading::skip).described;
    if (call.as_json) return answer_in_json(described);
    print_toml(described, "");
    return 0;
}

int reload(Invocation& call) {
    json::array results;
    const bool everywhere = call.take("all_servers").has_value();
    const auto send = [&] {
        auto& result = results.emplace_back(fetch(call, {"POST", "config/reload"})).as_object();
        if (everywhere) result["server"] = *call.server;
        if (call.as_json) return;
        print_warnings(result.at("warnings").as_array());
        fmt::print("Reloaded {}{}.\n", text(result, "file"), everywhere ? " on " + *call.server : "");
    };
    if (!everywhere) send();
    const int code = !everywhere || on_each_server(call, send) ? 0 : 1;
    return call.as_json ? answer_in_json(everywhere ? json::value(results) : results.front(), code) : code;
}

// Packages call this after changing /etc/aliases. A stopped server reads the file when it starts.
int newaliases(Invocation& call) {
    const auto in_use = exists(call.config_file) ? fetch_if_running(call, {"GET", "config"}) : std::nullopt;
    if (!in_use && exists(call.config_file)) {
        try {
            config::load_config(call.config_file, config::KeyLoading::skip);
        } catch (const config::ConfigError& failure) {  // no exit code, which would fail that package's installation
            fmt::print(stderr, "waypost: warning: the server will not start: {}\n", printable(failure.what()));
        }
    }
    if (!in_use || text(*in_use, "aliases_file").empty()) return 0;
    print_warnings(fetch(call, {"POST", "config/reload"}).at("warnings").as_array());
    return 0;
}

int preview(Invocation& call) {
    const Path file = absolute(Path(*call.take("file")));
    config::load_config(file, config::KeyLoading::skip);  // reports an unreadable file as a ConfigError
    call.arguments = {{"file", printable(file.string())}, {"text", read_file(file)}};
    TextTable table({{"FROM"}, {"TO"}, {"MESSAGES", Fit::number}, {"WHEN"}});
    const auto add = [&](const json::object& move) {
        table.add({text(move, "from_queue"), move.at("to_queue").is_null() ? "(would fail)" : text(move, "to_queue"),
                   text(move, "message_count"), move.at("suspended").as_bool() ? "once resumed" : "at the reload"});
    };
    return print_table(call, {"POST", "config/preview"}, table, "No queued mail would move.", add);
}

int block(Invocation& call) {
    if (call.arguments.empty() || text(call.arguments, "target") == "list") {
        call.arguments.clear();
        TextTable table({{"TARGET"}, {"BY"}, {"SINCE"}, {"REASON", Fit::cut}});
        return print_table(call, {"GET", "blocks"}, table, "Nothing is blocked.", [&](const json::object& row) {
            table.add({text(row, "target"), text(row, "by"), relative(row, "at"), text(row, "reason")});
        });
    }
    const auto result = fetch(call, {"POST", "blocks"});
    if (call.as_json) return answer_in_json(result);
    fmt::print(fmt::runtime(call.arguments.contains("dry_run") ? "Would block {} and suspend {}.\n"
                                                               : "Blocked {} and suspended {}.\n"),
               text(result, "kind") + ' ' + text(result, "target"), pluralize(number(result, "count"), "message"));
    print_reach(result);
    return 0;
}

int unblock(Invocation& call) {
    const auto result = fetch(call, {"DELETE", "blocks"});
    if (!call.as_json) print_reach(result);
    return print_result(call, result, "Unblocked {}. Its mail stays suspended until you resume or remove it.\n",
                        text(result, "target"));
}

int drain(Invocation& call) {
    if (call.take("cancel")) {
        if (!call.arguments.empty()) throw UsageError("--cancel takes no other option");
        const auto result = fetch(call, {"DELETE", "drain"});
        return print_result(call, result, "The server takes mail again.\n");
    }
    const auto left = [](const json::object& report) {
        return pluralize(number(report, "message_count"), "message") + " left";
    };
    const auto result = fetch_with_progress(call, {"POST", "drain"}, left);
    const bool drained = result.at("drained").as_bool();
    if (call.as_json) return answer_in_json(result, drained ? 0 : 1);
    if (!result.at("held").as_array().empty()) print_digest(result.at("held").as_array(), "cause");
    if (const auto files = number(result, "files"); files > 0)
        fmt::print("{} from sendmail or pickup could not be queued; `waypost status` shows why.\n",
                   pluralize(files, "file"));
    if (const auto failed = number(result, "failed"); failed > 0)
        fmt::print("Meanwhile {} failed; `waypost message list --queue Removed` shows which.\n",
                   pluralize(failed, "recipient"));
    for (const auto& copies : rows(result, "copies"))
        fmt::print("It holds shadow copies of {} of {}: {}.\n", pluralize(number(copies, "message_count"), "message"),
                   text(copies, "server"), text(copies, "reason"));
    const auto* afterwards = "The server takes no mail until it is restarted or `waypost drain --cancel` is run.";
    if (!drained)
        throw CommandError(fmt::format("not drained: {}{}. {}", left(result),
                                       number(result, "sessions") > 0         ? ", and a client is still sending"
                                       : number(result, "message_count") == 0 ? ", but the copies here are still needed"
                                                                              : "",
                                       afterwards));
    fmt::print("{}. {}\n", rows(result, "copies").empty() ? "Nothing is left" : "It is safe to stop", afterwards);
    return 0;
}

int log_level(Invocation& call) {
    if (call.arguments.size() == 1) {
        const auto level = *call.take("component");
        call.arguments["level"] = level;
    }
    TextTable table({{"COMPONENT"}, {"LEVEL"}});
    return print_table(call, {call.arguments.empty() ? "GET" : "POST", "log-levels"}, table, "",
                       [&](const json::object& row) { table.add({text(row, "component"), text(row, "level")}); });
}

}  // namespace waypost::cli
