#include "admin/dry_session.hpp"

#include "lib/auth/users_file.hpp"

namespace waypost::admin {

DrySession::DrySession(const ApiCall& call, const receive::ListenerConfig& listener, Message& message,
                       std::vector<std::string>& steps)
    : call_(call),
      listener_(listener),
      message_(message),
      steps_(steps),
      services_{[own = std::make_shared<const categorizer::Categorizer>(call.settings().categorizer)] { return own; },
                [&call] { return call.settings().categorizer.table.paths; }, call.config().folder, lookups_, outages_} {
    const auto ip = Ip::parse(trim(call.text("client")));
    if (!ip) throw ApiError(400, fmt::format("'{}' is not an IP address", printable(call.text("client"))));
    settings_ = client_.emplace(limiter_, *ip).identify(call.config().submission, listener);
    message.client_ip = ip->text();
    message.trusted = settings_.trusted;
    if (const auto* named = client_->named_client())
        steps.push_back(fmt::format("{} is the named client {}", ip->text(), named->name));
    steps.push_back(fmt::format("client {} is {} listener {}", ip->text(),
                                message.trusted ? "trusted by" : "a stranger to", listener.name));
    rules_.facts.client = *ip;
    rules_.facts.may_log_in = listener.auth != smtp::ListenerAuth::none;
    rules_.facts.has_tls = listener.tls != smtp::ListenerTls::none;
    rules_.facts.greeting = call.find("greeting").value_or(ip->literal());
}

receive::Refusal DrySession::wait_for(Async<receive::Refusal> check) {
    return net::result_of(thread_.context(), std::move(check));
}

std::optional<Status> DrySession::answered(std::string_view step, const receive::Refusal& refusal,
                                           std::string_view usual) {
    if (refusal || !usual.empty())
        steps_.push_back(fmt::format("{} gets {}", step, refusal ? refusal->text() : std::string(usual)));
    return refusal ? std::optional(refusal->status) : std::nullopt;
}

std::optional<Status> DrySession::begin() {
    auto refusal = client_->check_connection();
    if (auto status = answered("the connection", refusal ? refusal : wait_for(rules_.check_client(settings_)), "220"))
        return status;
    if (const auto login = call_.find("login")) {
        message_.user = canonical_login(*login);
        client_->set_identity({.login = message_.user, .names = {message_.user}});
        message_.trusted = client_->identify(call_.config().submission, listener_).trusted;
    }
    refusal = client_->check_sender(message_.sender);
    authentication_.begin(call_.config().submission, listener_, rules_.facts.client, message_.sender,
                          rules_.facts.greeting);
    const std::string tls;
    return answered(fmt::format("MAIL from <{}>", message_.sender.text()),
                    refusal ? refusal : wait_for(rules_.check_sender(message_, tls)), "250");
}

std::optional<Status> DrySession::check(Recipient& recipient) {
    auto refusal = client_->limits().check_recipient(recipient.address);
    if (!refusal && rules_.is_active()) refusal = wait_for(rules_.check_recipient(message_, recipient));
    if (!refusal && !message_.trusted && !rules_.is_accepted())
        refusal = wait_for(authentication_.check_recipient(recipient.address));
    return answered("RCPT", refusal, "");
}

void DrySession::admitted(const Recipient& recipient) {
    const auto* rule = rules_.pending_service();
    answered(
        "RCPT for " + recipient.address.text(), {},
        rule != nullptr ? fmt::format("the answer of the {}, which is not asked here", rule->policy_outage()) : "250");
}

std::optional<Status> DrySession::end(Solution& solution) {
    std::vector<TrackingStep> unused;
    return answered("the end of data",
                    rules_.is_active() ? wait_for(rules_.check_message(solution, unused)) : std::nullopt, "250");
}

}  // namespace waypost::admin
