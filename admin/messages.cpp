// Handlers that list, show, change and export queued messages.
#include "admin/handlers.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/model/message_headers.hpp"
#include "receive/file_mail.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::admin {
namespace {

using queues::Verb;

ApiError unknown_message(const std::string& id, std::string_view where) {
    return {404, fmt::format("there is no message {0} in {1}; `waypost why {0}` tells what became of it",
                             shell_word(id), where)};
}

// Fails unless every id exists, so that a typo cannot leave a command half done.
void require_targets(const ApiCall& call, QueueOverview& overview, const storage::MessageScope& scope) {
    if (!call.arguments().contains("ids") && !call.find("filter") && !call.find("queue") && !call.has("recipient"))
        throw ApiError(400, "name the messages, by their ids or with --filter or --queue");
    if (scope.ids.empty() || call.flag("if_present")) return;
    // The ids are sorted. Check them in batches, since there may be a million.
    for (std::span rest(scope.ids); !rest.empty();) {
        const auto some = rest.first(std::min<std::size_t>(rest.size(), 10'000));
        rest = rest.subspan(some.size());
        std::set<std::string> found;
        overview.reader().for_each_page({scope.queue, scope.finished_too, {some.begin(), some.end()}},
                                        [&](const auto& keys) {
                                            for (const auto& key : keys) found.insert(key.id);
                                        });
        for (const auto& id : some)
            if (!found.contains(id)) throw unknown_message(id, scope.queue.empty() ? "any queue" : scope.queue);
    }
}

bool has_empty_id_list(const ApiCall& call, const storage::MessageScope& scope) {
    return call.arguments().contains("ids") && scope.ids.empty();  // as from an empty pipe
}

std::string connector_for_redirect(const ApiCall& call) {
    const auto& table = call.settings().categorizer.table;
    const auto name = call.text("connector");
    const auto* connector = table.connector(name);
    if (connector != nullptr && connector->enabled) return connector->transport->name;
    std::vector<std::string_view> known;
    known.reserve(table.connectors.size());
    for (const auto& each : table.connectors) known.emplace_back(each.transport->name);
    throw ApiError(404, connector != nullptr
                            ? fmt::format("connector {} is disabled", name)
                            : fmt::format("there is no connector '{}'{}", printable(name), suggestion(name, known)));
}

// Sends one message, with the recipients of all its selected solutions. Returns an error text, or an empty string.
std::string export_one(ApiCall& call, storage::QueueReader& reader, std::span<const SolutionKey> keys) {
    std::optional<storage::StoredSolution> first;
    std::vector<Recipient> recipients;
    for (const auto& key : keys) {
        auto found = reader.solution(key, !first);
        if (!found) continue;
        std::ranges::copy(found->solution.recipients, std::back_inserter(recipients));
        if (!first) first = std::move(found);
    }
    if (!first) return "it left the queue meanwhile";
    const Message& message = first->solution.message;
    const auto send = [&](std::string_view bytes) { return call.emit({{"id", message.id}, {"data", base64(bytes)}}); };
    send(receive::exported_envelope(message, recipients));
    for (storage::MessageReader content(call.config().folder, message);;) {
        const auto piece = content.next();
        if (!piece) return piece.error().text;
        if (piece->empty() || !send(*piece)) return first->damage;
    }
}

// `parts` picks among the finished solutions of one message, each as "ID FIRST-RECIPIENT". A filter on recipients
// picks within a solution, so that those who were not chosen stay as they are.
void choose_recipients(storage::QueueReader& reader, const Filter& filter, const std::set<std::string>& parts,
                       const std::vector<SolutionKey>& keys, queues::MessageSelection& targets) {
    const auto fields = storage::message_view().fields();
    const bool by_recipient =
        filter.tests(*find_field(fields, "recipient")) || filter.tests(*find_field(fields, "recipient_domain"));
    if (parts.empty() && !by_recipient) return;
    targets.only.emplace();
    for (const auto& key : keys) {
        if (const auto named = parts.lower_bound(key.id); named != parts.end() && named->starts_with(key.id)) {
            const auto found = reader.solution(key, false);
            if (!found || found->solution.recipients.empty() ||
                !parts.contains(key.id + ' ' + found->solution.recipients[0].address.text()))
                continue;
        }
        targets.only->insert(key);
        if (auto chosen = by_recipient ? reader.recipients_matching(key, filter) : std::set<std::string>();
            !chosen.empty())
            targets.recipients[key] = std::move(chosen);
    }
}

// Why the removal of these messages could not be undone; empty if it could.
std::string obstacle_to_undo(const ApiCall& call, QueueOverview& overview, const storage::MessageScope& scope) {
    const auto& [time, size] = call.settings().removed;
    if (time == Duration::zero() || size == 0) return "removed mail is not kept, as `keep` or `size` under [undo] says";
    std::int64_t bytes = 0;
    for (const auto* queue : overview.listed()) bytes += queue->totals.bytes;
    if (std::cmp_greater(bytes, size)) bytes = overview.reader().totals(scope).bytes;
    if (std::cmp_less_equal(bytes, size)) return {};
    return fmt::format("the mail has {}, and only {} are kept, as `size` under [undo] says",
                       rough_size(static_cast<std::uint64_t>(bytes)), rough_size(size));
}

// The messages of a restore that are still in an attempt, so that their removal can be cancelled instead.
storage::MessageScope pending_removals(const QueueOverview& overview, storage::MessageScope scope) {
    const auto wanted = std::exchange(scope.ids, {});
    for (const auto& [key, activity] : overview.snapshot().activities)
        if (!activity.removal.empty() && (scope.ids.empty() || scope.ids.back() != key.id) &&
            (wanted.empty() || std::ranges::binary_search(wanted, key.id)))
            scope.ids.push_back(key.id);
    scope.queue.clear();
    scope.filter = {.operands = {scope.filter, storage::message_view().where("stage", nullptr, Comparison::ne)}};
    return scope;
}

}  // namespace

queues::MessageCounts apply_to_all(ApiCall& call, QueueOverview& overview, const storage::MessageScope& scope,
                                   const queues::OperatorCommand& command) {
    const bool whole_messages = scope.filter.kind == Filter::Kind::all && scope.filter.operands.empty();
    const auto listed = call.list("parts");
    const std::set<std::string> parts(listed.begin(), listed.end());
    queues::MessageCounts counts;
    const auto so_far = [&] { return pluralize(counts.solutions.count, "message"); };
    overview.reader().for_each_page(scope, [&](const std::vector<SolutionKey>& keys) {
        if (call.abandoned()) throw ApiError(500, "interrupted after " + so_far());
        queues::MessageSelection targets{.queue = scope.queue};
        for (const auto& key : keys)
            if (targets.ids.empty() || targets.ids.back() != key.id) targets.ids.push_back(key.id);
        for (const auto& id : targets.ids) call.audit_id(id);
        if (queues::takes_several_commits(std::ssize(targets.ids))) call.audit_start();
        if (!whole_messages) targets.only.emplace(keys.begin(), keys.end());
        if (command.verb == Verb::restore || command.verb == Verb::replay)
            choose_recipients(overview.reader(), scope.filter, parts, keys, targets);
        const auto changed = call.server().command_messages(targets, command);
        if (!changed) throw ApiError(500, fmt::format("stopped after {}: {}", so_far(), changed.error().text));
        counts += *changed;
        call.report_progress({{"count", counts.solutions.count}});
    });
    return counts;
}

void list_messages(ApiCall& call) {
    const auto search = call.search(storage::message_view().fields());
    QueueOverview overview(call);
    overview.reader().list(overview.scope(), search.sort, search.limit, call.rows());
}

void show_message(ApiCall& call) {
    QueueOverview overview(call);
    const auto id = message_id_in(call.text("id"));
    overview.reader().list({.ids = {id}}, {}, SIZE_MAX, call.rows());
    if (!call.has_begun()) throw unknown_message(id, "any queue");
}

// Shows the headers of one of the message's solutions. Rewrites and signatures are applied only at delivery.
void show_headers(ApiCall& call) {
    QueueOverview overview(call);
    const auto id = message_id_in(call.text("id"));
    std::optional<storage::StoredSolution> found;
    overview.reader().for_each_page({.finished_too = true, .ids = {id}},
                                    [&](const auto& keys) { found = overview.reader().solution(keys.front(), true); });
    if (!found) throw unknown_message(id, "any queue");
    if (!found->solution.message.body.text) throw ApiError(409, "the message cannot be read: " + found->damage);
    for (const auto& field : MessageHeaders(found->solution.message).fields)
        call.emit({{"name", field.name}, {"value", decode_header(field.unfolded())}});
}

void command_messages(ApiCall& call, Verb verb) {
    call.server();
    const queues::OperatorCommand command{.verb = verb,
                                          .by = call.user(),
                                          .reason = printable(call.find("reason").value_or(""), 1_KB),
                                          .ndr = call.flag("ndr"),
                                          .purge = call.flag("purge"),
                                          .connector = verb == Verb::redirect ? connector_for_redirect(call) : "",
                                          .dry_run = call.flag("dry_run"),
                                          .hold = call.flag("hold")};
    QueueOverview overview(call);
    auto scope = overview.scope();
    if (verb == Verb::replay && call.settings().delivered.time == Duration::zero())
        throw ApiError(409, "delivered mail is not kept; `keep_delivered` under [undo] turns that on");
    if (verb == Verb::restore || verb == Verb::replay) {
        const std::string kept_in(verb == Verb::restore ? removed_queue : delivered_queue);
        if (!scope.queue.empty() && scope.queue != kept_in)
            scope.filter = {.operands = {scope.filter, storage::message_view().where("queue", scope.queue)}};
        scope.queue = kept_in;
    }
    if (verb == Verb::remove && holds_finished_mail(scope.queue) && !command.purge)
        throw ApiError(400, "finished mail can only be erased, with --purge");
    scope.finished_too = command.purge;
    const bool is_of_finished = verb == Verb::restore || verb == Verb::replay;
    if (!is_of_finished && call.has("recipient")) throw ApiError(400, "only a restore or a replay can name recipients");
    const bool has_targets = !has_empty_id_list(call, scope);
    const auto pending =
        verb == Verb::restore && has_targets ? pending_removals(overview, scope) : storage::MessageScope{};
    auto required = scope;
    std::erase_if(required.ids, [&](const auto& id) { return std::ranges::binary_search(pending.ids, id); });
    require_targets(call, overview, required);
    const auto obstacle =
        verb == Verb::remove && has_targets && !command.purge ? obstacle_to_undo(call, overview, scope) : "";
    if (!obstacle.empty() && call.flag("if_restorable")) throw ApiError(409, std::string(cannot_be_undone) + obstacle);

    queues::MessageCounts counts;
    if (!pending.ids.empty()) counts += apply_to_all(call, overview, pending, command);
    if (has_targets) counts += apply_to_all(call, overview, scope, command);
    call.outcome = pluralize(counts.solutions.count, "message");
    Row result{{"count", counts.solutions.count}};
    if (counts.in_delivery > 0 && (verb == Verb::suspend || verb == Verb::remove || verb == Verb::redirect))
        result["in_delivery"] = counts.in_delivery;
    if (counts.withdrawn_reports > 0) result["withdrawn_reports"] = counts.withdrawn_reports;
    if (!obstacle.empty()) result["no_undo"] = obstacle;
    call.conclude(result);
}

// Each message is sent as a series of {id, data} with base64 content, followed by {id, problem}. The CLI writes the
// files, so that a caller cannot use the server's permissions to write elsewhere.
void export_messages(ApiCall& call) {
    QueueOverview overview(call);
    auto scope = overview.scope();
    scope.finished_too = !scope.ids.empty();
    require_targets(call, overview, scope);
    if (has_empty_id_list(call, scope)) return;
    std::size_t count = 0;
    overview.reader().for_each_page(scope, [&](std::span<const SolutionKey> keys) {
        while (!keys.empty() && !call.abandoned()) {
            const auto& id = keys.front().id;
            const std::span parts(keys.begin(), std::ranges::find_if(keys, [&](auto& key) { return key.id != id; }));
            const auto problem = call.flag("dry_run") ? "" : export_one(call, overview.reader(), parts);
            call.emit({{"id", id}, {"problem", text_or_null(problem)}});
            call.audit_id(id);
            call.outcome = pluralize(++count, "message");
            keys = keys.subspan(parts.size());
        }
    });
}

}  // namespace waypost::admin
