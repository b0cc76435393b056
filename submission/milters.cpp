#include "submission/milters.hpp"

#include "lib/base/log.hpp"
#include "lib/base/version.hpp"
#include "lib/milter/changes.hpp"

namespace waypost::submission {

Milters::Milters(net::NetworkThread& thread, storage::BodyFiles& bodies, Outages& outages,
                 std::shared_ptr<const Settings> settings, smtp::SessionSettings session, HostPort listener)
    : thread_(thread),
      bodies_(bodies),
      outages_(outages),
      settings_(std::move(settings)),
      session_(std::move(session)),
      listener_(std::move(listener)) {
    for (const auto& milter : settings_->milters)
        if (milter.serves(session_.listener, session_.trusted)) milters_.push_back({milter});
}

Async<Refusal> Milters::begin(const Message& message, const std::string& id, const std::string& greeting) {
    id_ = id;
    discarded_by_.clear();
    for (auto& milter : milters_) {
        milter.failure.clear();
        milter.active = true;
        const bool was_connected = milter.connection != nullptr;
        auto verdict = co_await begin_with(milter, message, greeting);
        if (!verdict && was_connected) {  // the milter may have restarted since the last message
            milter.connection.reset();
            verdict = co_await begin_with(milter, message, greeting);
        }
        if (auto refusal = handle_verdict(milter, verdict)) co_return refusal;
    }
    co_return std::nullopt;
}

Async<Result<MilterVerdict>> Milters::begin_with(Milter& milter, const Message& message, const std::string& greeting) {
    if (milter.session_verdict.kind != VerdictKind::proceed) co_return milter.session_verdict;
    Result<MilterVerdict> verdict = MilterVerdict{};
    if (milter.connection) {
        verdict = co_await milter.connection->ask(MilterProtocol::abort());
    } else {
        auto opened = co_await MilterConnection::open(thread_, *settings_, milter.settings);
        if (!opened) co_return opened.error();
        MilterConnection& connection = *(milter.connection = std::move(*opened));
        const auto client = session_.client.text();
        const auto name = session_.client_name.empty() ? "unknown" : session_.client_name;
        const MilterProtocol::Macros macros{{"j", session_.hostname},
                                            {"v", fmt::format("Waypost {}", version())},
                                            {"_", fmt::format("{} [{}]", name, client)},
                                            {"{daemon_name}", session_.hostname},
                                            {"{daemon_addr}", listener_.host},
                                            {"{daemon_port}", std::to_string(listener_.port)},
                                            {"{client_addr}", client},
                                            {"{client_name}", name}};
        verdict = co_await connection.ask(connection.protocol().connect(session_.client, session_.client_name, macros));
        if (verdict && verdict->kind == VerdictKind::proceed && !greeting.empty())
            verdict = co_await connection.ask(connection.protocol().helo(greeting));
        if (verdict && verdict->kind != VerdictKind::skip) milter.session_verdict = *verdict;
    }
    if (!verdict || milter.session_verdict.kind != VerdictKind::proceed) co_return verdict;
    MilterProtocol::Macros macros{{"i", id_}, {"{mail_addr}", message.sender.text()}};
    // A signing milter recognises mail from local users by these macros.
    if (!message.user.empty()) macros.insert(macros.end(), {{"{auth_type}", "PLAIN"}, {"{auth_authen}", message.user}});
    co_return co_await milter.connection->ask(milter.connection->protocol().mail(message, macros));
}

Async<Refusal> Milters::add_recipient(const Address& recipient) {
    for (auto& milter : milters_) {
        auto refusal = refusal_for_failure(milter);
        if (milter.active && discarded_by_.empty()) {
            auto request =
                milter.connection->protocol().rcpt(recipient, {{"i", id_}, {"{rcpt_addr}", recipient.text()}});
            refusal = handle_verdict(milter, co_await milter.connection->ask(std::move(request)));
        }
        if (refusal) co_return refusal;
    }
    co_return std::nullopt;
}

Async<Refusal> Milters::check_message(Solution& solution, std::vector<TrackingStep>& steps) {
    if (id_ != solution.message.id) {
        auto refusal = co_await begin(solution.message, solution.message.id, session_.client_name);
        if (refusal) co_return refusal;
        for (const auto& recipient : solution.recipients) {
            refusal = co_await add_recipient(recipient.address);
            if (!refusal) continue;
            refusal->status.text += " <" + recipient.address.text() + '>';  // the whole message is refused for it
            co_return refusal;
        }
    }
    const auto original_recipients = address_texts(solution.recipients);
    const MilterProtocol::Macros macros{{"i", id_}};  // GCC 14 crashes on such a list inside a co_await
    for (auto& milter : milters_) {
        if (!discarded_by_.empty()) break;
        const auto recipients = address_texts(solution.recipients);
        std::vector<std::string> actions;
        auto refusal = refusal_for_failure(milter);
        if (milter.active)
            refusal =
                handle_verdict(milter, co_await milter.connection->check_content(bodies_, solution, macros, actions));
        if (refusal) co_return refusal;

        if (!milter.failure.empty()) {
            const bool held = milter.settings.on_failure == MilterFailure::hold;
            if (held) quarantine(solution, milter.settings.name, "it failed: " + milter.failure);
            actions.push_back(
                fmt::format("failed, so the message is {} unchecked: {}", held ? "held" : "accepted", milter.failure));
        }
        if (!actions.empty())
            steps.push_back({EventKind::filter, recipients,
                             printable(fmt::format("{} {}", milter.settings.label(), fmt::join(actions, ", ")), 2_KB)});
        if (solution.recipients.empty()) discarded_by_ = milter.settings.label();
    }
    if (discarded_by_.empty()) co_return std::nullopt;
    solution.recipients.clear();
    steps.push_back({EventKind::remove, original_recipients, "discarded by " + discarded_by_});
    co_return std::nullopt;
}

Refusal Milters::handle_verdict(Milter& milter, const Result<MilterVerdict>& verdict) {
    const auto name = milter.settings.label();
    if (!verdict) {
        milter.connection.reset();
        milter.active = false;
        milter.failure = verdict.error().text;
        if (outages_.failed(name, milter.failure, wall_clock()))
            log::warning(log::receive, "{} fails: {}", name, milter.failure);
        return refusal_for_failure(milter);
    }
    if (outages_.answered(name)) log::info(log::receive, "{} answers again", name);
    if (verdict->kind == VerdictKind::refuse) return PolicyReply{verdict->status, name};
    if (verdict->kind == VerdictKind::discard) discarded_by_ = name;
    if (verdict->kind == VerdictKind::discard || verdict->kind == VerdictKind::accept) milter.active = false;
    return std::nullopt;
}

Refusal Milters::refusal_for_failure(const Milter& milter) {
    if (milter.failure.empty() || milter.settings.on_failure != MilterFailure::defer) return std::nullopt;
    return PolicyReply{{451, "4.7.1", "A filter is not available; try again later"},
                       fmt::format("{} failed: {}", milter.settings.label(), milter.failure)};
}

Async<> Milters::quit() {
    for (auto& milter : milters_)
        if (const auto connection = std::move(milter.connection)) co_await connection->quit();
}

}  // namespace waypost::submission
