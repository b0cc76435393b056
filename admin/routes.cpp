// `config preview`, `dns` and `probe`: where mail would go, and whether the next hop is reachable. No mail is sent.
#include "admin/handlers.hpp"
#include "categorizer/remote_directory.hpp"
#include "delivery/diagnosis.hpp"
#include "submission/milter_connection.hpp"

namespace waypost::admin {
namespace {

std::string domain_in(const std::string& written) {
    const auto domain = canonical_domain(trim(std::string_view(written).substr(written.rfind('@') + 1)));
    if (!domain) throw ApiError(400, fmt::format("'{}' is not a domain", printable(written)));
    return *domain;
}

// Uses the port and TLS settings of the connector that would deliver to the domain by MX, if there is one.
NextHop hop_by_mx(const ApiCall& call, const std::string& domain) {
    const auto route = call.settings().categorizer.table.route({domain});
    const auto* hop = std::get_if<NextHop>(&route);
    return hop != nullptr && !hop->domain.empty()
               ? *hop
               : NextHop{std::make_shared<const Transport>(Transport{.name = "MX"}), domain};
}

NextHop hop_to_probe(const ApiCall& call) {
    const auto& table = call.settings().categorizer.table;
    const auto target = call.text("target");
    if (auto hop = table.hop_of(target)) return *hop;
    if (const auto* connector = table.connector(target)) {
        if (connector->transport->type != DeliveryType::dns) return {connector->transport};
        throw ApiError(400, fmt::format("connector {0} delivers by MX, so name a domain too: {0}/example.org", target));
    }
    if (target.find('.') == std::string::npos)
        throw ApiError(404, fmt::format("'{}' is no connector, store, directory, milter or domain", printable(target)));
    const auto domain = domain_in(target);
    const auto route = table.route({domain});
    return std::holds_alternative<NextHop>(route) ? std::get<NextHop>(route) : hop_by_mx(call, domain);
}

// Directories and milters may be named with their kind, in case a connector has the same name.
bool probe_service(ApiCall& call) {
    const auto target = call.text("target");
    const auto& categorizer = call.settings().categorizer;
    if (categorizer.table.hop_of(target) || categorizer.table.connector(target) != nullptr) return false;
    const auto is_target = [&](const std::string& label) {
        return iequals(target, label) || iequals(target, split_once(label, ' ').second);
    };
    const auto report = [&](const std::string& label, std::string_view stage, const std::string& error,
                            std::string_view success) {
        call.emit({{"host", label},
                   {"stage", error.empty() ? "ready" : stage},
                   {"ok", error.empty()},
                   {"detail", printable(error.empty() ? success : error)}});
    };
    for (const auto& remote : categorizer.directory->remotes) {
        const auto label = "directory " + remote->scope().name;
        if (!is_target(label)) continue;
        const auto answer = remote->probe();
        report(label, "search", answer ? "" : answer.error().text, "can be searched");
        return true;
    }
    for (const auto& milter : call.config().submission.milters) {
        if (!is_target(milter.label())) continue;
        const auto answer = submission::probe_milter(call.config().submission, milter);
        report(milter.label(), "connect", answer ? "" : answer.error().text, "answers as a milter");
        return true;
    }
    return false;
}

}  // namespace

// `to_queue` is null for mail that would fail. Suspended mail would move only once it is resumed.
void preview(ApiCall& call) {
    const auto draft =
        config::parse_config(call.find("text").value_or(""), call.text("file"), config::KeyLoading::skip);
    const auto state = call.control() != nullptr ? call.control()->cluster_state()
                                                 : cluster::ClusterState::stored_for(call.config().organization);
    const auto categorizer = cluster::routed_settings(draft.queues, draft.organization, state).categorizer;
    QueueOverview overview(call);
    std::map<std::tuple<std::string, std::string, bool>, std::size_t> transitions;
    overview.reader().for_each_page({}, [&](const std::vector<SolutionKey>& keys) {
        for (const auto& key : keys) {
            const auto found = overview.reader().solution(key, false);
            if (!found || !(is_next_hop(found->solution.queue) || found->solution.queue == unreachable_queue)) continue;
            const Solution& solution = found->solution;
            const bool held = solution.status == QueueStatus::suspended || overview.queue(solution.queue).suspension;
            const auto partition = categorizer.partition_blocking(solution, call.config().folder);
            std::set<std::string> targets;
            if (!partition) targets.emplace(submission_queue);
            if (partition && !partition->failed.empty()) targets.emplace("");
            if (partition)
                for (const auto& part : partition->parts) targets.insert(part.queue);
            targets.erase(solution.queue);
            for (const auto& queue : targets) ++transitions[{solution.queue, queue, held}];
        }
    });
    for (const auto& [move, count] : transitions) {
        const auto& [from, to, held] = move;
        call.emit(
            {{"from_queue", from}, {"to_queue", text_or_null(to)}, {"message_count", count}, {"suspended", held}});
    }
}

void look_up(ApiCall& call) {
    const auto domain = domain_in(call.text("domain"));
    const auto walk = delivery::walk_dns(call.config().delivery, hop_by_mx(call, domain));
    json::array queries;
    for (const auto& [name, type, answer] : walk.queries) {
        queries.push_back({{"name", printable(name)},
                           {"type", name_of(type)},
                           {"ok", answer.kind != net::DnsAnswer::Kind::failed},
                           {"answer", printable(answer.text())},
                           {"ttl", answer.ttl / 1s}});
    }
    call.answer({{"domain", domain},
                 {"queries", std::move(queries)},
                 {"hosts", json_list(walk.hosts)},
                 {"error", text_or_null(walk.problem)},
                 {"permanent", walk.permanent}});
}

void probe(ApiCall& call) {
    if (probe_service(call)) return;
    const auto hop = hop_to_probe(call);
    if (hop.transport->is_store() && !hop.transport->speaks_smtp())
        throw ApiError(400,
                       fmt::format("store {} {}, so there is no host to probe", hop.transport->name,
                                   hop.transport->type == DeliveryType::maildir ? "is a Maildir" : "speaks no SMTP"));
    // The probe includes MAIL if deliveries are failing there. `doctor` also runs where the queue cannot be read.
    bool with_mail = false;
    try {
        with_mail = !hop.transport->is_peer() &&
                    QueueOverview(call).queue(hop.queue()).last_error.find(" at MAIL") != std::string::npos;
    } catch (const std::runtime_error& failure) {
        log::debug(log::admin, "the probe ends before MAIL: {}", failure.what());
    }
    delivery::probe(call.config().delivery, hop, with_mail, [&](const delivery::ProbeStep& step) {
        call.emit({{"host", printable(step.host)},
                   {"stage", step.stage},
                   {"ok", step.ok},
                   {"detail", printable(step.detail)}});
        call.flush();
    });
}

}  // namespace waypost::admin
