// Identifies a session's client and selects its policies. Peers, logins, named clients and relay networks are trusted.
#pragma once
#include "receive/identity.hpp"
#include "receive/settings.hpp"
#include "storage/tracking/client_list.hpp"
#include "submission/sender_limits.hpp"

namespace waypost::receive {

class ClientPolicy {
public:
    ClientPolicy(submission::RateLimiter& limiter, const Ip& ip) : limiter_(limiter), ip_(ip) {}

    // Returns the session's settings. Both arguments must stay valid until the next call.
    smtp::SessionSettings identify(const submission::Settings& settings, const ListenerConfig& listener);
    void set_proxied_address(const std::optional<Ip>& ip);  // without an address, the client is a stranger
    void set_identity(LoginIdentity identity) { identity_ = std::move(identity); }
    const LoginIdentity& identity() const { return identity_; }
    const submission::NamedClient* named_client() const { return named_; }

    std::size_t max_connections() const { return max_connections_; }
    Refusal check_connection() const;
    const submission::SenderPolicyChecker& limits() const { return *limits_; }

    // All checks that precede DATA, for `route` and `doctor`. Counts nothing against the rates.
    Refusal check_sender(const Address& sender) const;
    Refusal check_envelope(const Address& sender, const Address& recipient) const;

    storage::ClientRecord client_record(const smtp::ServerSession* session) const;

private:
    submission::RateLimiter& limiter_;
    Ip ip_;
    bool unknown_ = false;
    LoginIdentity identity_;

    const ListenerConfig* listener_ = nullptr;
    const submission::NamedClient* named_ = nullptr;
    std::optional<submission::SenderPolicyChecker> limits_;
    std::size_t max_connections_ = 0;
    bool trusted_ = false;
};

}  // namespace waypost::receive
