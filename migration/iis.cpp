// `waypost import iis`: the SMTP virtual servers in MetaBase.xml.
#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"
#include "lib/base/time.hpp"
#include "lib/mail/address.hpp"
#include "migration/record.hpp"
#include "migration/relay_ip_list.hpp"
#include "migration/smart_hosts.hpp"
#include "migration/xml.hpp"

namespace waypost::migration {
namespace {

// The bits of RouteAction.
constexpr std::uint64_t to_drop_folder = 0x1, to_smart_host = 0x2, with_tls = 0x4, as_alias = 0x10, as_default = 0x40,
                        with_windows_login = 0x88, with_plain_login = 0x100, for_etrn = 0x200,
                        anyone_may_relay = 0x1000;

constexpr auto harmless_in_iis =
    "(AdminACL|KeyType|Log\\w+|DontLog|Server(Comment|State|ListenTimeout|ListenBacklog|AutoStart|Size)|Win32Error|"
    "Smtp(ServiceVersion|EventlogLevel|AdvQueueDll|CommandLogMask|FlushMailFile|Clusterenabled|\\w*"
    "CommandSupportOptions|"
    "DomainValidationFlags|Local\\w+|Ds\\w+|Aqueue\\w+|ConnectTimeout|MailNoHelo|NoHelo\\w*|UseTcpDns|EtrnDays|SSL\\w+|"
    "(Remote)?RetryThreshold|IpRestrictionFlag|MaxRemoteQThreads|MaxLocalQThreads|DotStuffPickupDirFiles)|Routing\\w+|"
    "DomainRouting|"
    "(Queue|BadMail)Directory|Max(BatchedMessages|SessionSize|Connections|OutConnections|DirChangeIOSize|MailObjects|"
    "EndpointConnections|Bandwidth\\w*)|(Local|Remote)Retry\\w+|Remote(Timeout|SmtpSecurePort)|SaslLogonDomain|"
    "DefaultLogonDomain|"
    "NTAuthenticationProviders|NameResolutionType|NumDnsResolverThreads|EnableReverseDnsLookup|SendBadTo|Should\\w+|"
    "(Limit)?RemoteConnections|AlwaysUse\\w+|EtrnSubdomains|Route(UserName|Password|ActionString)|SSLStoreName|"
    "SecureBindings|"
    "ConnectResponse|Postmaster(Name|Email)|AllowAnonymous|Cluster\\w+|Access\\w+|Smart\\w+|UnknownName\\w+|Auth\\w+|"
    "RelayForAuth)=.*";

// A virtual server has the service's value wherever it has none of its own.
struct VirtualServer {
    const Record &own, &service;
    std::vector<const Record*> domains;
    std::vector<std::string> listeners;

    const Record& holder(std::string_view name) const { return own.has(name) ? own : service; }
    std::string text(std::string_view name) const { return holder(name).text(name); }
    std::uint64_t number(std::string_view name, std::uint64_t standard) const {
        return holder(name).number(name).value_or(standard);
    }
    Origin origin(std::string_view name) const {
        return holder(name).has(name) ? holder(name).origin_of(name) : own.origin;
    }
    bool allows(std::string_view login) const {
        return holder("AuthFlags").includes("AuthFlags", login) || holder(login).flag(login);
    }
};

class IisImporter {
public:
    IisImporter(const InputFile& file, const Target& target) : draft_(target, "the IIS metabase " + file.name) {
        const auto root = parse_xml(file);
        const auto* list = root.child("MBProperty");
        for (const auto& element : list != nullptr ? list->children : root.children) {
            if (!istarts_with(element.name, "IIsSmtp")) continue;
            Record record;
            record.origin = {file.name, element.line, element.attribute("Location")};
            for (const auto& [name, value] : element.attributes)
                record.add({name, element.line, {std::string(trim(value))}});
            records_.emplace(lower(record.origin.name), std::move(record));
        }
        const Record& service = records_["/lm/smtpsvc"];
        for (const auto& [location, record] : records_) {
            if (RE2::FullMatch(location, R"(/lm/smtpsvc/\d+)")) servers_.push_back({record, service});
            if (!servers_.empty() && location.starts_with(lower(servers_.back().own.origin.name) + "/domain/"))
                servers_.back().domains.push_back(&record);
        }
        if (servers_.empty())
            throw InputError(file.name +
                             " has no SMTP virtual server; the file is C:\\Windows\\System32\\inetsrv\\MetaBase.xml");
    }

    Draft convert() {
        for (auto& server : servers_) add_listeners(server);
        convert_shared_settings(servers_.front());
        for (const auto& server : servers_) add_domains(server);
        for (const auto& server : servers_) add_default_route(server);
        for (const auto& [location, record] : records_) {
            if (record.origin.name.empty()) continue;
            if (!draft_.report.findings().contains(record.origin))
                draft_.report.not_needed(record.origin, "holds only defaults or IIS's own state");
            record.report_rest(draft_.report, harmless_in_iis,
                               "is not known to the importer; look for its job in reference/configuration.md");
        }
        return std::move(draft_);
    }

private:
    void converted(const VirtualServer& server, std::string_view names, const std::string& note) {
        for (const auto* record : {&server.own, &server.service})
            record->settle(draft_.report, names, Outcome::converted, note);
    }

    std::optional<RelayIpList> list_of(const VirtualServer& server, std::string_view name,
                                       std::string_view consequence) {
        const auto list = RelayIpList::parse(server.text(name));
        if (!list)
            draft_.report.unsupported(
                server.origin(name),
                fmt::format("{}, so {}; copy the list from IIS Manager by hand", list.error().text, consequence));
        if (list && list->has_names)
            draft_.report.unsupported(server.origin(name),
                                      "lists clients by name, which were left out; add their addresses");
        return list ? std::optional(*list) : std::nullopt;
    }

    Networks relay_networks(const VirtualServer& server) {
        converted(server, "RelayIpList", "a listener's relay_networks");
        const auto list = list_of(server, "RelayIpList", "nobody may relay");
        if (list && !list->denied.empty())
            draft_.report.unsupported(server.origin("RelayIpList"),
                                      "lets all except a few relay, which is an open relay, so nobody may; list the "
                                      "clients' own networks (`waypost compare` finds them in the logs)");
        return list && list->denied.empty()
                   ? draft_.safe_to_trust(joined(list->granted, {}), server.origin("RelayIpList"))
                   : Networks();
    }

    void add_listeners(VirtualServer& server) {
        const bool logs_in = server.allows("AuthBasic") && server.holder("RelayForAuth").text("RelayForAuth") != "0";
        const bool is_anonymous =
            server.allows("AuthAnonymous") ||
            (server.text("AuthFlags").empty() && !server.holder("AuthAnonymous").has("AuthAnonymous"));
        const bool needs_tls = server.holder("AccessSSLFlags").includes("AccessSSLFlags", "AccessSSL") ||
                               server.holder("AccessSSL").flag("AccessSSL");
        const bool is_stopped = iequals(server.own.text("ServerAutoStart"), "false");
        auto networks = relay_networks(server);
        const auto access = list_of(server, "IPSecurity", "nobody may connect");
        if (!access || !is_anonymous) networks.clear();
        if (needs_tls || !server.text("SSLCertHash").empty()) add_certificate(server);
        if (logs_in) add_logins(server);
        if (server.allows("AuthNTLM") && (!is_anonymous || &server.holder("AuthFlags") == &server.own))
            draft_.report.unsupported(server.origin("AuthFlags"),
                                      "Windows logins (NTLM) are not offered; those clients need a password, or their "
                                      "address in relay_networks");

        auto bindings = server.text("ServerBindings");
        RE2::GlobalReplace(&bindings, R"(\s+)", " ");
        for (const auto binding : split(bindings.empty() ? ":25:" : std::string_view(bindings), ' ')) {
            const auto [host, rest] = split_once(binding, ':');
            const auto name = server.own.text("ServerComment");
            auto& block =
                draft_
                    .add_named("listener",
                               name.empty() || name.starts_with('[') || name.starts_with("Default") ? "smtp" : name,
                               server.own.origin, is_stopped ? "This virtual server did not start by itself." : "")
                    .set("address",
                         fmt::format("{}:{}", host.empty() ? "0.0.0.0" : host, split_once(rest, ':').first).c_str(),
                         host.empty() ? "" : "the old server's; change it if this one has another")
                    .set("relay_networks", texts_of(networks));
            if (needs_tls) block.set("tls", "required");
            if (logs_in && !needs_tls)
                block.set("auth_without_tls", true, "as before, passwords are taken without TLS");
            if (!is_anonymous) logs_in ? block.set("auth", "required") : block.set("clients_only", true);
            if (!logs_in) without_login_.push_back(&block);
            block.is_off = is_stopped && servers_.size() > 1;
            if (!block.is_off) server.listeners.push_back(Draft::name_of(block));
        }
        for (auto* block : without_login_)
            if (!draft_.table("auth").keys.empty()) block->set("auth", "none");
        draft_.report.converted(server.own.origin, server.listeners.empty()
                                                       ? "a listener that is commented out"
                                                       : "the listener " + server.listeners.front());
        converted(server, "ServerBindings AuthFlags AuthAnonymous AuthBasic RelayForAuth AccessSSLFlags IPSecurity",
                  "the listener's address, and who may use it");
        if (server.listeners.empty() ||
            (access && access->granted.empty() && access->denied.empty() && !access->has_names))
            return;
        auto& rule = draft_.add_named("rule", "connection-control", server.origin("IPSecurity"))
                         .set("listener", server.listeners);
        if (access)
            access->denied.empty() ? rule.set("not_client", texts_of(access->granted))
                                   : rule.set("client", texts_of(access->denied));
        rule.set("reject", "554 5.7.1 You may not connect here").limits_relaying = true;
    }

    void add_certificate(const VirtualServer& server) {
        draft_.report.needs_file(server.origin("SSLCertHash"),
                                 "export the certificate from Windows as a PFX file, and name it under [tls]");
        if (draft_.table("tls").keys.empty())
            draft_.add_self_signed_certificate(
                draft_.target.hostname,
                "This certificate is self-signed. Name your PFX file and its key_password_file before the switch.");
    }

    void add_logins(const VirtualServer& server) {
        draft_.report.needs_file(
            server.origin("AuthFlags"),
            "logins were Windows accounts; add each with `waypost user add`, or name a [[directory]] under [auth]");
        if (draft_.table("auth").keys.empty())
            draft_.table("auth").set("users_file", draft_.add_file("imported-users", {"", true, true}).c_str());
    }

    void convert_shared_settings(const VirtualServer& first) {
        const auto set = [&](std::string_view table, std::string_view key, std::string_view name, json::value value) {
            draft_.table(table).set(key, std::move(value), first.text(name).empty() ? "IIS's default" : "",
                                    first.origin(name));
            for (const auto& server : servers_) {
                converted(server, name, fmt::format("{} under [{}]", key, table));
                if (server.text(name) != first.text(name))
                    draft_.report.unsupported(
                        server.origin(name),
                        fmt::format("all listeners share {} under [{}], which has the first virtual server's value",
                                    key, table));
            }
        };
        const auto or_else = [](std::uint64_t value, std::uint64_t unlimited) {
            return value == 0 ? unlimited : value;
        };
        const auto minutes = [](std::uint64_t count) {
            return json::value(exact_duration(std::chrono::minutes(std::min<std::uint64_t>(count, 1'000'000))));
        };
        if (const auto name = canonical_domain(first.text("FullyQualifiedDomainName")); name && !name->starts_with('['))
            draft_.table("").set("hostname", name->c_str());
        for (const auto& server : servers_) converted(server, "FullyQualifiedDomainName", "hostname");
        set("limits", "message_size", "MaxMessageSize",
            json::string(exact_size(or_else(first.number("MaxMessageSize", 2_MB), 2048_MB))));
        set("limits", "recipients", "MaxRecipients", or_else(first.number("MaxRecipients", 100), 100'000));
        set("limits", "hops", "HopCount", first.number("HopCount", 15));
        set("limits", "command_timeout", "ConnectionTimeout",
            minutes(or_else(first.number("ConnectionTimeout", 600) / 60, 1)));
        set("retry", "expiry", "SmtpRemoteNDRExpireMinutes", minutes(first.number("SmtpRemoteNDRExpireMinutes", 2880)));
        set("retry", "delay_notice", "SmtpRemoteDelayExpireMinutes",
            minutes(first.number("SmtpRemoteDelayExpireMinutes", 720)));
        json::array intervals;
        const auto written = first.text("SmtpRemoteProgressiveRetry");
        for (const auto each : split(written.empty() ? "15,30,60,240" : std::string_view(written), ','))
            intervals.push_back(minutes(parse_number<std::uint64_t>(trim(each)).value_or(0)));
        set("retry", "intervals", "SmtpRemoteProgressiveRetry", intervals);
        if (!first.text("SendNdrTo").empty()) set("ndr", "copy_to", "SendNdrTo", json::string(first.text("SendNdrTo")));
        draft_.table("pickup")
            .set("directory", (draft_.target.data_dir + "/pickup").c_str(),
                 "share it with the programs that wrote to IIS's")
            .set("doubled_dots", true);
        for (const auto& server : servers_) {
            converted(server, "PickupDirectory", "directory under [pickup]");
            if (server.text("MasqueradeDomain").empty() || server.listeners.empty()) continue;
            draft_.add("rewrite", server.origin("MasqueradeDomain"), "The masquerade domain.")
                .set("sender", "*@*")
                .set("listener", servers_.size() > 1 ? server.listeners : std::vector<std::string>())
                .set("to", ('@' + server.text("MasqueradeDomain")).c_str())
                .set("headers", false);
            converted(server, "MasqueradeDomain", "a [[rewrite]]");
        }
    }

    // `route` is a domain, or the holder of the virtual server's own RouteAction.
    Block& add_connector(const VirtualServer& server, const Record& route, const std::string& smart_hosts,
                         const std::vector<std::string>& domains, const Origin& origin) {
        std::vector<std::string> hosts;
        auto list = smart_hosts;
        std::erase_if(list, [](char c) { return c == '[' || c == ']' || c == ' '; });
        std::ranges::replace(list, ';', ',');
        for (const auto each : split(list, ',')) hosts.emplace_back(each);
        const auto action = route.number("RouteAction").value_or(0), port = server.number("RemoteSmtpPort", 25);
        auto& block = draft_.add_named("connector", hosts.empty() ? "internet" : hosts.front(), origin)
                          .set("domains", domains)
                          .set("smart_hosts", hosts);
        if (port != 25) block.set("port", port);
        if ((action & with_tls) != 0) block.set("tls", "required");
        if (hosts.empty())
            block.set("mta_sts", false, "as before; without this line, domains' MTA-STS policies are followed");
        if (const auto most = server.number("MaxOutConnectionsPerDomain", 100); most > 0 && most < 20)
            block.set("max_connections", most);
        const Record& login = route.has("RouteUserName") ? route : server.holder("RouteUserName");
        if ((action & with_plain_login) != 0 && !hosts.empty() && !login.text("RouteUserName").empty()) {
            add_login(draft_, block, {login.text("RouteUserName"), std::nullopt, (action & with_tls) != 0},
                      login.origin_of("RoutePassword"));
            login.settle(draft_.report, "RouteUserName", Outcome::converted, "a connector's user");
        } else if ((action & (with_windows_login | for_etrn)) != 0) {
            draft_.report.unsupported(route.origin_of("RouteAction"),
                                      "Windows logins and waiting for ETRN have no counterpart; give the connector a "
                                      "user and a password_file, or suspend its queue");
        }
        route.settle(draft_.report, "RouteAction", Outcome::converted, "the connector " + Draft::name_of(block));
        converted(server, "RemoteSmtpPort MaxOutConnectionsPerDomain", "a connector's port and max_connections");
        return block;
    }

    void add_local_domain(const std::string& name, const Origin& origin) {
        if (!routed_.insert(name).second || add_accepted_domain(draft_, name, origin) == nullptr) return;
        if (drop_store_.empty())
            drop_store_ = Draft::name_of(draft_.add_named("store", "drop", origin, "In place of the Drop folder.")
                                             .set("drop", (draft_.target.data_dir + "/mailroot-drop").c_str()));
        draft_.add("mailbox", origin).set("address", ("*@" + name).c_str());
        draft_.report.converted(origin, "a [[domain]] whose mail goes to a drop folder");
    }

    void add_domains(const VirtualServer& server) {
        if (server.listeners.empty()) return;
        if (!server.text("DefaultDomain").empty())
            add_local_domain(lower(server.text("DefaultDomain")), server.origin("DefaultDomain"));
        converted(server, "DropDirectory DefaultDomain", "a store with a drop folder");
        for (const Record* domain : server.domains) {
            const auto name = lower(domain->origin.name.substr(domain->origin.name.rfind('/') + 1));
            const auto action = domain->number("RouteAction").value_or(0);
            domain->settle(draft_.report, "RouteAction RouteActionString", Outcome::converted, "the domain's way");
            if ((action & (to_drop_folder | as_alias | as_default)) != 0) {
                add_local_domain(name, domain->origin);
                continue;
            }
            draft_.report.converted(domain->origin, "a remote domain");
            if (auto* accepted =
                    (action & anyone_may_relay) != 0 ? add_accepted_domain(draft_, name, domain->origin) : nullptr)
                accepted->set("type", "external-relay", "as before, anyone who can connect may send to it");
            if ((action & (to_smart_host | with_tls | with_plain_login | with_windows_login | for_etrn)) == 0) continue;
            if (!routed_.insert(name).second) {
                draft_.report.unsupported(domain->origin,
                                          "another virtual server has a route for it, which was taken; write a rule "
                                          "with listener and connector");
                continue;
            }
            add_connector(server, *domain,
                          (action & to_smart_host) != 0 ? domain->text("RouteActionString") : smart_host_of(server),
                          {name}, domain->origin);
        }
    }

    static std::string smart_host_of(const VirtualServer& server) {
        return server.number("SmartHostType", 2) == 0 ? "" : server.text("SmartHost");
    }

    void add_default_route(const VirtualServer& server) {
        if (server.listeners.empty() && &server != &servers_.front()) return;
        converted(server, "SmartHost SmartHostType",
                  smart_host_of(server).empty() ? "mail goes by MX" : "a connector's smart_hosts");
        if (server.number("SmartHostType", 2) == 1)
            draft_.report.unsupported(server.origin("SmartHostType"),
                                      "direct delivery is not tried first, so all mail goes to the smart host; remove "
                                      "smart_hosts to go by MX");
        const auto way_of = [](const VirtualServer& each) {
            return std::array{smart_host_of(each), each.text("RouteAction"), each.text("RouteUserName"),
                              each.text("RemoteSmtpPort")};
        };
        const bool is_first = &server == &servers_.front();
        if (!is_first && way_of(server) == way_of(servers_.front()))
            return converted(server, "RouteAction RemoteSmtpPort", "as for the first virtual server");
        const auto& connector =
            add_connector(server, server.holder("RouteAction"), smart_host_of(server),
                          {is_first && !routed_.contains("*") ? "*" : "by-rule.invalid"}, server.origin("SmartHost"));
        if (!is_first)
            draft_.add_named("rule", "route", server.origin("SmartHost"), "This virtual server had its own way out.")
                .set("listener", server.listeners)
                .set("not_recipient", std::vector(routed_.begin(), routed_.end()))
                .set("connector", Draft::name_of(connector).c_str());
    }

    Draft draft_;
    std::map<std::string, Record> records_;  // by location in lower case
    std::deque<VirtualServer> servers_;
    std::vector<Block*> without_login_;
    std::set<std::string> routed_;
    std::string drop_store_;
};

}  // namespace

Draft import_iis(const InputFile& metabase, const Target& target) {
    return IisImporter(metabase, target).convert();
}

}  // namespace waypost::migration
