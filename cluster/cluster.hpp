// Runs link state routing and shadow redundancy in background threads. No message ever waits for one of these threads.
#pragma once

#include "cluster/election.hpp"
#include "cluster/entry_exchange.hpp"
#include "cluster/held_copies.hpp"
#include "cluster/link_state_exchange.hpp"
#include "cluster/probes.hpp"
#include "cluster/quota_loans.hpp"
#include "cluster/recopier.hpp"
#include "receive/peer_mail.hpp"

namespace waypost::cluster {

// The link table and the paths that were last computed from it. Thread-safe.
class RouteState {
public:
    RouteState(const Settings& settings, std::vector<Advertisement> folder_adverts);

    bool compute(const Settings& settings);  // returns whether queued mail may need rerouting
    std::shared_ptr<const routing::PathTable> paths() const { return paths_.get(); }

    Synchronized<ClusterState> state;

private:
    Snapshot<routing::PathTable> paths_{nullptr};
};

class Cluster final : public receive::PeerService {
public:
    struct Hooks {
        std::function<void(Task then)> reroute;  // computes routes and passes them to the engine; must not block
        std::function<void(const std::string& peer, std::string_view request, const Write&)> command;
        EntryExchange::Hooks entries;
    };

    // Must be constructed before the engine first runs.
    Cluster(const Latest<Settings>& latest, RouteState& routes, queues::EngineDriver& driver,
            queues::DeliveryWorkers& deliveries, Outages& outages, Hooks hooks);

    void start();
    void stop();  // does not wait

    std::shared_ptr<const routing::PathTable> paths() const override { return routes_.paths(); }
    Status answer(const std::string& peer, const smtp::ServerSession::PeerRequest& request,
                  const Write& write) override;
    ThreadPool& pool_for(smtp::PeerVerb verb) override {
        return verb == smtp::PeerVerb::command ? command_pool_ : request_pool_;
    }

    OwnCopies* own_copies() { return own_copies_ ? &*own_copies_ : nullptr; }  // null on a lone server
    EntryExchange& entries() { return entries_; }
    HeldCopies& held_copies() { return held_copies_; }

    void set_draining(bool draining);
    void ignore(const std::string& name);  // stops waiting for that group or member; blocks until mail is rerouted

private:
    Duration round();
    void store(const Settings& settings, const ClusterState& known);
    Result<json::value> answer_on_copies(const std::string& peer, std::string_view request);

    const ClusterContext context_;
    RouteState& routes_;
    Hooks hooks_;
    LinkProber probes_{context_};
    LinkStateExchange exchange_{context_};
    MasterElection election_{context_};
    HeldCopies held_copies_{context_};
    QuotaLoans quota_loans_{context_};
    EntryExchange entries_{context_, hooks_.entries};
    std::optional<OwnCopies> own_copies_;
    std::optional<Recopier> recopier_;
    ThreadPool request_pool_{"peer", 4}, command_pool_{"peer-command", 16};  // a command may run for hours

    GroupMaster master_;  // used only in a group of one
    std::optional<GroupRecord> published_;
    std::string routed_digest_, stored_digest_;
    std::optional<Steady::time_point> return_deadline_;
    std::vector<std::jthread> threads_;
};

}  // namespace waypost::cluster
