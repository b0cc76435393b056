// The part of `doctor` that compares a domain's DNS records with the configuration.
#include "admin/doctor/checks.hpp"
#include "delivery/sts_fetch.hpp"
#include "lib/mailauth/dmarc.hpp"
#include "lib/mailauth/spf_record.hpp"
#include "lib/net/run_lookups.hpp"

namespace waypost::admin {
namespace {

using net::DnsType;

std::vector<const Transport*> transports_by_mx(const config::Config& config) {
    std::vector<const Transport*> found;
    for (const auto& connector : config.queues.categorizer.table.connectors)
        if (connector.enabled && connector.transport->type == DeliveryType::dns)
            found.push_back(connector.transport.get());
    return found;
}

// One pass of the checks. run_lookups_now() repeats the pass until every DNS answer has arrived.
class DomainCheck {
public:
    DomainCheck(net::DnsLookups& dns, const config::Config& config) : dns_(dns), config_(config) {}

    void host_name() {
        const auto& own = config_.hostname;
        if (!resolves("host name", own, DnsType::a)) return;
        if (addresses_of(own).empty()) {
            add(failed, "host name", own + " has no A or AAAA record");
        } else if (sending_addresses().empty()) {
            add(warning, "host name",
                own + " has only private addresses in this DNS, so PTR and SPF cannot be checked from here");
        }
        for (const auto& [ip, name] : sending_addresses()) {
            if (!resolves("PTR", ip.reverse_name(), DnsType::ptr)) continue;
            const auto& names = dns_.ask(ip.reverse_name(), DnsType::ptr).texts;
            if (std::ranges::count(names, name) > 0) {
                add(ok, "PTR", fmt::format("{} is called {}", ip.text(), name));
                continue;
            }
            add(transports_by_mx(config_).empty() ? warning : failed, "PTR",
                fmt::format("{} {}; large providers refuse its mail until the address's owner names it {}", ip.text(),
                            names.empty() ? "has no name" : "is called " + names.front(), name));
            report.records.push_back({ip.reverse_name(), "PTR", name + '.'});
        }
    }

    void mail_hosts(const std::string& domain) {
        if (!resolves("MX", domain, DnsType::mx)) return;
        const auto& mx = dns_.ask(domain, DnsType::mx);
        const auto own = addresses_of(config_.hostname);
        const bool leads_here = std::ranges::any_of(mx.mail_hosts, [&](const net::MxRecord& record) {
            const auto theirs = record.host.empty() ? std::vector<Ip>() : addresses_of(record.host);
            return record.host == config_.hostname || std::ranges::find_first_of(theirs, own) != theirs.end();
        });
        const auto& directory = *config_.queues.categorizer.directory;
        if (directory.accepted(domain) == nullptr && !(directory.srs && directory.srs->domain == domain))
            return add(leads_here ? failed : ok, "MX",
                       domain + (leads_here ? " has its MX here, but no [[domain]], so its mail is refused"
                                            : " has no [[domain]] here, and no MX that leads here"));
        if (leads_here) return add(ok, "MX", fmt::format("{} has {}", domain, mx.text()));
        const bool has_none = std::ranges::all_of(mx.mail_hosts, [](auto& record) { return record.host.empty(); });
        add(has_none ? failed : warning, "MX",
            fmt::format("no MX of {} leads to {}; DNS has: {}", domain, config_.hostname, mx.text()));
        report.records.push_back({domain, "MX", fmt::format("10 {}.", config_.hostname)});
    }

    void spf(const std::string& domain) {
        if (!resolves("SPF", domain, DnsType::txt)) return;
        const auto& texts = dns_.ask(domain, DnsType::txt).texts;
        const auto published = std::ranges::find_if(texts, SpfRecord::is_one);
        const bool sends_itself = !transports_by_mx(config_).empty();
        const auto addresses = sending_addresses();
        std::string missing;
        // An address that belongs to nobody (RFC 5737) makes the evaluation reach every term of the record.
        const auto other =
            check_spf(dns_, {*Ip::parse("203.0.113.255"), domain, domain, config_.hostname, wall_clock()});
        if (other.result == SenderResult::permerror) return add(failed, "SPF", other.reason);
        if (other.result == SenderResult::pass) return add(warning, "SPF", "anyone may send, by " + other.reason);
        for (const auto& [ip, name] : addresses) {
            const auto verdict = check_spf(dns_, {ip, domain, name, config_.hostname, wall_clock()});
            const bool is_broken = verdict.result == SenderResult::permerror;
            if (is_broken || verdict.result == SenderResult::temperror)
                return add(is_broken ? failed : warning, "SPF", verdict.reason);
            if (verdict.result != SenderResult::pass) missing += (ip.is_v4() ? " ip4:" : " ip6:") + ip.text();
        }
        if (!sends_itself)
            return published == texts.end()
                       ? add(warning, "SPF",
                             domain + " has no SPF record; the smart host's provider says what it needs")
                       : add(ok, "SPF", domain + " has a record; whether it covers the smart host was not checked");
        if (addresses.empty())
            return add(warning, "SPF", domain + " was not checked, since this server's address is not known");
        if (missing.empty()) return add(ok, "SPF", domain + " lets this server send");
        add(failed, "SPF",
            domain + (published == texts.end() ? " has no SPF record" : " does not let this server send"));
        const auto others = published == texts.end() ? "~all" : split_once(*published, ' ').second;
        report.records.push_back({domain, "TXT", printable(trim(fmt::format("v=spf1{} {}", missing, others)))});
    }

    void dkim(const std::string& domain) {
        bool signs = false;
        for (const auto& selector : config_.delivery.dkim) {
            signs |= selector.enabled && is_within(domain, selector.domain);
            if (selector.domain == domain) key_record(selector);
        }
        if (!signs)
            add(warning, "DKIM",
                fmt::format("mail of {0} is not signed here; `waypost dkim generate {0}` makes a key", domain));
    }

    void dmarc(const std::string& domain) {
        const auto found = find_dmarc_record(dns_, domain);
        if (!found) return add(warning, "DMARC", found.error().text);
        const auto own = std::ranges::count_if(dns_.ask("_dmarc." + domain, DnsType::txt).texts, DmarcRecord::is_one);
        if (own > 1)
            return add(failed, "DMARC", fmt::format("_dmarc.{} has {} records, so none counts; keep one", domain, own));
        if (*found ? (*found)->has_invalid_policy : own == 1)
            return add(failed, "DMARC",
                       "in the record of " + domain + ", p= and sp= must be none, quarantine or reject");
        if (*found) return add(ok, "DMARC", fmt::format("{} has the policy {}", domain, name_of((*found)->policy)));
        add(warning, "DMARC", domain + " has no record; large providers ask for it");
        report.records.push_back({"_dmarc." + domain, "TXT", "v=DMARC1; p=none; rua=mailto:postmaster@" + domain});
    }

    DomainReport report;

private:
    void key_record(const DkimSelector& selector) {
        const auto name = selector.record_name(), wanted = selector.key->record();
        if (!resolves("DKIM", name, DnsType::txt)) return;
        const auto& texts = dns_.ask(name, DnsType::txt).texts;
        const auto found = texts.size() == 1
                               ? DkimKey::in_record(texts.front())
                               : Error{texts.empty() ? "there is no record" : "there are several records"};
        if (found && found->record() == wanted) return add(ok, "DKIM", name + " has this server's key");
        add(selector.enabled ? failed : warning, "DKIM",
            fmt::format("at {}, {}", name, found ? "there is another key" : found.error().text));
        report.records.push_back({name, "TXT", wanted});
    }

    std::vector<Ip> addresses_of(const std::string& host) {
        auto all = dns_.ask(host, DnsType::a).addresses;
        std::ranges::copy(dns_.ask(host, DnsType::aaaa).addresses, std::back_inserter(all));
        return all;
    }

    // Maps each public source address to its EHLO name. Behind NAT, only DNS has the address that others see.
    std::map<Ip, std::string> sending_addresses() {
        std::map<Ip, std::string> all;
        const auto add_public = [&](std::vector<Ip> addresses, const std::string& name) {
            std::erase_if(addresses, [](const Ip& ip) { return IpNetwork{ip}.is_private(); });
            for (const auto& ip : addresses) all.emplace(ip, name);
            return !addresses.empty();
        };
        const auto transports = transports_by_mx(config_);
        for (const auto* transport : transports) {
            const auto& name = transport->ehlo_name.empty() ? config_.hostname : transport->ehlo_name;
            if (!add_public(transport->source_addresses, name)) add_public(addresses_of(name), name);
        }
        if (transports.empty()) add_public(addresses_of(config_.hostname), config_.hostname);
        return all;
    }

    bool resolves(std::string_view check, const std::string& name, DnsType type) {
        const auto& answer = dns_.ask(name, type);
        if (answer.failed()) add(warning, check, fmt::format("the lookup of {} failed: {}", name, answer.error));
        return !answer.failed();
    }

    void add(CheckResult verdict, std::string_view check, std::string detail) {
        report.findings.push_back({verdict, std::string(check), std::move(detail)});
    }

    net::DnsLookups& dns_;
    const config::Config& config_;
};

void propose_sts(const config::Config& config, const std::string& domain, const net::DnsAnswer& mx,
                 DomainReport& report) {
    StsPolicy proposal{StsMode::testing, {}, std::chrono::days(7)};
    for (const auto& record : mx.mail_hosts)
        if (!record.host.empty()) proposal.hosts.push_back(record.host);
    if (proposal.hosts.empty()) proposal.hosts.push_back(config.hostname);
    auto id = rfc3339(wall_clock()).substr(0, 16);
    std::erase_if(id, [](char c) { return !is_digit(c); });
    report.records.push_back({"_mta-sts." + domain, "TXT", "v=STSv1; id=" + id});
    report.pages.emplace_back(fmt::format("https://mta-sts.{}{}", domain, sts_path), proposal.text());
}

// Why a sender that enforces the policy could not deliver to this server; empty if it could.
std::string unmet_sts_requirement(const config::Config& config, const net::DnsAnswer& mx) {
    const auto offers_tls = [](auto& each) { return !each.for_peers && each.tls != smtp::ListenerTls::none; };
    if (std::ranges::count(mx.mail_hosts, config.hostname, &net::MxRecord::host) == 0) return {};
    if (std::ranges::none_of(config.receive.listeners, offers_tls)) return "no listener offers TLS";
    const bool has_name = std::ranges::any_of(config.own_certificates, [&](const auto& each) {
        return each.owner.find("[tls") != std::string::npos &&
               net::CertificateInfo::of(each.files, config.hostname).has_name;
    });
    return has_name ? "" : "no certificate under [tls] names " + config.hostname;
}

void check_sts(const config::Config& config, const std::string& domain, DomainReport& report) {
    const auto add = [&](CheckResult verdict, std::string detail) {
        report.findings.push_back({verdict, "MTA-STS", std::move(detail)});
    };
    net::DnsAnswer announcement, mx;
    net::run_lookups_now(config.delivery.dns, [&](net::DnsLookups& dns) {
        announcement = dns.ask("_mta-sts." + domain, DnsType::txt);
        mx = dns.ask(domain, DnsType::mx);
    });
    if (announcement.failed())
        return add(warning, fmt::format("the lookup of _mta-sts.{} failed: {}", domain, announcement.error));
    if (!sts_id_in(announcement)) {
        add(warning, domain + " has no single valid record, so senders cannot tell when TLS is stripped");
        return propose_sts(config, domain, mx, report);
    }
    Transport fetcher;  // allows private addresses, which the domain's own web server may have from here
    for (const auto* transport : transports_by_mx(config))
        if (transport->mta_sts) fetcher.ca_file = transport->ca_file;
    const auto fetched = delivery::fetch_sts_policy(config.delivery.dns, fetcher, domain);
    if (!fetched) return add(failed, fetched.error().text);
    if (fetched->mode == StsMode::none) return add(warning, domain + " has the mode none");

    const auto if_unmet = fetched->mode == StsMode::enforce ? failed : warning;
    const auto left_out =
        std::ranges::find_if_not(mx.mail_hosts, [&](auto& each) { return fetched->permits(each.host); });
    if (left_out != mx.mail_hosts.end()) {
        add(if_unmet, fmt::format("the policy of {} leaves out its MX {}", domain, left_out->host));
        return propose_sts(config, domain, mx, report);
    }
    if (const auto lack = unmet_sts_requirement(config, mx); !lack.empty())
        return add(if_unmet, fmt::format("the policy of {} asks for TLS, but {}", domain, lack));
    add(ok, fmt::format("{} has the mode {}, and covers each MX", domain, name_of(fetched->mode)));
}

DomainReport run_checks(const config::Config& config, const std::function<void(DomainCheck&)>& checks) {
    DomainReport report;
    net::run_lookups_now(config.delivery.dns, [&](net::DnsLookups& dns) {
        DomainCheck checker(dns, config);
        checks(checker);
        report = std::move(checker.report);
    });
    return report;
}

}  // namespace

std::vector<std::string> public_domains(const config::Config& config) {
    const auto& directory = *config.queues.categorizer.directory;
    std::set<std::string> domains;
    for (const auto& selector : config.delivery.dkim) domains.insert(selector.domain);
    if (directory.srs) domains.insert(directory.srs->domain);
    if (std::ranges::any_of(config.receive.listeners, &receive::ListenerConfig::verify_senders))
        for (const auto& domain : directory.domains())
            if (const auto name = canonical_domain(domain.name.text())) domains.insert(*name);
    return {domains.begin(), domains.end()};
}

DomainReport check_host_name(const config::Config& config) {
    return run_checks(config, &DomainCheck::host_name);
}

DomainReport check_domain(const config::Config& config, const std::string& domain) {
    auto report = run_checks(config, [&](DomainCheck& checker) {
        checker.mail_hosts(domain);
        checker.spf(domain);
        checker.dkim(domain);
        checker.dmarc(domain);
    });
    check_sts(config, domain, report);
    return report;
}

}  // namespace waypost::admin
