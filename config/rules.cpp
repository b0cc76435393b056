// Reads [[rule]].
#include "categorizer/policy_protocol.hpp"
#include "config/parts.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::config {
namespace {

using categorizer::Actions;

constexpr std::string_view action_keys =
    "reject accept policy_service discard hold redirect bcc set_header remove_header tag_subject priority connector";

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
    const auto keys = fmt::format("name mode stop {} {}", condition_keys(), action_keys);
    TakenNames names;
    top.each("rule", keys, [&](Section& section) {
        categorizer::Rule rule{.name = unique_name(section, names)};
        read_conditions(section, config, rule);
        rule.actions = read_actions(section, config);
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
        config.queues.categorizer.rules.push_back(std::move(rule));
    });
}

}  // namespace waypost::config
