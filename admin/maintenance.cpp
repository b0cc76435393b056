// Commands for the server as a whole.
#include "admin/handlers.hpp"
#include "lib/auth/users_file.hpp"
#include "receive/directory_login.hpp"

namespace waypost::admin {
namespace {

std::string block_target(const ApiCall& call) {
    const std::string written(trim(call.text("target")));
    if (const auto network = IpNetwork::parse(written)) return network->text();
    // A mistyped IP address must not become a block on a login that does not exist.
    if (written.find_first_not_of("0123456789./") == std::string::npos ||
        written.find_first_of(":/") != std::string::npos || printable(written) != written)
        throw ApiError(400, fmt::format("'{}' is no IP address, network or login", printable(written)));
    return fold_case(written);
}

// A directory entry has several names, but queued mail records only its login.
Result<std::vector<std::string>> directory_logins(const ApiCall& call, const receive::ClientBlock& block) {
    const auto& auth = call.config().receive.auth;
    if (!auth.directory || IpNetwork::parse(block.target)) return std::vector<std::string>();
    return receive::logins_named(auth, without_domain(block.target));
}

std::size_t suspend_mail_of(ApiCall& call, const receive::ClientBlock& block, std::span<const std::string> logins) {
    const auto& view = storage::message_view();
    const std::string_view field = IpNetwork::parse(block.target) ? "client_ip" : "user";
    const queues::OperatorCommand command{
        .by = call.user(),
        .reason =
            fmt::format("{} is blocked{}{}", block.target, block.order.reason.empty() ? "" : ": ", block.order.reason),
        .dry_run = call.flag("dry_run")};
    QueueOverview overview(call);
    std::size_t count = 0;
    for (const auto& group : overview.reader().digest({}, *find_field(view.fields(), field))) {
        const auto source = text_of(group, "value");
        if (block.covers(source, source) || std::ranges::count(logins, source) != 0)
            count += static_cast<std::size_t>(
                apply_to_all(call, overview, {.filter = view.where(field, source)}, command).solutions.count);
    }
    return count;
}

}  // namespace

void reload(ApiCall& call) {
    const auto warnings = call.server().reload();
    call.answer({{"file", printable(call.server().config()->file.string())}, {"warnings", json_list(warnings)}});
}

void list_blocks(ApiCall& call) {
    for (const auto& [target, order] : QueueOverview(call).blocks()) {
        auto row = storage::to_json(order).as_object();
        row["target"] = target;
        call.emit(std::move(row));
    }
}

void block(ApiCall& call) {
    ServerControl& server = call.server();
    const receive::ClientBlock block{block_target(call),
                                     {call.user(), call.now(), printable(call.find("reason").value_or(""), 1_KB)}};
    if (!call.flag("dry_run")) {
        value_or_throw(server.set_block(block.target, block.order), 500);
        // Wait for blocked sessions to close: one may be committing a last message, which must be suspended too.
        for (const auto deadline = Steady::now() + 5s;
             server.sessions().has_blocked_sessions() && Steady::now() < deadline;)
            std::this_thread::sleep_for(10ms);
    }
    const auto logins = directory_logins(call, block);
    const auto count = suspend_mail_of(call, block, logins ? std::span(*logins) : std::span<const std::string>());
    if (!logins)
        throw ApiError(503, fmt::format("{} is blocked, but the directory did not say whose name it is, so its mail "
                                        "may still leave; repeat the command: {}",
                                        block.target, logins.error().text));
    call.outcome = pluralize(count, "message") + " suspended";
    call.answer(
        {{"target", block.target}, {"kind", IpNetwork::parse(block.target) ? "client" : "login"}, {"count", count}});
}

void unblock(ApiCall& call) {
    ServerControl& server = call.server();
    const auto target = block_target(call);
    if (std::ranges::count(QueueOverview(call).blocks(), target, &receive::ClientBlock::target) == 0)
        throw ApiError(404, fmt::format("{} is not blocked; `waypost block` lists what is", target));
    value_or_throw(server.set_block(target, std::nullopt), 500);
    call.answer({{"target", target}});
}

void list_log_levels(ApiCall& call) {
    call.server();
    for (const auto name : names_of(log::Component{}))
        call.emit({{"component", name}, {"level", name_of(log::level_of(*named<log::Component>(name)))}});
}

void set_log_level(ApiCall& call) {
    call.server();
    const auto components = names_of(log::Component{});
    const auto level = named<log::Level>(lower(call.text("level")));
    if (!level)
        throw ApiError(400, fmt::format("the level must be one of {}", fmt::join(names_of(log::Level{}), ", ")));
    const auto chosen = lower(call.find("component").value_or("all"));
    if (chosen != "all" && !named<log::Component>(chosen))
        throw ApiError(400, fmt::format("the component must be all, or one of {}", fmt::join(components, ", ")));
    for (const auto name : components)
        if (chosen == "all" || chosen == name) log::set_level(*named<log::Component>(name), *level);
    list_log_levels(call);
}

}  // namespace waypost::admin
