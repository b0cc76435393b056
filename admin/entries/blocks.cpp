// Blocks of clients and logins. The queue database has those in force, so that a block works even if no other file can
// be written. The managed entries carry them to the other servers, and make an undo possible.
#include "admin/entries/changes.hpp"
#include "admin/entries/written_addresses.hpp"
#include "admin/handlers.hpp"
#include "lib/auth/users_file.hpp"
#include "receive/directory_login.hpp"

namespace waypost::admin {
namespace {

std::string block_target(const ApiCall& call) {
    const std::string written(trim(call.text("target")));
    if (const auto network = IpNetwork::parse(written)) return network->text();
    if (const auto ranges = parse_written_addresses(written)) {
        if (const auto networks = IpNetwork::covering(ranges->front()); ranges->size() == 1 && networks.size() == 1)
            return networks.front().text();
        throw ApiError(400, "a block is for one address or one network, such as 192.0.2.0/28; make one for each");
    }
    // A mistyped IP address must not become a block on a login that does not exist.
    if (written.find_first_not_of("0123456789./-,;* ") == std::string::npos ||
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

json::object block_value(const Suspension& order) {
    json::object value{{"by", order.by}, {"at", rfc3339(order.at)}};
    if (!order.reason.empty()) value["reason"] = order.reason;
    return value;
}

// A blocked session may be committing a last message, which must be suspended too.
void await_blocked_sessions(ServerControl& server) {
    for (const auto deadline = Steady::now() + 5s;
         server.sessions().has_blocked_sessions() && Steady::now() < deadline;)
        std::this_thread::sleep_for(10ms);
}

// Returns the id of the change, or a warning.
json::object record_block(ApiCall& call, const std::string& target, const json::object& value) {
    try {
        return change_entries(
            call, [&](const auto&) { return std::vector<EntryEdit>{{{storage::EntryKind::block, target}, value}}; });
    } catch (const std::system_error& failure) {
        if (value.empty()) throw;
        return {{"change", nullptr},
                {"pending_servers", json::array()},
                {"warnings",
                 json::array{fmt::format("it holds on this server alone until the next start: {}", failure.what())}}};
    }
}

}  // namespace

void adopt_blocks(const storage::EntryFile& file, const std::vector<receive::ClientBlock>& in_force) {
    if (in_force.empty()) return;
    file.update([&](storage::ManagedEntries& entries) {
        for (const auto& [target, order] : in_force)
            if (const auto known = entries.all().find({storage::EntryKind::block, target});
                known == entries.all().end() || known->second.change.time < order.at)
                entries.set({storage::EntryKind::block, target}, block_value(order),
                            storage::EntryChange::by(order.by, order.at));
    });
}

void enforce_blocks(ServerControl& server) {
    const auto config = server.config();
    const auto entries = config->entry_file->read();
    const auto in_force = server.blocks();
    for (const auto& [key, entry] : entries->all()) {
        if (key.first != storage::EntryKind::block) continue;
        const auto own = std::ranges::find(in_force, key.second, &receive::ClientBlock::target);
        if (own == in_force.end() ? entry.value.empty()
                                  : own->order.at > entry.change.time || block_value(own->order) == entry.value)
            continue;
        const JsonFields fields(entry.value);
        const receive::ClientBlock block{
            key.second, {fields.text("by"), parse_time(fields.text("at")).value_or(Time()), fields.text("reason")}};
        value_or_throw(server.set_block(block.target, entry.value.empty() ? std::nullopt : std::optional(block.order)),
                       500);
        if (entry.value.empty()) continue;
        await_blocked_sessions(server);
        BufferedResponse unused;
        ApiCall call(config, &server, block.order.by, {}, unused);
        const auto logins = directory_logins(call, block);
        suspend_mail_of(call, block, logins ? std::span(*logins) : std::span<const std::string>());
    }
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
    json::object answer;
    if (!call.flag("dry_run")) {
        value_or_throw(server.set_block(block.target, block.order), 500);
        await_blocked_sessions(server);
    }
    const auto logins = directory_logins(call, block);
    const auto count = suspend_mail_of(call, block, logins ? std::span(*logins) : std::span<const std::string>());
    if (!call.flag("dry_run")) answer = record_block(call, block.target, block_value(block.order));
    if (!logins)
        throw ApiError(503, fmt::format("{} is blocked, but the directory did not say whose name it is, so its mail "
                                        "may still leave; repeat the command: {}",
                                        block.target, logins.error().text));
    call.outcome = pluralize(count, "message") + " suspended";
    answer.insert(
        {{"target", block.target}, {"kind", IpNetwork::parse(block.target) ? "client" : "login"}, {"count", count}});
    call.answer(answer);
}

void unblock(ApiCall& call) {
    ServerControl& server = call.server();
    const auto target = block_target(call);
    if (std::ranges::count(QueueOverview(call).blocks(), target, &receive::ClientBlock::target) == 0)
        throw ApiError(404, fmt::format("{} is not blocked; `waypost block` lists what is", target));
    auto answer = record_block(call, target, {});
    value_or_throw(server.set_block(target, std::nullopt), 500);
    answer["target"] = target;
    call.answer(answer);
}

}  // namespace waypost::admin
