#include "categorizer/categorizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace waypost::categorizer {

routing::Route Categorizer::route(const Recipient& recipient, const Solution& solution,
                                  std::vector<std::string>* steps) const {
    const Address& address = recipient.address;
    // An alias may lead to a mailbox in an external-relay domain, where the directory finds nothing.
    const auto* mailbox = recipient.mailbox.empty() ? nullptr : directory->find(address);
    const auto store = mailbox == nullptr ? nullptr : table.store(mailbox->store);
    const bool stays = store && store->type == DeliveryType::maildir;
    const auto* forced = table.connector(!handover.empty() && !stays ? handover : solution.redirect);
    if (forced != nullptr && forced->enabled) return forced->hop_to(address.domain());
    if (store) {
        if (steps != nullptr) steps->push_back(fmt::format("{} is a mailbox in store {}", address.text(), store->name));
        return NextHop{store};
    }
    const auto type = directory->type_of(address.domain());
    if (directory->is_postmaster(address) && (!type || type == DomainType::authoritative))
        return routing::Unreachable{
            "no connector or mailbox takes the postmaster's mail: set `postmaster` in the configuration"};
    return table.route(address.domain(), solution.message.size(), steps);
}

Partition Categorizer::partition(const Solution& solution, std::vector<std::string>* steps) const {
    Partition result{.resolution = resolve(*directory, solution.recipients)};
    if (steps != nullptr)
        for (const auto& step : result.resolution.steps) steps->push_back(step.detail);

    for (auto& recipient : std::exchange(result.resolution.recipients, {})) {
        auto where = route(recipient, solution, steps);
        if (const auto* hop = std::get_if<NextHop>(&where)) {
            recipient.last = {};
            result.by_queue[hop->queue()].push_back(std::move(recipient));
        } else if (auto* unreachable = std::get_if<routing::Unreachable>(&where)) {
            recipient.last = {{451, "4.4.4", std::move(unreachable->reason)}};
            result.by_queue[std::string(unreachable_queue)].push_back(std::move(recipient));
        } else {
            recipient.last = {std::get<Status>(where)};
            result.resolution.failed.push_back(std::move(recipient));
        }
    }
    return result;
}

bool Categorizer::is_in_place(const Solution& solution) const {
    const auto again = partition(solution);
    const auto same = [&](const Recipient& a, const Recipient& b) {
        return a.address == b.address && a.mailbox == b.mailbox &&
               (solution.queue != unreachable_queue || a.last == b.last);
    };
    return again.resolution.failed.empty() && again.by_queue.size() == 1 && again.by_queue.contains(solution.queue) &&
           std::ranges::equal(again.by_queue.begin()->second, solution.recipients, same);
}

}  // namespace waypost::categorizer
