// Reads [console], [reports], [alerts] and [[webhook]].
#include "config/parts.hpp"

namespace waypost::config {
namespace {

void read_sign_in(Section& section, const Config& config, ConsoleSettings& console) {
    read_directory_login(section, config, console.logins);
    if (!console.logins.directory)
        return section.refuse("operators helpdesk viewers session", "has no effect without `directory`");
    const auto group = from_text<std::string>(
        "a group's whole DN, such as \"CN=Mail Admins,OU=Groups,DC=example,DC=com\"",
        [](std::string_view dn) {
            return dn.find('=') != std::string_view::npos ? std::optional(std::string(trim(dn))) : std::nullopt;
        },
        std::identity{});
    section.read_some("operators", console.operators, group);
    section.read_some("helpdesk", console.helpdesk, group);
    section.read_some("viewers", console.viewers, group);
    if (console.operators.empty() && console.helpdesk.empty() && console.viewers.empty())
        section.fail("directory", "lets nobody in without a group in operators, helpdesk or viewers");
    section.read("session", console.session, duration(1s));
}

void read_reports(Section& section, Config& config) {
    auto& reports = config.reports;
    section.read_list("mail", reports.mail, address());
    warn_of_unknown(config, section.place_of("mail"), reports.mail);
    reports.from =
        config.monitor.alerts.enabled ? config.monitor.alerts.from : *Address::of("postmaster", config.hostname);
    if (!reports.mail.empty()) section.read("from", reports.from, address());
    section.read("silent_after", reports.silent_after, duration());
}

void read_console(Section& section, Config& config, KeyLoading keys) {
    ConsoleSettings& console = config.console.emplace();
    section.read("address", console.address, ip_and_port(console.address.port));
    section.read_list("names", console.names, host_name());
    if (std::ranges::count(config.receive.listeners, console.address, &receive::ListenerConfig::address) > 0 ||
        config.health == console.address)
        section.fail("address", "is already that of a listener or of [health]");
    read_sign_in(section, config, console);
    const bool has_own = section.has("certificate") || section.has("key");
    console.uses_tls = has_own || !Ip::parse(console.address.host)->is_loopback();
    if (has_own) {
        const std::vector pair{read_key_pair(section, config, "[console]")};
        if (keys == KeyLoading::all)
            console.certificate = make_tls(section, pair, [pair] { return net::TlsContext::for_server(pair); });
    } else if (console.uses_tls) {
        if (std::ranges::count(config.own_certificates, "[tls]", &Config::Certificate::owner) == 0)
            section.fail("address", "is not loopback, so it needs a certificate and key, here or under [tls]");
        console.certificate = config.receive.certificate;
    }
}

monitor::WebhookSettings read_webhook(Section& section, Config& config, TakenNames& names, KeyLoading keys) {
    monitor::WebhookSettings hook{unique_name(section, names), section.require("url", web_url()),
                                  read_signing_secret(section, config, keys)};
    warn_if_plain_http(config, section, "url", hook.url);
    section.read_list("events", hook.events, word<monitor::HookEvent>());
    hook.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    section.read("timeout", hook.timeout, duration());
    if (names.size() > monitor::max_webhooks)
        section.fail("name", fmt::format("is one too many; there may be {}", monitor::max_webhooks));
    return hook;
}

void read_alerts(Section& section, Config& config) {
    monitor::AlertSettings& alerts = config.monitor.alerts;
    section.read_list("mail", alerts.mail, address());
    warn_of_unknown(config, section.place_of("mail"), alerts.mail);
    alerts.from = *Address::of("postmaster", config.hostname);
    section.read("from", alerts.from, address());
    section.read_some("command", alerts.command, text());
    section.read_list("ignore", alerts.ignore, word<monitor::AlertKind>());
    section.read("interval", alerts.interval, duration(100ms));
    section.read("delay", alerts.delay, duration(0ms));
    section.read("queue_length", alerts.queue_length, number(0));
    section.read("queue_age", alerts.queue_age, duration());
    section.read("agent_time", alerts.agent_time, duration());
    section.read("suspension_age", alerts.suspension_age, duration());
    section.read("expiry_warning", alerts.expiry_warning, duration());
}

}  // namespace

void read_monitoring(Section& top, Config& config, KeyLoading keys) {
    if (top.has("console"))
        top.table("console",
                  "address names certificate key key_password key_password_file directory filter domain operators "
                  "helpdesk viewers session",
                  [&](Section& section) { read_console(section, config, keys); });
    TakenNames names;
    top.each("webhook", "name url secret secret_file events ca_file timeout",
             [&](Section& section) { config.monitor.webhooks.push_back(read_webhook(section, config, names, keys)); });
    config.monitor.alerts.enabled =
        top.has("alerts") || config.console ||
        std::ranges::any_of(config.monitor.webhooks, [](auto& hook) { return hook.wants(monitor::HookEvent::alert); });
    if (config.monitor.alerts.enabled)
        top.table(
            "alerts",
            "mail from command ignore interval delay queue_length queue_age agent_time suspension_age expiry_warning",
            [&](Section& section) { read_alerts(section, config); });
    top.table("reports", "mail from silent_after", [&](Section& section) { read_reports(section, config); });
}

}  // namespace waypost::config
