// A stable sort that computes each key once. libstdc++ 12's own makes clang warn of a deprecated function.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace waypost {

template <class T, class Key>
void sort_stably(std::vector<T>& items, const Key& key) {
    std::vector<std::pair<std::decay_t<std::invoke_result_t<Key, const T&>>, std::size_t>> order;
    order.reserve(items.size());
    for (const T& item : items) order.emplace_back(key(item), order.size());
    std::ranges::sort(order);
    std::vector<T> sorted;
    sorted.reserve(items.size());
    for (const auto& each : order) sorted.push_back(std::move(items[each.second]));
    items = std::move(sorted);
}

}  // namespace waypost
