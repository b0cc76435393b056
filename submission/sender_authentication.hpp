// Checks a stranger's mail against block lists, SPF, DKIM and DMARC, for one session. The postmaster is exempt from the
// checks at RCPT. The caller owns the arguments of each coroutine and awaits the result.
#pragma once
#include "lib/base/outages.hpp"
#include "lib/mailauth/authentication_results.hpp"
#include "lib/net/network.hpp"
#include "storage/data_folder.hpp"
#include "submission/message_filter.hpp"
#include "submission/settings.hpp"

namespace waypost::submission {

class SenderAuthentication final : public MessageFilter {
public:
    SenderAuthentication(net::NetworkThread& thread, const storage::DataFolder& folder, ThreadPool& verifiers,
                         Outages& outages)
        : thread_(thread), folder_(folder), verifiers_(verifiers), outages_(outages) {}

    // `settings` and `policy` must stay valid until the next call.
    void begin(const Settings& settings, const AuthenticationPolicy& policy, const Ip& client, const Address& sender,
               const std::string& greeting);
    Async<Refusal> check_recipient(const Address& recipient);

    Async<Refusal> query_spf();  // refuses only if DNS fails
    SenderProof proof() const;   // by SPF alone, if it has been checked

    // Must run before milters change the message, which would break its DKIM signatures.
    Async<Refusal> check_message(Solution& solution, std::vector<TrackingStep>& steps) override;

private:
    Async<Refusal> query_block_lists();
    Async<Result<SenderVerdicts>> verify(const Message& message);
    Refusal enforce_dmarc(const SenderVerdicts& verdicts, Solution& solution, std::vector<TrackingStep>& steps) const;
    std::shared_ptr<net::Resolver> resolver() const { return thread_.resolver(settings_->dns); }

    net::NetworkThread& thread_;
    const storage::DataFolder& folder_;
    ThreadPool& verifiers_;
    Outages& outages_;
    const Settings* settings_ = nullptr;
    const AuthenticationPolicy* policy_ = nullptr;

    // Cached for the current message, so that further recipients need no lookups.
    SpfQuestion question_;
    std::optional<Refusal> listing_;
    std::optional<SpfVerdict> spf_;
};

// Removes Authentication-Results headers that a client has forged in this server's name.
void sanitize_auth_results(const Settings& settings, Solution& solution, std::vector<TrackingStep>& steps);

}  // namespace waypost::submission
