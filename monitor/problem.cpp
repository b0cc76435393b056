#include "monitor/problem.hpp"

#include "lib/base/text.hpp"

namespace waypost::monitor {

AlertKind alert_kind_of(std::string_view cause) {
    using enum AlertKind;
    static constexpr std::pair<AlertKind, std::string_view> causes[]{
        {connector, "connect_failed dns_failed tls_failed auth_failed remote_deferred stalled connector_down"},
        {failures, "failed"},
        {sender, "sender_refused"},
        {bcc, "copy_refused"},
        {journal, "journal_refused"},
        {flood, "flood"},
        {route, "no_route"},
        {directory, "directory_unavailable"},
        {milter, "milter_failed policy_failed"},
        {configuration, "reload_failed config_changed address_clash"},
        {queue_length, "queue_length"},
        {queue_age, "queue_age"},
        {poison, "poison"},
        {agent, "agent_running agent_deferred"},
        {back_pressure, "back_pressure"},
        {suspension, "queue_suspended message_suspended"},
        {certificate, "certificate_expires renewal_failed"},
        {credential, "credential_expires credential_failed"},
        {storage, "storage_failed"},
        {member, "member_absent settings_differ"},
        {group, "member_unlisted group_unheard"},
        {etcd, "etcd_failed"},
        {copies, "shadow_failed mail_without_copy owner_silent"},
        {replica, "replica_behind folder_store_failed folder_store_address folder_items_lost"},
    };
    for (const auto& [kind, names] : causes)
        if (std::ranges::count(split(names, ' '), cause) > 0) return kind;
    return server;
}

std::optional<AlertKey> Problem::alert() const {
    if (severity == Severity::warning) return std::nullopt;
    const std::string connector(split_once(queue, '/').first);
    return AlertKey{alert_kind_of(cause), !about.empty() ? about : queue.empty() ? cause : connector};
}

}  // namespace waypost::monitor
