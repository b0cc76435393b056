// Metrics in Prometheus's text format. No label comes from mail, so the configuration bounds the number of series.
#include "admin/handlers.hpp"
#include "admin/health/health.hpp"
#include "lib/base/memory_budget.hpp"
#include "lib/base/version.hpp"
#include "monitor/monitor.hpp"

namespace waypost::admin {
namespace {

double seconds(Duration duration) {
    return std::chrono::duration<double>(duration).count();
}

std::string label(std::string_view name, std::string_view value) {
    std::string escaped;
    for (const char c : printable(value)) escaped.append(c == '"' || c == '\\' ? "\\" : "") += c;
    return fmt::format("{{{}=\"{}\"}}", name, escaped);
}

class MetricsWriter {
public:
    MetricsWriter& family(std::string_view name, std::string_view help, std::string_view type = {}) {
        name_ = fmt::format("waypost_{}", name);
        text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                            !type.empty()              ? type
                            : name.ends_with("_total") ? "counter"
                                                       : "gauge");
        return *this;
    }

    // `suffix` is appended to the family's name.
    void add(auto value, std::string_view suffix = {}) { text += fmt::format("{}{} {}\n", name_, suffix, +value); }

    std::string text;

private:
    std::string name_;
};

void add_counts(MetricsWriter& out, const monitor::MailCounters& counts) {
    out.family("messages_received_total", "Messages that were accepted.").add(counts.received);
    out.family("refusals_total", "Clients, senders, recipients and messages that were refused.").add(counts.refused);
    out.family("recipients_total", "Results for recipients. A recipient can be deferred many times.");
    out.add(counts.delivered, label("result", "delivered"));
    out.add(counts.deferred, label("result", "deferred"));
    out.add(counts.failed, label("result", "failed"));
    out.family("delivery_delay_seconds", "Time from acceptance to delivery, for each recipient.", "histogram");
    std::uint64_t so_far = 0;
    for (std::size_t i = 0; const auto bound : monitor::MailCounters::delay_bounds)
        out.add(so_far += counts.delays.at(i++), "_bucket" + label("le", fmt::to_string(seconds(bound))));
    out.add(counts.delivered, "_bucket" + label("le", "+Inf"));
    out.add(seconds(counts.delay_sum), "_sum");
    out.add(counts.delivered, "_count");
}

void add_problems(MetricsWriter& out, const monitor::HealthSnapshot& health) {
    constexpr auto severities = words("warning", "alerting", "critical");
    std::map<std::string, std::size_t> counts;
    for (const auto& problem : health.problems)
        ++counts[fmt::format(R"({{cause="{}",severity="{}"}})", problem.cause,
                             severities.at(static_cast<std::size_t>(problem.severity)))];
    out.family("problems", "The problems that `waypost status` shows. `alerting` is a warning that raises an alert.");
    for (const auto& [labels, count] : counts) out.add(count, labels);
}

void add_health(MetricsWriter& out, const monitor::HealthSnapshot& health, Time now) {
    const auto age = [now](Time since) { return since == never ? 0 : seconds(std::max(now - since, 0ms)); };
    const auto by_queue = [&](std::string_view name, std::string_view help, const auto& value_of) {
        out.family(name, help);
        for (const auto& [queue, group] : health.groups) out.add(value_of(group), label("queue", queue));
    };
    by_queue("queue_messages", "Queued messages. All queues of a connector count as one.",
             [](auto& each) { return each.totals.count; });
    by_queue("queue_size_bytes", "Their size.", [](auto& each) { return each.totals.bytes; });
    by_queue("queue_active_messages", "Those that are being worked on.", [](auto& each) { return each.active; });
    by_queue("queue_oldest_age_seconds", "Age of the oldest outside suspended queues.",
             [&](auto& each) { return age(each.oldest); });
    out.family("connector_up", "Whether a connector or store takes mail.");
    for (const auto& [name, group] : health.groups)
        if (group.is_transport) out.add(health.failure_of(name) == nullptr, label("connector", name));
    out.family("agent_oldest_job_age_seconds", "For how long an agent has had one message.");
    for (const auto& [name, since] : health.agents) out.add(age(since), label("agent", name));
    out.family("oldest_suspension_age_seconds", "For how long a queue or message has been suspended.")
        .add(age(health.oldest_suspension));
    out.family("back_pressure_level", "0 is none, 1 slows and 2 refuses the heaviest sources, and 3 refuses all.")
        .add(static_cast<int>(health.pressure.level));
    out.family("credential_expiry_timestamp_seconds", "When a certificate, secret or token expires.");
    for (const auto& each : health.credentials)
        if (each.expires != never) out.add(each.expires.time_since_epoch() / 1s, label("credential", each.name));
    out.family("credentials_failing", "Certificates and logins that cannot be read or renewed.")
        .add(std::ranges::count_if(health.credentials, [](auto& each) { return !each.trouble.empty(); }));
}

void add_organization(MetricsWriter& out, const config::Config& config, const monitor::HealthSnapshot& health) {
    const auto lacks = [&](const char* cause) { return !health.has(cause); };
    if (!config.organization.topology.is_alone())
        out.family("groups_heard", "Whether each group has been heard from.").add(lacks("group_unheard"));
    if (config.folder_store) {
        out.family("folder_store_up", "Whether the folder store works.").add(lacks("folder_store_failed"));
        out.family("folder_replicas_in_step", "Whether no replica has long lacked a change.")
            .add(lacks("replica_behind"));
    }
    if (!config.organization.has_etcd()) return;
    out.family("etcd_up", "Whether this server can use etcd.").add(lacks("etcd_failed"));
    out.family("member_up", "Whether another member of the group is connected.");
    for (const auto& [name, connected] : health.members) out.add(connected, label("member", name));
    out.family("member_settings_alike", "Whether the members have the same common settings.")
        .add(lacks("settings_differ"));
    out.family("shadow_copies", "Copies that this server holds of another's mail.");
    for (const auto& [name, count] : health.copies_held) out.add(count, label("owner", name));
    if (!config.organization.shadow.enabled) return;
    out.family("shadow_copying_up", "Whether a member takes copies of this server's mail.").add(lacks("shadow_failed"));
    out.family("messages_without_copy", "Queued messages of which no member has a copy.").add(health.without_copy);
}

}  // namespace

void metrics(ApiCall& call) {
    ServerControl& server = call.server();
    QueueOverview overview(call);
    const auto health = health_of(call, overview);
    MetricsWriter out;
    out.family("build_info", "The version.").add(1, label("version", version()));
    out.family("start_time_seconds", "When the server was started.").add(server.started().time_since_epoch() / 1s);
    out.family("resident_memory_bytes", "Memory in use.").add(resident_memory());
    out.family("healthy", "Whether `waypost status` finds no critical problem.").add(health.healthy());
    add_problems(out, health);
    out.family("accepting", "Whether new mail is taken.").add(health.accepting);
    out.family("sessions", "Incoming SMTP sessions.").add(server.sessions().sessions());
    out.family("stage_messages", "Messages in each stage of `waypost status`. Some are in two.");
    for (const auto& [stage, count] : health.stages) out.add(count, label("stage", stage));
    add_counts(out, server.events().counts());
    add_health(out, health, call.now());
    add_organization(out, call.config(), health);
    out.family("webhook_up", "Whether a webhook took its last request.");
    for (const auto& hook : call.config().monitor.webhooks)
        out.add(!server.outages().of(hook.label()), label("webhook", hook.name));
    out.family("webhook_events_dropped_total", "Events that were given up.").add(server.monitor().dropped_events());
    call.answer_text("text/plain; version=0.0.4; charset=utf-8", std::move(out.text));
}

}  // namespace waypost::admin
