#include "monitor/targets.hpp"

#include <fmt/format.h>

#include "lib/http/signed_request.hpp"
#include "lib/http/web_client.hpp"
#include "lib/model/ids.hpp"
#include "lib/net/child_process.hpp"

namespace waypost::monitor {
namespace {

using Bodies = std::vector<std::string>;

constexpr std::size_t events_per_request = 500;

std::optional<HookEvent> hook_event_of(const Event& event) {
    switch (event.kind) {
    case EventKind::receive: return HookEvent::received;
    case EventKind::send:
    case EventKind::deliver: return HookEvent::delivered;
    case EventKind::defer: return HookEvent::deferred;
    case EventKind::fail: return HookEvent::failed;
    case EventKind::remove: return holds_finished_mail(event.queue) ? std::nullopt : std::optional(HookEvent::removed);
    default: return std::nullopt;
    }
}

json::object common_fields(const Settings& settings, HookEvent type, Time time) {
    return {{"event_id", new_message_id()},
            {"type", name_of(type)},
            {"time", rfc3339(time)},
            {"server", settings.hostname}};
}

Result<Done> post(WebClient& client, const WebhookSettings& hook, const Bodies& events) {
    const auto body = fmt::format("{{\"events\":[{}]}}", fmt::join(events, ","));
    try {
        RequestSigner signer(hook.secret.read(), wall_clock());
        signer.add(body);
        auto headers = signer.headers();
        headers.emplace_back("Content-Type: application/json");
        const auto answer = client.post(hook.url, body, headers);
        if (!answer) return answer.error();
        if (answer->status / 100 != 2) return Error{fmt::format("it answered with the status {}", answer->status)};
        return Done{};
    } catch (const std::runtime_error& failure) {
        return Error{failure.what()};
    }
}

Result<Done> run_command(const Settings& settings, const std::string& body) {
    const auto value = JsonFields::parse(body);
    const JsonFields notice(value);
    std::string_view input = body;
    net::ChildCommand command{
        settings.alerts.command, {}, settings.directory, 30s, [&] { return std::exchange(input, {}); },
        [](std::string_view) {}};
    for (const auto& [variable, field] :
         {std::pair{"KIND", "kind"}, {"ABOUT", "about"}, {"STATE", "state"}, {"TEXT", "text"}})
        command.environment.push_back(fmt::format("WAYPOST_ALERT_{}={}", variable, notice.text(field)));
    try {
        const auto exit = net::run_child(command, {});
        if (exit.how == net::ChildExit::How::timed_out) return Error{"it did not end within 30 seconds"};
        if (exit.how == net::ChildExit::How::exited && exit.code == 0) return Done{};
        return Error{printable(trim(fmt::format("it ended with {} {}", exit.code, exit.errors)), 400)};
    } catch (const std::system_error& failure) {
        return Error{failure.what()};
    }
}

Result<Done> send_mail(const Settings& settings, receive::LocalSubmitter& submitter, const std::string& body) {
    const auto value = JsonFields::parse(body);
    const JsonFields notice(value);
    const bool ended = notice.text("state") == "ended";
    const receive::TextMessage mail_text{
        settings.alerts.from, settings.alerts.mail,
        fmt::format("[{}] {}: {} ({})", settings.hostname, ended ? "Ended" : "Alert", notice.text("kind"),
                    notice.text("about")),
        fmt::format("{}{}\n\nIt began at {}{}.\n\n`waypost status` on {} shows each present problem, and what to do.\n",
                    ended ? "This is no longer so:\n\n" : "", notice.text("text"), notice.text("since"),
                    ended ? " and ended at " + notice.text("time") : "", settings.hostname),
        "Auto-Submitted: auto-generated\r\n"};
    return send_own_mail(settings, submitter, mail_text, Priority::high);
}

}  // namespace

// The mail requests no DSN and skips the agents, since either may be the subject of an alert.
Result<Done> send_own_mail(const Settings& settings, receive::LocalSubmitter& submitter,
                           const receive::TextMessage& mail_text, Priority priority) {
    const auto content = mail_text.content();
    const auto sender = '<' + mail_text.from.text() + '>';
    auto mail = receive::MailFileParser{settings.hostname, settings.limits}.dropped(
        {.sender = sender, .recipients_in_headers = true, .notify = "never", .content = content}, "");
    if (!mail) return mail.error();
    mail->solution.message.source = Source::alert;
    mail->solution.message.priority = priority;
    mail->solution.screened = true;
    const auto queued = submitter.submit(std::move(*mail));
    return queued ? Result<Done>(Done{}) : Error{queued.error().text};
}

Outbox::Targets targets_of(const std::shared_ptr<const Settings>& settings, receive::LocalSubmitter& submitter) {
    Outbox::Targets targets;
    for (const auto& hook : settings->webhooks) {
        const auto client = std::make_shared<WebClient>(WebClient::Settings{
            .ca_file = hook.ca_file, .timeout = hook.timeout, .nearby = istarts_with(hook.url, "http:")});
        targets[hook.label()] = {events_per_request,
                                 [client, hook](const Bodies& events) { return post(*client, hook, events); }};
    }
    if (!settings->alerts.command.empty())
        targets[std::string(alert_command)].send = [settings](auto& one) { return run_command(*settings, one[0]); };
    if (!settings->alerts.mail.empty())
        targets[std::string(alert_mail)].send = [settings, &submitter](auto& one) {
            return send_mail(*settings, submitter, one[0]);
        };
    return targets;
}

OutboxFile::Bodies bodies_for(const Settings& settings, const Event& event) {
    OutboxFile::Bodies bodies;
    const auto type = hook_event_of(event);
    std::string body;
    for (const auto& hook : settings.webhooks) {
        if (!type || !hook.wants(*type)) continue;
        if (body.empty()) {
            auto fields = common_fields(settings, *type, event.time);
            fields.insert({{"id", event.id},
                           {"message_id", event.message_id},
                           {"from", event.from},
                           {"recipients", json_list(event.recipients)},
                           {"subject", settings.shows_subjects ? event.subject : ""},
                           {"queue", event.queue},
                           {"detail", printable(event.detail)}});
            body = serialize(fields);
        }
        bodies[hook.label()].push_back(body);
    }
    return bodies;
}

OutboxFile::Bodies bodies_for(const Settings& settings, std::span<const AlertTracker::Notice> notices, Time now) {
    OutboxFile::Bodies bodies;
    for (const auto& [alert, has_ended] : notices) {
        auto fields = common_fields(settings, HookEvent::alert, now);
        fields["state"] = has_ended ? "ended" : "started";
        for (const auto& [name, value] : alert.to_json()) fields[name] = value;
        const auto body = serialize(fields);
        for (const auto& hook : settings.webhooks)
            if (hook.wants(HookEvent::alert)) bodies[hook.label()].push_back(body);
        if (!settings.alerts.command.empty()) bodies[std::string(alert_command)].push_back(body);
        if (!settings.alerts.mail.empty()) bodies[std::string(alert_mail)].push_back(body);
    }
    return bodies;
}

}  // namespace waypost::monitor
