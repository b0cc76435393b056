#include "admin/health/health.hpp"

#include "admin/health/checks.hpp"
#include "cluster/own_copies.hpp"
#include "lib/base/partition.hpp"

namespace waypost::admin {
namespace {

void read_queues(HealthCheck& check) {
    auto& [call, overview, health, held] = check;
    health.groups[std::string(poison_queue)];
    for (const auto& connector : call.settings().categorizer.table.connectors)
        health.groups[connector.transport->name].is_transport = true;
    health.oldest_suspension = overview.reader().oldest_suspension();
    std::map<monitor::HealthSnapshot::Group*, std::string> first_id_of_group;
    for (const auto* queue : overview.listed()) {
        auto& group = health.groups[std::string(split_once(queue->id, '/').first)];
        health.totals += queue->totals;
        group.totals += queue->totals;
        group.active += queue->active;
        group.is_transport = is_next_hop(queue->id);
        if (queue->suspension) health.oldest_suspension = std::min(health.oldest_suspension, queue->suspension->at);
        if (queue->suspension || queue->totals.count == 0) continue;
        // Ids sort by time, and come from the index alone.
        if (auto id = overview.reader().first_id_in(queue->id);
            !id.empty() && (group.oldest_queue.empty() || id < first_id_of_group[&group]))
            std::tie(first_id_of_group[&group], group.oldest_queue) = std::tie(id, queue->id);
    }
    for (const auto& [group, id] : first_id_of_group) group->oldest = overview.reader().oldest_in(group->oldest_queue);
    for (const auto& agent : call.config().queues.agents.agents) health.agents[agent.name] = never;
    for (const auto& [key, activity] : overview.snapshot().activities)
        if (const auto agent = health.agents.find(activity.agent); agent != health.agents.end())
            agent->second = std::min(agent->second, activity.since);
}

// The stages that Exchange 2003 showed as queues.
void read_stages(HealthCheck& check) {
    auto& [call, overview, health, held] = check;
    std::map<std::string, std::int64_t, std::less<>> counts{
        {"categorizing", overview.queue(std::string(submission_queue)).active},
        {"restorable", overview.queue(std::string(removed_queue)).totals.count}};
    for (const auto& [queue, status, count] : held)
        if (queue != poison_queue) counts[status == QueueStatus::retry ? "deferred" : "suspended"] += count;
    for (const auto* queue : overview.listed()) {
        const bool local = call.settings().categorizer.table.store(queue->id) != nullptr;
        counts[!is_next_hop(queue->id) ? lower(queue->id) : local ? "local" : "remote"] += queue->totals.count;
        if (queue->suspension || queue->waiting())
            counts[queue->suspension ? "in_suspended_queues" : "in_waiting_queues"] += queue->totals.count;
    }
    for (const auto* stage : {"submission", "categorizing", "remote", "local", "unreachable", "poison", "deferred",
                              "suspended", "in_waiting_queues", "in_suspended_queues", "restorable"})
        health.stages.emplace_back(stage, counts[stage]);
}

void read_organization(HealthCheck& check) {
    auto& [call, overview, health, held] = check;
    const auto& settings = call.config().organization;
    const auto state = call.server().cluster_state();
    const auto* const group = state.table.find(settings.topology.group);
    for (const auto& name : settings.other_members()) {
        health.members[name] = group != nullptr && std::ranges::any_of(group->members, [&](const auto& each) {
                                   return each.name == name && each.connected;
                               });
        if (const auto contact = state.contacts.find(name);
            contact != state.contacts.end() && !state.etcd_error.empty())
            health.members[name] = contact->second.error.empty();  // without etcd, the group record is stale
        health.copies_held[name] = 0;
    }
    for (const auto& [owner, queue] : overview.copy_queues()) health.copies_held[owner] += queue->totals.count;
    health.without_copy = state.without_copy;
}

void read_credentials(const config::Config& config, Time now, monitor::HealthSnapshot& health) {
    for (const auto& [owner, files] : config.own_certificates) {
        auto name = fmt::format("certificate {}", files.certificate.string());
        if (std::ranges::count(health.credentials, name, &monitor::HealthSnapshot::Credential::name) > 0) continue;
        auto& credential = health.credentials.emplace_back(monitor::HealthSnapshot::Credential{std::move(name), true});
        try {
            credential.expires = net::CertificateInfo::of(files, config.hostname).expires;
        } catch (const std::runtime_error& failure) {
            credential.trouble = failure.what();
        }
    }
    for (const auto& tls : config.all_tls())
        if (const auto failure = tls->failure(); !failure.empty())
            health.credentials.push_back({"renewal of a certificate", true, never, failure});
    for (const auto& [name, account] : config.delivery.accounts) {
        const auto expiry = config.secrets_expire.find(name);
        health.credentials.push_back({"login of connector " + name, false,
                                      expiry == config.secrets_expire.end() ? never : expiry->second,
                                      account->trouble()});
    }
    // Skip short-lived and expired tokens: their expiry is intended.
    for (const auto& token : tokens_in(*config.entry_file->read()))
        if (token.expires != never && token.expires > now &&
            token.expires - token.created > config.monitor.alerts.expiry_warning)
            health.credentials.push_back({"token " + token.name, false, token.expires});
}

}  // namespace

monitor::Problem& HealthCheck::add(Severity severity, std::string_view cause, const Explanation& explanation,
                                   const std::string& queue) {
    return health.problems.emplace_back(monitor::Problem{severity, std::string(cause), queue,
                                                         printable(explanation.text), printable(explanation.advice)});
}

std::int64_t HealthCheck::held_in(std::string_view queue, QueueStatus status) const {
    std::int64_t count = 0;
    for (const auto& each : std::ranges::equal_range(held, queue, {}, &storage::QueueReader::Held::queue))
        if (each.status == status) count += each.count;
    return count;
}

std::string refusal_of_all_mail(ServerControl& control, std::string_view storage_error) {
    if (!control.sessions().is_open()) return "the server is draining or stopping";
    if (!storage_error.empty()) return "the queue cannot be written";
    if (cluster::refuses_without_copy(control.config()->organization, control.outages()))
        return "no shadow copy can be made";
    return control.pressure().level == submission::Pressure::refusing_all ? "back pressure refuses all mail" : "";
}

monitor::HealthSnapshot health_of(const ApiCall& call, QueueOverview& overview) {
    monitor::HealthSnapshot health;
    HealthCheck check{call, overview, health};
    read_queues(check);
    read_stages(check);
    if (ServerControl* const control = call.control()) {
        health.running = true;
        health.accepting = refusal_of_all_mail(*control, overview.snapshot().storage_error).empty();
        health.has_delivered_lately = !check.is_older(control->events().last_delivery(), call.settings().stall_time);
        health.pressure = control->pressure();
        read_organization(check);
        read_credentials(call.config(), call.now(), health);
        check_server(check);
        check_cluster(check);
    } else {
        check.add(Severity::critical, "not_running", {"The server is not running.", "Start it: `waypost serve`."});
    }
    check_next_hops(check);
    check_held_mail(check);
    move_to_front(health.problems, &monitor::Problem::is_critical);
    return health;
}

monitor::HealthSnapshot health_of(ServerControl& control) {
    BufferedResponse response;
    const ApiCall call(control.config(), &control, "", {}, response);
    QueueOverview overview(call);
    return health_of(call, overview);
}

}  // namespace waypost::admin
