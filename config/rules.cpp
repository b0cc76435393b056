// Reads [[rule]].
#include <re2/re2.h>

#include "categorizer/policy_protocol.hpp"
#include "config/parts.hpp"
#include "lib/mail/charset.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::config {
namespace {

using categorizer::Actions;

constexpr std::string_view action_keys =
    "reject accept policy_service discard hold redirect bcc set_header remove_header tag_subject priority connector "
    "append_text append_html prepend_text prepend_html outside_banner journal";

// The text goes into a header or an NDR.
bool is_one_line(std::string_view text) {
    return !text.empty() && text.size() <= 900 && printable(text) == text;
}

ValueType<std::string> line() {
    const auto parse = [](std::string_view text) {
        return is_one_line(trim(text)) ? std::optional(std::string(trim(text))) : std::nullopt;
    };
    return from_text<std::string>("one line of text in quotes", parse, std::identity{});
}

ValueType<std::string> header_name() {
    const auto parse = [](std::string_view text) {
        const auto [name, rest] = split_once(trim(text), ':');
        return is_header_name(name) && rest.empty() ? std::optional(std::string(name)) : std::nullopt;
    };
    return from_text<std::string>("the name of a header, such as \"X-Mailer\"", parse, std::identity{});
}

ValueType<Actions::Header> header_line() {
    const auto parse = [](std::string_view text) -> std::optional<Actions::Header> {
        const auto [name, value] = split_once(text, ':');
        if (!is_header_name(trim(name)) || !is_one_line(trim(value))) return std::nullopt;
        return Actions::Header{std::string(trim(name)), std::string(trim(value))};
    };
    return from_text<Actions::Header>("a header on one line, such as \"X-Origin: outside\"", parse,
                                      [](const Actions::Header& h) { return h.name + ": " + h.value; });
}

// The text may be in a file beside the configuration, which suits a long piece of HTML.
std::string read_notice(Section& section, const std::string& key) {
    constexpr std::size_t largest = 256_KB;
    auto notice = section.find(key, text()).value_or("");
    if (notice.starts_with("file:")) {
        const auto file = (section.folder() / notice.substr(5)).lexically_normal();
        section.load(key, [&] { notice = read_file(file); });
        section.findings().sources.emplace_back(file, notice);
        notice = saved_text_to_utf8(notice);
    }
    RE2::GlobalReplace(&notice, "\r\n?", "\n");
    if (section.has(key) && trim(notice).empty()) section.fail(key, "is empty");
    if (notice.size() > largest || notice.find('\0') != std::string::npos)
        section.fail(key, "must be text of at most " + rough_size(largest));
    if (std::string name; RE2::PartialMatch(notice, R"((%%\w+%%|\{[A-Z]\w*\}))", &name))
        section.fail(key, fmt::format("has {}; the placeholders are {{{}}}", name,
                                      fmt::join(categorizer::known_placeholders(), "}, {")));
    const auto known = categorizer::known_placeholders();
    for (const auto& name : placeholders_in(notice))
        if (std::ranges::count(known, name) == 0)
            section.fail(key, fmt::format("has {{{}}}; the placeholders are {{{}}}", name, fmt::join(known, "}, {")));
    // A page that an editor has saved has its own <body>.
    if (std::string inner; key.ends_with("html") && RE2::PartialMatch(notice, R"((?is)<body[^>]*>(.*)</body)", &inner))
        return inner;
    return notice;
}

void read_notices(Section& section, Actions& actions) {
    using enum Notice::Place;
    actions.is_banner = section.find("outside_banner", flag()).value_or(false);
    NoticeTemplate first{top, read_notice(section, "prepend_text"), read_notice(section, "prepend_html")};
    if (actions.is_banner && first.text.empty() && first.html.empty()) first = categorizer::outside_banner();
    const auto place = section.find("below_reply", flag()).value_or(false) ? below_reply : end;
    for (auto& each : std::array{std::move(first), NoticeTemplate{place, read_notice(section, "append_text"),
                                                                  read_notice(section, "append_html")}})
        if (!each.text.empty() || !each.html.empty()) actions.notices.push_back(std::move(each));
    if (!section.has("append_text") && !section.has("append_html"))
        section.refuse("below_reply", "has no effect without append_text or append_html");
    if (actions.notices.empty()) return section.refuse("if_unchangeable", "has no effect without a text to add");
    if (actions.is_banner)
        actions.if_unchangeable = categorizer::IfUnchangeable::wrap;  // or a signature would avoid it
    section.read("if_unchangeable", actions.if_unchangeable, word<categorizer::IfUnchangeable>());
}

Actions read_actions(Section& section, const Config& config) {
    Actions actions{.hold = section.find("hold", line()),
                    .discard = section.find("discard", flag()).value_or(false),
                    .accept = section.find("accept", flag()).value_or(false),
                    .tag_subject = section.find("tag_subject", line()).value_or(""),
                    .priority = section.find("priority", word<Priority>()),
                    .connector = section.find("connector", connector_name(config)).value_or("")};
    if (const auto reply = section.find("reject", line()))
        actions.reject = categorizer::reply_with_codes(*reply, {550, "5.7.1", "Access denied"});
    if (section.has("policy_service")) actions.policy_service = read_service_address(section, "policy_service");
    section.read_some("redirect", actions.redirect, address());
    section.read_some("bcc", actions.bcc, address());
    section.read_some("journal", actions.journal, address());
    read_notices(section, actions);
    section.read_some("set_header", actions.set_headers, header_line());
    section.read_some("remove_header", actions.remove_headers, header_name());
    if (actions.reject && actions.discard) section.fail("discard", "cannot go with reject");
    for (const auto* key : {"accept", "hold", "redirect", "connector"})
        if (section.has(key) && (actions.reject || actions.discard))
            section.fail(key, "cannot go with reject or discard, which end the message");
    if (actions.policy_service && actions.phrases().size() > 1)
        section.fail("policy_service", "decides by itself, so it goes with no other action");
    return actions;
}

}  // namespace

void read_rules(Section& top, Config& config) {
    const auto keys = fmt::format("name mode stop below_reply if_unchangeable {} {}", condition_keys(), action_keys);
    TakenNames names;
    top.each("rule", keys, [&](Section& section) {
        categorizer::Rule rule{.name = unique_name(section, names)};
        read_conditions(section, config, rule);
        rule.actions = read_actions(section, config);
        if (rule.actions.is_banner && !rule.trusted) rule.trusted = false;
        if (rule.actions.policy_service && rule.needs_content())
            section.fail("policy_service", "is asked at RCPT, so its rule cannot have a condition on the content");
        section.read("mode", rule.mode, word<categorizer::RuleMode>());
        section.read("stop", rule.stop, flag());
        if (rule.actions.phrases().empty() && !rule.stop)
            section.fail("name", fmt::format("names a rule that does nothing; give it one of {}",
                                             fmt::join(split(action_keys, ' '), ", ")));
        const auto makes_exception = [](const categorizer::Rule& each) { return each.stop || each.actions.accept; };
        if ((rule.actions.discard || rule.actions.reject) && rule.mode == categorizer::RuleMode::enforce &&
            matches_all_mail(section) && std::ranges::none_of(config.queues.categorizer.rules, makes_exception))
            config.warnings.push_back(
                fmt::format("{} names the rule {}, which has no condition that mail can fail, and so {} all mail",
                            section.place_of("name"), rule.name, rule.actions.discard ? "discards" : "rejects"));
        warn_of_unknown(config, section.place_of("redirect"), rule.actions.redirect);
        warn_of_unknown(config, section.place_of("bcc"), rule.actions.bcc);
        warn_of_unknown(config, section.place_of("journal"), rule.actions.journal);
        rule.known_kinds = rule.kinds();
        config.queues.categorizer.rules.push_back(std::move(rule));
    });
}

}  // namespace waypost::config
