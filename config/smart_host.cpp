#include "config/smart_host.hpp"

namespace waypost::config {
namespace {

enum class Preset { microsoft365, microsoft365_connector, google, google_relay, ses, internet };
constexpr auto names_of(Preset) {
    return words("microsoft365", "microsoft365-connector", "google", "google-relay", "ses", "internet");
}

struct Provider {
    std::string_view host;  // empty if it differs by customer or region
    std::uint16_t port = 587;
    bool needs_login = false;
    std::size_t connections = 10, recipients = 0;
    Rate message_rate, recipient_rate;
    std::vector<std::string> defer_on;
    std::vector<std::string> sender_limits;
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
            .defer_on = {"Throttling failure", "Sending paused", "not authorized to perform"}};
}

BOOST_DEFINE_ENUM_CLASS(OauthProvider, microsoft, google)

ValueType<std::string> https_url() {
    const auto parse = [](const std::string& text) {
        return istarts_with(text, "https://") && printable(text) == text ? std::optional(text) : std::nullopt;
    };
    return from_text<std::string>("a URL that begins with https://", parse, std::identity{});
}

ValueType<Ip> ip() {
    return from_text<Ip>(
        "an IP address of this machine", [](std::string_view text) { return Ip::parse(trim(text)); }, &Ip::text);
}

void set_provider_defaults(Section& section, OauthSettings& oauth, OauthProvider provider) {
    if (provider == OauthProvider::google) {
        oauth.token_url = "https://oauth2.googleapis.com/token";
        oauth.authorize_url = "https://accounts.google.com/o/oauth2/v2/auth";
        oauth.scope = "https://mail.google.com/";
        return;
    }
    const auto base = "https://login.microsoftonline.com/" + section.require("tenant", name());
    oauth.token_url = base + "/oauth2/v2.0/token";
    oauth.authorize_url = base + "/oauth2/v2.0/authorize";
    oauth.scope = oauth.grant == OauthGrant::client_credentials ? "https://outlook.office365.com/.default"
                                                                : "https://outlook.office.com/SMTP.Send offline_access";
}

void read_oauth(Section& section, Config& config, OauthSettings& oauth, KeyLoading keys) {
    const auto provider = section.require("provider", word<OauthProvider>());
    oauth.client_secret = read_secret_key(section, config, "client_secret", keys);
    if (provider == OauthProvider::microsoft && oauth.client_secret) oauth.grant = OauthGrant::client_credentials;
    if (section.has("service_account_file")) oauth.grant = OauthGrant::service_account;
    section.read("grant", oauth.grant, word<OauthGrant>());
    set_provider_defaults(section, oauth, provider);
    section.read("token_url", oauth.token_url, https_url());
    section.read("scope", oauth.scope, text());
    oauth.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    if (oauth.grant == OauthGrant::service_account) {
        oauth.service_account_file = section.require("service_account_file", path(section.folder()));
        config.secret_files.push_back(oauth.service_account_file);
        if (keys == KeyLoading::all)
            section.load("service_account_file", [&] { service_account_assertion(oauth, wall_clock()); });
        return;
    }
    oauth.client_id = section.require("client_id", text());
    if (oauth.grant == OauthGrant::client_credentials && !oauth.client_secret)
        section.fail("client_secret_file", "or client_secret must be given for client_credentials");
    if (oauth.grant != OauthGrant::refresh_token) return;
    section.read("authorize_url", oauth.authorize_url, https_url());
    section.read("redirect_uri", oauth.redirect_uri, text());
    oauth.refresh_token_file = config.folder.oauth() / oauth.connector;
}

void read_login(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    const auto password = read_secret_key(section, config, "password", keys);
    const auto user = std::string(trim(section.find("user", text()).value_or("")));
    if ((password ? 1 : 0) + (section.has("oauth") ? 1 : 0) != (user.empty() ? 0 : 1))
        section.fail("user", "goes with one of password_file, password and [connector.oauth]");
    if (user.empty() && section.has("secret_expires")) section.fail("secret_expires", "needs a login");
    if (user.empty()) return;
    if (const auto end = section.find("secret_expires",
                                      from_text<Time>("a date in quotes, such as \"2027-06-30\"", parse_time, rfc3339)))
        config.secrets_expire[transport.name] = *end;
    if (transport.hosts.empty()) section.fail("user", "needs smart_hosts, or every domain's MX would get the password");
    bool insecure = false;
    section.read("insecure_login", insecure, flag());
    if (!insecure && transport.tls != TlsPolicy::verify && transport.tls != TlsPolicy::implicit)
        section.fail("tls", "must be \"verify\" or \"implicit\" with a login, unless insecure_login = true");
    if (insecure)
        config.warnings.push_back(section.place_of("insecure_login") + " lets anyone on the way take the login");

    auto& account = config.delivery.accounts[transport.name];
    if (password) account = std::make_shared<SmartHostAccount>(user, password);
    if (password) return;
    section.table("oauth",
                  "provider grant tenant client_id client_secret client_secret_file service_account_file scope "
                  "token_url authorize_url redirect_uri ca_file",
                  [&](Section& inner) {
                      OauthSettings oauth{.connector = transport.name, .user = user};
                      read_oauth(inner, config, oauth, keys);
                      account = std::make_shared<SmartHostAccount>(oauth);
                  });
}

void read_host_checks(Section& section, Transport& transport) {
    if (transport.hosts.empty()) section.refuse("lookup_mx tls_name", "needs smart_hosts");
    if (!transport.verifies) section.refuse("tls_name", "has an effect only with tls = \"verify\" or \"implicit\"");
    transport.by_mx = section.find("lookup_mx", flag()).value_or(false);
    transport.tls_min = section.find("tls_min", word<TlsVersion>());
    transport.tls_ciphers = section.find("tls_ciphers", cipher_list()).value_or("");
    std::vector<routing::DomainPattern> names;
    section.read_some("tls_name", names, domains());
    for (const auto& each : names) {
        if (each.text() == "*") section.fail("tls_name", "cannot be \"*\", which any certificate would pass");
        transport.tls_names.push_back(each.text().substr(each.text().starts_with('*') ? 1 : 0));
    }
    // Anyone who can forge an MX record could name a host of their own (RFC 7672 section 1.3.2).
    for (const auto& relay :
         transport.by_mx&& transport.verifies&& names.empty() ? transport.hosts : std::vector<HostPort>())
        transport.tls_names.insert(transport.tls_names.end(), {relay.host, '.' + relay.host});
}

}  // namespace

void read_preset(Section& section, Transport& transport) {
    if (section.has("user")) transport.tls = TlsPolicy::verify;
    const auto preset = section.find("preset", word<Preset>());
    if (!preset) return;
    if (preset == Preset::internet) {
        if (section.has("smart_hosts")) section.fail("smart_hosts", "cannot go with this preset, which delivers by MX");
        transport.private_addresses = false;
        return;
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
}

void read_identity(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    read_login(section, config, transport, keys);
    read_host_checks(section, transport);
    transport.ehlo_name = section.find("ehlo_name", host_name()).value_or("");
    section.read_some("source_address", transport.source_addresses, ip());
    const auto of_v4 = std::ranges::count_if(transport.source_addresses, &Ip::is_v4);
    if (of_v4 > 1 || std::ssize(transport.source_addresses) - of_v4 > 1)
        section.fail("source_address", "may have one IPv4 and one IPv6 address");
    if (transport.dsn_sender || section.has("dsn_sender"))
        section.read("dsn_sender", transport.dsn_sender ? *transport.dsn_sender : transport.dsn_sender.emplace(),
                     address());
    if (transport.max_recipients != SIZE_MAX || section.has("max_recipients"))
        section.read("max_recipients", transport.max_recipients, number(1));
    section.read("message_rate", transport.message_rate, rate());
    section.read("recipient_rate", transport.recipient_rate, rate());
}

void read_outgoing_tls(Section& section, Config& config, Transport& transport, KeyLoading keys) {
    const auto ca_file = transport.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    if (section.has("ca_file") && !transport.verifies && !transport.mta_sts)
        section.fail("ca_file", "has an effect only with tls = \"verify\" or \"implicit\", or with mta_sts");
    std::vector<net::KeyPair> own;
    if (section.has("certificate") || section.has("key")) {
        if (transport.tls == TlsPolicy::none) section.fail("certificate", "has no effect with tls = \"none\"");
        own.push_back(read_key_pair(section, config, "connector " + transport.name));
    }
    const bool verifies = transport.verifies, by_policy = transport.has_tls_policies();
    if ((!verifies && !by_policy && own.empty()) || keys == KeyLoading::skip) return;
    config.delivery.own_tls[transport.name] = make_tls(section, own, [own, ca_file, verifies, by_policy] {
        auto context = by_policy  ? net::TlsContext::for_peer_checks(ca_file, verifies)
                       : verifies ? net::TlsContext::for_verifying_client(ca_file)
                                  : net::TlsContext::for_client();
        for (const auto& pair : own) context.present(pair);
        return context;
    });
}

}  // namespace waypost::config
