// Reads lists such as mynetworks and relay_domains: patterns, files and tables, of which the first that matches
// decides.
#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/mail/address.hpp"
#include "migration/postfix/installation.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

struct ListItem {
    std::string text;  // empty if it could not be read
    bool is_excluded = false;
    bool is_key = false;  // of a table that is searched for the whole name or address
};

void add_items(const Parameters& parameters, const Origin& origin, std::string_view text, bool is_excluded, int depth,
               std::vector<ListItem>& items) {
    constexpr int max_depth = 3;
    for (auto word : words_of(text)) {
        const bool excludes = word.starts_with('!') != is_excluded;
        if (word.starts_with('!')) word.remove_prefix(1);
        if (word.starts_with('#')) return;
        if (word.starts_with('/')) {
            const auto content = depth < max_depth ? parameters.site.read(word, origin) : std::nullopt;
            if (!content) items.push_back({"", true});
            for (const auto& line : logical_lines(content.value_or("")))
                add_items(parameters, origin, line.text, excludes, depth + 1, items);
        } else if (RE2::PartialMatch(std::string(word), "^[a-z]*[g-z][a-z]*:|^cdb:")) {
            const Table& table = parameters.site.table(std::string(word), origin);
            const bool has_keys = table.kind == Table::Kind::keys || table.kind == Table::Kind::networks;
            if (!has_keys && table.is_readable() && origin.line > 0 && !origin.name.ends_with("_maps"))
                parameters.site.report.unsupported(
                    origin, fmt::format("{} cannot be listed; write its entries out", table.name));
            if (!has_keys || !table.is_whole) items.push_back({"", excludes});
            for (const auto& entry : has_keys ? table.entries : std::vector<Table::Entry>())
                items.push_back({entry.key, excludes, table.kind == Table::Kind::keys});
        } else {
            items.push_back({std::string(word), excludes});
        }
    }
}

std::vector<ListItem> items_of(const Parameters& parameters, std::string_view name) {
    std::vector<ListItem> items;
    add_items(parameters, parameters.origin(name), parameters.get(name), false, 0, items);
    return items;
}

}  // namespace

Networks networks_in(const Parameters& parameters, std::string_view name) {
    Networks included, excluded, run;
    const auto end_run = [&] { included = joined(without(std::exchange(run, {}), excluded), included); };
    for (auto [text, is_excluded, is_key] : items_of(parameters, name)) {
        std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
        if (text == "localhost") text = "127.0.0.1";
        const bool is_plain = text.find('-') == std::string::npos && (!is_key || text.find('/') == std::string::npos);
        const auto networks = is_plain ? parse_networks(text) : Networks();
        if (networks.empty() && !text.empty())
            parameters.unsupported(name,
                                   fmt::format("{} is no address or network, and was left out; clients are trusted by "
                                               "their addresses",
                                               text));
        if (is_excluded && !run.empty()) end_run();
        if (is_excluded && networks.empty()) {
            parameters.site.report.needs_file(
                parameters.origin(name), "the entries after that were left out, since it may exclude some of them");
            break;
        }
        std::ranges::copy(networks, std::back_inserter(is_excluded ? excluded : run));
    }
    end_run();
    return included;
}

std::vector<std::string> domains_in(const Parameters& parameters, std::string_view name) {
    const bool has_subdomains = matches_subdomains(parameters, name);
    std::vector<std::string> patterns;
    std::set<std::string> seen;
    for (const auto& [text, is_excluded, is_key] : items_of(parameters, name)) {
        const auto domain = canonical_domain(text.substr(text.starts_with('.') ? 1 : 0));
        if (is_key && (!domain || text.find('.') == std::string::npos)) continue;  // the table has addresses too
        if (!domain || domain->starts_with('[')) {
            if (!text.empty()) parameters.unsupported(name, text + " is no domain, and was left out");
            continue;
        }
        if (is_excluded && has_subdomains)
            parameters.unsupported(
                name, fmt::format("!{} does not exclude it from a parent domain; add a rule that rejects it", text));
        const auto add = [&, &excludes = is_excluded](const std::string& pattern) {
            if (seen.insert(pattern).second && !excludes) patterns.push_back(pattern);
        };
        if (!text.starts_with('.')) add(*domain);
        const bool is_own_machine = domain->starts_with("localhost") || domain->find('.') == std::string::npos;
        if (text.starts_with('.') != has_subdomains && !is_own_machine) add("*." + *domain);
    }
    return patterns;
}

bool matches_subdomains(const Parameters& parameters, std::string_view feature) {
    parameters.converted("parent_domain_matches_subdomains", "decides which domains get a *. pattern");
    return std::ranges::count(parameters.list("parent_domain_matches_subdomains"), feature) > 0;
}

std::optional<std::uint16_t> port_named(std::string_view service) {
    static const std::map<std::string_view, std::uint16_t> known{
        {"lmtp", 24}, {"smtp", 25}, {"smtps", 465}, {"ssmtp", 465}, {"submissions", 465}, {"submission", 587}};
    return known.contains(service) ? known.at(service) : parse_number<std::uint16_t>(service);
}

}  // namespace waypost::migration::postfix
