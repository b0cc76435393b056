#include "admin/api.hpp"

#include <fstream>
#include <ranges>

#include "admin/handlers.hpp"
#include "admin/remote.hpp"
#include "lib/base/memory_budget.hpp"

namespace waypost::admin {
namespace {

constexpr std::string_view api_root = "/api/v1/";

struct ApiRoute {
    std::string method;
    std::string path;    // a trailing * matches the argument `id`, which may contain slashes
    std::string action;  // the name in the audit log; empty if the route is not audited
    std::string arguments;
    std::function<void(ApiCall&)> handler;
};

// A viewer may use only GET routes, except audited ones (message content), `config`, and those that log in elsewhere.
// The help desk may also change devices, within limits that admin/entries/changes.cpp checks.
// No token may preview a configuration: that reads any file or variable that the text names, so it needs local access.
bool permits(Role role, const ApiRoute& route) {
    using enum Role;
    if (route.path == "caller") return true;
    if (role == sender) return route.action == "message send";
    if (role == operator_) return route.path != "config/preview";
    if (role == helpdesk && (route.path.starts_with("devices") || route.path == "changes/undo")) return true;
    return route.method == "GET" && route.action.empty() &&
           std::ranges::count(words("config", "probe", "doctor"), route.path) == 0;
}

const std::vector<ApiRoute>& all_routes();

void list_routes(ApiCall& call) {
    for (const auto& route : all_routes()) {
        json::array roles;
        for (const auto role : names_of(Role{}))
            if (permits(*named<Role>(role), route)) roles.emplace_back(role);
        call.emit({{"method", route.method},
                   {"path", route.path},
                   {"arguments", json_list(split(route.arguments, ' '))},
                   {"roles", std::move(roles)}});
    }
}

std::vector<ApiRoute> make_routes() {
    using queues::Verb;
    const std::string listing = "filter sort limit";
    std::vector<ApiRoute> routes{
        {"GET", "status", "", "", status},
        {"GET", "metrics", "", "", metrics},
        {"GET", "flow", "", "window", flow},
        {"GET", "alerts", "", "", list_alerts},
        {"GET", "fields", "", "", list_fields},
        {"GET", "filter", "", "text", filter_for_text},
        {"GET", "count", "", "of filter queue text only", count_matches},
        {"GET", "caller", "", "", show_caller},
        {"GET", "routes", "", "", list_routes},
        {"GET", "queues", "", listing, list_queues},
        {"GET", "queues/*", "", "", show_queue},
        {"GET", "digest", "", "by queue filter limit", digest},
        {"GET", "messages", "", listing + " queue", list_messages},
        {"GET", "messages/*", "", "", show_message},
        {"GET", "headers", "", "id", show_headers},
        {"POST", "messages", "message send", "from to message subject text idempotency_key", send_message},
        {"POST", "messages/import", "import queue", "message identity suspend", import_message},
        {"POST", "messages/export", "message export", "ids if_present filter queue dry_run", export_messages},
        {"GET", "events", "", listing + " id text", track},
        {"POST", "events/purge", "track purge", "address", purge_tracking},
        {"GET", "audit", "", listing, list_audit},
        {"GET", "clients", "", listing, list_clients},
        {"GET", "why", "", "text limit", why},
        {"GET", "trace", "trace", "filter limit", trace},
        {"GET", "route", "", "address size from client listener greeting login", route},
        {"POST", "route", "", "address size from client listener greeting login message output", route},
        {"GET", "topology", "", "", topology},
        {"POST", "topology/ignore", "topology ignore", "name", ignore_in_topology},
        {"POST", "takeover", "takeover", "name", take_over},
        {"GET", "folders", "", "", list_folders},
        {"GET", "folders/show", "", "path", show_folder},
        {"POST", "folders/create", "folder create", "path address description permission replica", create_folder},
        {"POST", "folders/rename", "folder rename", "path name", rename_folder},
        {"POST", "folders/move", "folder move", "path parent", move_folder},
        {"POST", "folders/set", "folder set", "path address no_address description permission inherit", set_folder},
        {"POST", "folders/remove", "folder remove", "path recursive", remove_folder},
        {"POST", "folders/replica/add", "folder replica add", "path replica recursive", add_replica},
        {"POST", "folders/replica/remove", "folder replica remove", "path replica recursive", remove_replica},
        {"GET", "folders/status", "", "path", folder_status},
        {"POST", "folders/sync", "folder sync", "", sync_folders},
        {"GET", "folders/item/list", "", "path versions deleted", list_items},
        {"GET", "folders/item/show", "folder item show", "path id item_version", show_item},
        {"POST", "folders/item/post", "folder item post", "path message", post_item},
        {"POST", "folders/item/replace", "folder item replace", "path id message", replace_item},
        {"POST", "folders/item/remove", "folder item remove", "path ids", remove_items},
        {"POST", "folders/item/restore", "folder item restore", "path ids", restore_items},
        {"GET", "dns", "", "domain", look_up},
        {"GET", "probe", "", "target", probe},
        {"GET", "config", "", "", [](ApiCall& call) { call.answer(call.config().described); }},
        {"POST", "config/preview", "", "text file", preview},
        {"POST", "config/reload", "config reload", "", reload},
        {"POST", "config/export", "config export", "", export_entries},
        {"GET", "doctor", "", "", doctor},
        {"GET", "report", "", "by since until limit", show_report},
        {"GET", "devices", "", listing + " text only", list_devices},
        {"POST", "devices/import", "client import", "file recipients version dry_run", import_devices},
        {"GET", "logins", "", listing + " text", list_logins},
        {"GET", "aliases", "", listing + " text", list_aliases},
        {"GET", "changes", "", "limit", list_changes},
        {"POST", "changes/undo", "change undo", "change dry_run", undo_change},
        {"GET", "blocks", "", "", list_blocks},
        {"POST", "blocks", "block", "target reason dry_run", block},
        {"DELETE", "blocks", "unblock", "target", unblock},
        {"POST", "drain", "drain", "to timeout progress", drain},
        {"DELETE", "drain", "drain cancel", "", cancel_drain},
        {"GET", "log-levels", "", "", list_log_levels},
        {"POST", "log-levels", "log level", "component level", set_log_level},
    };
    const auto add_entry_routes = [&](storage::EntryKind kind, const std::string& path, const std::string& noun,
                                      const std::string& fields) {
        routes.push_back(
            {"POST", path, noun + " add", "name dry_run " + fields, [kind](ApiCall& call) { add_entry(call, kind); }});
        routes.push_back({"POST", path + "/set", noun + " set", "name version rename dry_run " + fields,
                          [kind](ApiCall& call) { set_entry(call, kind); }});
        routes.push_back({"DELETE", path, noun + " remove", "name version dry_run",
                          [kind](ApiCall& call) { remove_entry(call, kind); }});
    };
    add_entry_routes(storage::EntryKind::client, "devices", "client",
                     "addresses description owner recipients senders message_size");
    add_entry_routes(storage::EntryKind::login, "logins", "user", "password recipients senders");
    add_entry_routes(storage::EntryKind::alias, "aliases", "alias", "forward_to");
    for (const auto name : names_of(Verb{})) {
        const Verb verb = *named<Verb>(name);
        routes.push_back({"POST", fmt::format("messages/{}", name), fmt::format("message {}", name),
                          "ids if_present filter queue dry_run reason ndr purge hold connector progress recipient "
                          "parts if_restorable",
                          [verb](ApiCall& call) { command_messages(call, verb); }});
        if (verb > Verb::resubmit) continue;
        routes.push_back({"POST", fmt::format("queues/{}", name), fmt::format("queue {}", name),
                          "ids filter dry_run reason undo", [verb](ApiCall& call) { command_queues(call, verb); }});
    }
    return routes;
}

const std::vector<ApiRoute>& all_routes() {
    static const auto routes = make_routes();
    return routes;
}

const ApiRoute& route_for(const HttpRequest& request) {
    const auto& routes = all_routes();
    const auto found = std::ranges::find_if(routes, [&](const ApiRoute& route) {
        const auto whole = std::string(api_root) + route.path;
        return route.method == request.method &&
               (whole.ends_with('*') ? request.path.starts_with(split_once(whole, '*').first) : request.path == whole);
    });
    if (found == routes.end())
        throw ApiError(404, fmt::format("there is no route {} {}", request.method, printable(request.path)));
    return *found;
}

// Rejects unknown arguments, because a misspelt one, such as `dry_run`, could widen a command.
Arguments arguments_of(const HttpRequest& request, const ApiRoute& route) {
    auto arguments = value_or_throw(parse_arguments(request.body), 400);
    for (const auto& [name, value] : request.query) {
        if (!is_utf8(value)) throw ApiError(400, fmt::format("{} is not valid UTF-8", printable(name)));
        arguments[name] = {.text = value};
    }
    auto known = split(route.arguments, ' ');
    known.emplace_back("server");
    for (const auto& [name, value] : arguments)
        if (std::ranges::count(known, std::string_view(name)) == 0)
            throw ApiError(400, fmt::format("there is no argument '{}'{}", printable(name), suggestion(name, known)));
    if (request.headers.contains("idempotency-key") && route.action == "message send") {
        // Headers are not forwarded to the other server.
        if (arguments.contains("server")) throw ApiError(400, "with server, give the key as idempotency_key");
        arguments["idempotency_key"] = {.text = std::string(request.header("idempotency-key"))};
    }
    if (route.path.ends_with('*'))
        arguments["id"] = {.text = printable(request.path.substr(api_root.size() + route.path.size() - 1))};
    return arguments;
}

std::string detail_of(const ApiCall& call, const ApiRoute& route) {
    constexpr std::size_t max_size = 64_KB;
    // Keep addresses and content out of the audit log.
    if (route.action == "track purge" || route.action == "message send") return "";
    std::vector<std::string> parts;
    for (const auto& [name, value] : call.arguments())
        if (std::ranges::count(words("progress", "message", "password", "file"), name) == 0)
            parts.push_back(fmt::format("{}={}", name, fmt::join(value.items() | std::views::take(max_size), ",")));
    if (!call.audited_ids().empty()) parts.push_back(fmt::format("found={}", fmt::join(call.audited_ids(), ",")));
    return printable(fmt::format("{}", fmt::join(parts, " ")), max_size);
}

ApiError as_api_error(const std::exception& failure) {
    if (const auto* own = dynamic_cast<const ApiError*>(&failure)) return *own;
    const bool is_mistake = dynamic_cast<const config::ConfigError*>(&failure) != nullptr ||
                            dynamic_cast<const std::invalid_argument*>(&failure) != nullptr;
    return {is_mistake ? 400U : 500U, failure.what()};
}

}  // namespace

// /proc/PID/loginuid keeps the original login across sudo and su.
std::string login_of(const UnixPeer& peer) {
    constexpr auto unset = static_cast<uid_t>(-1);
    uid_t login = unset;
    if (!(std::ifstream(fmt::format("/proc/{}/loginuid", peer.process)) >> login)) login = unset;
    if (login == unset || login == peer.user) return user_name(peer.user);
    return fmt::format("{} (as {})", user_name(login), user_name(peer.user));
}

Api::Api(ServerControl& control) : control_(&control), audit_(control.config()->folder.audit()) {}

Api::Api(std::shared_ptr<const config::Config> offline_config)
    : offline_(std::move(offline_config)), audit_(offline_->folder.audit()) {}

void Api::handle(std::optional<Role> role, HttpRequest& request, const UnixPeer& peer, HttpResponse& response) {
    log::debug(log::admin, "{} {} from process {}", request.method, request.path, peer.process);
    handle_for(request, {login_of(peer), role}, response);
}

void Api::handle_for(HttpRequest& request, const Caller& caller, HttpResponse& response) {
    std::optional<ApiCall> call;
    const ApiRoute* audited = nullptr;
    try {
        const ApiRoute& route = route_for(request);
        if (caller.role && !permits(*caller.role, route)) {
            if (!route.action.empty()) audit(caller.user, route.action, "", "refused");
            throw ApiError(403,
                           fmt::format("the role {} may not {} {}", name_of(*caller.role), route.method, route.path));
        }
        call.emplace(config(), control_, caller.user, arguments_of(request, route), response);
        call->role = caller.role;
        if (const auto* server = other_server(*call)) return forward(*call, *server, request, response);
        release_buffer(request.body);  // it may be a whole message
        if (!route.action.empty() && !call->flag("dry_run")) audited = &route;
        if (audited != nullptr && control_ != nullptr) {
            call->on_start = [&] { audit(call->user(), audited->action, detail_of(*call, *audited), "started"); };
        }
        route.handler(*call);
    } catch (const std::exception& failure) {
        const auto error = as_api_error(failure);
        if (!call) call.emplace(config(), control_, "", Arguments(), response);
        if (error.status == 503 && (control_ == nullptr || request.path.ends_with("/messages"))) audited = nullptr;
        call->outcome = fmt::format("failed: {}", error.what());
        const Row body{{"error", is_utf8(error.what()) ? error.what() : printable(error.what())}};
        if (call->has_begun()) {
            call->emit(body);
        } else {
            call->answer(body, error.status);
        }
    }
    if (audited != nullptr) audit(call->user(), audited->action, detail_of(*call, *audited), call->outcome);
    call->finish();
}

// A failed write is only logged: a full disk must not block the command that would free space.
void Api::audit(std::string_view user, std::string_view action, std::string_view detail, std::string_view outcome) {
    log::info(log::admin, "{} by {}{}{}: {}", action, user, detail.empty() ? "" : ", ", printable(detail, 1_KB),
              printable(outcome, 1_KB));
    try {
        audit_.add(wall_clock(), user, action, detail, outcome);
    } catch (const std::system_error& failure) {
        log::error(log::admin, "the audit log cannot be written: {}", failure.what());
    }
}

void Api::reload_on_signal() {
    std::string outcome = "done";
    try {
        control_->reload();
    } catch (const config::ConfigError& failure) {
        outcome = fmt::format("failed: {}", failure.what());
        log::error(log::server, "the old configuration stays in use: {}", failure.what());
    }
    audit("SIGHUP", "config reload", "", outcome);
}

void Api::clean_audit_log() {
    try {
        audit_.remove_before(wall_clock() - config()->audit_keep);
    } catch (const std::system_error& failure) {
        log::warning(log::admin, "old audit logs were not removed: {}", failure.what());
    }
}

}  // namespace waypost::admin
