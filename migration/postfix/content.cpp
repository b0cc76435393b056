#include "migration/postfix/content.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/sorting.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

constexpr auto content_refusal = "550 5.7.1 Message content rejected";

// The header that an expression matches whatever its value.
std::string whole_header(const std::string& expression) {
    std::string name;
    RE2::FullMatch(expression, R"(/\^?(?:\\s\*)?([\w-]+):(?:\\s[*+]| ?\.\*| )*\$?/)", &name);
    return name;
}

// The usual expression for attachments is of the form name=...\.(exe|bat).
json::array extensions_in(const std::string& expression) {
    std::string choices;
    json::array names;
    if (RE2::PartialMatch(expression, R"((?i)name.*\\\.\(*(?:\?:)?([a-z0-9|]+)\)*(?:[")\\$\[/]|$))", &choices))
        for (const auto each : split(choices, '|')) names.emplace_back(fmt::format("*.{}", each));
    return names;
}

std::optional<json::object> header_edit(const Table::Entry& entry, const std::string& word) {
    const auto name = whole_header(entry.key);
    if (name.empty() || entry.is_negated) return std::nullopt;
    if (word == "ignore" || word == "strip") return json::object{{"remove_header", json::array{json::string(name)}}};
    const auto header = trim(std::string_view(entry.value).substr(word.size()));
    if (word != "replace" || !istarts_with(header, name + ':') || header.find('$') != std::string_view::npos)
        return std::nullopt;
    return json::object{{"set_header", header}};
}

std::optional<json::object> content_rule(const Parameters& cleanup, std::string_view list, const Table::Entry& entry) {
    const auto word = lower(entry.value.substr(0, entry.value.find_first_of(" \t")));
    if (auto edit = list == "header_checks" ? header_edit(entry, word) : std::nullopt) return edit;
    const auto action = rule_action(cleanup, entry.value, content_refusal);
    if (!action || action->empty() || entry.is_negated) return std::nullopt;
    json::object keys;
    if (const auto names = extensions_in(entry.key); !names.empty() && list != "body_checks") {
        keys["attachment"] = names;
    } else if (list == "header_checks") {
        keys["header"] = json::array{json::string(entry.key)};
    } else if (list == "body_checks" && !RE2::PartialMatch(entry.key, R"((^/|[|(])\^|\$(/$|[|)])|<)")) {
        keys["body"] = json::array{json::string(entry.key)};
    } else {
        return std::nullopt;
    }
    for (const auto& [key, value] : *action) keys[key] = value;
    return keys;
}

// Joins the lists of two rules that are otherwise alike.
bool merge_into(json::object& last, const json::object& next) {
    const auto list = std::string(next.begin()->key());
    if (!next.begin()->value().is_array() || !last.contains(list) || last.size() != next.size() ||
        !std::all_of(next.begin() + 1, next.end(),
                     [&](auto& each) { return last.contains(each.key()) && last.at(each.key()) == each.value(); }))
        return false;
    std::ranges::copy(next.at(list).as_array(), std::back_inserter(last[list].as_array()));
    return true;
}

void add_content_checks(const Parameters& cleanup, std::string_view list, std::vector<ListenerRule>& rules) {
    if (!cleanup.is_set(list) || (list == "mime_header_checks" && cleanup.get(list) == cleanup.get("header_checks")))
        return cleanup.converted(list, "rules");
    for (const auto* table : cleanup.tables(list)) {
        if (table->kind != Table::Kind::expressions && table->is_readable())
            cleanup.unsupported(list, table->name + " is no table of expressions; write rules with header or body");
        for (const auto& entry :
             table->kind == Table::Kind::expressions ? table->entries : std::vector<Table::Entry>()) {
            const auto keys = content_rule(cleanup, list, entry);
            if (!keys)
                cleanup.site.report.unsupported(entry.origin,
                                                "a rule tests whole headers, decoded text and file names, and sets or "
                                                "removes headers by name; write one by hand, or use a milter");
            if (keys && (rules.empty() || !merge_into(rules.back().keys, *keys)))
                rules.push_back({std::string(list), entry.origin, *keys});
        }
    }
    cleanup.converted(list, "rules");
}

void add_copies(const Parameters& cleanup, const OwnDomains& domains, std::vector<ListenerRule>& rules) {
    const auto full = [&](const std::string& address) {
        return address.find('@') != std::string::npos ? address : address + '@' + cleanup.site.derived.at("myorigin");
    };
    if (!cleanup.get("always_bcc").empty())
        rules.push_back({"copy-all", cleanup.origin("always_bcc"), {{"bcc", full(cleanup.get("always_bcc"))}}});
    for (const std::string whose : {"sender", "recipient"}) {
        for (const auto* table : cleanup.tables(whose + "_bcc_maps")) {
            for (const auto& entry : table->entries) {
                const auto patterns = table->kind == Table::Kind::constant
                                          ? std::vector<std::string>{"*"}
                                          : address_patterns(entry.key, domains.of_bare_names);
                if (patterns.empty() || table->kind > Table::Kind::constant ||
                    entry.value.find('$') != std::string::npos) {
                    cleanup.site.report.unsupported(entry.origin, "a rule's bcc needs a pattern and a fixed address");
                    continue;
                }
                const json::object keys{{(entry.is_negated ? "not_" : "") + whose, json_list(patterns)},
                                        {"bcc", full(entry.value)}};
                if (rules.empty() || !merge_into(rules.back().keys, keys))
                    rules.push_back({"copy", entry.origin, keys});
            }
        }
    }
    cleanup.converted("always_bcc sender_bcc_maps recipient_bcc_maps", "rules with bcc");
}

// `key` is the rewrite's: sender, recipient or address.
void add_rewrites(const Parameters& main, std::string_view name, std::string_view key, const json::object& shared) {
    const auto& origin = main.site.derived.at("myorigin");
    auto bare_domains = domains_in(main, "mydestination");
    for (const auto& each : {origin, main.site.derived.at("myhostname")})
        if (std::ranges::count(bare_domains, each) == 0) bare_domains.push_back(each);
    for (const auto* table : main.tables(name)) {
        if (table->kind > Table::Kind::constant && table->is_readable())
            main.unsupported(
                name, table->name + " cannot be listed; write [[rewrite]] entries, or use [srs] in place of PostSRSd");
        auto entries = table->kind > Table::Kind::constant ? std::vector<Table::Entry>() : table->entries;
        if (table->kind == Table::Kind::keys)
            sort_stably(entries, [](auto& each) {
                return each.key.starts_with('@') ? 2 : each.key.find('@') == std::string::npos ? 1 : 0;
            });
        for (const auto& entry : entries) {
            const auto patterns = entry.key == "*" && table->kind == Table::Kind::constant
                                      ? std::vector{entry.key}
                                      : address_patterns(entry.key, bare_domains);
            auto to = entry.value.find('@') == std::string::npos ? entry.value + '@' + origin : entry.value;
            RE2::GlobalReplace(&to, R"(\$[{(](\d)[})])", R"($\1)");
            if (patterns.empty() || entry.is_negated) {
                main.site.report.unsupported(
                    entry.origin, "is no address, name, @domain or plain expression; write a [[rewrite]] by hand");
                continue;
            }
            main.site.draft
                .add("rewrite", entry.origin, &entry == &entries.front() ? fmt::format("From {}.", name) : "")
                .set(key, patterns)
                .set("to", to.c_str())
                .set_all(shared);
        }
    }
    main.converted(name, "[[rewrite]] entries");
}

// The keys of a rewrite for the classes of one side, or nothing if it has none.
std::optional<json::object> keys_for_classes(const Parameters& main, std::string_view name, const std::string& side) {
    const auto classes = main.list(name);
    const bool envelope = std::ranges::count(classes, "envelope_" + side) > 0,
               headers = std::ranges::count(classes, "header_" + side) > 0;
    json::object keys;
    if (!envelope) keys["envelope"] = false;
    if (!headers) keys["headers"] = false;
    if (side == "sender" && headers) keys["reply_to"] = false;
    main.converted(name, "a rewrite's envelope and headers");
    return envelope || headers ? std::optional(keys) : std::nullopt;
}

void add_masquerade(const Parameters& main) {
    std::vector<std::string> spared;
    for (const auto& user : main.list("masquerade_exceptions")) spared.push_back(user + "@*");
    for (const auto& domain : main.list("masquerade_domains")) {
        if (domain.starts_with('!')) spared.insert(spared.end(), {domain.substr(1), "*." + domain.substr(1)});
        for (const std::string side : {"sender", "recipient"})
            if (const auto keys = keys_for_classes(main, "masquerade_classes", side); keys && !domain.starts_with('!'))
                main.site.draft
                    .add("rewrite", main.origin("masquerade_domains"),
                         side == "sender" ? "From masquerade_domains." : "")
                    .set(side, ("*." + domain).c_str())
                    .set("not_" + side, spared)
                    .set("to", ('@' + domain).c_str())
                    .set_all(*keys);
    }
    if (main.get("masquerade_domains").empty())
        return main.not_needed("masquerade_classes masquerade_exceptions", "masquerade_domains is empty");
    main.converted("masquerade_domains masquerade_exceptions", "[[rewrite]] entries");
}

}  // namespace

std::vector<ListenerRule> content_rules(const Parameters& receiver, const OwnDomains& domains) {
    const auto* service = receiver.site.service(receiver.get("cleanup_service_name"), "unix");
    const Parameters cleanup(receiver.site, service);
    const auto skipped = receiver.list("receive_override_options");
    std::vector<ListenerRule> rules;
    if (std::ranges::count(skipped, "no_header_body_checks") == 0)
        for (const auto list : words("header_checks", "mime_header_checks", "body_checks"))
            add_content_checks(cleanup, list, rules);
    if (std::ranges::count(skipped, "no_address_mappings") == 0) add_copies(cleanup, domains, rules);
    receiver.converted("receive_override_options", "decides which rules and milters apply there");
    if (service != nullptr && !service->overrides.empty()) {
        receiver.converted("cleanup_service_name", "its checks are rules for that listener");
        receiver.site.report.converted(service->origin, "its checks are rules for the listeners that used it");
    }
    return rules;
}

void convert_canonical_maps(const Parameters& main) {
    for (const std::string prefix : {"sender_", "recipient_", ""})
        for (const std::string side : {"sender", "recipient"})
            if (!main.get(prefix + "canonical_maps").empty())
                if (const auto keys = keys_for_classes(main, prefix + "canonical_classes", side))
                    add_rewrites(main, prefix + "canonical_maps", side, *keys);
}

void convert_other_rewriting(const Parameters& main, const std::vector<std::string>& connectors) {
    if (!connectors.empty())
        add_rewrites(main, "smtp_generic_maps", "address",
                     {{"connectors", json_list(connectors)}, {"reply_to", false}});
    const auto &origin = main.site.derived.at("myorigin"), &hostname = main.site.derived.at("myhostname");
    if (origin != hostname)
        main.site.draft
            .add("rewrite", main.origin("myorigin"),
                 "From myorigin. Waypost's sendmail adds the hostname to a bare name.")
            .set("address", hostname.c_str())
            .set("listener", "sendmail")
            .set("to", ('@' + origin).c_str());
    if (main.flag("append_dot_mydomain"))
        main.site.draft.add("rewrite", main.origin("append_dot_mydomain"), "From append_dot_mydomain.")
            .set("address", R"(/^(.+)@([\w-]+)$/)")
            .set("to", ("$1@$2." + main.get("mydomain")).c_str());
    main.converted("append_dot_mydomain", main.flag("append_dot_mydomain") ? "a [[rewrite]]" : "needs no rewrite");
    add_masquerade(main);
}

}  // namespace waypost::migration::postfix
