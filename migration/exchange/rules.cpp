// Converts transport rules. A rule of which any part has no counterpart is written as a comment, since without that
// part it would act on other mail than before.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/base/sorting.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/address.hpp"
#include "migration/exchange/export.hpp"

namespace waypost::migration::exchange {
namespace {

constexpr auto harmless_in_rule =
    "(Priority|DlpPolicyId|CreatedBy|LastModifiedBy|ManuallyModified|RuleVersion|Size|RegexSize|Conditions|Exceptions|"
    "Actions|"
    "IsRuleConfigurationSupported|RuleErrorAction|SenderAddressLocation|RecipientAddressType|UseLegacyRegex|"
    "SetAuditSeverity|"
    "LogEventText|ApplyHtmlDisclaimer(Location|FallbackAction))=.*";

enum class Form { addresses, domains, words, expressions, extensions, networks };

struct Predicate {
    std::string_view name, keys;  // with two keys, either may match
    Form form;
};

constexpr auto predicates = std::to_array<Predicate>({
    {"From", "sender", Form::addresses},
    {"FromMemberOf", "sender_in", Form::addresses},
    {"SenderDomainIs", "sender", Form::domains},
    {"FromAddressContainsWords", "sender", Form::words},
    {"FromAddressMatchesPatterns", "sender", Form::expressions},
    {"SenderIpRanges", "client", Form::networks},
    {"SentTo", "recipient", Form::addresses},
    {"SentToMemberOf", "recipient_in", Form::addresses},
    {"RecipientDomainIs", "recipient", Form::domains},
    {"RecipientAddressContainsWords", "recipient", Form::words},
    {"RecipientAddressMatchesPatterns", "recipient", Form::expressions},
    {"SubjectContainsWords", "subject", Form::words},
    {"SubjectMatchesPatterns", "subject", Form::expressions},
    {"SubjectOrBodyContainsWords", "subject body", Form::words},
    {"SubjectOrBodyMatchesPatterns", "subject body", Form::expressions},
    {"AttachmentExtensionMatchesWords", "attachment", Form::extensions},
    {"AttachmentNameMatchesPatterns", "attachment", Form::expressions},
});

// Exchange matches whole words.
std::string whole_word(const std::string& word) {
    const auto boundary = [](char c) { return is_letter_or_digit(c) ? "\\b" : ""; };
    std::string quoted = word;
    RE2::GlobalReplace(&quoted, R"([\\.^$|?*+()\[\]{}])", R"(\\\0)");
    return boundary(word.front()) + quoted + boundary(word.back());
}

std::vector<std::string> patterns_of(const std::vector<std::string>& values, Form form) {
    std::vector<std::string> patterns;
    for (const auto& value : values) {
        switch (form) {
        case Form::addresses: patterns.push_back(value); break;
        case Form::domains: patterns.insert(patterns.end(), {value, "*." + value}); break;
        case Form::words: patterns.push_back('/' + whole_word(value) + '/'); break;
        case Form::expressions: patterns.push_back('/' + value + '/'); break;
        case Form::extensions: patterns.push_back("*." + value.substr(value.starts_with('.') ? 1 : 0)); break;
        case Form::networks:
            patterns.push_back(parse_networks(value).size() == 1 ? parse_networks(value).front().text() : value);
            break;
        }
    }
    return patterns;
}

// JSON has /Date(MILLISECONDS)/, and Clixml ISO 8601.
bool has_passed(const std::string& date) {
    std::int64_t count = 0;
    const auto time =
        RE2::PartialMatch(date, R"(Date\((\d+))", &count) ? Time(Duration(count)) : parse_time(date.substr(0, 10));
    return time && *time < wall_clock() - 24h;
}

class RuleConverter {
public:
    RuleConverter(const Record& rule, Draft& draft, const std::vector<std::string>& domains)
        : rule_(rule), draft_(draft), domains_(domains) {}

    // `lacks_exemption` says that an earlier rule, which stopped the later ones, is commented out.
    void convert(bool& lacks_exemption) {
        if (const auto end = rule_.text("ExpiryDate"); has_passed(end))
            return draft_.report.not_needed(rule_.origin, "has expired");
        for (const std::string prefix : {"", "ExceptIf"}) read_conditions(prefix);
        read_actions();
        const auto state = lower(trim(rule_.text("State"))), mode = lower(trim(rule_.text("Mode")));
        if (mode.starts_with("audit")) actions_["mode"] = "audit";
        if (state == "disabled") actions_["mode"] = "off";
        done("State Mode");
        if ((state != "enabled" && state != "disabled") ||
            (!mode.empty() && mode != "enforce" && !mode.starts_with("audit")))
            refuse("State", "or Mode is no known word, as in JSON from the server's own shell; use Export-Clixml");
        rule_.report_rest(draft_.report, harmless_in_rule,
                          "has no counterpart; see the conditions and actions in jobs/rules.md, or use a milter");
        std::vector<std::string> obstacles;
        for (const auto& [key, property] : rule_.properties())
            if (const auto found = draft_.report.findings().find(rule_.origin_of(key));
                found != draft_.report.findings().end() && found->second.outcome == Outcome::unsupported)
                obstacles.push_back(property.name);
        if (obstacles.empty() && actions_.size() == actions_.count("mode"))
            return draft_.report.not_needed(rule_.origin, "does nothing to the mail");
        if (lacks_exemption && obstacles.empty() && !actions_.contains("mode") &&
            std::ranges::any_of(words("reject", "discard", "redirect"),
                                [&](auto key) { return actions_.contains(key); })) {
            actions_["mode"] = "audit";
            draft_.report.unsupported(
                rule_.origin, "only audits, since an earlier rule that exempted some mail from it is commented out");
        }
        lacks_exemption |= !obstacles.empty() && actions_.contains("stop") && !actions_.contains("mode");
        const auto note =
            obstacles.empty() ? "" : fmt::format("is commented out, because of {}", fmt::join(obstacles, ", "));
        draft_.report.add(rule_.origin, obstacles.empty() ? Outcome::converted : Outcome::unsupported,
                          obstacles.empty() ? "a [[rule]]" : note);
        // For "subject or body", the second rule takes the mail that the first has not.
        for (const auto& variant :
             either_.empty()
                 ? std::vector<json::object>{{}}
                 : std::vector<json::object>{{{"subject", either_}}, {{"not_subject", either_}, {"body", either_}}}) {
            auto& block = draft_.add_named("rule", rule_.origin.name, rule_.origin,
                                           note.empty() ? rule_.text("Comments") : "This rule " + note + '.');
            block.set_all(conditions_).set_all(variant).set_all(actions_).is_off = !obstacles.empty();
        }
    }

private:
    void done(std::string_view names) { rule_.settle(draft_.report, names, Outcome::converted, "a part of the rule"); }
    void refuse(std::string_view name, const std::string& advice) {
        draft_.report.unsupported(rule_.origin_of(name), advice);
    }

    void add_condition(const std::string& name, std::string key, const std::vector<std::string>& patterns,
                       bool is_negated) {
        if (is_negated) key.insert(0, "not_");
        if (conditions_.contains(key) && !is_negated)
            return refuse(name,
                          fmt::format("a rule has one list for `{}`; join both conditions in one expression", key));
        auto& list = conditions_.emplace(key, json::array()).first->value().as_array();
        for (const auto& each : patterns) list.emplace_back(each);
        done(name);
    }

    // Exchange saves the name of a recipient where the rule was given one.
    bool are_addresses(const std::string& name) {
        const auto values = rule_.list(name);
        const bool all_are = std::ranges::all_of(values, [](auto& each) { return Address::parse(each).has_value(); });
        if (!all_are) refuse(name, "names a recipient without an address; write the address in its place");
        return all_are;
    }

    void read_conditions(const std::string& prefix) {
        const bool is_exception = !prefix.empty();
        for (const auto& [own, keys, form] : predicates) {
            const auto name = prefix + std::string(own);
            if (rule_.list(name).empty() || (form == Form::addresses && !are_addresses(name))) continue;
            const auto patterns = patterns_of(rule_.list(name), form);
            if (keys.find(' ') == std::string_view::npos || is_exception) {
                for (const auto key : split(keys, ' ')) add_condition(name, std::string(key), patterns, is_exception);
            } else if (either_.empty() && !conditions_.contains("subject") &&
                       rule_.list("ExceptIfSubjectContainsWords").empty() &&
                       rule_.list("ExceptIfSubjectMatchesPatterns").empty() &&
                       rule_.list("ExceptIfSubjectOrBodyContainsWords").empty() &&
                       rule_.list("ExceptIfSubjectOrBodyMatchesPatterns").empty()) {
                either_ = json_list(patterns);
                done(name);
            }
        }
        for (const auto& [header, values, form] :
             {std::tuple{"HeaderContainsMessageHeader", "HeaderContainsWords", Form::words},
              {"HeaderMatchesMessageHeader", "HeaderMatchesPatterns", Form::expressions}}) {
            auto patterns = patterns_of(rule_.list(prefix + values), form);
            for (auto& each : patterns) each.insert(0, rule_.text(prefix + header) + ": ");
            if (!patterns.empty()) add_condition(prefix + values, "header", patterns, is_exception);
            done(prefix + header);
        }
        if (const auto size = rule_.number(prefix + "MessageSizeOver")) {
            conditions_[is_exception ? "not_larger_than" : "larger_than"] = exact_size(*size);
            done(prefix + "MessageSizeOver");
        }
        if (const auto scope = rule_.text(prefix + "FromScope");
            scope.ends_with("InOrganization") && !conditions_.contains("trusted")) {
            conditions_["trusted"] = scope.starts_with("Not") == is_exception;
            done(prefix + "FromScope");
        }
        if (const auto scope = rule_.text(prefix + "SentToScope");
            scope.ends_with("InOrganization") && !domains_.empty())
            add_condition(prefix + "SentToScope", "recipient", domains_, scope.starts_with("Not") != is_exception);
    }

    void read_disclaimer() {
        static const std::map<std::string, std::string> placeholders{{"displayname", "name"},
                                                                     {"firstname", "first_name"},
                                                                     {"lastname", "last_name"},
                                                                     {"title", "title"},
                                                                     {"department", "department"},
                                                                     {"company", "company"},
                                                                     {"phone", "phone"},
                                                                     {"phonenumber", "phone"},
                                                                     {"mobilenumber", "mobile"},
                                                                     {"mobilephone", "mobile"},
                                                                     {"email", "address"},
                                                                     {"windowsemailaddress", "address"},
                                                                     {"fax", "fax"},
                                                                     {"faxnumber", "fax"},
                                                                     {"office", "office"},
                                                                     {"street", "street"},
                                                                     {"streetaddress", "street"},
                                                                     {"zipcode", "postal_code"},
                                                                     {"postalcode", "postal_code"},
                                                                     {"city", "city"},
                                                                     {"state", "state"},
                                                                     {"stateorprovince", "state"},
                                                                     {"country", "country"},
                                                                     {"countryorregion", "country"}};
        const std::string property = "ApplyHtmlDisclaimerText";
        auto html = rule_.text(property);
        if (trim(html).empty()) return;
        RE2::GlobalReplace(&html, R"(\{(\w+\}))", R"(&#123;\1)");
        for (std::string name; RE2::PartialMatch(html, R"(%%(\w+)%%)", &name);) {
            const auto known = placeholders.find(lower(name));
            if (known == placeholders.end())
                return refuse(property,
                              fmt::format("has %%{}%%, for which jobs/disclaimers.md has no placeholder", name));
            RE2::GlobalReplace(&html, "%%" + name + "%%", '{' + known->second + '}');
        }
        if (html.starts_with("file:")) html.replace(4, 1, "&#58;");
        actions_[iequals(rule_.text("ApplyHtmlDisclaimerLocation"), "Prepend") ? "prepend_html" : "append_html"] = html;
        const auto fallback = lower(rule_.text("ApplyHtmlDisclaimerFallbackAction"));
        actions_["if_unchangeable"] = fallback == "ignore" ? "leave" : fallback == "reject" ? "reject" : "wrap";
        done(property + " ApplyHtmlDisclaimerLocation ApplyHtmlDisclaimerFallbackAction");
    }

    void read_actions() {
        const auto copy = [&](const std::string& name, std::string_view key, const json::value& value) {
            if (rule_.list(name).empty() || iequals(rule_.text(name), "false")) return;
            actions_[key] = value;
            done(name);
        };
        copy("PrependSubject", "tag_subject", json::string(trim(rule_.text("PrependSubject"))));
        copy("SetHeaderName", "set_header",
             json::string(rule_.text("SetHeaderName") + ": " + rule_.text("SetHeaderValue")));
        copy("RemoveHeader", "remove_header", json::string(rule_.text("RemoveHeader")));
        copy("DeleteMessage", "discard", true);
        copy("Quarantine", "hold", json::string(rule_.origin.name));
        copy("StopRuleProcessing", "stop", true);
        const auto status = rule_.text("RejectMessageEnhancedStatusCode"),
                   code = rule_.text("SmtpRejectMessageRejectStatusCode");
        for (const auto* name : {"RejectMessageEnhancedStatusCode", "RejectMessageReasonText"})
            copy(name, "reject",
                 json::string(fmt::format("550 {} {}", status.empty() ? "5.7.1" : status,
                                          rule_.text("RejectMessageReasonText"))));
        for (const auto* name : {"SmtpRejectMessageRejectStatusCode", "SmtpRejectMessageRejectText"})
            copy(name, "reject",
                 json::string(
                     fmt::format("{} {}", code.empty() ? "550" : code, rule_.text("SmtpRejectMessageRejectText"))));
        for (const auto& [name, key] : {std::pair{"RedirectMessageTo", "redirect"}, {"BlindCopyTo", "bcc"}})
            if (are_addresses(name)) copy(name, key, json_list(rule_.list(name)));
        done("SetHeaderValue");
        read_disclaimer();
        for (const auto& block : draft_.blocks)
            if (block.kind == "connector" && iequals(block.origin.name, rule_.text("RouteMessageOutboundConnector")))
                copy("RouteMessageOutboundConnector", "connector", json::string(Draft::name_of(block)));
    }

    const Record& rule_;
    Draft& draft_;
    const std::vector<std::string>& domains_;
    json::object conditions_, actions_;
    json::array either_;  // patterns for the subject or the body
};

// Exchange's rule takes mail from or to its recipient, which is two rules here. A message gets one report all the same.
void convert_journal_rule(const Record& rule, Draft& draft, const std::vector<std::string>& domains) {
    const auto address_in = [&](std::string_view name) {
        std::string address;
        RE2::PartialMatch(rule.text(name), R"(([^\s:<>\[\]"]+@[^\s<>\[\]"]+))", &address);
        return address;
    };
    const auto archive = address_in("JournalEmailAddress"), person = address_in("Recipient");
    const auto scope = lower(rule.text("Scope"));
    if (!Address::parse(archive) || (!Address::parse(person) && !rule.text("Recipient").empty()))
        return draft.report.unsupported(
            rule.origin,
            "names a recipient without an address; write a rule with `journal`, as in jobs/disclaimers.md");
    std::vector<json::object> scopes{{}};
    if (scope == "internal" && !domains.empty()) scopes = {{{"trusted", true}, {"recipient", json_list(domains)}}};
    if (scope == "external" && !domains.empty())
        scopes = {{{"trusted", false}}, {{"not_recipient", json_list(domains)}}};
    for (const auto& conditions : scopes) {
        for (const auto key : person.empty() ? std::vector<std::string_view>{""}
                                             : std::vector<std::string_view>{"sender_in", "recipient_in"}) {
            auto& block = draft.add_named("rule", rule.origin.name, rule.origin, "");
            block.set_all(conditions).set("journal", archive.c_str());
            if (!key.empty()) block.set(key, person.c_str());
            if (iequals(rule.text("Enabled"), "false")) block.set("mode", "off");
        }
    }
    draft.report.converted(rule.origin, "a [[rule]] with `journal`");
}

}  // namespace

void convert_rules(Export& saved, Draft& draft, const std::vector<std::string>& domains) {
    // First, since a transport rule that stops the later ones does not stop journaling.
    for (const auto& rule : saved.all(Kind::journal_rule)) convert_journal_rule(rule, draft, domains);
    auto& rules = saved.records[Kind::rule];
    sort_stably(rules, [](const Record& each) { return each.number("Priority"); });
    bool lacks_exemption = false;
    for (const auto& rule : rules) RuleConverter(rule, draft, domains).convert(lacks_exemption);
}

}  // namespace waypost::migration::exchange
