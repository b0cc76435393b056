#include "submission/sender_policy.hpp"

#include <cmath>

#include "lib/auth/users_file.hpp"

namespace waypost::submission {

std::string client_key(std::string_view name) {
    return composed(fold_case(trim(name)));
}

long double address_count(std::vector<IpNetwork> networks, bool v4) {
    std::ranges::sort(networks, {}, [](const IpNetwork& each) { return std::pair(each.base, each.bits); });
    long double count = 0;
    for (const IpNetwork* counted = nullptr; const auto& network : networks) {
        if (network.base.is_v4() != v4 && network.bits > 0) continue;
        if (counted != nullptr && counted->contains(network.base)) continue;
        count += std::ldexp(1.0L, static_cast<int>(128 - network.bits));
        counted = &network;
    }
    return count;
}

bool SenderPolicy::allows(const Address& sender, bool is_own) const {
    return !limits_senders() || any_matches(senders, sender) || (own_address == true && is_own);
}

void NamedClients::add(NamedClient client) {
    const std::array counts{address_count(client.addresses, false), address_count(client.addresses, true)};
    for (const auto& network : client.addresses) {
        by_network_.emplace(network.masked(), std::pair(counts.at(network.base.is_v4() ? 1 : 0), clients_.size()));
        prefix_lengths_.insert(network.bits);
    }
    by_name_.emplace(client_key(client.name), clients_.size());
    clients_.push_back(std::move(client));
}

const NamedClient* NamedClients::named(std::string_view name) const {
    const auto found = by_name_.find(client_key(name));
    return found == by_name_.end() ? nullptr : &clients_[found->second];
}

const NamedClient* NamedClients::at(const Ip& ip, std::optional<std::string_view> listener) const {
    std::optional<std::pair<long double, std::size_t>> best;
    for (const auto bits : prefix_lengths_)
        for (auto [each, end] = by_network_.equal_range(IpNetwork{ip, bits}.masked()); each != end; ++each)
            if (each->first.contains(ip) && (!listener || clients_[each->second.second].is_at(*listener)))
                best = std::min(best.value_or(each->second), each->second);
    return best ? &clients_[best->second] : nullptr;
}

const SenderPolicy* SenderPolicies::of_user(std::span<const std::string> names) const {
    const auto named = [this](std::string_view name) -> const SenderPolicy* {
        auto found = std::ranges::find(users, name, &SenderPolicy::name);
        if (found == users.end())
            found = std::ranges::find(users, name, [](const SenderPolicy& user) { return without_domain(user.name); });
        return found == users.end() ? nullptr : &*found;
    };
    for (const auto& name : names)
        if (const auto* found = named(name)) return found;
    return named(any_user);
}

}  // namespace waypost::submission
