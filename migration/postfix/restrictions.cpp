#include "migration/postfix/restrictions.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::migration::postfix {
namespace {

using CheckList = std::vector<Check>;

bool refuses(const Check& check) {
    return check.kind == Check::Kind::act && check.action.contains("reject") && !check.action.contains("mode");
}

// The clients that a list lets send to other domains.
struct Relayers {
    Networks networks;
    const Check* other = nullptr;  // a permit that does not depend on the client's address or login
    Origin origin;
};

// Nothing if the list lets everyone.
std::optional<Relayers> relayers_in(const CheckList& list) {
    Relayers found;
    for (const auto& check : list) {
        if (check.when.empty() && (check.kind == Check::Kind::end_relaying || refuses(check))) return found;
        if (check.kind != Check::Kind::permit) continue;
        if (check.when.empty()) return std::nullopt;
        if (check.when.contains("client")) {
            found.networks = joined(std::move(found.networks), networks_of(check.when.at("client")));
            found.origin = check.origin;
        } else if (!check.when.contains("login") && !check.when.contains("listed")) {
            found.other = &check;
        }
    }
    return std::nullopt;
}

Networks relay_networks_of(const Parameters& smtpd, const std::vector<CheckList>& lists) {
    std::optional<Networks> bounded, open;
    std::vector<Relayers> all;
    for (const auto& list : lists) {
        const auto relayers = relayers_in(list);
        if (!relayers) continue;
        auto& networks = relayers->other != nullptr ? open : bounded;
        networks = networks ? common(*networks, relayers->networks) : relayers->networks;
        all.push_back(*relayers);
    }
    if (all.empty()) {
        smtpd.unsupported("smtpd_relay_restrictions",
                          "no list refuses relaying, which is an open relay, so only mynetworks and logins may relay");
        bounded = own_networks(smtpd);
    }
    for (const auto& each : bounded ? std::vector<Relayers>() : all)
        if (each.other != nullptr)
            smtpd.site.report.unsupported(each.other->origin,
                                          "lets anyone relay by a name or an address that they only claim; give those "
                                          "clients a [[client]] or a login");
    return smtpd.site.draft.safe_to_trust(bounded ? *bounded : *open, smtpd.is_set("mynetworks") || all.empty()
                                                                          ? smtpd.origin("mynetworks")
                                                                          : all.front().origin);
}

class RuleMaker {
public:
    RuleMaker(const Parameters& smtpd, bool has_logins, const std::vector<std::string>& own_domains,
              ListenerPolicy& policy)
        : smtpd_(smtpd), has_logins_(has_logins), own_domains_(own_domains), policy_(policy) {}

    void add_list(const CheckList& list) {
        constexpr std::size_t max_cases = 16;
        std::vector<Conditions> reached{{}};  // the cases that no permit has let out
        bool only_relaying = false;
        for (const auto& check : list) {
            only_relaying |= check.kind == Check::Kind::permit_own_domains;
            if (check.kind == Check::Kind::permit_own_domains) continue;
            std::vector<Conditions> next;
            for (const auto& before : reached) {
                for (const auto& own :
                     check.kind == Check::Kind::permit ? negation_of(check.when) : std::vector{check.when}) {
                    auto [when, is_exact] = both(before, own);
                    if (!is_exact) add_guard(before, check.origin);
                    if (when) next.push_back(std::move(*when));
                }
            }
            if (check.kind != Check::Kind::permit) {
                for (const auto& when : next) add_check(check, when, only_relaying);
                if (check.when.empty() && refuses(check)) return;
            } else if (next.size() <= max_cases) {
                reached = std::move(next);
            } else {
                smtpd_.site.report.unsupported(
                    check.origin,
                    "has more exceptions than rules can follow, so it permits nobody; write its rules by hand");
            }
        }
    }

private:
    void add_check(const Check& check, const Conditions& when, bool only_relaying) {
        if (check.kind == Check::Kind::unknown) return add_guard(when, check.origin);
        if (check.kind == Check::Kind::end_relaying) {
            add({"no-relaying", check.origin, {{"reject", "554 5.7.1 Relay access denied"}}}, when, true);
        } else {
            add({check.name, check.origin, check.action}, when, only_relaying);
        }
    }

    // Programs on this machine can send through sendmail anyway, which no restriction covers.
    void add_guard(const Conditions& when, const Origin& origin) {
        const auto remote = both(when, {{"not_client", texts_of(loopback_networks())}}).conditions;
        const auto comment = fmt::format(
            "A check in {} could not be converted, and may have kept some trusted clients from "
            "relaying. So all are deferred, until you replace the check and remove this rule.",
            origin.name);
        if (remote &&
            add({"unconverted-check", origin, {{"reject", "451 4.3.5 Relaying is not set up yet"}}, true, comment},
                *remote, true))
            smtpd_.site.report.needs_file(origin, "until then, the rule unconverted-check defers relaying");
    }

    // Drops what the listener's own keys make redundant. Returns false if the rule could never match.
    bool add(ListenerRule rule, Conditions when, bool only_relaying) {
        if (!has_logins_ && when.contains("login")) return false;
        const bool spares_logins =
            !has_logins_ || (when.contains("not_login") && std::ranges::count(when["not_login"], "*") > 0);
        const auto spared = when.contains("not_client") ? networks_of(when["not_client"]) : Networks();
        const auto trusted = when.contains("client") ? common(policy_.relay_networks, networks_of(when["client"]))
                                                     : without(policy_.relay_networks, spared);
        const bool only_strangers = spares_logins && trusted.empty();
        if ((only_strangers && (only_relaying || policy_.refuses_strangers))) return false;
        if (only_strangers || !has_logins_) when.erase("not_login");
        if (only_strangers) when["not_client"] = texts_of(without(spared, policy_.relay_networks));
        if (only_relaying) std::ranges::copy(own_domains_, std::back_inserter(when["not_recipient"]));
        std::erase_if(when, [](const auto& each) { return each.second.empty(); });
        if (only_strangers && when.empty() && rule.keys.size() == 1 && rule.keys.contains("reject") &&
            rule.keys["reject"].as_string().starts_with('5'))
            return policy_.refuses_strangers = true;

        json::object keys;
        if (only_strangers || only_relaying) keys["trusted"] = only_relaying;
        for (const auto& [key, values] : when)
            keys[key] = values.size() == 1 && key != "listed" ? json::value(values.front()) : json_list(values);
        for (const auto& [key, value] : rule.keys) keys[key] = value;
        rule.limits_relaying = !only_strangers && keys.contains("reject") && !keys.contains("listed");
        rule.keys = std::move(keys);
        if (!merges_with_last(rule) && std::ranges::count(policy_.rules, rule.keys, &ListenerRule::keys) == 0)
            policy_.rules.push_back(std::move(rule));
        return true;
    }

    bool merges_with_last(const ListenerRule& rule) {
        constexpr std::size_t max_lists = 20;
        if (policy_.rules.empty() || !rule.keys.contains("listed") || rule.keys.contains("score")) return false;
        auto& last = policy_.rules.back().keys;
        auto same = rule.keys;
        if (!last.contains("listed") || last["listed"].as_array().size() >= max_lists) return false;
        same["listed"] = last["listed"];
        if (same == last) last["listed"].as_array().push_back(rule.keys.at("listed").at(0));
        return same.size() == last.size() && same["listed"] != last["listed"];
    }

    const Parameters& smtpd_;
    bool has_logins_;
    const std::vector<std::string>& own_domains_;
    ListenerPolicy& policy_;
};

}  // namespace

Networks own_networks(const Parameters& smtpd) {
    if (smtpd.is_set("mynetworks")) {
        smtpd.converted("mynetworks", "a listener's relay_networks, where the restrictions permit them");
        smtpd.not_needed("mynetworks_style", "mynetworks is set");
        return networks_in(smtpd, "mynetworks");
    }
    const auto interfaces = smtpd.get("inet_interfaces");
    if (smtpd.get("mynetworks_style") != "host" && interfaces != "loopback-only" && interfaces != "localhost")
        smtpd.site.report.needs_file(smtpd.origin("mynetworks"),
                                     "Postfix took it from the old machine's interfaces, so only this machine may "
                                     "relay; add the output of `postconf mynetworks` to main.cf, and import again");
    smtpd.converted("mynetworks_style", "this machine may relay");
    return loopback_networks();
}

ListenerPolicy policy_of(const Parameters& smtpd, const Parameters* postscreen, bool has_logins,
                         const std::vector<std::string>& own_domains) {
    ListenerPolicy policy;
    std::vector<CheckList> lists;
    const auto flaw = [&](std::string_view parameter, const char* name, const char* reply) {
        if (smtpd.flag(parameter))
            lists.push_back(
                {{Check::Kind::act, {{"flaw", {name}}}, {{"reject", reply}}, name, smtpd.origin(parameter)}});
        smtpd.converted(parameter, smtpd.flag(parameter) ? "a rule with a flaw" : "needs no rule");
    };
    if (postscreen != nullptr) lists.push_back(postscreen_checks(*postscreen));
    flaw("smtpd_helo_required", "no-greeting", "503 5.5.1 Send EHLO first");
    auto names = words("client", "helo", "sender", "relay", "recipient", "data", "end_of_data");
    if (!smtpd.flag("smtpd_relay_before_recipient_restrictions")) std::swap(names[3], names[4]);
    smtpd.converted("smtpd_relay_before_recipient_restrictions", "the order of the rules");
    for (const auto name : names)
        lists.push_back(checks_in(smtpd, fmt::format("smtpd_{}_restrictions", name), policy.wishes));
    flaw("smtpd_reject_unlisted_sender", "unknown-sender", "550 5.1.0 No such sender here");
    // Before version 2.10, this was the default of smtpd_recipient_restrictions.
    if (smtpd.get("smtpd_relay_restrictions").empty() && smtpd.get("smtpd_recipient_restrictions").empty())
        lists.push_back({{Check::Kind::permit, {{"client", texts_of(own_networks(smtpd))}}},
                         {Check::Kind::permit, {{"login", {"*"}}}},
                         {Check::Kind::end_relaying}});

    policy.relay_networks = relay_networks_of(smtpd, lists);
    RuleMaker maker(smtpd, has_logins, own_domains, policy);
    for (const auto& list : lists) maker.add_list(list);
    return policy;
}

}  // namespace waypost::migration::postfix
