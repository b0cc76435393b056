// Exchange's receive connectors share ports, and the one with the most specific range takes a client. So each binding
// becomes a listener, and each connector that may relay a named client.
#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

#include "lib/base/text.hpp"
#include "lib/mail/address.hpp"
#include "migration/exchange/export.hpp"

namespace waypost::migration::exchange {
namespace {

constexpr auto harmless_in_receive =
    "(Banner|BinaryMimeEnabled|EnhancedStatusCodesEnabled|LongAddressesEnabled|OrarEnabled|SuppressXAnonymousTls|"
    "AdvertiseClientSettings|ServiceDiscoveryFqdn|ConnectionTimeout|MessageRateSource|MaxInboundConnection\\w*|"
    "MaxLocalHopCount|MaxLogonFailures|MaxProtocolErrors|EnableAuthGSSAPI|ExtendedProtectionPolicy|"
    "LiveCredentialEnabled|"
    "Server|TransportRole|AcceptConsumerMail|\\w*TarpitInterval|MaxAcknowledgementDelay|DomainSecureEnabled|"
    "BareLinefeedRejectionEnabled|RequireEHLODomain|ProxyEnabled|SizeEnabled|Enabled)=.*";

struct OldRange {
    Networks networks;
    long double size = 0;
};

struct ReceiveConnector {
    const Record* record;
    std::vector<OldRange> ranges;
    std::vector<HostPort> bindings;
    bool is_anonymous = false, relays = false, logs_in = false;
    bool has_unreadable_range = false;
};

class ReceiveConverter {
public:
    ReceiveConverter(Export& saved, Draft& draft) : saved_(saved), draft_(draft), report_(draft.report) {}

    void convert() {
        for (const auto& record : saved_.all(Kind::receive_connector)) read(record);
        std::set<HostPort> bindings;
        for (const auto& each : connectors_) bindings.insert(each.bindings.begin(), each.bindings.end());
        for (const auto& binding : bindings) add_listener(binding);
        for (auto* block : without_login_)
            if (!draft_.table("auth").keys.empty()) block->set("auth", "none");
        if (!connectors_.empty()) add_limits();
        for (const auto& each : connectors_) {
            each.record->settle(
                report_, "Bindings RemoteIPRanges PermissionGroups AuthMechanism RequireTLS ProtocolLoggingLevel",
                Outcome::converted, "a listener, and who may use it");
            each.record->report_rest(report_, harmless_in_receive,
                                     "has no counterpart on a listener; see [[listener]] and [[rule]] in the manual");
        }
        for (const auto& each : saved_.all(Kind::permission))
            if (!report_.findings().contains(each.origin))
                report_.not_needed(each.origin, "gives no anonymous client the right to relay");
    }

private:
    void read(const Record& record) {
        ReceiveConnector connector{&record};
        for (auto binding : record.list("Bindings")) {
            RE2::Replace(&binding, R"(^([0-9a-fA-F]*:[0-9a-fA-F:]*):(\d+)$)", R"([\1]:\2)");
            const auto address = HostPort::parse(binding);
            if (address && Ip::parse(address->host))
                connector.bindings.push_back({Ip::parse(address->host)->text(), address->port});
        }
        const auto is_inner = [&](const HostPort& each) {
            return each.port == 717 ||
                   ((each.port == 2525 || each.port == 465) && record.text("TransportRole") != "FrontendTransport" &&
                    !record.includes("PermissionGroups", "AnonymousUsers") &&
                    record.includes("PermissionGroups", "ExchangeServers") &&
                    !record.includes("AuthMechanism", "ExternalAuthoritative"));
        };
        if (server_.empty()) server_ = record.text("Server");
        if (record.has("Enabled") && !record.flag("Enabled")) return report_.not_needed(record.origin, "is disabled");
        if (connector.bindings.empty())
            return report_.unsupported(record.origin, "has no binding that can be read; export with the script");
        if (std::ranges::all_of(connector.bindings, is_inner))
            return report_.not_needed(record.origin, "is for Exchange's own services");
        if (!iequals(record.text("Server"), server_))
            return report_.unsupported(
                record.origin,
                fmt::format("is of the server {}, and this import is of {}; export each server by itself",
                            record.text("Server"), server_));
        for (const auto& text : record.list("RemoteIPRanges")) {
            auto& range = connector.ranges.emplace_back(parse_networks(text));
            for (const auto& each : range.networks) range.size += std::ldexp(1.0L, static_cast<int>(128 - each.bits));
            if (range.networks.empty())
                report_.unsupported(
                    record.origin_of("RemoteIPRanges"),
                    fmt::format("{} cannot be read, and was left out; export with the script", printable(text, 80)));
            connector.has_unreadable_range |= range.networks.empty();
        }
        for (const auto name : words("PermissionGroups", "AuthMechanism"))
            if (record.number(name) > 0U)
                report_.unsupported(
                    record.origin_of(name),
                    "is a number, as in JSON from the server's own shell, so nothing was allowed; use Export-Clixml");
        connector.relays = relays(record);
        connector.is_anonymous = connector.relays || record.includes("PermissionGroups", "AnonymousUsers");
        connector.logs_in =
            record.includes("PermissionGroups", "ExchangeUsers") && record.includes("AuthMechanism", "BasicAuth");
        connectors_.push_back(std::move(connector));
        report_.converted(record.origin, connectors_.back().relays ? "a [[client]] that may relay" : "a listener");
    }

    // AnonymousUsers alone lets a client send only to the accepted domains.
    bool relays(const Record& connector) {
        if (connector.includes("AuthMechanism", "ExternalAuthoritative") &&
            connector.includes("PermissionGroups", "ExchangeServers"))
            return true;
        bool is_granted = false, is_denied = false;
        for (const auto& each : saved_.all(Kind::permission)) {
            const auto of = each.text("Identity");
            const bool is_own = iequals(of, connector.text("Identity")) || iequals(of, connector.text("Name")) ||
                                iequals(of, connector.text("Server") + '\\' + connector.text("Name"));
            if (!is_own || !each.includes("ExtendedRights", "ms-Exch-SMTP-Accept-Any-Recipient") ||
                !RE2::FullMatch(each.text("User"),
                                R"((?i)S-1-5-7|(NT[ -]AUT[^\\]*|AUTORI[^\\]* NT)\\[^\\]*AN.N[IY]M[^\\]*)"))
                continue;
            // Without the right to submit, an anonymous client gets 530 before it can relay.
            const auto may_submit = [&](const Record& other) {
                return other.text("Identity") == of && other.text("User") == each.text("User") && !other.flag("Deny") &&
                       other.includes("ExtendedRights", "ms-Exch-SMTP-Submit");
            };
            if (!connector.includes("PermissionGroups", "AnonymousUsers") &&
                std::ranges::none_of(saved_.all(Kind::permission), may_submit))
                continue;
            (each.flag("Deny") ? is_denied : is_granted) = true;
            report_.converted(each.origin, "decides whether the connector's clients may relay");
        }
        if (saved_.all(Kind::permission).empty() && connector.includes("PermissionGroups", "AnonymousUsers"))
            report_.needs_file(connector.origin,
                               "the export does not say whether its clients may relay, so they may not; export with "
                               "the script, which adds Get-ADPermission");
        return is_granted && !is_denied;
    }

    static bool takes(const ReceiveConnector& connector, const HostPort& binding) {
        return std::ranges::any_of(connector.bindings, [&](const HostPort& own) {
            const bool is_any = own.host == (binding.host.find(':') == std::string::npos ? "0.0.0.0" : "::");
            return own.port == binding.port && (is_any || own.host == binding.host);
        });
    }

    // The clients for which no other connector there has a smaller range.
    static Networks clients_of(const ReceiveConnector& connector, const std::vector<const ReceiveConnector*>& all) {
        Networks own;
        for (const auto& range : connector.ranges) {
            Networks taken;
            for (const auto* other : all)
                for (const auto& each : other == &connector ? std::span<const OldRange>() : other->ranges)
                    if (each.size < range.size ||
                        (each.size == range.size && connector.relays && (!other->relays || other < &connector)))
                        std::ranges::copy(each.networks, std::back_inserter(taken));
            std::ranges::copy(without(range.networks, taken), std::back_inserter(own));
        }
        return joined(std::move(own), {});
    }

    void add_listener(const HostPort& binding) {
        std::vector<const ReceiveConnector*> here;
        for (const auto& each : connectors_)
            if (takes(each, binding)) here.push_back(&each);
        const auto any = [&](const auto& test) { return std::ranges::any_of(here, test); };
        const bool is_v6 = binding.host.find(':') != std::string::npos,
                   is_any = binding.host == "::" || binding.host == "0.0.0.0";
        const auto family = networks_of({is_v6 ? "::/0" : "0.0.0.0/0"});
        auto& block = draft_
                          .add_named("listener",
                                     fmt::format("{}{}",
                                                 binding.port == 25    ? "smtp"
                                                 : binding.port == 587 ? "submission"
                                                                       : fmt::format("port-{}", binding.port),
                                                 is_v6 ? "-ipv6" : ""),
                                     here.front()->record->origin)
                          .set("address", binding.text().c_str(),
                               is_any ? "" : "the old server's; change it if this one has another");
        const auto name = Draft::name_of(block);
        const bool logs_in = any([](auto* each) { return each->logs_in; }),
                   offers_tls = any([](auto* each) {
                       return each->record->includes("AuthMechanism", "Tls") || each->record->flag("RequireTLS");
                   });
        if (offers_tls) add_certificate(here);
        if (logs_in) add_logins(here, block, offers_tls);
        if (!logs_in) without_login_.push_back(&block);
        if (any([](auto* each) { return each->record->text("ProtocolLoggingLevel") == "Verbose"; }))
            block.set("protocol_log", true);
        std::vector<std::string> disabled;
        for (const auto& [property, extension] : {std::pair{"ChunkingEnabled", "chunking"},
                                                  {"DeliveryStatusNotificationEnabled", "dsn"},
                                                  {"EightBitMimeEnabled", "8bitmime"},
                                                  {"SmtpUtf8Enabled", "smtputf8"},
                                                  {"PipeliningEnabled", "pipelining"}}) {
            if (!any([&, &key = property](auto* each) { return !iequals(each->record->text(key), "false"); }))
                disabled.emplace_back(extension);
            for (const auto* each : here)
                each->record->settle(report_, property, Outcome::converted, "a listener's disable_extensions");
        }
        block.set("disable_extensions", disabled);

        Networks anonymous, admitted, encrypted;
        const bool is_uncertain = any([](auto* each) { return each->has_unreadable_range && !each->relays; });
        for (const auto* each : here) {
            const auto clients = common(clients_of(*each, here), family);
            if (each->is_anonymous) anonymous = joined(std::move(anonymous), clients);
            if (each->is_anonymous || each->logs_in) admitted = joined(std::move(admitted), clients);
            if (each->record->flag("RequireTLS")) encrypted = joined(std::move(encrypted), clients);
            if (each->relays && is_uncertain)
                report_.unsupported(
                    each->record->origin,
                    "its clients may not relay, since another connector's unreadable range may take some of them");
            if (each->relays && !is_uncertain)
                add_client(*each, draft_.safe_to_trust(clients, each->record->origin_of("RemoteIPRanges")), name);
        }
        const auto add_rule = [&](std::string_view wish, const json::object& keys) {
            draft_.add_named("rule", wish, block.origin).set("listener", name.c_str()).set_all(keys).limits_relaying =
                true;
        };
        if (anonymous.empty()) logs_in ? block.set("auth", "required") : block.set("clients_only", true);
        const auto outside = [&](const Networks& networks) {
            const auto rest = without(family, networks);
            return rest.size() < networks.size() ? std::pair{"client", json_list(texts_of(rest))}
                                                 : std::pair{"not_client", json_list(texts_of(networks))};
        };
        if (const auto [key, list] = outside(admitted); !admitted.empty() && !without(family, admitted).empty())
            add_rule("known-clients", {{key, list}, {"reject", "554 5.7.1 You may not connect here"}});
        if (const auto [key, list] = outside(anonymous); !anonymous.empty() && !without(admitted, anonymous).empty())
            add_rule("needs-login", {{"trusted", false}, {key, list}, {"reject", "530 5.7.57 A login is required"}});
        if (!encrypted.empty() && without(admitted, encrypted).empty()) {
            block.set("tls", "required");
        } else if (!encrypted.empty()) {
            add_rule(
                "needs-tls",
                {{"client", json_list(texts_of(encrypted))}, {"flaw", "no-tls"}, {"reject", "530 5.7.0 Use STARTTLS"}});
        }
    }

    void add_client(const ReceiveConnector& connector, const Networks& networks, const std::string& listener) {
        if (networks.empty()) return;
        const Record& record = *connector.record;
        Block*& block = clients_[{&record, texts_of(networks)}];
        if (block == nullptr) {
            block = &draft_.add_named("client", record.origin.name, record.origin, record.text("Comment"))
                         .set("addresses", texts_of(networks))
                         .set("listeners", json::value(json::array()));
            if (const auto size = record.number("MaxMessageSize"); size && size < largest("MaxMessageSize"))
                block->set("message_size", exact_size(*size).c_str(), "", record.origin_of("MaxMessageSize"));
            if (const auto rate = record.number("MessageRateLimit"))
                block->set("message_rate", fmt::format("{}/1m", *rate).c_str(), "",
                           record.origin_of("MessageRateLimit"));
            record.settle(report_, "MessageRateLimit", Outcome::converted, "the client's message_rate");
        }
        block->find("listeners")->value.as_array().emplace_back(listener);
    }

    void add_certificate(const std::vector<const ReceiveConnector*>& here) {
        const Record& first = *here.front()->record;
        for (const auto* each : here)
            each->record->settle(report_, "TlsCertificateName", Outcome::needs_file,
                                 "export it with Export-ExchangeCertificate, and name the PFX file under [tls]");
        if (!draft_.table("tls").keys.empty()) return;
        report_.needs_file(first.origin_of("TlsCertificateName"),
                           "export it with Export-ExchangeCertificate, and name the PFX file under [tls]");
        draft_.add_self_signed_certificate(
            draft_.target.hostname,
            "This certificate is self-signed. Name your PFX file and its key_password_file before the switch.");
    }

    void add_logins(const std::vector<const ReceiveConnector*>& here, Block& listener, bool offers_tls) {
        if (draft_.table("auth").keys.empty())
            draft_.table("auth").set("users_file", draft_.add_file("imported-users", {"", true, true}).c_str());
        for (const auto* each : here) {
            if (!each->logs_in) continue;
            report_.needs_file(each->record->origin_of("AuthMechanism"),
                               "logins were Windows accounts; add a [[directory]] for Active Directory and name it "
                               "under [auth], or use `waypost user add`. Integrated (NTLM) logins are not offered");
            if (!offers_tls || !each->record->includes("AuthMechanism", "BasicAuthRequireTLS"))
                listener.set("auth_without_tls", true, "as before, passwords are taken without TLS");
        }
    }

    std::optional<std::uint64_t> largest(std::string_view name) const {
        std::optional<std::uint64_t> most;
        for (const auto& each : connectors_) most = std::max(most, each.record->number(name));
        return most;
    }

    void add_limits() {
        const Record& first = *connectors_.front().record;
        for (const auto& [key, name] : {std::pair{"message_size", "MaxMessageSize"},
                                        {"header_size", "MaxHeaderSize"},
                                        {"recipients", "MaxRecipientsPerMessage"},
                                        {"hops", "MaxHopCount"}}) {
            const auto most = largest(name);
            if (most)
                draft_.table("limits").set(
                    key, std::string_view(key).ends_with("size") ? json::value(exact_size(*most)) : json::value(*most),
                    "", first.origin_of(name));
            for (const auto& each : connectors_)
                each.record->settle(
                    report_, name, Outcome::converted,
                    fmt::format(
                        "{} under [limits]{}", key,
                        each.record->number(name) < most ? ", which has the largest of the connectors' values" : ""));
        }
        std::optional<std::uint64_t> of_strangers, of_logins;
        for (const auto& each : connectors_) {
            const Record& record = *each.record;
            const auto rate = record.number("MessageRateLimit");
            if (each.is_anonymous && !each.relays)
                of_strangers = std::max(of_strangers.value_or(0), rate.value_or(UINT64_MAX));
            if (each.logs_in && !each.is_anonymous)
                of_logins = std::max(of_logins.value_or(0), rate.value_or(UINT64_MAX));
            record.settle(report_, "MessageRateLimit", Outcome::converted, "a message_rate");
            record.settle(report_, "Fqdn", Outcome::converted, "hostname, which all listeners share");
            record.settle(report_, "ConnectionInactivityTimeout", Outcome::not_needed,
                          "command_timeout under [limits] has its job");
            record.settle(
                report_, "TlsDomainCapabilities", Outcome::unsupported,
                "hybrid mail flow is not offered; make Exchange Online's networks a [[client]] if it must relay here");
        }
        const auto per_minute = [](std::uint64_t count) {
            return json::value(count == UINT64_MAX ? "none" : fmt::format("{}/1m", count));
        };
        if (of_strangers)
            draft_.table("rate_limits.strangers")
                .set("message_rate", per_minute(*of_strangers), "", first.origin_of("MessageRateLimit"));
        if (of_logins && of_logins != UINT64_MAX)
            draft_.add("user", first.origin_of("MessageRateLimit"), "Every login.")
                .set("name", "*")
                .set("message_rate", per_minute(*of_logins));
        const auto on_25 = std::ranges::find_if(
            connectors_, [](auto& each) { return each.bindings.front().port == 25 && !each.relays; });
        const auto name = canonical_domain((on_25 != connectors_.end() ? *on_25->record : first).text("Fqdn"));
        if (name && !name->starts_with('[')) draft_.table("").set("hostname", name->c_str());
    }

    Export& saved_;
    Draft& draft_;
    Report& report_;
    std::string server_;
    std::vector<ReceiveConnector> connectors_;
    std::map<std::pair<const Record*, std::vector<std::string>>, Block*> clients_;
    std::vector<Block*> without_login_;
};

}  // namespace

void convert_receive_connectors(Export& saved, Draft& draft) {
    ReceiveConverter(saved, draft).convert();
}

}  // namespace waypost::migration::exchange
