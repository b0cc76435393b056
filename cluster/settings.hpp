// The cluster's settings. A lone server has them too: it is a group of one, and its own master.
#pragma once

#include "cluster/etcd.hpp"
#include "cluster/master.hpp"
#include "delivery/settings.hpp"
#include "routing/local_topology.hpp"
#include "storage/entries.hpp"

namespace waypost::cluster {

BOOST_DEFINE_ENUM_CLASS(WithoutCopy, accept, refuse)

struct ShadowSettings {
    bool enabled = false;
    WithoutCopy on_failure = WithoutCopy::accept;
    Duration takeover_after = 10min, return_wait = 30s;
    std::shared_ptr<const Transport> holders;  // the group's other members
    std::map<std::string, std::shared_ptr<const Transport>> each_holder;
};

struct Settings {
    routing::LocalTopology topology;
    Damping damping;
    Duration probe_interval = 1min;
    std::string preferred_master;
    EtcdSettings etcd;
    ShadowSettings shadow;
    json::object common;  // see common_settings.hpp; empty in a group of one

    storage::DataFolder folder;
    std::shared_ptr<const storage::EntryFile> entry_file;
    delivery::Settings delivery;                               // for calls to other servers
    std::vector<std::shared_ptr<const Transport>> connectors;  // those that are enabled
    bool has_folder_store = false;

    // The parts of queues::Settings::fingerprint.
    std::string fingerprint_without_connectors;
    std::map<std::string, std::string> connector_fingerprints;

    bool has_etcd() const { return !etcd.endpoints.empty(); }
    std::vector<std::string> other_members() const {
        auto names = topology.members_of(topology.group);
        std::erase(names, topology.server);
        return names;
    }
};

}  // namespace waypost::cluster
