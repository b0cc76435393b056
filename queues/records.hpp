// Engine state that must survive a restart, other than solutions and queues.
//
// All records are held in memory, and a change joins the engine's next commit. Each is one row of the table `note`,
// named by its RecordTable's prefix and its key. records.cpp defines the stored form of each value.
#pragma once

#include "lib/model/solution.hpp"
#include "queues/hop_progress.hpp"
#include "queues/quota_share.hpp"

namespace waypost::queues {

using StoredRecords = std::map<std::string, std::string>;
using WriteRecord = std::function<void(const std::string& name, std::string text)>;  // empty text deletes the row

template <class Value>
class RecordTable {
public:
    RecordTable(std::string_view prefix, const StoredRecords& stored, WriteRecord write);

    const std::map<std::string, Value>& all() const { return values_; }
    const Value* find(const std::string& key = {}) const;
    void set(const std::string& key, Value value);
    void erase(const std::string& key = {});

private:
    std::string prefix_;
    WriteRecord write_;
    std::map<std::string, Value> values_;
};

// A removal that waits for an attempt to end. It is stored so that a crash cannot undo it.
struct PendingRemoval {
    bool ndr = false, purge = false;
    std::string by, reason;
};

// A peer received a whole message but did not reply. Until the given time, retries go only to that peer.
struct UnansweredTransfer {
    Time until;
    std::string peer;
};

// Proof that the message from a file or API request is stored, so that submitting it again creates no duplicate.
struct Receipt {
    Time time;
    std::string outcome;
};

// The last blind copy of a rule that failed. Nobody gets an NDR for it.
struct RefusedCopy {
    static constexpr Duration shown_for = 15min;  // even if later copies are taken

    Time time;
    bool taken_since = false;
    std::string error;
};

struct QuotaAccount {
    RollingCount sent;
    QuotaShare share;
};
using QuotaAccounts = std::array<QuotaAccount, 2>;  // of messages and of recipients

struct EngineRecords {
    explicit EngineRecords(const StoredRecords& stored, const WriteRecord& write = {});

    RecordTable<Time> last_write;                // single record: when solutions were last written
    RecordTable<std::string> reviewed;           // single record: the settings fingerprint of the last complete review
    RecordTable<std::string> account_refusals;   // by queue: the smart host's reply that refused the account
    RecordTable<StoredStall> stalls;             // by queue
    RecordTable<RefusedCopy> refused_copies;     // by address
    RecordTable<std::string> refused_reports;    // by solution: why a journal report waits
    RecordTable<PendingRemoval> removals;        // by solution
    RecordTable<UnansweredTransfer> unanswered;  // by solution
    RecordTable<QuotaAccounts> quotas;           // by connector
    RecordTable<Suspension> blocks;              // by address, network or login
    RecordTable<Receipt> receipts;               // by file or idempotency key
    RecordTable<std::vector<std::string>> takeovers;  // by OWNER:INSTANCE and first id: ids not yet acknowledged
};

}  // namespace waypost::queues
