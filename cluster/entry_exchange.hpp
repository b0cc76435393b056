// Watches the file of managed entries, and keeps it the same on all servers of the organisation.
//
// A server sends its digest to each other one when it starts, when its entries change, and once a minute. One whose
// digest differs answers with all of its entries, and then asks back. No server is needed for the others to agree.
#pragma once

#include <future>

#include "cluster/context.hpp"
#include "storage/entries.hpp"

namespace waypost::cluster {

class EntryExchange {
public:
    struct Hooks {
        std::function<void()> apply;  // puts the file's entries in force; blocks
        std::function<void(const storage::EntryKey&, const storage::ManagedEntry&)> on_overtaken;
    };

    EntryExchange(ClusterContext context, Hooks hooks) : context_(std::move(context)), hooks_(std::move(hooks)) {}

    Duration round();
    std::string answer(const std::string& peer, std::string_view request);

    // Waits until all servers have the present entries, and returns those that do not at the timeout.
    std::vector<std::string> await_others(Duration timeout);

private:
    struct Peer {
        std::string digest;  // its own, as last heard
        std::string merged;  // of its entries that were last merged here
        Steady::time_point due;
    };

    void ask(const Settings& settings, const std::string& peer, const std::string& digest);

    const ClusterContext context_;
    Hooks hooks_;
    Synchronized<std::map<std::string, Peer>> peers_;
    std::shared_ptr<const storage::ManagedEntries> applied_;
    std::string digest_;
    std::map<std::string, std::future<void>> calls_;  // a server that hangs must not delay the others
};

}  // namespace waypost::cluster
