// API handlers for what has happened: tracking events, the audit log and the list of clients.
#include "admin/audit_log.hpp"
#include "admin/handlers.hpp"
#include "admin/remote.hpp"

namespace waypost::admin {

storage::TrackingReader read_tracking(const ApiCall& call) {
    if (call.control() != nullptr) call.control()->tracker().flush();
    return {call.config().folder.tracking(), call.config().tracking, call.now()};
}

namespace {

// Like `why`, a search by text covers the whole organisation.
void track_text(ApiCall& call) {
    const auto& view = storage::event_view();
    const auto& topology = call.config().organization.topology;
    const auto wanted = search_text_of(call);
    auto search = call.search(view.fields());
    search.filter = {.operands = {std::move(search.filter), wanted.filter(view)}};
    const auto show = [&](Row event) {
        if (!topology.is_alone()) event.emplace("server", topology.server);
        put_first(wanted, event);
        return call.emit(std::move(event));
    };
    auto others = search_other_servers(call, "events");
    if (others.empty()) return read_tracking(call).search(search, show);

    storage::TempTable all(view.fields());
    read_tracking(call).search(search, [&](const Row& event) {
        all.add(event);
        return true;
    });
    for (auto& [server, events] : others)
        for (const auto& event : events ? std::span(*events) : std::span<Row>()) all.add(event);
    if (search.sort.empty()) search.sort = {{*find_field(view.fields(), "time")}};
    all.select({.sort = search.sort, .limit = search.limit}, show);
    for (const auto& [server, events] : others)
        if (!events) throw ApiError(502, fmt::format("{} could not be asked: {}", server, events.error().text));
}

}  // namespace

void track(ApiCall& call) {
    if (call.find("text")) return track_text(call);
    const auto& view = storage::event_view();
    auto search = call.search(view.fields());
    const auto id = call.find("id");
    const auto& topology = call.config().organization.topology;
    const bool narrowed = call.find("filter") || search.limit == 0;
    if (id) search.filter = {.operands = {search.filter, view.where("id", message_id_in(*id))}};
    std::map<std::string, NextServer> onward;
    read_tracking(call).search(search, [&](Row event) {
        if (const auto next = next_server_in(call, text_of(event, "detail"));
            next && id && !narrowed && search.limit == SIZE_MAX)
            onward.emplace(next->id, *next);
        if (!topology.is_alone()) event["server"] = topology.server;
        return call.emit(std::move(event));
    });
    for (const auto& [there, next] : onward) {
        const auto events = rows_from(call, next, "events", "id");
        if (!events)
            throw ApiError(502, fmt::format("the rest is on {}, as {}, which cannot be asked: {}", next.server, there,
                                            events.error().text));
        for (const auto& event : *events) call.emit(event);
    }
    if (id && !narrowed && !call.has_begun())
        throw ApiError(404, fmt::format("tracking {}has no message {}",
                                        call.config().tracking.enabled ? "" : "is off, and ", printable(*id)));
}

void purge_tracking(ApiCall& call) {
    const auto address = Address::parse(trim(call.text("address")));
    if (!address) throw ApiError(400, "that is not a mail address");
    const auto count = call.server().tracker().purge(address->text());
    call.server().clients().purge(address->text());
    call.server().totals().purge(address->text());
    call.outcome = pluralize(count, "event");
    call.answer({{"count", count}});
}

void list_audit(ApiCall& call) {
    const AuditLog audit(call.config().folder.audit());
    audit.search(call.now() - call.config().audit_keep, call.search(AuditLog::fields()), call.rows());
}

void list_clients(ApiCall& call) {
    const auto search = call.search(storage::client_view().fields());
    if (call.control() != nullptr) call.control()->clients();
    storage::search_clients(call.config().folder.clients(), search, [&](Row row) {
        const auto ip = Ip::parse(text_of(row, "client_ip"));
        const auto* device = ip ? call.config().submission.policies.clients.at(*ip, text_of(row, "listener")) : nullptr;
        row["device"] = text_or_null(device != nullptr ? device->name : "");  // its name now, not when it was last seen
        return call.emit(std::move(row));
    });
}

}  // namespace waypost::admin
