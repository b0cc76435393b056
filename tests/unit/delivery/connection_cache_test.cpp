#include "delivery/connection_cache.hpp"

#include <vector>

#include "tests/unit/catch.hpp"

namespace waypost::test {

TEST_CASE("idle connections are reused newest first, and closed oldest first") {
    std::vector<int> closed;
    delivery::ConnectionCache<int> cache([&](int connection) { closed.push_back(connection); });
    const Steady::time_point start;
    for (int number = 0; const auto* site : {"b", "a", "b", "c", "b"}) {
        ++number;
        cache.put(site, number, start + number * 1s);
    }
    for (const auto* unknown : {"", "ab", "d"}) CHECK_FALSE(cache.take(unknown));
    CHECK(cache.take("b") == 5);

    cache.keep_at_most(3);
    CHECK(closed == std::vector{1});
    cache.close_idle_since(start + 3s);
    CHECK(closed == std::vector{1, 2, 3});
    CHECK_FALSE(cache.take("b"));
    CHECK(cache.take("c") == 4);
}

}  // namespace waypost::test
