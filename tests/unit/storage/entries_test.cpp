#include "storage/entries.hpp"

#include <random>

#include "tests/unit/catch.hpp"

namespace waypost::storage {

TEST_CASE("servers with skewed clocks agree on their entries, in whatever order they merge") {
    std::mt19937 random(GENERATE(1U, 2U, 3U, 4U));
    std::array<ManagedEntries, 3> servers;
    for (int step = 1; step < 300; ++step) {
        const auto at = random() % 3;
        const EntryKey key{EntryKind::client, std::to_string(random() % 5)};
        const Time now(Duration(10'000 + step - 1000 * static_cast<int>(at)));
        if (random() % 2 == 0) {
            servers.at(at).merge(servers.at(random() % 3));
        } else {
            servers.at(at).set(key, step % 4 == 0 ? json::object() : json::object{{"step", step}},
                               {std::to_string(step), "ann", now});
        }
    }
    for (auto& server : servers)
        for (const auto& other : servers) server.merge(other);
    CHECK(servers[0].text() == servers[1].text());
    CHECK(servers[0].text() == servers[2].text());
}

TEST_CASE("a change wins over the one that it followed, and a simultaneous one is reported") {
    const EntryKey key{EntryKind::client, "nas"};
    ManagedEntries ahead, behind;
    ahead.set(key, {{"owner", "Ann"}}, {"1", "ann", Time(1h)});
    behind.merge(ahead);
    behind.set(key, {}, {"2", "bob", Time(1min)});
    auto apart = ahead;
    CHECK(ahead.merge(behind).empty());
    CHECK(ahead.find(key) == nullptr);

    apart.set(key, {{"owner", "Cy"}}, {"3", "cy", Time(2h)});
    CHECK(behind.merge(apart).at(key).change.user == "bob");
}

}  // namespace waypost::storage
