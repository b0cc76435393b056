// `waypost drain`. It is safe to stop once the queues are empty, and each shadow copy held here has an owner that
// answers and no other member that could hold it.
#include <unistd.h>

#include "admin/handlers.hpp"
#include "cluster/cluster.hpp"
#include "config/values.hpp"
#include "receive/mail_folder.hpp"

namespace waypost::admin {
namespace {

struct RemainingMail {
    std::int64_t all = 0, held = 0;  // held mail moves only if an operator acts
};

RemainingMail remaining_mail(QueueOverview& overview) {
    RemainingMail left;
    const auto is_held = [](const QueueRecord& queue) {
        return queue.suspension || queue.id == unreachable_queue || queue.id == poison_queue;
    };
    for (const auto* queue : overview.listed()) {
        left.all += queue->totals.count;
        if (is_held(*queue)) left.held += queue->totals.count;
    }
    for (const auto& [queue, status, count] : overview.reader().held())
        if (status == QueueStatus::suspended && !is_held(overview.queue(queue))) left.held += count;
    return left;
}

std::int64_t remaining_files(const config::Config& config) {
    std::int64_t count = 0;
    for (const auto& [folder, source] : {std::pair(config.folder.drop(), Source::sendmail),
                                         {config.receive.pickup, Source::pickup},
                                         {config.receive.replay, Source::replay}})
        if (::access(folder.c_str(), R_OK) == 0) count += std::ssize(receive::accepted_files(folder, source));
    return count;
}

void retry_all(ApiCall& call) {
    const QueueOverview overview(call);
    std::vector<std::string> ids;
    for (const auto* queue : overview.listed())
        if (!queue->suspension && queue->totals.count > 0 && (is_next_hop(queue->id) || queue->id == submission_queue))
            ids.push_back(queue->id);
    value_or_throw(call.server().command_queues(ids, {queues::Verb::retry, call.user()}), 500);
}

struct CopiesLeft {
    json::array rows;
    bool are_needed = false;
};

CopiesLeft copies_left(const cluster::Settings& settings, const cluster::ClusterState& state,
                       const QueueOverview& overview) {
    CopiesLeft left;
    const auto* const group = state.table.find(settings.topology.group);
    for (const auto& [owner, queue] : overview.copy_queues()) {
        const auto could_hold = [&](const routing::GroupMember& each) {
            return each.connected && !each.draining && each.name != owner && each.name != settings.topology.server;
        };
        const bool answers = state.owner_answers.contains(owner) && state.owner_answers.at(owner);
        const bool can_move = group != nullptr && std::ranges::any_of(group->members, could_hold);
        left.are_needed |= !answers || can_move;
        left.rows.push_back(
            {{"server", owner},
             {"message_count", queue->totals.count},
             {"reason", !answers ? fmt::format("it does not answer, so run `waypost takeover {}` if it is gone", owner)
                        : can_move ? "they have not yet been made on another member"
                                   : "it has that mail itself, and no other member could hold them"}});
    }
    return left;
}

// Whether the other servers know that this one is draining. It cannot announce that once it has stopped.
bool is_withdrawal_known(const cluster::Settings& settings, const cluster::ClusterState& state) {
    if (settings.topology.is_alone() || !state.etcd_error.empty()) return true;
    const auto* const group = state.table.find(settings.topology.group);
    return group != nullptr && group->is_draining(settings.topology.server) &&
           std::ranges::all_of(state.contacts, [digest = state.table.digest()](const auto& each) {
               return !each.second.error.empty() || each.second.digest == digest;
           });
}

}  // namespace

void drain(ApiCall& call) {
    call.audit_start();
    ServerControl& server = call.server();
    const auto timeout = parse_duration(call.find("timeout").value_or("5m"));
    if (!timeout) throw ApiError(400, "the timeout must be a duration such as 30s or 10m");
    const auto written = call.find("to");
    const auto kind = config::values::host(25);
    const auto host = written ? kind.parse(*written) : std::nullopt;
    if (written && !host) throw ApiError(400, "--to must be " + kind.expected);

    const auto deadline = Steady::now() + *timeout, announce_by = Steady::now() + std::min<Duration>(*timeout, 10s);
    server.sessions().close({421, "4.3.2", "The server is closed for maintenance; try again later"},
                            receive::SessionRegistry::When::between_messages);
    const auto failed_before = server.events().failed_recipients();
    server.cluster().set_draining(true);
    server.hand_over(host);
    retry_all(call);
    for (;; std::this_thread::sleep_for(100ms)) {
        // Counted first, because a session or a file may still add a message to the queues.
        const auto sessions = server.sessions().sessions();
        const auto files = remaining_files(call.config());
        QueueOverview overview(call);
        auto left = remaining_mail(overview);
        left.all += files;
        const auto& settings = call.config().organization;
        const auto state = server.cluster_state();
        const auto copies = copies_left(settings, state, overview);
        const bool is_known = Steady::now() >= announce_by || is_withdrawal_known(settings, state);
        const bool settled = sessions == 0 && left.all == left.held && !copies.are_needed && is_known;
        if (!settled && Steady::now() < deadline && !call.abandoned()) {
            call.report_progress({{"message_count", left.all}});
            continue;
        }
        const auto held = overview.reader().digest({}, *find_field(storage::message_view().fields(), "cause"));
        call.outcome = pluralize(left.all, "message") + " left";
        return call.conclude({{"drained", settled && left.all == 0},
                              {"message_count", left.all},
                              {"files", files},
                              {"sessions", sessions},
                              {"copies", copies.rows},
                              {"failed", server.events().failed_recipients() - failed_before},
                              {"held", json_list(held)}});
    }
}

void cancel_drain(ApiCall& call) {
    call.server().hand_over(std::nullopt);
    call.server().sessions().open();
    call.server().cluster().set_draining(false);
    call.answer({{"accepting", true}});
}

}  // namespace waypost::admin
