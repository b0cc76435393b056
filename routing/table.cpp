#include "routing/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "mail/address.hpp"

namespace waypost::routing {
namespace {

std::size_t specificity(const Connector& connector, std::string_view domain) {
    std::size_t best = 0;
    for (const auto& pattern : connector.domains) best = std::max(best, pattern.specificity(domain));
    return best;
}

std::string describe(const Connector& connector, const Connector* chosen, const std::string& domain,
                     std::uint64_t size) {
    const auto match = specificity(connector, domain);
    if (match == 0) return "does not match " + domain;
    if (!connector.enabled) return "matches, but is disabled";
    if (size > connector.max_message_size)
        return "matches, but takes at most " + rough_size(connector.max_message_size);
    if (&connector == chosen) return fmt::format("matches at cost {}, and is chosen", connector.cost);
    if (match < specificity(*chosen, domain)) return "matches, but less specifically";
    return connector.cost > chosen->cost ? fmt::format("matches, but at cost {}", connector.cost)
                                         : "matches equally well, but comes later by name";
}

}  // namespace

Route Table::route(const std::string& domain, std::uint64_t size, std::vector<std::string>* steps) const {
    const Connector *chosen = nullptr, *disabled = nullptr;
    std::optional<std::uint64_t> largest_allowed;
    const auto rank = [&](const Connector& c) {
        return std::tuple(~specificity(c, domain), c.cost, std::string_view(c.outlet->name));
    };
    for (const auto& candidate : connectors) {
        if (specificity(candidate, domain) == 0) continue;
        if (!candidate.enabled) {
            disabled = &candidate;
        } else if (size > candidate.max_message_size) {
            largest_allowed = std::max(largest_allowed.value_or(0), candidate.max_message_size);
        } else if (chosen == nullptr || rank(candidate) < rank(*chosen)) {
            chosen = &candidate;
        }
    }
    if (steps != nullptr) {
        for (const auto& candidate : connectors)
            steps->push_back(
                fmt::format("connector {} {}", candidate.outlet->name, describe(candidate, chosen, domain, size)));
    }
    if (chosen != nullptr) return chosen->hop_to(domain);
    if (largest_allowed) {
        return Status{552, "5.3.4",
                      fmt::format("the message has {}, and no connector to {} takes more than {}", rough_size(size),
                                  domain, rough_size(*largest_allowed))};
    }
    return Unreachable{
        fmt::format("no connector matches {}{}", domain,
                    disabled != nullptr ? " except " + disabled->outlet->name + ", which is disabled" : "")};
}

const Connector* Table::connector(std::string_view name) const {
    const auto found = std::ranges::find_if(connectors, [&](auto& c) { return same_word(c.outlet->name, name); });
    return found == connectors.end() ? nullptr : &*found;
}

std::shared_ptr<const Outlet> Table::store(std::string_view name) const {
    const auto found = std::ranges::find_if(stores, [&](auto& s) { return same_word(s->name, name); });
    return found == stores.end() ? nullptr : *found;
}

std::optional<NextHop> Table::hop_of(std::string_view queue) const {
    if (auto outlet = store(queue)) return NextHop{std::move(outlet)};
    const auto [name, written] = cut_at(queue, '/');
    const auto* found = connector(name);
    if (found == nullptr || !found->enabled) return std::nullopt;
    if (found->outlet->type != DeliveryType::dns)
        return name == queue ? std::optional(NextHop{found->outlet}) : std::nullopt;
    const auto domain = canonical_domain(written);
    return domain ? std::optional(found->hop_to(*domain)) : std::nullopt;
}

std::vector<NextHop> Table::fixed_hops() const {
    std::vector<NextHop> hops;
    hops.reserve(stores.size() + connectors.size());
    for (const auto& outlet : stores) hops.push_back({outlet});
    for (const auto& each : connectors)
        if (each.enabled && each.outlet->type != DeliveryType::dns) hops.push_back({each.outlet});
    return hops;
}

}  // namespace waypost::routing
