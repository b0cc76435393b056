#include "migration/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"

namespace waypost::migration {

void Record::add(Property property) {
    std::erase(property.values, "");
    auto key = lower(property.name);
    properties_.try_emplace(std::move(key), std::move(property));
}

const Record::Property* Record::find(std::string_view name) const {
    const auto found = properties_.find(lower(name));
    return found == properties_.end() ? nullptr : &found->second;
}

std::vector<std::string> Record::list(std::string_view name) const {
    return has(name) ? find(name)->values : std::vector<std::string>();
}

std::string Record::text(std::string_view name) const {
    return fmt::to_string(fmt::join(list(name), ", "));
}

bool Record::flag(std::string_view name) const {
    const auto value = lower(text(name));
    return value == "true" || value == "1" || value == "-1";
}

bool Record::includes(std::string_view name, std::string_view word) const {
    auto value = text(name);
    std::ranges::replace(value, '|', ',');
    return std::ranges::any_of(split(value, ','), [&](auto each) { return iequals(trim(each), word); });
}

std::optional<std::uint64_t> Record::number(std::string_view name) const {
    auto value = text(name);
    if (std::string bytes; RE2::PartialMatch(value, R"(\((.*)\))", &bytes)) {
        std::erase_if(bytes, [](char c) { return !is_digit(c); });  // the separator depends on the language
        value = bytes;
    }
    return parse_size(value);
}

Origin Record::origin_of(std::string_view name) const {
    const auto* property = find(name);
    return {origin.file, property != nullptr && property->line > 0 ? property->line : origin.line,
            fmt::format("{}: {}", origin.name, property != nullptr ? property->name : name)};
}

void Record::settle(Report& report, std::string_view names, Outcome outcome, const std::string& note) const {
    for (const auto name : split(names, ' '))
        if (!list(name).empty()) report.add(origin_of(name), outcome, note);
}

void Record::report_rest(Report& report, const char* harmless, const std::string& advice) const {
    static const RE2 bookkeeping(
        "(?i)name|identity|id|guid|immutableid|distinguishedname|admindisplayname|exchange(version|objectid)|object\\w+"
        "|when\\w+|"
        "organization\\w+|originatingserver|isvalid|ps\\w+|runspaceid|serializationdata|comments?|description|"
        "location");
    const RE2 is_harmless(fmt::format("(?is){}", harmless));
    for (const auto& [key, property] : properties_) {
        const auto value = text(key);
        if (value.empty() || RE2::FullMatch(key, bookkeeping) || report.findings().contains(origin_of(key))) continue;
        if (RE2::FullMatch(property.name + '=' + value, is_harmless) || RE2::FullMatch(value, "(?i)false|none|0")) {
            report.not_needed(origin_of(key), "is off, or only about the old server's own workings");
        } else {
            report.unsupported(origin_of(key), advice);
        }
    }
}

Block* add_accepted_domain(Draft& draft, const std::string& pattern, const Origin& origin) {
    const auto name = lower(pattern);
    if (name == "*" || (RE2::FullMatch(name, R"(\*\.([^.]+|(com?|org|net|gov|ac)\.\w\w))") &&
                        !RE2::FullMatch(name, R"(\*\.(local|lan|internal|intern|corp|home|test|example))"))) {
        draft.report.unsupported(origin,
                                 fmt::format("{} lets anyone send to other people's domains, which is an open relay; "
                                             "list your own domains, and name the clients that may relay",
                                             name));
        return nullptr;
    }
    for (auto& block : draft.blocks)
        if (block.kind == "domain" && block.find("name")->value == name.c_str()) return &block;
    return &draft.add("domain", origin).set("name", name.c_str());
}

}  // namespace waypost::migration
