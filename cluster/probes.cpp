#include "cluster/probes.hpp"

#include "delivery/graph_delivery.hpp"

namespace waypost::cluster {

void LinkProber::round(const routing::PathTable& paths) {
    const auto settings = context_.settings();
    auto transports = paths.transports();
    for (const auto& connector : settings->connectors)
        if (connector->is_relay()) transports.emplace(connector->name, connector);

    std::vector<LinkMonitor::Observation> observations;
    observations.reserve(transports.size());
    for (const auto& [queue, transport] : transports)
        observations.push_back({.queue = queue,
                                .hosts = NextHop{transport}.text(),
                                .always_probed = settings->topology.links.contains(queue),
                                .published_down = paths.is_down(queue)});
    std::map<std::string, std::optional<Envelope>> failed_at;
    if (!observations.empty()) {
        context_.driver.call([&](queues::Engine& engine) {
            for (auto& seen : observations) {
                auto status = engine.hop_status(seen.queue);
                seen.failure = std::move(status.failure);
                seen.last_success = status.last_success;
                failed_at[seen.queue] = std::move(status.failed_envelope);
            }
            return Done{};
        });
    }
    const auto due = context_.state.with([&](ClusterState& known) {
        return known.link_monitor.look(observations, settings->probe_interval, wall_clock());
    });
    for (const auto& queue : due) {
        probers_.post([this, settings, transport = transports.at(queue), envelope = failed_at[queue]] {
            probe(*settings, *transport, envelope);
        });
    }
}

// A probe repeats the envelope at which deliveries failed. A peer always gets one, since it greets even while draining.
void LinkProber::probe(const Settings& settings, const Transport& transport, const std::optional<Envelope>& failed_at) {
    const auto by_graph = [&] {
        Result<Done> answer = Done{};
        delivery::probe_graph(settings.delivery.graph.at(transport.name), [&](const delivery::ProbeStep& step) {
            if (!step.ok && step.stage != "draft") answer = Error{step.detail};
        });
        return answer;
    };
    const auto answer = transport.type == DeliveryType::graph ? by_graph()
                        : transport.is_peer() ? delivery::probe_envelope(settings.delivery, transport, {},
                                                                         routing::TransitMetadata{}.text())
                        : failed_at           ? delivery::probe_envelope(settings.delivery, transport, *failed_at)
                                              : delivery::probe_greeting(settings.delivery, transport);
    log::debug(log::delivery, "probe of {}: {}", transport.name, answer ? "it answers" : answer.error().text);
    if (!context_.state.with(
            [&](ClusterState& known) { return known.link_monitor.probed(transport.name, answer, wall_clock()); }))
        return;
    log::info(log::queues, "queue {} is tried at once, because its next hop answers a probe", transport.name);
    context_.driver.submit([queue = transport.name](queues::Engine& engine) { engine.hop_recovered(queue); });
}

}  // namespace waypost::cluster
