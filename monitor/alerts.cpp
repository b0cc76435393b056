#include "monitor/alerts.hpp"

#include <fmt/format.h>

#include "lib/base/json.hpp"

namespace waypost::monitor {

std::map<AlertKey, std::string> conditions_in(const HealthSnapshot& health, const AlertSettings& settings) {
    std::map<AlertKey, std::string> found;
    for (const auto& problem : health.problems) {
        const auto key = problem.alert();
        if (!key || std::ranges::count(settings.ignore, key->first) > 0) continue;
        auto& text = found[*key];
        text = printable(fmt::format("{}{}{} {}", text, text.empty() ? "" : " ", problem.explanation, problem.advice),
                         2000);
    }
    return found;
}

boost::json::object Alert::to_json() const {
    return {{"kind", name_of(key.first)}, {"about", key.second}, {"text", text}, {"since", rfc3339(since)}};
}

std::vector<AlertTracker::Notice> AlertTracker::update(const std::map<AlertKey, std::string>& conditions,
                                                       Duration delay, Time now) {
    for (const auto& [key, text] : conditions) {
        AlertState& entry = entries_.try_emplace(key, AlertState{{key, text, now}}).first->second;
        entry.alert.text = text;
        entry.gone_since = never;
    }
    std::vector<Notice> notices;
    for (auto at = entries_.begin(); at != entries_.end();) {
        auto& [alert, is_announced, gone_since] = at->second;
        const bool holds = conditions.contains(at->first);
        if (!holds) gone_since = std::min(gone_since, now);
        const bool ends = !holds && (!is_announced || now - gone_since >= delay);
        if (holds && !is_announced && abs(now - alert.since) >= delay) {
            is_announced = true;
            notices.push_back({alert});
        }
        if (ends && is_announced) notices.push_back({alert, true});
        at = ends ? entries_.erase(at) : std::next(at);
    }
    return notices;
}

std::vector<Alert> AlertTracker::announced() const {
    std::vector<Alert> all;
    for (const auto& [key, entry] : entries_)
        if (entry.is_announced) all.push_back(entry.alert);
    return all;
}

std::string AlertTracker::text() const {
    boost::json::array all;
    for (const auto& alert : announced()) all.push_back(alert.to_json());
    return serialize(boost::json::object{{"alerts", std::move(all)}});
}

AlertTracker AlertTracker::parse(std::string_view text) {
    AlertTracker tracker;
    const auto value = JsonFields::parse(text);
    for (const auto& each : JsonFields(value).list("alerts")) {
        const JsonFields fields(each);
        const auto kind = named<AlertKind>(fields.text("kind"));
        const auto since = parse_time(fields.text("since"));
        if (!kind || !since) continue;
        const AlertKey key{*kind, fields.text("about")};
        tracker.entries_[key] = {{key, fields.text("text"), *since}, true};
    }
    return tracker;
}

}  // namespace waypost::monitor
