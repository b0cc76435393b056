#include "storage/queue/last_deliveries.hpp"

#include <fcntl.h>

#include <set>

#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::storage {

TEST_CASE("the newest deliveries are known after a crash, whatever else is in their file") {
    const test::TemporaryFolder folder;
    const auto path = folder.last_deliveries();
    constexpr std::uint64_t room = LastDeliveries::capacity;
    File(path, O_WRONLY | O_CREAT).write(std::string(((room - 2) * sizeof(LastDeliveries::Digest)) + 5, 'x'));
    {
        LastDeliveries first(path);
        for (std::uint64_t i = 0; i < 5; ++i) first.add({i, 7});
        CHECK_FALSE(first.was_before_start({0, 7}));
    }
    CHECK(file_size(path) == room * sizeof(LastDeliveries::Digest));
    const LastDeliveries second(path);
    for (std::uint64_t i = 0; i < 6; ++i) CHECK(second.was_before_start({i, 7}) == (i < 5));
    second.clear();
    CHECK_FALSE(LastDeliveries(path).was_before_start({0, 7}));
}

TEST_CASE("a delivery's digest outlasts a new categorization, and no change to the copy") {
    Solution solution{.message = {.id = "A"}, .recipients = {{*Address::parse("ann@example.com")}}};
    const auto digest = [&](std::string_view transport) {
        return LastDeliveries::digests_of(solution, transport).at(0);
    };
    std::set seen{digest("out")};
    ++solution.part;
    CHECK(seen.contains(digest("out")));
    const auto changes = [&](auto& field, auto value) {
        field = value;
        return seen.insert(digest("out")).second;
    };
    CHECK(seen.insert(digest("archive")).second);
    CHECK(changes(solution.message.id, "B"));
    CHECK(changes(solution.queued, Time(5ms)));
    CHECK(changes(solution.message.body.checksum, 1U));
    CHECK(changes(solution.message.added_headers, "X-Rule: 1\r\n"));
    CHECK(changes(solution.message.sender, *Address::parse("bob@example.com")));
    CHECK(changes(solution.recipients[0].address, *Address::parse("Ann@example.com")));
    CHECK(changes(solution.recipients[0].mailbox, "all@example.com"));
}

}  // namespace waypost::storage
