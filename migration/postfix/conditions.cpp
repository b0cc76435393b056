#include "migration/postfix/conditions.hpp"

#include <algorithm>
#include <unordered_set>

#include "lib/base/pattern.hpp"

namespace waypost::migration::postfix {
namespace {

using Texts = std::vector<std::string>;

// The patterns of `inner` that one of `outer` covers. Only the few with a wildcard are compared one by one.
Texts covered_by(const Texts& outer, const Texts& inner) {
    const std::unordered_set<std::string_view> known(outer.begin(), outer.end());
    Texts found;
    for (const auto& each : inner) {
        const auto at = each.rfind('@');
        const auto domain = std::string_view(each).substr(at + 1);
        bool is_covered = known.contains("*") || known.contains(each) || known.contains(domain) ||
                          (at != std::string::npos && known.contains(each.substr(0, at) + "@*"));
        for (auto dot = domain.find('.'); dot != std::string_view::npos; dot = domain.find('.', dot + 1))
            is_covered |= known.contains('*' + std::string(domain.substr(dot)));
        if (is_covered) found.push_back(each);
    }
    return found;
}

bool is_open_ended(const std::string& pattern) {
    return Pattern::is_expression(pattern) || pattern.ends_with("@*");
}

void add_new(Texts& list, const Texts& more) {
    std::unordered_set<std::string> known(list.begin(), list.end());
    std::ranges::copy_if(more, std::back_inserter(list), [&](auto& each) { return known.insert(each).second; });
}

}  // namespace

bool covers(std::string_view outer, std::string_view inner) {
    return !covered_by({std::string(outer)}, {std::string(inner)}).empty();
}

Conjunction both(Conditions first, const Conditions& second) {
    bool is_exact = true;
    for (const auto& [key, values] : second) {
        const auto [own, is_new] = first.try_emplace(key, values);
        if (is_new || own->second == values) continue;
        if (key.starts_with("not_")) {
            add_new(own->second, values);
        } else if (key == "client") {
            own->second = texts_of(common(networks_of(own->second), networks_of(values)));
        } else {
            is_exact &= key != "flaw" && key != "listed" && std::ranges::none_of(values, is_open_ended) &&
                        std::ranges::none_of(own->second, is_open_ended);
            auto shared = covered_by(own->second, values);
            add_new(shared, covered_by(values, own->second));
            own->second = std::move(shared);
        }
    }
    if (first.contains("client") && first.contains("not_client"))
        first["client"] =
            texts_of(without(networks_of(first["client"]), networks_of(first.extract("not_client").mapped())));
    for (const auto& [key, values] : first) {
        const auto excluded = first.find("not_" + key);
        if (!key.starts_with("not_") &&
            (values.empty() || (excluded != first.end() && covered_by(excluded->second, values) == values)))
            return {std::nullopt, is_exact};
    }
    std::erase_if(first, [](const auto& each) { return each.second.empty(); });
    return {std::move(first), is_exact};
}

std::vector<Conditions> negation_of(const Conditions& conditions) {
    std::vector<Conditions> cases;
    Conditions earlier;
    for (const auto& [key, values] : conditions) {
        cases.push_back(earlier);
        cases.back()[key.starts_with("not_") ? key.substr(4) : "not_" + key] = values;
        earlier[key] = values;
    }
    return cases;
}

}  // namespace waypost::migration::postfix
