// The mailboxes that Graph connectors send from: their limits, and the removal of what Waypost leaves in them.
// Thread-safe.
#pragma once

#include "delivery/settings.hpp"
#include "lib/base/expiring_cache.hpp"

namespace waypost::delivery {

std::string graph_path_of(const Address& mailbox);
bool is_in_sent_items(graph::Api& api, const Address& mailbox, const std::string& mark);  // of the last minutes

// A file that says that a draft may exist. It is synced before the draft is made, and locked while the attempt runs, so
// that a later start finds the drafts of attempts that were killed. Throws std::system_error.
class DraftRecord {
public:
    DraftRecord(const GraphConnector& connector, const Address& mailbox, const std::string& mark);
    static std::optional<DraftRecord> abandoned(const Path& path);  // empty while its attempt runs

    const Address& mailbox() const { return mailbox_; }
    void set_id(const std::string& id);
    void forget();  // the draft was sent, or never made; Exchange keeps sent mail in Drafts until it has left

    Result<Done, graph::ApiError> remove_draft(graph::Api& api);  // and then the record

private:
    DraftRecord() = default;

    File file_;
    Address mailbox_;
    std::string mark_, id_;
};

class GraphMailboxes {
public:
    std::shared_ptr<graph::MailboxLimits> limits_of(const Address& mailbox);

    // Remembers for a while that the tenant has no such mailbox, or the application may not use it.
    bool is_unusable(const std::string& connector, const Address& mailbox) const;
    void set_unusable(const std::string& connector, const Address& mailbox);
    void set_used(const std::string& connector, const Address& mailbox);

    // If claim_cleanup() returns true, call clean_up(), which blocks.
    bool claim_cleanup(const std::string& name, const GraphConnector& connector);
    void clean_up(const std::string& name, const GraphConnector& connector, const std::stop_token& cancelled);
    void hasten_cleanup(const std::string& name);

private:
    struct Cleanup {
        Steady::time_point last;
        bool is_running = false, is_urgent = false;
        std::map<std::string, Time> purged_until;  // by mailbox
        std::string error;
    };

    Result<Done, graph::ApiError> purge_sent_items(const std::string& name, const GraphConnector& connector,
                                                   const Address& mailbox, Time since,
                                                   const std::stop_token& cancelled);

    std::mutex mutex_;
    ExpiringCache<std::shared_ptr<graph::MailboxLimits>> limits_{20'000};
    ExpiringCache<bool> unusable_{20'000};
    std::map<std::string, Cleanup> cleanups_;  // by connector
};

}  // namespace waypost::delivery
