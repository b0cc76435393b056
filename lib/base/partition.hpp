// std::stable_partition, which Debian 12's libstdc++ implements with a function that clang 19 reports as deprecated.
#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <vector>

namespace waypost {

// Moves the matching elements to the front, keeps the order of both parts, and returns how many match.
template <class Range, class Predicate>
std::size_t move_to_front(Range& range, Predicate matches) {
    std::vector<std::ranges::range_value_t<Range>> front, back;
    for (auto& each : range) (std::invoke(matches, each) ? front : back).push_back(std::move(each));
    std::ranges::move(back, std::ranges::move(front, range.begin()).out);
    return front.size();
}

}  // namespace waypost
