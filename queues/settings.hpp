// The queue engine's settings.
#pragma once

#include "categorizer/agents.hpp"
#include "categorizer/categorizer.hpp"
#include "categorizer/sandbox.hpp"
#include "lib/base/text.hpp"

namespace waypost::queues {

// How long finished mail is kept, and how much of it. The oldest is erased first.
struct Retention {
    Duration time{};
    std::uint64_t size = 1024_MB;
};

struct Settings {
    std::string hostname;
    categorizer::Categorizer categorizer;
    std::optional<categorizer::Sandbox> sandbox;
    categorizer::AgentSettings agents;
    std::string agents_fingerprint;
    RetryPolicy retry;          // for mail that has no next hop yet
    Duration stall_time = 60s;  // a next hop that has had mail for so long and taken none has stalled
    Duration quarantine = std::chrono::days(30);
    Retention removed{48h}, delivered;
    std::optional<Address> ndr_copy;

    // The servers that share a connector's rate: the members of the routing group with a connector of that name.
    struct Sharing {
        std::vector<std::string> members;
        std::size_t index = 0;  // of this server in `members`
    };
    std::map<std::string, Sharing> shared_rates;

    // How long a message that a peer may have accepted is retried only at that peer, which detects duplicates.
    Duration wait_for_peer = 5min;

    // Covers all settings that decide a queued message's route or times. A change starts a review (see Rerouter).
    std::string fingerprint;

    // The same for each connector, store or other queue. Queues not listed here depend on `fingerprint`.
    std::map<std::string, std::string, std::less<>> route_fingerprints;

    // For a drain: adds a connector that takes all mail that is not bound for a Maildir.
    void hand_over(const std::string& connector, const HostPort& host) {
        const Transport transport{.name = connector, .type = DeliveryType::smart_host, .hosts = {host}, .retry = retry};
        categorizer.table.connectors.add({std::make_shared<const Transport>(transport)});
        categorizer.handover = connector;
        fingerprint += " to " + host.text();
        route_fingerprints.clear();
    }

    bool has_same_routes(const Settings& other, std::string_view queue) const {
        const auto name = split_once(queue, '/').first;
        const auto own = route_fingerprints.find(name), others = other.route_fingerprints.find(name);
        return own != route_fingerprints.end() && others != other.route_fingerprints.end() && *own == *others;
    }
};

}  // namespace waypost::queues
