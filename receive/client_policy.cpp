#include "receive/client_policy.hpp"

namespace waypost::receive {

smtp::SessionSettings ClientPolicy::identify(const submission::Settings& settings, const ListenerConfig& listener) {
    const auto& policies = settings.policies;
    const bool logged_in = !identity_.login.empty();
    listener_ = &listener;
    auto& sender = limits_.emplace(settings, limiter_);
    auto limits = settings.limits;
    named_ = unknown_ || listener.for_peers ? nullptr : policies.clients.at(ip_, listener.name);
    trusted_ = listener.for_peers || logged_in || named_ != nullptr || (!unknown_ && listener.trusts(ip_));
    if (listener.for_peers) {  // the server that first accepted the mail has applied its limits
        max_connections_ = 2000;
        limits.message_size = limits.header_size = limits.recipients = limits.hops = UINT32_MAX;
        return {settings.hostname, listener.name, limits, listener.tls, ip_, true};
    }

    // The login's policy and the named client's both apply.
    const auto* const user = logged_in ? policies.of_user(identity_.names) : nullptr;
    if (user != nullptr) sender.add(*user, "[[user]]", identity_.login);
    if (named_ != nullptr) sender.add(*named_, "[[client]]", ip_.text());
    if (user == nullptr && named_ == nullptr)
        sender.add(trusted_ ? policies.trusted : policies.stranger,
                   trusted_ ? "[rate_limits]" : "[rate_limits.strangers]",
                   logged_in  ? identity_.login
                   : trusted_ ? ip_.text()
                              : submission::rate_key_of(ip_));
    // As in Exchange, a directory login may send only as itself, unless its [[user]] lists the allowed senders.
    sender.set_own_addresses(identity_.addresses,
                             identity_.is_from_directory() &&
                                 (user == nullptr || (!user->own_address.has_value() && user->senders.empty())));
    max_connections_ = named_ != nullptr ? named_->connections : trusted_ ? SIZE_MAX : limits.connections_per_client;
    limits.message_size = sender.largest_message();
    return {settings.hostname,
            listener.name,
            limits,
            listener.tls,
            ip_,
            trusted_,
            listener.auth,
            listener.auth_without_tls,
            identity_.login,
            "",
            listener.disabled_extensions};
}

void ClientPolicy::set_proxied_address(const std::optional<Ip>& ip) {
    ip_ = ip.value_or(ip_);
    unknown_ = !ip;
}

Refusal ClientPolicy::check_connection() const {
    if (trusted_ || !listener_->clients_only) return std::nullopt;
    return PolicyReply{{554, "5.7.0", "This listener is only for known clients"}};
}

Refusal ClientPolicy::check_sender(const Address& sender) const {
    if (!trusted_ && listener_->auth == smtp::ListenerAuth::required)
        return PolicyReply{{530, "5.7.0", "A login is required"}};
    return limits_->check_sender(sender);
}

Refusal ClientPolicy::check_envelope(const Address& sender, const Address& recipient) const {
    if (auto refusal = check_connection()) return refusal;
    if (auto refusal = check_sender(sender)) return refusal;
    return limits_->check_recipient(recipient);
}

storage::ClientRecord ClientPolicy::client_record(const smtp::ServerSession* session) const {
    const Time now = wall_clock();
    return {.ip = ip_.text(),
            .user = identity_.login,
            .name = named_ != nullptr ? named_->name : "",
            .listener = listener_->name,
            .greeting = session != nullptr ? session->greeting() : "",
            .tls = std::string(session != nullptr ? split_once(session->tls(), ' ').first : ""),
            .trusted = trusted_,
            .first_seen = now,
            .last_seen = now};
}

}  // namespace waypost::receive
