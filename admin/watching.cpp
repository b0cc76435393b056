// Routes that the console needs and that have no CLI command.
#include "admin/handlers.hpp"
#include "monitor/monitor.hpp"
#include "storage/tracking/segment.hpp"

namespace waypost::admin {
namespace {

json::array described(std::span<const FilterField> fields) {
    constexpr auto types = words("text", "number", "time", "list");
    json::array all;
    for (const auto& field : fields)
        all.push_back({{"name", field.name},
                       {"type", types.at(static_cast<std::size_t>(field.type))},
                       {"values", json_list(field.values)}});
    return all;
}

json::value in_seconds(std::optional<Duration> duration) {
    return duration ? json::value(std::chrono::duration<double>(*duration).count()) : json::value();
}

}  // namespace

void flow(ApiCall& call) {
    const auto window = parse_duration(call.find("window").value_or("5m"));
    if (!window || *window < 1min || *window > monitor::FlowHistory::longest)
        throw ApiError(400, "window must be from 1m to 24h");
    for (const auto& point : call.server().monitor().flow(*window, call.now()))
        call.emit({{"time", rfc3339(point.time)},
                   {"received", point.received},
                   {"refused", point.refused},
                   {"delivered", point.delivered},
                   {"deferred", point.deferred},
                   {"failed", point.failed},
                   {"queued", point.queued},
                   {"mean_delay", in_seconds(point.mean_delay)},
                   {"longest_delay", in_seconds(point.longest_delay)},
                   {"follows_gap", point.follows_gap}});
}

void list_alerts(ApiCall& call) {
    for (const auto& alert : call.server().monitor().alerts()) call.emit(alert.to_json());
}

void list_fields(ApiCall& call) {
    call.answer({{"queues", described(QueueOverview::queue_fields())},
                 {"messages", described(storage::message_view().fields())},
                 {"events", described(storage::event_view().fields())},
                 {"clients", described(storage::client_view().fields())}});
}

void filter_for_text(ApiCall& call) {
    call.answer({{"filter", search_text_of(call).filter_text()}});
}

void count_matches(ApiCall& call) {
    const auto kind = call.text("of");
    QueueOverview overview(call);
    std::int64_t count = 0;
    const auto add_one = [&](const Row&) { return ++count > 0; };
    if (kind == "queues") {
        select_queues(overview, {call.filter(QueueOverview::queue_fields())}, add_one);
    } else if (kind == "clients") {
        storage::search_clients(call.config().folder.clients(), {call.filter(storage::client_view().fields())},
                                add_one);
    } else if (kind == "devices" || kind == "logins" || kind == "aliases") {
        count = std::ssize(call.ask(kind == "devices"  ? list_devices
                                    : kind == "logins" ? list_logins
                                                       : list_aliases,
                                    call.arguments())
                               .as_array());
    } else if (kind != "messages") {
        throw ApiError(400, "of must be messages, queues, clients, devices, logins or aliases");
    } else if (const auto scope = overview.scope(); call.find("filter")) {
        count = overview.reader().totals(scope).count;
    } else if (!scope.queue.empty()) {
        count = overview.queue(scope.queue).totals.count;
    } else {
        for (const auto* queue : overview.listed()) count += queue->totals.count;
    }
    call.answer({{"count", count}});
}

void show_caller(ApiCall& call) {
    json::array servers;
    for (const auto& server : call.config().organization.topology.servers) servers.emplace_back(server.name);
    call.answer({{"user", call.user()},
                 {"role", text_or_null(call.role ? name_of(*call.role) : "")},
                 {"hostname", call.config().hostname},
                 {"server", call.config().organization.topology.server},
                 {"servers", std::move(servers)},
                 {"tracking", call.config().tracking.enabled},
                 {"has_domains", !call.config().queues.categorizer.directory->domains().empty()},
                 {"today", rfc3339(storage::local_day(call.now())).substr(0, 10)},
                 {"time", rfc3339(call.now())}});
}

}  // namespace waypost::admin
