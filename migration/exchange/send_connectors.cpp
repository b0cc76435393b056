// Each send connector becomes one connector for each cost among its address spaces.
#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"
#include "migration/exchange/export.hpp"
#include "migration/smart_hosts.hpp"

namespace waypost::migration::exchange {
namespace {

constexpr auto harmless_in_send =
    "(ErrorPolicies|ConnectionInactivityTimeOut|ForceHELO|FrontendProxyEnabled|RequireOorg|"
    "SmtpMaxMessagesPerConnection|"
    "ConnectorType|SmartHostsString|Region|IsScopedConnector|IsSmtpConnector|SourceRoutingGroup|SourceTransportServers|"
    "HomeMTA|HomeMtaServerId|CertificateSubject|MtaStsMode|SmtpDaneMode|ConnectedDomains)=.*";

// In Exchange, *.example.org includes the domain itself.
std::map<unsigned, std::vector<std::string>> domains_by_cost(const Record& record, Report& report) {
    std::map<unsigned, std::vector<std::string>> domains;
    for (const auto& space : record.list("AddressSpaces")) {
        std::string domain, cost;
        if (!RE2::FullMatch(lower(space), R"((?:local:)?(?:smtp:)?([^:;()]+)(?:;(\d{1,3}))?)", &domain, &cost) ||
            domain == "--") {
            report.unsupported(
                record.origin_of("AddressSpaces"),
                printable(space, 100) + " is no SMTP domain, and was left out; name the domains in the connector");
            continue;
        }
        auto& list = domains[parse_number<unsigned>(cost).value_or(1)];
        if (domain.starts_with("*.")) list.push_back(domain.substr(2));
        list.push_back(domain);
    }
    return domains;
}

void set_security(Draft& draft, Block& block, const Record& record) {
    const auto level = record.text("TlsAuthLevel"), login = record.text("SmartHostAuthMechanism");
    const bool has_hosts = block.find("smart_hosts") != nullptr;
    if (record.flag("IgnoreSTARTTLS")) {
        block.set("tls", "none");
    } else if (level == "CertificateValidation" || level == "DomainValidation") {
        block.set("tls", "verify");
        if (!record.text("TlsDomain").empty() && has_hosts) {
            const auto name = record.text("TlsDomain");
            block.set("tls_name",
                      json::value(name.starts_with('*') ? json::array{json::string(name)}
                                                        : json::array{json::string(name), json::string("*." + name)}),
                      "", record.origin_of("TlsDomain"));
            record.settle(draft.report, "TlsDomain", Outcome::converted, "the connector's tls_name");
        }
    } else if (record.flag("RequireTLS") || login == "BasicAuthRequireTLS") {
        block.set("tls", "required");
    }
    if (!has_hosts && !record.flag("IgnoreSTARTTLS"))
        block.set("mta_sts", false, "as before; without this line, domains' MTA-STS policies are followed");
    if (login.starts_with("BasicAuth") && has_hosts) {
        const auto user = record.text("AuthenticationCredential");
        const bool is_known = !user.empty() && !user.starts_with("System.") && !user.starts_with('(');
        add_login(draft, block,
                  {is_known ? user : "replace-with-the-login", std::nullopt,
                   login != "BasicAuth" || record.flag("RequireTLS")},
                  record.origin_of("AuthenticationCredential"));
    } else if (login == "ExchangeServer" || record.number("SmartHostAuthMechanism") > 0U) {
        draft.report.unsupported(
            record.origin_of("SmartHostAuthMechanism"),
            "this kind of login is not offered; have the next server trust this one by its address");
    }
    record.settle(draft.report, "TlsCertificateName", Outcome::needs_file,
                  "export it with Export-ExchangeCertificate, and name the PFX file as the connector's certificate");
    if (record.flag("CloudServicesMailEnabled"))
        record.settle(draft.report, "CloudServicesMailEnabled", Outcome::unsupported,
                      "Exchange's hybrid headers are not sent; Microsoft 365 needs an inbound connector for this "
                      "server's address or certificate");
}

void add_send_connector(Draft& draft, const Record& record, unsigned cost, const std::vector<std::string>& domains) {
    auto hosts = record.flag("DNSRoutingEnabled") ? std::vector<std::string>() : record.list("SmartHosts");
    for (auto& host : hosts)
        if (host.find(':') == std::string::npos) std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
    auto& block = draft.add_named("connector", record.origin.name, record.origin, record.text("Comment"))
                      .set("domains", domains)
                      .set("smart_hosts", hosts);
    if (!hosts.empty() && hosts.front().ends_with(".mail.protection.outlook.com"))
        block.set("preset", "microsoft365-connector", "the provider's limits and replies");
    if (cost != 1) block.set("cost", cost);
    if (const auto port = record.number("Port"); port && port != 25U) block.set("port", *port);
    if (record.has("Enabled") && !record.flag("Enabled")) block.is_off = true;
    if (const auto size = record.number("MaxMessageSize"))
        block.set("max_message_size", exact_size(*size).c_str(), "", record.origin_of("MaxMessageSize"));
    if (!record.text("Fqdn").empty()) block.set("ehlo_name", record.text("Fqdn").c_str(), "", record.origin_of("Fqdn"));
    if (const auto source = Ip::parse(record.text("SourceIPAddress")); source && source->text() != "0.0.0.0")
        block.set("source_address", source->text().c_str(), "the old server's; change it if this one has another");
    if (record.text("ProtocolLoggingLevel") == "Verbose") block.set("protocol_log", true);
    set_security(draft, block, record);
    draft.report.converted(
        record.origin, block.is_off ? "is disabled, so it is commented out" : "the connector " + Draft::name_of(block));
}

}  // namespace

void convert_send_connectors(Export& saved, Draft& draft) {
    for (const auto& record : saved.all(Kind::send_connector)) {
        const auto spaces = domains_by_cost(record, draft.report);
        if (spaces.empty())
            draft.report.unsupported(record.origin, "has no SMTP address space; name the domains in a connector");
        for (const auto& [cost, domains] : spaces) add_send_connector(draft, record, cost, domains);
        record.settle(draft.report,
                      "AddressSpaces DNSRoutingEnabled SmartHosts Port Enabled MaxMessageSize Fqdn SourceIPAddress "
                      "ProtocolLoggingLevel "
                      "IgnoreSTARTTLS RequireTLS TlsAuthLevel SmartHostAuthMechanism",
                      Outcome::converted, "a key of the connector");
        record.report_rest(draft.report, harmless_in_send,
                           "has no counterpart on a connector; see [[connector]] and [dns] in the manual");
    }
}

}  // namespace waypost::migration::exchange
