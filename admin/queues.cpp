// API handlers that list, show and command queues.
#include "admin/handlers.hpp"

namespace waypost::admin {
namespace {

void collect_fields(const Filter& filter, std::set<std::string_view>& names) {
    if (filter.kind == Filter::Kind::test) names.insert(QueueOverview::queue_fields()[filter.field].name);
    for (const auto& operand : filter.operands) collect_fields(operand, names);
}

std::string unfinished_queue(const QueueOverview& overview, std::string_view written) {
    auto id = overview.queue_id(written);
    if (holds_finished_mail(id))
        throw ApiError(
            404,
            fmt::format("{0} holds finished mail and is no queue; `waypost message list --queue {0}` shows it", id));
    return id;
}

json::array jobs_in(const QueueOverview& overview, const std::string& queue) {
    json::array jobs;
    for (const auto& [key, activity] : overview.snapshot().activities)
        if (activity.queue == queue)
            jobs.push_back({{"id", key.id},
                            {"stage", activity.stage},
                            {"agent", text_or_null(activity.agent)},
                            {"since", rfc3339(activity.since)}});
    return jobs;
}

}  // namespace

// There may be very many queues, so load only the fields to filter and sort by, and build full rows only for results.
void select_queues(QueueOverview& overview, const storage::SearchRequest& search, const storage::RowSink& sink) {
    std::set<std::string_view> needed;
    collect_fields(search.filter, needed);
    for (const auto& ordering : search.sort) needed.insert(QueueOverview::queue_fields()[ordering.field].name);
    auto listed = overview.listed();
    if (needed.empty()) listed.resize(std::min(listed.size(), search.limit));

    storage::TempTable scratch(QueueOverview::queue_fields());
    for (const auto* queue : listed) {
        auto whole = overview.row_of(*queue, needed.contains("oldest"));
        Row row{{"id", queue->id}};
        for (const auto name : needed) row[name] = std::move(whole[name]);
        scratch.add(row);
    }
    scratch.select(search, [&](const Row& row) { return sink(overview.row_of(overview.queue(text_of(row, "id")))); });
}

void list_queues(ApiCall& call) {
    const auto search = call.search(QueueOverview::queue_fields());
    QueueOverview overview(call);
    select_queues(overview, search, call.rows());
}

void show_queue(ApiCall& call) {
    QueueOverview overview(call);
    const auto id = unfinished_queue(overview, call.text("id"));
    auto row = overview.row_of(overview.queue(id));
    row["jobs"] = jobs_in(overview, id);
    call.answer(row);
}

void command_queues(ApiCall& call, queues::Verb verb) {
    ServerControl& server = call.server();
    QueueOverview overview(call);
    std::vector<std::string> ids;
    for (std::set<std::string> seen; const auto& written : call.list("ids"))
        if (auto id = unfinished_queue(overview, written); seen.insert(id).second) ids.push_back(std::move(id));
    if (call.arguments().contains("ids") == call.find("filter").has_value())
        throw ApiError(400, "name or pipe in the queues, or else give a filter");
    if (std::ranges::count(ids, poison_queue) > 0)
        throw ApiError(409, "mail in Poison is released one message at a time, with `waypost message resume ID`");
    if (call.find("filter")) {
        select_queues(overview, {call.filter(QueueOverview::queue_fields())}, [&](const Row& row) {
            const bool is_suspended = text_of(row, "status") == "suspended";
            const bool skipped = text_of(row, "id") == poison_queue || (verb == queues::Verb::retry && is_suspended) ||
                                 (verb == queues::Verb::resume && !is_suspended);
            if (!skipped) ids.push_back(text_of(row, "id"));
            return true;
        });
    }
    const queues::OperatorCommand command{.verb = verb,
                                          .by = call.user(),
                                          .reason = printable(call.find("reason").value_or(""), 1_KB),
                                          .dry_run = call.flag("dry_run"),
                                          .undo = call.flag("undo")};
    std::int64_t queued = 0;
    json::array empty;  // a misspelt domain also names a queue, which the total would hide
    for (const auto& id : ids) {
        const auto count = overview.queue(id).totals.count;
        queued += count;
        if (count == 0 && ids.size() > 1 && !call.find("filter")) empty.emplace_back(id);
    }
    if (verb == queues::Verb::resubmit && queues::takes_several_commits(queued)) call.audit_start();
    const auto messages = value_or_throw(server.command_queues(ids, command), 409);
    call.outcome = fmt::format("{} with {}", pluralize(ids.size(), "queue"), pluralize(messages, "message"));
    Row result{{"count", ids.size()}, {"queues", json_list(ids)}, {"message_count", messages}};
    if (!empty.empty()) result["empty"] = std::move(empty);
    call.answer(result);
}

void digest(ApiCall& call) {
    const auto fields = storage::message_view().fields();
    const auto field = value_or_throw(find_field(fields, call.find("by").value_or("cause")), 400);
    const auto limit = call.search(fields).limit;
    QueueOverview overview(call);
    const auto rows = overview.reader().digest(overview.scope(), field);
    for (const auto& row : std::span(rows).first(std::min(limit, rows.size()))) call.emit(row);
}

}  // namespace waypost::admin
