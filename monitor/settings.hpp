// The settings of alerts and webhooks.
#pragma once

#include "lib/base/names.hpp"
#include "lib/base/secret.hpp"
#include "lib/mail/address.hpp"
#include "lib/smtp/limits.hpp"

namespace waypost::monitor {

BOOST_DEFINE_ENUM_CLASS(HookEvent, received, delivered, deferred, failed, removed, alert)

inline constexpr std::size_t max_webhooks = 10;

struct WebhookSettings {
    std::string name, url;
    Secret secret;
    std::vector<HookEvent> events{HookEvent::delivered, HookEvent::deferred, HookEvent::failed};
    Path ca_file;
    Duration timeout = 10s;

    bool wants(HookEvent event) const { return std::ranges::count(events, event) > 0; }
    std::string label() const { return "webhook " + name; }
};

BOOST_DEFINE_ENUM_CLASS(AlertKind, queue_length, queue_age, poison, agent, back_pressure, connector, suspension,
                        certificate, credential, storage, member, group, etcd, copies, replica, failures, sender, bcc,
                        flood, route, directory, milter, configuration, server, journal)

struct AlertSettings {
    bool enabled = false;
    std::vector<Address> mail;
    Address from;
    std::vector<std::string> command;
    std::vector<AlertKind> ignore;

    Duration interval = 30s, delay = 2min;
    std::uint64_t queue_length = 1000;
    Duration queue_age = 4h, agent_time = 30s, suspension_age = 8h, expiry_warning = std::chrono::days(14);
};

struct Settings {
    AlertSettings alerts;
    std::vector<WebhookSettings> webhooks;
    std::string hostname;
    Path directory;       // the working directory of the alert command
    smtp::Limits limits;  // for alert mail
    bool shows_subjects = true, samples_flow = false;
};

inline constexpr std::string_view alert_mail = "mail of alerts", alert_command = "command for alerts";

}  // namespace waypost::monitor
