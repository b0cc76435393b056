// Submits local mail to the pipeline: files, the API, alerts and folder replication. For any thread that may block.
//
// An idempotency key is stored as a receipt in the message's commit, and then moved to a separate database, because the
// engine keeps all receipts in memory. After a crash at any point, a repeated request finds the key in one of the two.
#pragma once

#include "lib/sqlite/expiring_map.hpp"
#include "receive/file_mail.hpp"
#include "receive/session_registry.hpp"
#include "receive/settings.hpp"
#include "submission/pipeline.hpp"

namespace waypost::receive {

class LocalSubmitter {
public:
    LocalSubmitter(submission::Pipeline& pipeline, const SessionRegistry& sessions, queues::EngineDriver& driver,
                   net::NetworkThread& thread, const storage::DataFolder& folder)
        : pipeline_(pipeline),
          sessions_(sessions),
          driver_(driver),
          thread_(thread),
          folder_(folder),
          keys_(folder.idempotency_keys(), "request", "outcome"),
          imported_(folder.imported_mail(), "message", "outcome") {}

    // Adds the id, the Received header and the body. Throws std::system_error.
    submission::SubmitRequest prepare(FileMail mail) const;
    std::future<submission::SubmitResult> start(submission::SubmitRequest mail);
    void record_refusal(const Message& message, std::vector<std::string> recipients, const std::string& detail) const;

    struct IdempotencyKey {
        std::string name;         // includes the name of its owner
        std::string fingerprint;  // of the request
    };
    struct Queued {
        std::string id;
        bool repeated = false;
    };
    struct SubmitError {
        unsigned http_status = 503;
        std::string text;
    };
    using Outcome = Result<Queued, SubmitError>;

    Outcome submit(FileMail mail, const std::optional<IdempotencyKey>& key = {});  // returns once it is synced

private:
    Async<submission::SubmitResult> run(submission::SubmitRequest mail);
    Outcome submit_new(FileMail mail, const std::string& receipt_key = {}, const std::string& fingerprint = {});
    Outcome submit_once(FileMail mail, const IdempotencyKey& key);

    submission::Pipeline& pipeline_;
    const SessionRegistry& sessions_;
    queues::EngineDriver& driver_;
    net::NetworkThread& thread_;
    const storage::DataFolder& folder_;
    ExpiringMap keys_, imported_;
    std::array<std::mutex, 16> by_key_;
};

}  // namespace waypost::receive
