#include "config/presets.hpp"

namespace waypost::config {
namespace {

enum class Preset {
    microsoft365,
    microsoft365_connector,
    microsoft365_graph,
    microsoft365_hve,
    azure_communication,
    google,
    google_relay,
    ses,
    internet
};
constexpr auto names_of(Preset) {
    return words("microsoft365", "microsoft365-connector", "microsoft365-graph", "microsoft365-hve",
                 "azure-communication", "google", "google-relay", "ses", "internet");
}

struct Provider {
    std::string_view host;  // empty if it differs by customer or region
    std::uint16_t port = 587;
    bool needs_login = false;
    std::size_t connections = 10, recipients = 0;
    Rate message_rate, recipient_rate;
    std::vector<std::string> defer_on;
    std::vector<std::string> sender_limits, pace_on;
    std::uint64_t message_size = UINT64_MAX;
};

// These codes mean that the tenant is over a limit or blocked, or that this server is banned or not recognised.
std::vector<std::string> with_microsoft_codes(std::vector<std::string> replies) {
    replies.insert(replies.end(), {"5.7.232", "5.7.233", "5.7.705", "5.7.708", "5.7.606-649", "5.7.68"});
    return replies;
}

Provider provider_of(Preset preset) {
    switch (preset) {
    case Preset::microsoft365:
        return {.host = "smtp.office365.com",
                .needs_login = true,
                .connections = 3,
                .recipients = 500,
                .message_rate = {30, 1min},
                .recipient_rate = {10'000, 24h},
                .defer_on = with_microsoft_codes(
                    {"QuotaExceeded", "432 4.3.2", "5.1.90", "5.7.30", "Sender throttled", "bad outbound sender"})};
    case Preset::microsoft365_connector:
        return {
            .port = 25, .connections = 20, .recipients = 500, .defer_on = with_microsoft_codes({"5.7.64", "4.7.500"})};
    case Preset::microsoft365_graph:
        return {.host = "graph.microsoft.com",
                .needs_login = true,
                .connections = 4,
                .recipients = 500,
                .message_rate = {30, 1min},
                .recipient_rate = {10'000, 24h}};
    case Preset::microsoft365_hve:
        return {.host = "smtp.hve.mx.microsoft",
                .needs_login = true,
                .recipients = 50,
                .defer_on = with_microsoft_codes({"QuotaExceeded"}),
                .message_size = 10_MB};
    case Preset::azure_communication:
        return {.host = "smtp.azurecomm.net",
                .needs_login = true,
                .recipients = 50,
                .message_rate = {100, 1h},
                .defer_on = {"4.5.127"},
                .pace_on = {"4.5.127"},
                .message_size = 10_MB};
    case Preset::google:
        return {.host = "smtp.gmail.com",
                .needs_login = true,
                .connections = 3,
                .recipients = 100,
                .recipient_rate = {2000, 24h},
                .defer_on = {"550 5.4.5", "552 5.4.5"}};
    case Preset::google_relay:
        return {.host = "smtp-relay.gmail.com",
                .recipients = 100,
                .defer_on = {"550 5.4.5", "SMTP relay limit exceeded", "relay sending limit exceeded",
                             "Invalid credentials for relay", "Mail relay denied"},
                .sender_limits = {"limit exceeded for user"}};
    case Preset::ses:
    case Preset::internet: break;
    }
    return {.needs_login = true,
            .recipients = 50,
            .defer_on = {"Throttling failure", "Sending paused", "not authorized to perform"},
            .pace_on = {"Maximum sending rate exceeded"}};
}

}  // namespace

bool read_preset(Section& section, Transport& transport, routing::Connector& connector) {
    if (section.has("user")) transport.tls = TlsPolicy::verify;
    const auto preset = section.find("preset", word<Preset>());
    if (!preset) return false;
    if (preset == Preset::internet) {
        if (section.has("smart_hosts")) section.fail("smart_hosts", "cannot go with this preset, which delivers by MX");
        transport.private_addresses = false;
        return false;
    }
    const auto provider = provider_of(*preset);
    if (provider.host.empty() && !section.has("smart_hosts"))
        section.fail("smart_hosts", "is missing; with this preset the host differs by customer or region");
    if (provider.needs_login && !section.has("user")) section.fail("user", "is missing; this preset needs a login");
    transport.port = provider.port;
    section.read("port", transport.port, number(1, UINT16_MAX));
    transport.hosts = {{std::string(provider.host), transport.port}};
    transport.tls = TlsPolicy::verify;
    transport.max_connections = provider.connections;
    transport.message_rate = provider.message_rate;
    transport.recipient_rate = provider.recipient_rate;
    transport.max_recipients = provider.recipients;
    transport.defer_on = provider.defer_on;
    transport.sender_limits = provider.sender_limits;
    // A provider's mailbox may send only as itself, so DSNs cannot use the null sender.
    if (provider.needs_login) transport.dsn_sender = Address::parse(trim(section.require("user", text())));
    transport.pace_on = provider.pace_on;
    transport.replaces_id_and_date = preset == Preset::ses;
    connector.max_message_size = provider.message_size;
    if (preset == Preset::microsoft365_graph) transport.type = DeliveryType::graph;
    return preset == Preset::microsoft365_hve;
}

}  // namespace waypost::config
