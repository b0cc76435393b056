// Takes mail from every source from "the content is complete" to "the message is synced". For any network thread.
//
// submission/stages.hpp says which stages run, and the first refusal ends the run. Until the commit the pipeline owns
// the body's file, and removes it if the message is not committed.
#pragma once

#include "storage/tracking/client_list.hpp"
#include "submission/flood_limit.hpp"
#include "submission/milters.hpp"
#include "submission/pressure_monitor.hpp"
#include "submission/sender_authentication.hpp"
#include "submission/sender_limits.hpp"
#include "submission/stages.hpp"

namespace waypost::submission {

struct ShadowCopyResult {
    std::string error;  // empty if a holder has synced the copy
    std::optional<storage::CopyRecord> record;
    std::shared_ptr<void> pending;  // keep until the message is stored; until then the holder is asked to wait
};

class ShadowCopier {
public:
    virtual ~ShadowCopier() = default;
    virtual void make(const Solution& solution,
                      std::function<void(ShadowCopyResult)> done) = 0;  // `done` runs on any thread
    virtual void was_refused(const std::string& id) = 0;                // the message was refused after it was copied
};

struct SubmitRequest {
    MailSource source = MailSource::stranger;
    std::shared_ptr<const Settings> settings;
    Solution solution;

    std::shared_ptr<storage::BodyWriter> body;  // holds all content; null if the solution already has its body
    std::string body_error;                     // set if writing the content has failed
    bool has_long_line = false;

    const SenderPolicyChecker* limits = nullptr;
    MessageFilter *authentication = nullptr, *milters = nullptr, *rules = nullptr;  // null if not configured
    std::function<Refusal()> after_checks;  // the caller's last chance to refuse; a commit is never cancelled
    Time sent = never;                      // when a file was written; the flood limit counts the message at that time

    std::vector<TrackingStep> steps;  // for tracking
    storage::AcceptRecords accept_records;
    std::string receipt_key, receipt_outcome;  // for mail that may be resubmitted; see Engine::accept_with_receipt
    std::optional<storage::ClientRecord> client;
};

struct Accepted {
    std::string id;  // of the original, if the message is a duplicate
    bool is_discarded = false;
};
using SubmitResult = Result<Accepted, PolicyReply>;

class Pipeline {
public:
    struct Outputs {
        // Moves the solution out of the submission. Calls `done` with an empty error once the message is synced.
        std::function<void(SubmitRequest&, std::function<void(std::string error)> done)> commit;
        std::function<bool()> is_storage_down;
        std::function<void(Event)> on_event;
        std::function<void(storage::ClientRecord)> on_client;
        ShadowCopier* copier = nullptr;  // null on a lone server
    };

    Pipeline(Latest<Settings> settings, storage::BodyFiles& bodies, Outages& outages, Outputs outputs)
        : settings_(std::move(settings)), bodies_(bodies), outages_(outages), outputs_(std::move(outputs)) {}

    Async<SubmitResult> submit(SubmitRequest& submission);  // the caller owns the submission and awaits the result

    // For the sources of mail, before the content has arrived.
    std::shared_ptr<const Settings> settings() const { return settings_(); }
    Refusal check_capacity(const std::string& origin) const;
    PressureMonitor& pressure() { return pressure_; }
    RateLimiter& rate_limiter() { return rate_limiter_; }
    std::unique_ptr<Milters> open_milters(net::NetworkThread& thread, std::shared_ptr<const Settings> settings,
                                          smtp::SessionSettings session, HostPort listener);  // null if none applies
    SenderAuthentication open_authentication(net::NetworkThread& thread) {
        return {thread, bodies_.folder(), verifiers_, outages_};
    }
    void record_refusal(Event event, std::optional<storage::ClientRecord> client = {}) const;

private:
    void finish_and_repair(SubmitRequest& submission) const;
    void apply_flood_limit(SubmitRequest& submission);

    Latest<Settings> settings_;
    storage::BodyFiles& bodies_;
    Outages& outages_;
    Outputs outputs_;
    PressureMonitor pressure_;
    RateLimiter rate_limiter_;
    FloodLimit flood_limit_;
    ThreadPool verifiers_{"dkim-verify", std::max(2U, std::thread::hardware_concurrency())};
};

// Pipeline::Outputs::commit in a running server.
void commit_to_engine(queues::EngineDriver& driver, SubmitRequest& submission, std::function<void(std::string)> done);

}  // namespace waypost::submission
