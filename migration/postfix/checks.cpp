// Reads restriction lists and their access tables (postconf(5), access(5)) into flat lists of checks.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/base/sorting.hpp"
#include "lib/mail/access_key.hpp"
#include "lib/mail/address_pattern.hpp"
#include "migration/postfix/restrictions.hpp"
#include "migration/postfix/routes.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

using Kind = Check::Kind;

struct FlawCheck {
    std::string_view names;  // a regular expression
    const char *flaw, *code, *text;
};

constexpr auto flaw_checks = std::to_array<FlawCheck>({
    {"reject_unknown_client(_hostname)?", "unconfirmed-reverse-name", "unknown_client_reject_code",
     ".7.25 Your address has no confirmed name"},
    {"reject_unknown_reverse_client_hostname", "no-reverse-name", "unknown_client_reject_code",
     ".7.1 Your address has no name"},
    {"reject_invalid(_helo)?_hostname", "invalid-greeting", "invalid_hostname_reject_code",
     ".5.2 Your greeting is no valid name"},
    {"reject_non_fqdn(_helo)?_hostname", "unqualified-greeting", "non_fqdn_reject_code", ".5.2 Greet with a full name"},
    {"reject_unknown(_helo)?_hostname", "unknown-greeting", "unknown_hostname_reject_code",
     ".7.1 Your greeting is not in DNS"},
    {"reject_non_fqdn_sender", "unqualified-sender", "non_fqdn_reject_code", ".5.2 The sender needs a full domain"},
    {"reject_non_fqdn_recipient", "unqualified-recipient", "non_fqdn_reject_code",
     ".5.2 The recipient needs a full domain"},
    {"reject_unknown_(sender_domain|address)", "unknown-sender-domain", "unknown_address_reject_code",
     ".1.8 The sender's domain does not exist"},
    {"reject_unknown_recipient_domain", "unknown-recipient-domain", "unknown_address_reject_code",
     ".1.2 The recipient's domain does not exist"},
    {"reject_unlisted_sender", "unknown-sender", "unknown_local_recipient_reject_code", ".1.0 No such sender here"},
    {"reject_plaintext_session", "no-tls", "plaintext_reject_code", ".7.1 Use STARTTLS"},
    {"reject_unauth_pipelining", "early-talker", "non_fqdn_reject_code", ".5.0 Wait for each reply"},
});

// `rest` begins with the enhanced status without its class.
json::object refusal(const Parameters& parameters, std::string_view code_parameter, std::string_view rest) {
    const auto code = parameters.number(code_parameter);
    parameters.converted(code_parameter, "the code of a rule's reply");
    return {{"reject", fmt::format("{} {}{}", code, code / 100, rest)}};
}

// Postfix writes 127.0.0.[2..4;9], and Waypost 127.0.0.2-127.0.0.4,127.0.0.9.
std::string block_list(std::string_view written) {
    const auto [zone, filter] = split_once(written, '=');
    std::vector<std::pair<std::string, std::string>> ranges{{"", ""}};
    auto rest = std::string(filter);
    re2::StringPiece input(rest);
    for (std::string octet; RE2::Consume(&input, R"(\.?(\[[^\]]*\]|\d+))", &octet);) {
        std::vector<std::pair<std::string, std::string>> longer;
        RE2::GlobalReplace(&octet, R"([\[\]])", "");
        RE2::GlobalReplace(&octet, R"(\.\.)", "-");
        for (const auto choice : split(octet, ';')) {
            const auto [low, high] = split_once(choice, '-');
            for (const auto& [from, to] : ranges)
                if (longer.size() < 64)
                    longer.emplace_back(fmt::format("{}.{}", from, low),
                                        fmt::format("{}.{}", to, high.empty() ? low : high));
        }
        ranges = std::move(longer);
    }
    std::string result(zone);
    for (const auto& [from, to] : ranges)
        if (!from.empty())
            result +=
                (result.size() == zone.size() ? "=" : ",") + from.substr(1) + (from == to ? "" : '-' + to.substr(1));
    return result;
}

class CheckReader {
public:
    CheckReader(const Parameters& smtpd, Wishes& wishes) : smtpd_(smtpd), report_(smtpd.site.report), wishes_(wishes) {}

    // `subject` is what a table without a check_ word is asked about.
    void read_list(std::string_view text, const Origin& origin, std::string_view subject, const Conditions& when,
                   int depth) {
        constexpr int max_depth = 8;
        constexpr std::size_t max_checks = 2000;
        const auto all = words_of(text);
        for (std::size_t i = 0; i < all.size(); ++i) {
            if (depth > max_depth || ++count_ > max_checks)
                return unknown({.when = when, .origin = origin}, "its classes nest too deeply, or it is too long");
            const bool only_warns = iequals(all[i], "warn_if_reject") && i + 1 < all.size();
            if (only_warns) ++i;
            const std::string word(all[i]);
            const bool has_argument =
                i + 1 < all.size() &&
                RE2::FullMatch(lower(word),
                               R"(check_\w+_access|check_policy_service|\w+_(rbl|rhsbl|dnswl|rhswl)\w*|sleep)");
            const auto first = checks.size();
            read_one(word, has_argument ? std::string(all[++i]) : "",
                     {.when = when, .name = lower(word), .origin = origin}, subject, depth);
            for (auto& each : std::span(checks).subspan(only_warns ? first : checks.size()))
                if (each.kind == Kind::act) each.action["mode"] = "audit";
        }
    }

    void read_table(const Table& table, std::string_view subject, const Check& outer, int depth);

    std::vector<Check> checks;

private:
    void unknown(Check check, const std::string& advice) {
        report_.unsupported(check.origin, advice);
        check.kind = Kind::unknown;
        checks.push_back(std::move(check));
    }

    void add(Check check, Kind kind, const Conditions& own, json::object action = {}) {
        auto [when, is_exact] = both(check.when, own);
        if (!is_exact)
            return unknown(std::move(check),
                           "tests the same thing twice in a way that one rule cannot; write the rule by hand");
        if (when)
            checks.push_back(
                {kind, std::move(*when), std::move(action), std::move(check.name), std::move(check.origin)});
    }

    void read_one(const std::string& written, const std::string& argument, Check check, std::string_view subject,
                  int depth) {
        const auto word = check.name;
        std::string thing;
        const auto flaw = std::ranges::find_if(
            flaw_checks, [&](auto& each) { return RE2::FullMatch(word, std::string(each.names)); });
        if (flaw != flaw_checks.end()) {
            check.name = flaw->flaw;
            add(check, Kind::act, {{"flaw", {flaw->flaw}}}, refusal(smtpd_, flaw->code, flaw->text));
        } else if (RE2::FullMatch(word, "check_(client|reverse_client_hostname|helo|sender|recipient|sasl)_access",
                                  &thing)) {
            read_table(smtpd_.site.table(argument, check.origin), thing, check, depth);
        } else if (written.find(':') != std::string::npos) {
            read_table(smtpd_.site.table(written, check.origin), subject, check, depth);
        } else if (std::ranges::count(smtpd_.list("smtpd_restriction_classes"), written) > 0) {
            smtpd_.converted("smtpd_restriction_classes " + written, "written out in the rules that use it");
            read_list(smtpd_.get(written), smtpd_.origin(written), subject, check.when, depth + 1);
            if (smtpd_.site.unreadable.contains(smtpd_.origin(written)))
                unknown(check, "uses a class that cannot be read");
        } else if (word.starts_with("permit")) {
            read_permit(word, argument, check);
        } else if (RE2::FullMatch(word, "reject_(rbl(?:_client)?|rhsbl_(?:client|reverse_client|helo|sender))",
                                  &thing)) {
            const auto* of = thing.starts_with("rbl")    ? ""
                             : thing.ends_with("client") ? "client_name:"
                             : thing.ends_with("helo")   ? "greeting:"
                                                         : "sender:";
            check.name = "block-lists";
            add(check, Kind::act, {{"listed", {of + block_list(argument)}}},
                refusal(smtpd_, "maps_rbl_reject_code", ".7.1 You are on a block list"));
        } else {
            read_other(word, argument, check);
        }
    }

    void read_permit(const std::string& word, const std::string& argument, const Check& check) {
        if (word == "permit") return add(check, Kind::permit, {});
        if (word == "permit_mynetworks") return add(check, Kind::permit, {{"client", texts_of(own_networks(smtpd_))}});
        if (word == "permit_inet_interfaces")
            return add(check, Kind::permit, {{"client", texts_of(loopback_networks())}});
        if (word == "permit_sasl_authenticated") return add(check, Kind::permit, {{"login", {"*"}}});
        if (word == "permit_auth_destination" && check.when.empty()) return add(check, Kind::permit_own_domains, {});
        if (word == "permit_dnswl_client" || word == "permit_rhswl_client")
            return add(check, Kind::permit,
                       {{"listed", {(word == "permit_dnswl_client" ? "" : "client_name:") + block_list(argument)}}});
        if (word.starts_with("permit_tls") && smtpd_.get("smtpd_tls_ask_ccert") != "yes" &&
            smtpd_.get("smtpd_tls_req_ccert") != "yes")
            return;
        report_.unsupported(check.origin, word +
                                              " has no counterpart, so it permits nobody; give those clients a "
                                              "[[client]] or a login, and those domains a [[domain]]");
    }

    void read_other(const std::string& word, const std::string& argument, Check check) {
        if (word == "reject") return add(check, Kind::act, {}, refusal(smtpd_, "reject_code", ".7.1 Access denied"));
        if (word == "defer" || word == "defer_if_permit")
            return add(check, Kind::act, {}, refusal(smtpd_, "defer_code", ".3.2 Try again later"));
        if (word == "reject_unauth_destination" || word == "defer_unauth_destination" ||
            word == "check_relay_domains") {
            if (word.starts_with("defer"))
                report_.converted(check.origin, "a client that may not relay gets 550, where Postfix gave 454");
            return add(check, Kind::end_relaying, {});
        }
        if (word == "check_policy_service") return read_policy_service(argument, std::move(check));
        if (word == "reject_unlisted_recipient" || word == "dunno" || word == "defer_if_reject") return;
        if (word == "sleep")
            return report_.converted(check.origin, "sleep is left out; a listener's greeting_delay does its job");
        if (word == "reject_unverified_recipient") return void(wishes_.verifies_recipients = true);
        if (RE2::FullMatch(word, "reject_(|known_|authenticated_|unauthenticated_)sender_login_mismatch"))
            return read_login_check(word, std::move(check));
        if (word == "reject_multi_recipient_bounce" || word == "reject_unverified_sender")
            return report_.unsupported(check.origin,
                                       word + " has no counterpart; a policy service or a milter can do it");
        unknown(std::move(check), word + " has no counterpart; a policy service such as postfwd can do it");
    }

    void read_login_check(const std::string& word, Check check) {
        wishes_.limits_logins |= word != "reject_unauthenticated_sender_login_mismatch";
        if (word == "reject_authenticated_sender_login_mismatch") return;
        std::vector<std::string> owned;
        for (const auto* table : smtpd_.tables("smtpd_sender_login_maps"))
            for (const auto& entry : table->entries)
                if (table->kind == Table::Kind::keys || table->kind == Table::Kind::expressions)
                    std::ranges::copy(address_patterns(entry.key, {smtpd_.site.derived.at("myorigin")}),
                                      std::back_inserter(owned));
        check.name = "needs-login";
        add(check, Kind::act, {{"sender", owned}, {"not_login", {"*"}}},
            {{"reject", "553 5.7.1 This sender must log in"}});
    }

    void read_policy_service(const std::string& argument, Check check) {
        const std::string address(
            split_once(words_of(without_braces(argument).empty() ? "?" : without_braces(argument)).front(), ' ').first);
        const auto* spawned =
            address.starts_with("unix:") ? smtpd_.site.service(Path(address).filename().string(), "unix") : nullptr;
        check.name = "policy-service";
        if (spawned == nullptr) return add(check, Kind::act, {}, {{"policy_service", smtpd_.service_address(address)}});
        if (lower(fmt::to_string(fmt::join(spawned->arguments, " "))).find("spf") == std::string::npos) {
            report_.unsupported(
                spawned->origin,
                "Waypost starts no policy service; run it under systemd, and give a rule its policy_service");
            return unknown(std::move(check), "its policy service is started by master.cf; see " + spawned->name);
        }
        wishes_.enforces_spf = true;
        report_.converted(spawned->origin, "the listener checks SPF itself");
    }

    void read_result(const std::string& value, Check check, std::string_view subject, int depth) {
        const auto first = lower(value.substr(0, value.find_first_of(" \t,")));
        if (first == "ok" || (first == value && parse_number<std::uint64_t>(first)))
            return add(check, Kind::permit, {});
        if (first == "filter")
            return report_.unsupported(check.origin,
                                       "FILTER needs a connector of its own, and a rule with that connector");
        const auto action =
            rule_action(smtpd_, value, fmt::format("{} 5.7.1 Access denied", smtpd_.number("access_map_reject_code")));
        if (action && !action->empty()) add(check, Kind::act, {}, *action);
        if (!action) read_list(value, check.origin, subject, check.when, depth + 1);
    }

    const Parameters& smtpd_;
    Report& report_;
    Wishes& wishes_;
    std::size_t count_ = 0;
};

// Entries that are next in turn, and have the same key and result.
struct AccessGroup {
    std::string key, result;
    std::vector<std::string> values;
    Origin origin;
};

bool ends_search(const std::string& result) {
    return RE2::PartialMatch(result, R"(^(?i)(ok|reject|defer|discard|permit|\d+)(\s|$))");
}

// Returns the rule's key and its values, or no values if the entry can match nothing.
std::pair<std::string, std::vector<std::string>> condition_for(const Table& table, const Table::Entry& entry,
                                                               std::string_view subject, bool has_subdomains) {
    const bool of_client = subject == "client" || subject == "reverse_client_hostname";
    std::string key = of_client           ? "client_name"
                      : subject == "helo" ? "greeting"
                      : subject == "sasl" ? "login"
                                          : std::string(subject);
    if (table.kind == Table::Kind::expressions) return {(entry.is_negated ? "not_" : "") + key, {entry.key}};
    if (of_client && entry.key == "unknown") return {"flaw", {"unconfirmed-reverse-name"}};
    if (const auto network = of_client ? access_network(entry.key) : std::nullopt) {
        const bool can_match = table.kind == Table::Kind::networks || entry.key.find('/') == std::string::npos;
        return {"client", can_match ? texts_of({*network}) : std::vector<std::string>()};
    }
    if (table.kind == Table::Kind::networks || entry.key.find('*') != std::string::npos ||
        (entry.key.starts_with('.') && has_subdomains))
        return {};
    if (key == "login") return {key, {entry.key}};
    auto patterns = access_patterns(entry.key, has_subdomains);
    const bool of_address = key == "sender" || key == "recipient";
    std::erase_if(patterns, [&](auto& each) {
        return of_address ? !AddressPattern::parse(each) : each.find_first_of("@:") != std::string::npos;
    });
    return {key, patterns};
}

void CheckReader::read_table(const Table& table, std::string_view subject, const Check& outer, int depth) {
    constexpr std::size_t most_texts = 30;
    if (table.kind == Table::Kind::constant) return read_result(table.entries.front().value, outer, subject, depth);
    if (table.kind != Table::Kind::keys && table.kind != Table::Kind::expressions &&
        table.kind != Table::Kind::networks && table.is_readable())
        return unknown(outer, table.name + " cannot be asked by a rule; export it as a hash table, and import again");
    if (!table.is_readable() || !table.is_whole)
        checks.push_back({Kind::unknown, outer.when, {}, outer.name, outer.origin});

    std::vector<const Table::Entry*> entries;
    std::set<std::string_view> results;
    for (const auto& entry : table.entries) results.insert(entries.emplace_back(&entry)->value);
    // A hash table is searched from the most specific key to the least. Where all refuse, the order changes only texts.
    const bool all_refuse =
        std::ranges::all_of(results, [](auto each) { return istarts_with(each, "reject") || each.starts_with('5'); });
    if (table.kind == Table::Kind::keys)
        sort_stably(entries, [&](auto* each) {
            return std::tuple(access_network(each->key).has_value(), all_refuse ? 0 : -access_specificity(each->key),
                              results.size() > most_texts && all_refuse ? "" : std::string_view(each->value));
        });
    const bool has_subdomains = matches_subdomains(smtpd_, "smtpd_access_maps");
    std::vector<AccessGroup> groups;
    for (const auto* entry : entries) {
        auto [key, values] = condition_for(table, *entry, subject, has_subdomains);
        // Postfix tries an expression on a client's address too.
        if (table.kind == Table::Kind::expressions && subject == "client" &&
            RE2::PartialMatch(entry->key, R"(^/\^?\d+\\?\.)")) {
            unknown({.when = outer.when, .origin = entry->origin},
                    "an expression cannot match an IP address; write it as a network");
            continue;
        }
        if (values.empty())
            report_.not_needed(entry->origin, "is not a key that Postfix looks up there, so it matched nothing");
        if (values.empty()) continue;
        auto result = entry->value;
        if (results.size() > most_texts) RE2::Replace(&result, R"(^(?i)(reject|discard|hold|defer)\s.*)", R"(\1)");
        if (groups.empty() || groups.back().key != key || groups.back().result != result || key.starts_with("not_"))
            groups.push_back({key, result, {}, entry->origin});
        std::ranges::move(values, std::back_inserter(groups.back().values));
    }
    Conditions passed_over;  // entries that end the search without a verdict, such as DUNNO
    for (const auto& [key, result, values, origin] : groups) {
        const auto [when, is_exact] = both(outer.when, {{key, values}});
        const auto narrowed = when ? both(*when, passed_over).conditions : std::nullopt;
        const Check check{
            .when = narrowed.value_or(outer.when), .name = Path(table.name).stem().string(), .origin = origin};
        if (!is_exact)
            unknown(check, "tests the same thing twice in a way that one rule cannot; write the rule by hand");
        if (is_exact && narrowed) read_result(result, check, subject, depth);
        if (!ends_search(result))
            passed_over = both(passed_over, negation_of({{key, values}}).front()).conditions.value_or(passed_over);
    }
}

}  // namespace

std::optional<json::object> rule_action(const Parameters& parameters, std::string_view written,
                                        std::string_view standard_reply) {
    const auto end = std::min(written.find_first_of(" \t"), written.size());
    const auto word = lower(written.substr(0, end));
    auto text = printable(trim(written.substr(end)), 400);
    const bool has_groups = RE2::GlobalReplace(&text, R"(\s*"?\$[{(]?\d[})]?"?)", "") > 0;
    const auto reply = [&](std::string_view code, std::string_view standard) {
        const auto own = RE2::PartialMatch(text, R"(^[45]\.\d+\.\d+ )")
                             ? fmt::format("{}{}",
                                           text.front() == '4'     ? "450 "
                                           : code.starts_with('4') ? "550 "
                                                                   : std::string(code) + ' ',
                                           text)
                             : fmt::format("{} {}.7.1 {}", code, code.front(), text);
        return json::object{{"reject", text.empty() ? std::string(standard) : own}};
    };
    if (word == "reject") return reply(standard_reply.substr(0, 3), standard_reply);
    if (word == "defer" || word == "defer_if_permit")
        return reply(parameters.get("access_map_defer_code"), "450 4.7.1 Try again later");
    if (RE2::FullMatch(word, R"([45]\d\d)"))
        return reply(word, fmt::format("{} {}.7.1 Access denied", word, word.front()));
    if (word == "discard") return json::object{{"discard", true}};
    if (word == "hold") return json::object{{"hold", text.empty() ? "held by a table of the old server" : text}};
    if (word == "warn" || word == "info")
        return json::object{{"hold", text.empty() ? "noted" : text}, {"mode", "audit"}};
    if (word == "dunno" || word == "defer_if_reject") return json::object{};
    if (has_groups) return std::nullopt;
    if (word == "redirect" || word == "bcc") return json::object{{word, text}};
    if (word == "prepend") return json::object{{"set_header", text}};
    return std::nullopt;
}

std::vector<Check> checks_in(const Parameters& smtpd, std::string_view list, Wishes& wishes) {
    const auto subject = split(list, '_').at(1);
    CheckReader reader(smtpd, wishes);
    const bool is_of_session = subject == "client" || subject == "helo" || subject == "sender";
    reader.read_list(smtpd.get(list), smtpd.origin(list), is_of_session ? subject : "recipient", {}, 0);
    if (smtpd.site.unreadable.contains(smtpd.origin(list)))
        reader.checks.push_back({.kind = Kind::unknown, .origin = smtpd.origin(list)});
    smtpd.converted(list, smtpd.get(list).empty() ? "has no check" : "rules, and who may relay");
    return std::move(reader.checks);
}

std::vector<Check> postscreen_checks(const Parameters& postscreen) {
    Wishes unused;
    CheckReader reader(postscreen, unused);
    reader.read_list(postscreen.get("postscreen_access_list"), postscreen.origin("postscreen_access_list"), "client",
                     {}, 0);
    if (postscreen.get("postscreen_blacklist_action").empty() && postscreen.get("postscreen_denylist_action").empty())
        std::erase_if(reader.checks, [](const Check& each) { return each.kind != Kind::permit; });
    std::vector<std::string> lists;
    for (const auto& site : postscreen.list("postscreen_dnsbl_sites")) {
        const auto [list, weight] = split_once(site, '*');
        lists.push_back(block_list(list) + (weight.empty() ? "" : '*' + std::string(weight)));
    }
    json::object action{{"score", postscreen.number("postscreen_dnsbl_threshold")},
                        {"reject", "550 5.7.1 You are on a block list"}};
    if (postscreen.get("postscreen_dnsbl_action") == "ignore") action["mode"] = "audit";
    if (!lists.empty())
        reader.checks.push_back(
            {Kind::act, {{"listed", lists}}, action, "postscreen", postscreen.origin("postscreen_dnsbl_sites")});
    postscreen.converted(
        "postscreen_access_list postscreen_blacklist_action postscreen_denylist_action postscreen_dnsbl_sites "
        "postscreen_dnsbl_threshold postscreen_dnsbl_action",
        "a rule with listed");
    return std::move(reader.checks);
}

}  // namespace waypost::migration::postfix
