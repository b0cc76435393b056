#include "admin/overview.hpp"

#include "admin/search_text.hpp"
#include "cluster/held_copies.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t max_named_recipients = 400;

QueueStatus status_of(const QueueOverview::QueueState& queue) {
    if (queue.suspension || queue.id == poison_queue) return QueueStatus::suspended;
    if (queue.waiting()) return QueueStatus::retry;
    return queue.active > 0 ? QueueStatus::active : QueueStatus::ready;
}

}  // namespace

QueueOverview::QueueOverview(const ApiCall& call) : call_(call), reader_(call.config().folder) {
    if (call.control() != nullptr) {
        snapshot_ = call.control()->snapshot();
    } else {
        for (const auto& record : reader_.state().queues) {
            auto& state = snapshot_.queues.emplace_back(QueueState{record});
            if (const auto* stall = records().stalls.find(record.id))
                state.progress = queues::HopProgress::from(*stall);
        }
    }
    for (const auto& state : snapshot_.queues) queues_[state.id] = state;
    for (const auto& [key, activity] : snapshot_.activities) {
        auto& progress = queue(activity.queue).progress;
        if (activity.stage == "delivery")
            progress.stalled_since = std::min(progress.stalled_since, std::max(activity.since, progress.last_taken));
    }
    std::vector<QueueRecord> records;
    records.reserve(queues_.size());
    for (auto& [id, state] : queues_) {
        settle_cause(state);
        records.push_back(static_cast<const QueueRecord&>(state));
    }
    std::vector<storage::QueueReader::Active> active;
    active.reserve(snapshot_.activities.size());
    for (const auto& [key, activity] : snapshot_.activities)
        active.push_back({key, activity.stage, activity.agent, activity.since, activity.removal});
    reader_.overlay(records, active);

    for (const auto id : {submission_queue, unreachable_queue}) queue(std::string(id));
    for (const auto& hop : call.settings().categorizer.table.fixed_hops()) queue(hop.queue());
}

// A queue has a cause of its own even while it is not waiting, if its host defers everything or gives no answer.
void QueueOverview::settle_cause(QueueState& state) const {
    if (state.failures > 0 || state.is_paced()) return;
    state.cause = Cause::backlog;
    const auto& [last_taken, stalled_since, refusals, senders] = state.progress;
    if (state.totals.count == 0 || stalled_since == never) return;
    const bool has_hung =
        has_stalled(state) && state.active > 0 && call_.now() - refusals.last >= call_.settings().stall_time;
    if (refusals.count > 0 && refusals.last >= stalled_since && !refusals.bounced && !has_hung) {
        state.cause = Cause::remote_deferred;
        state.last_error = refusals.outcome.text();
    } else if (has_stalled(state)) {
        state.cause = Cause::stalled;
        const auto awaits_reply = [&](const auto& each) {
            return each.second.queue == state.id && each.second.awaits_reply;
        };
        state.last_error =
            fmt::format("its next hop has taken no mail for {}{}", rough_duration(call_.now() - stalled_since),
                        std::ranges::any_of(snapshot_.activities, awaits_reply) ? without_final_reply : "");
    }
}

bool QueueOverview::has_stalled(const QueueState& state) const {
    return state.totals.count > 0 && state.progress.stalled_since <= call_.now() - call_.settings().stall_time;
}

QueueOverview::QueueState& QueueOverview::queue(const std::string& id) {
    auto& state = queues_[id];
    state.id = id;
    return state;
}

std::vector<const QueueOverview::QueueState*> QueueOverview::listed() const {
    std::vector<const QueueState*> all{&queues_.at(std::string(submission_queue)),
                                       &queues_.at(std::string(unreachable_queue))};
    if (const auto poison = queues_.find(std::string(poison_queue));
        poison != queues_.end() && poison->second.totals.count > 0)
        all.push_back(&poison->second);
    for (const auto& [id, state] : queues_) {
        if (!is_next_hop(id)) continue;
        const bool is_fixed = id.find('/') == std::string::npos && call_.settings().categorizer.table.hop_of(id);
        if (state.totals.count > 0 || state.suspension || is_fixed) all.push_back(&state);
    }
    return all;
}

std::vector<std::pair<std::string, const QueueOverview::QueueState*>> QueueOverview::copy_queues() const {
    std::vector<std::pair<std::string, const QueueState*>> all;
    for (const auto& state : snapshot_.queues)
        if (is_shadow_queue(state.id) && state.totals.count > 0)
            all.emplace_back(cluster::HeldCopies::owner_of(state.id), &state);
    return all;
}

std::span<const FilterField> QueueOverview::queue_fields() {
    using enum FilterField::Type;
    const auto statuses = names_of(QueueStatus{});
    static const std::vector<FilterField> fields{
        {"id", text, "Identity Queue"},
        {"kind", text, "", {"submission", "unreachable", "poison", "remote", "local"}},
        {"delivery_type"},
        {"connector", text, "NextHopConnector"},
        {"next_hop", text, "NextHopDomain"},
        {"status", text, "", {statuses.begin(), statuses.end()}},
        {"message_count", number},
        {"active_count", number},
        {"size", number},
        {"oldest", time},
        {"cause"},
        {"last_error"},
        {"last_retry", time, "LastRetryTime"},
        {"next_retry", time, "NextRetryTime"},
        {"retry_count", number},
        {"suspension"},
        {"entered", number},
        {"left", number},
    };
    return fields;
}

Row QueueOverview::row_of(const QueueState& state, bool with_oldest) {
    const auto hop = call_.settings().categorizer.table.hop_of(state.id);
    const bool local = hop && hop->transport->is_store();
    const bool remote = is_next_hop(state.id) && !local;
    const auto [connector, domain] = split_once(state.id, '/');
    return {{"id", state.id},
            {"kind", remote  ? "remote"
                     : local ? "local"
                             : lower(state.id)},
            {"delivery_type", text_or_null(hop ? name_of(hop->transport->type) : "")},
            {"connector", text_or_null(remote ? connector : "")},
            {"next_hop", text_or_null(hop ? hop->text() : domain)},
            {"status", name_of(status_of(state))},
            {"message_count", state.totals.count},
            {"active_count", state.active},
            {"size", state.totals.bytes},
            {"oldest", storage::to_json(with_oldest && state.totals.count > 0 ? reader_.oldest_in(state.id) : never)},
            {"cause", text_or_null(state.cause != Cause::backlog ? name_of(state.cause) : "")},
            {"last_error", text_or_null(state.last_error)},
            {"last_retry", storage::to_json(state.last_retry)},
            {"next_retry", storage::to_json(state.suspension ? never : state.next_retry)},
            {"retry_count", state.failures},
            {"suspension", storage::to_json(state.suspension)},
            {"entered", state.entered},
            {"left", state.left}};
}

std::string QueueOverview::queue_id(std::string_view written) const {
    const auto& table = call_.settings().categorizer.table;
    const auto name = without_server(trim(written), call_.config().hostname);
    for (const auto id : {submission_queue, unreachable_queue, poison_queue, removed_queue, delivered_queue})
        if (iequals(id, name)) return std::string(id);
    const auto in_use = [](const QueueState& state) { return state.totals.count > 0 || state.suspension; };
    if (const auto exact = queues_.find(std::string(name)); exact != queues_.end() && in_use(exact->second))
        return exact->first;
    if (const auto hop = table.hop_of(name)) return hop->queue();

    std::vector<std::string_view> known;
    for (const auto* state : listed()) {
        if (iequals(state->id, name)) return state->id;
        known.emplace_back(state->id);
    }
    auto hint = suggestion(name, known);
    if (const auto* connector = table.connector(name)) {
        hint = !connector->enabled ? "; that connector is disabled"
                                   : fmt::format("; that connector has a queue for each domain, such as {}/example.org",
                                                 connector->transport->name);
    }
    throw ApiError(404, fmt::format("there is no queue '{}'{}", printable(name), hint));
}

storage::MessageScope QueueOverview::scope() const {
    storage::MessageScope scope{.filter = call_.filter(storage::message_view().fields())};
    if (const auto written = call_.find("queue")) scope.queue = queue_id(*written);
    std::ranges::transform(call_.list("ids"), std::back_inserter(scope.ids), message_id_in);
    Filter to_any{Filter::Kind::any};
    for (const auto written : call_.list("recipient")) {
        const auto addresses =
            Address::parse(trim(written)) ? std::vector{std::string(trim(written))} : SearchText(written, {}).addresses;
        if (addresses.empty()) throw ApiError(400, fmt::format("'{}' is not an address", printable(written, 200)));
        for (const auto& address : addresses)
            to_any.operands.push_back(storage::message_view().where("recipient", address));
    }
    if (to_any.operands.size() > max_named_recipients)
        throw ApiError(400, fmt::format("at most {} recipients can be named", max_named_recipients));
    if (!to_any.operands.empty()) scope.filter = {.operands = {std::move(scope.filter), std::move(to_any)}};
    std::ranges::sort(scope.ids);
    scope.ids.erase(std::ranges::unique(scope.ids).begin(), scope.ids.end());
    return scope;
}

std::string QueueOverview::account_refusal(std::string_view queue) {
    const auto* reply = records().account_refusals.find(std::string(queue));
    return reply == nullptr ? "" : *reply;
}

const queues::EngineRecords& QueueOverview::records() {
    return records_ ? *records_ : records_.emplace(reader_.state().notes);
}

}  // namespace waypost::admin
