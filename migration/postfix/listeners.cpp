#include "migration/postfix/listeners.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "migration/postfix/content.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

struct SharedRule : ListenerRule {
    std::vector<std::string> listeners;  // or "sendmail"
};
using SharedRules = std::vector<SharedRule>;

class ListenerConverter {
public:
    ListenerConverter(const Parameters& main, const OwnDomains& domains, Routes& routes)
        : main_(main), site_(main.site), draft_(main.site.draft), domains_(domains), routes_(routes) {}

    void convert() {
        const auto disabled = main_.list("master_service_disable");
        main_.converted("master_service_disable", "those services get no listener");
        for (const auto& service : site_.services) {
            if (service.type != "inet" || (service.command != "smtpd" && service.command != "postscreen")) continue;
            const auto is_named = [&](auto& each) {
                return each == "inet" || each == service.name + ".inet" || each == service.name + "/inet";
            };
            if (std::ranges::none_of(disabled, is_named)) add_service(service);
        }
        const auto* pickup = site_.service("pickup", "unix");
        add_receiver(Parameters(site_, pickup != nullptr ? pickup : site_.service("pickup", "fifo")), {"sendmail"},
                     "non_smtpd_milters", false);
        for (auto* block : without_login_)
            if (!draft_.table("auth").keys.empty()) block->set("auth", "none");
        for (auto* block : without_tls_)
            if (!draft_.table("tls").keys.empty()) block->set("tls", "none");
        for (const auto* rules : {&restrictions_, &content_, &filters_}) write_rules(*rules, rules == &restrictions_);
    }

private:
    std::vector<std::string> addresses_of(const Service& service, const Parameters& smtpd) const {
        const auto colon = service.name.rfind(':');
        const auto port = port_named(std::string_view(service.name).substr(colon + 1));
        const auto protocols = smtpd.get("inet_protocols");
        const bool has_v4 = protocols != "ipv6", has_v6 = protocols != "ipv4";
        std::vector<std::string> addresses;
        for (auto host :
             colon == std::string::npos ? smtpd.list("inet_interfaces") : std::vector{service.name.substr(0, colon)}) {
            std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
            if (host == "loopback-only" || host == "localhost") host = has_v4 ? "127.0.0.1" : "::1";
            if (host != "all" && !Ip::parse(host))
                site_.report.needs_file(
                    colon == std::string::npos ? smtpd.origin("inet_interfaces") : service.origin,
                    host + " is a name, so the listener is on all addresses; write the address in its place");
            if (!Ip::parse(host)) host = has_v6 ? "::" : "0.0.0.0";
            if (const auto address = HostPort{host, port.value_or(0)}.text();
                std::ranges::count(addresses, address) == 0)
                addresses.push_back(address);
        }
        smtpd.converted("inet_interfaces inet_protocols", "the listeners' addresses");
        if (!port) site_.report.unsupported(service.origin, "is no known port; write its number, and import again");
        return port ? addresses : std::vector<std::string>();
    }

    static std::string tls_mode(const Parameters& smtpd) {
        const auto level = lower(smtpd.get("smtpd_tls_security_level"));
        smtpd.converted("smtpd_tls_security_level smtpd_use_tls smtpd_enforce_tls smtpd_tls_wrappermode",
                        "a listener's tls");
        if (smtpd.flag("smtpd_tls_wrappermode")) return "implicit";
        if (level.empty())
            return smtpd.flag("smtpd_enforce_tls") ? "required" : smtpd.flag("smtpd_use_tls") ? "starttls" : "none";
        return level == "none" ? level : level == "may" ? "starttls" : "required";
    }

    void add_service(const Service& front) {
        const Parameters postscreen(site_, &front);
        const bool is_screened = front.command == "postscreen";
        const Service* service = is_screened ? site_.service(postscreen.get("smtpd_service_name"), "pass") : &front;
        const Parameters smtpd(site_, service);
        const auto tls = tls_mode(smtpd);
        const bool needs_tls = smtpd.flag("smtpd_tls_auth_only") ||
                               smtpd.get("smtpd_sasl_security_options").find("noplaintext") != std::string::npos;
        const bool has_logins = smtpd.flag("smtpd_sasl_auth_enable") && (tls != "none" || !needs_tls);
        smtpd.converted("smtpd_sasl_auth_enable smtpd_tls_auth_only", "a listener's auth");
        auto policy = policy_of(smtpd, is_screened ? &postscreen : nullptr, has_logins, domains_.with_aliases);
        if (smtpd.get("smtpd_reject_unlisted_recipient") == "no" &&
            smtpd.origin("smtpd_reject_unlisted_recipient").file == "master.cf")
            smtpd.converted("smtpd_reject_unlisted_recipient",
                            "an unknown recipient is refused at once, where Postfix sent a bounce");
        if (tls != "none") add_certificate(smtpd);
        if (has_logins) add_logins(smtpd);
        if (has_logins && policy.wishes.limits_logins) add_sender_owners(smtpd);
        if (policy.wishes.verifies_recipients) add_callouts();

        std::vector<std::string> names;
        for (const auto& address : addresses_of(front, smtpd)) {
            auto& block =
                draft_
                    .add_named(
                        "listener",
                        is_letter(front.name.front()) ? front.name : "port-" + address.substr(address.rfind(':') + 1),
                        front.origin)
                    .set("address", address.c_str())
                    .set("relay_networks", texts_of(policy.relay_networks));
            if (tls != "none" && tls != "starttls") block.set("tls", tls.c_str());
            if (tls != "none") set_tls_options(block, smtpd, tls == "starttls" ? "smtpd_tls" : "smtpd_tls_mandatory");
            if (policy.refuses_strangers) has_logins ? block.set("auth", "required") : block.set("clients_only", true);
            if (has_logins && !needs_tls && (tls == "none" || tls == "starttls"))
                block.set("auth_without_tls", true, "as before, passwords are taken without TLS");
            if (policy.wishes.enforces_spf)
                block.set("enforce", json::value(json::array{"spf"}), "in place of the SPF policy service");
            set_session_options(block, smtpd, is_screened ? &postscreen : nullptr, policy.relay_networks);
            if (tls == "none") without_tls_.push_back(&block);
            if (!has_logins) without_login_.push_back(&block);
            names.push_back(Draft::name_of(block));
            listeners_.push_back(names.back());
        }
        if (names.empty()) return;
        for (const auto* each : {&front, service})
            if (each != nullptr && each->origin.line > 0)
                site_.report.converted(each->origin, "the listener " + names.front());
        add_to(restrictions_, names, std::move(policy.rules));
        add_receiver(smtpd, names, "smtpd_milters", service != nullptr && service->is_chrooted);
    }

    void set_session_options(Block& block, const Parameters& smtpd, const Parameters* postscreen,
                             const Networks& trusted) const {
        std::vector<std::string> extensions;
        for (const auto& each : smtpd.list("smtpd_discard_ehlo_keywords"))
            if (RE2::FullMatch(lower(each), "size|pipelining|8bitmime|smtputf8|chunking|dsn"))
                extensions.push_back(lower(each));
        if (!smtpd.flag("smtputf8_enable") && smtpd.is_set("smtputf8_enable") &&
            std::ranges::count(extensions, "smtputf8") == 0)
            extensions.emplace_back("smtputf8");
        block.set("disable_extensions", extensions);
        smtpd.converted("smtpd_discard_ehlo_keywords smtputf8_enable", "a listener's disable_extensions");
        if (postscreen != nullptr && postscreen->get("postscreen_greet_action") != "ignore") {
            block.set("greeting_delay", exact_duration(postscreen->duration("postscreen_greet_wait")).c_str(), "",
                      postscreen->origin("postscreen_greet_wait"));
            postscreen->converted("postscreen_greet_action postscreen_greet_wait", "a listener's greeting_delay");
        }
        // Without the key, every client would have the load balancer's address, and its trust.
        const auto& front = postscreen != nullptr ? *postscreen : smtpd;
        const auto* proxy =
            postscreen != nullptr ? "postscreen_upstream_proxy_protocol" : "smtpd_upstream_proxy_protocol";
        if (front.get(proxy).empty()) return;
        block.set("proxies", texts_of(trusted.empty() ? loopback_networks() : trusted),
                  "narrow this to the load balancers");
        site_.report.needs_file(
            front.origin(proxy),
            "Postfix does not say where the load balancers are; put their addresses in the listener's proxies");
    }

    void add_callouts() {
        for (auto& domain : draft_.blocks) {
            if (domain.kind != "domain" || domain.find("type") == nullptr || domain.find("recipients_file") != nullptr)
                continue;
            const Hop hop = routes_.of_domain(std::string(domain.find("name")->value.as_string()), "relay_transport");
            if (const auto* hosts = hop.kind == Hop::Kind::connector ? hop.block->find("smart_hosts") : nullptr)
                domain.set("callout", hosts->value.at(0), "from reject_unverified_recipient");
        }
    }

    void add_receiver(const Parameters& receiver, const std::vector<std::string>& names, std::string_view milters,
                      bool is_chrooted) {
        add_to(content_, names, content_rules(receiver, domains_));
        if (receiver.get("receive_override_options").find("no_milters") == std::string::npos)
            for (const auto& milter : receiver.list(milters))
                add_milter(receiver, milter, receiver.origin(milters), names, is_chrooted);
        receiver.converted(milters, "[[milter]] entries");

        const auto filter = receiver.get("content_filter");
        const auto origin = receiver.origin("content_filter");
        const auto* service = site_.service(split_once(filter, ':').first, "unix");
        if (filter.empty()) return;
        if (service != nullptr ? service->command != "smtp"
                               : !filter.starts_with("smtp:") && !filter.starts_with("relay:"))
            return receiver.unsupported("content_filter",
                                        "only a filter that speaks SMTP can be converted, so mail is not filtered; run "
                                        "it as an [[agent]] or a [[milter]]");
        const Hop hop = routes_.of_transport(filter, origin);
        add_to(filters_, names, {{"filter", origin, {{"connector", Draft::name_of(*hop.block)}}}});
        receiver.converted("content_filter", "a rule with the filter's connector");
    }

    void add_milter(const Parameters& receiver, const std::string& written, const Origin& origin,
                    const std::vector<std::string>& names, bool is_chrooted) {
        const auto parts = words_of(without_braces(written));
        if (parts.empty()) return;
        const auto address = receiver.service_address(parts.front(), is_chrooted);
        Block*& block = milters_[address];
        if (block == nullptr) {
            auto action = receiver.get("milter_default_action");
            RE2::PartialMatch(written, R"(default_action\s*=\s*(\w+))", &action);
            block = &draft_
                         .add_named("milter",
                                    address.starts_with('/') ? Path(address).stem().string()
                                                             : "port-" + address.substr(address.rfind(':') + 1),
                                    origin)
                         .set("address", address.c_str(),
                              address.starts_with('/') ? "Waypost's user must be able to write to it" : "")
                         .set("listeners", json::value(json::array()));
            if (action == "accept" || action == "quarantine")
                block->set("on_failure", action == "accept" ? "accept" : "hold");
            receiver.converted("milter_default_action", "a milter's on_failure");
        }
        for (const auto& name : names) block->find("listeners")->value.as_array().emplace_back(name);
    }

    // Listeners share a rule wherever each can keep its own order.
    static void add_to(SharedRules& all, const std::vector<std::string>& names, std::vector<ListenerRule> rules) {
        auto next = all.begin();
        for (auto& rule : rules) {
            const auto same = std::ranges::find(next, all.end(), rule.keys, &ListenerRule::keys);
            next = same != all.end() ? same : all.insert(next, {std::move(rule)});
            std::ranges::copy(names, std::back_inserter(next++->listeners));
        }
    }

    void write_rules(const SharedRules& rules, bool only_smtp) {
        const Origin* last = nullptr;
        for (const auto& rule : rules) {
            const bool is_new = last == nullptr || last->file != rule.origin.file ||
                                (last->line != rule.origin.line && rule.origin.file.ends_with(".cf"));
            last = &rule.origin;
            const auto source =
                fmt::format("From {}.", rule.origin.file.ends_with(".cf") ? rule.origin.name : rule.origin.file);
            auto& block = draft_.add_named("rule", rule.name, rule.origin,
                                           !rule.comment.empty() ? rule.comment
                                           : is_new              ? source
                                                                 : "");
            const auto has = [&](std::string_view key) { return rule.keys.contains(key); };
            const bool skips_local_mail =
                (has("trusted") && rule.keys.at("trusted") == false) ||
                std::ranges::any_of(
                    words("flaw", "listed", "greeting", "client_name", "client", "login", "policy_service"), has);
            if (rule.listeners.size() < listeners_.size() + (only_smtp && skips_local_mail ? 0 : 1))
                block.set("listener", rule.listeners);
            block.set_all(rule.keys).limits_relaying = rule.limits_relaying;
        }
    }

    const Parameters& main_;
    Installation& site_;
    Draft& draft_;
    const OwnDomains& domains_;
    Routes& routes_;
    std::vector<std::string> listeners_;
    std::vector<Block*> without_login_, without_tls_;
    std::map<std::string, Block*> milters_;  // by address
    SharedRules content_, restrictions_, filters_;
};

}  // namespace

void convert_listeners(const Parameters& main, const OwnDomains& domains, Routes& routes) {
    ListenerConverter(main, domains, routes).convert();
}

}  // namespace waypost::migration::postfix
