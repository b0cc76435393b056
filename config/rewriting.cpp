// Reads [[rewrite]].
#include "config/parts.hpp"

namespace waypost::config {
namespace {

using categorizer::Rewrite;

void read_patterns(Section& section, Rewrite& rewrite) {
    std::string_view chosen;
    for (const std::string_view key : {"sender", "recipient", "address"}) {
        if (!section.has(key)) continue;
        if (!chosen.empty())
            section.fail(key, fmt::format("cannot go with {}; write a [[rewrite]] for each, or if_{} for a condition",
                                          chosen, key == "address" ? "sender" : key));
        section.read_some(chosen = key, rewrite.patterns, addresses());
    }
    if (chosen.empty()) section.fail("sender", "is missing; or else give recipient, or address for both");
    rewrite.of_senders = chosen != "recipient";
    rewrite.of_recipients = chosen != "sender";
}

// Returns whether `to` is one fixed address.
bool read_target(Section& section, Rewrite& rewrite) {
    std::string& to = rewrite.to = trim(section.require("to", text()));
    if (to.starts_with("*@")) to.erase(0, 1);
    if (to.find('@') == std::string::npos && to.find('.') != std::string::npos) to.insert(0, "@");

    const int needed = Pattern::groups_needed(to);
    for (const auto& each : rewrite.patterns)
        if (needed > 0 && (each.expression() == nullptr || each.expression()->groups() < needed))
            section.fail("to", fmt::format("has ${}, but \"{}\" is no /regular expression/ with that many groups",
                                           needed, printable(each.text())));
    auto example = (to.starts_with('@') ? "x" : "") + to;
    if (needed > 0) std::ranges::replace_if(example, [](char c) { return c == '$' || c == '\\'; }, 'x');
    if (!Address::parse(example) || example.find('*') != std::string::npos)
        section.fail("to", "must be an address, or \"@example.com\" to keep the part before the @");
    return needed == 0 && !to.starts_with('@');
}

}  // namespace

void read_rewrites(Section& top, Config& config) {
    auto& all = config.queues.categorizer.rewrites.all;
    TakenNames names;
    top.each(
        "rewrite",
        "name address to connectors envelope headers reply_to strangers if_sender if_recipient " + condition_keys(),
        [&](Section& section) {
            Rewrite rewrite{section.has("name") ? unique_name(section, names) : std::to_string(all.size() + 1)};
            read_patterns(section, rewrite);
            rewrite.reply_to = read_target(section, rewrite) && rewrite.of_senders;
            section.read_some("connectors", rewrite.connectors, connector_name(config));
            section.read("envelope", rewrite.envelope, flag());
            section.read("headers", rewrite.headers, flag());
            section.read("reply_to", rewrite.reply_to, flag());
            if (!rewrite.envelope && !rewrite.headers) section.fail("headers", "and envelope cannot both be false");
            if (rewrite.of_senders) section.read("strangers", rewrite.strangers, flag());
            if (!rewrite.of_senders && section.has("strangers"))
                section.fail("strangers", "is for a rewrite of senders; one of recipients applies to all mail");
            categorizer::Rule condition{.name = std::string(categorizer::rewrite_prefix) + rewrite.name};
            if (read_conditions(section, config, condition, "if_")) rewrite.condition = std::move(condition);
            all.push_back(std::move(rewrite));
        });
}

}  // namespace waypost::config
