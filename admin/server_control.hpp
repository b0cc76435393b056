// The admin API's interface to a running server. Any call may block, so none may be made on a network thread.
#pragma once

#include "cluster/state.hpp"
#include "config/config.hpp"
#include "lib/base/outages.hpp"
#include "lib/smtp/protocol_trace.hpp"
#include "monitor/event_router.hpp"
#include "queues/engine.hpp"
#include "receive/mail_folder.hpp"
#include "receive/session_registry.hpp"
#include "storage/tracking/client_list.hpp"
#include "submission/pressure_monitor.hpp"

namespace waypost::cluster {
class Cluster;
}
namespace waypost::monitor {
class Monitor;
}
namespace waypost::public_folders {
class FolderService;
}
namespace waypost::receive {
class LocalSubmitter;
}

namespace waypost::admin {

struct FailedReload {
    Time time;
    std::string error;
    bool follows_edit = false;  // if so, taking the edit back mends it
};

class ServerControl {
public:
    virtual ~ServerControl() = default;

    virtual std::shared_ptr<const config::Config> config() const = 0;
    // Returns the warnings. Throws ConfigError and keeps the old configuration if the new one is invalid.
    virtual std::vector<std::string> reload() = 0;
    virtual std::shared_ptr<const FailedReload> failed_reload() const = 0;  // null after one that worked

    virtual void apply_entries() = 0;  // puts the latest managed clients, logins and aliases in force

    // Also commits pending changes, so that a database reader sees them.
    virtual queues::EngineSnapshot snapshot() = 0;

    virtual Result<std::size_t> command_queues(const std::vector<std::string>& ids,
                                               const queues::OperatorCommand& command) = 0;
    virtual Result<queues::MessageCounts> command_messages(const queues::MessageSelection& targets,
                                                           const queues::OperatorCommand& command) = 0;

    virtual std::vector<receive::ClientBlock> blocks() = 0;
    // Without `order`, lifts the block.
    virtual Result<Done> set_block(const std::string& target, const std::optional<Suspension>& order) = 0;

    // Routes all mail, except that for a Maildir, to `host`. nullopt ends the handover.
    virtual void hand_over(const std::optional<HostPort>& host) = 0;
    virtual queues::Settings queue_settings() const = 0;  // with link state and any handover applied
    virtual cluster::ClusterState cluster_state() const = 0;

    virtual receive::SessionRegistry& sessions() = 0;
    virtual submission::PressureState pressure() = 0;
    virtual storage::Tracker& tracker() = 0;
    virtual storage::ClientList& clients() = 0;  // flushes pending updates first
    virtual storage::DailyTotals& totals() = 0;  // likewise
    virtual smtp::ProtocolTrace& protocol_trace() = 0;
    virtual public_folders::FolderService* public_folders() = 0;  // null without a folder store
    virtual receive::LocalSubmitter& submitter() = 0;
    virtual monitor::Monitor& monitor() = 0;
    virtual cluster::Cluster& cluster() = 0;

    virtual const monitor::EventRouter& events() const = 0;
    virtual const Outages& outages() const = 0;
    virtual std::vector<receive::PickupProblem> pickup_problems() const = 0;
    virtual Time started() const = 0;
};

}  // namespace waypost::admin
