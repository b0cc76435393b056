#include "storage/tracking/totals.hpp"

#include <fmt/format.h>

#include <random>

#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::storage {
namespace {

using std::chrono::days;

constexpr Day first_counted = std::chrono::year(2027) / 12 / 1;
const DailyTotals::Naming no_names{[](const auto&, const auto&) { return ""; }, [](auto) { return true; }};

Event arrival_on(Day day, std::string sender, bool trusted = true) {
    return {.time = day + 12h,
            .from = std::move(sender),
            .client_ip = "10.0.0.1",
            .recipients = {"a@x.org", "b@x.org", "c@y.org"},
            .size = 100,
            .trusted = trusted};
}

}  // namespace

TEST_CASE("the totals of any period are those of its days, for 13 months") {
    const test::TemporaryFolder folder;
    const auto file = folder.totals();
    DailyTotals totals(file);
    for (int day = 0; day < 400; ++day) totals.add(arrival_on(first_counted + days(day), "ann@example.com"));
    totals.flush(no_names, first_counted + days(400));
    std::mt19937 random(GENERATE(1U, 2U));
    for (int round = 0; round < 100; ++round) {
        const auto first = static_cast<int>(random() % 400),
                   length = 1 + static_cast<int>(random() % static_cast<unsigned>(400 - first));
        const Period period{first_counted + days(first), first_counted + days(first + length - 1)};
        CAPTURE(first, length);
        CHECK(read_totals(file, ReportBy::client, period).at("10.0.0.1").size == 100 * length);
        CHECK(read_totals(file, ReportBy::domain, period).at("x.org").recipients == 2 * length);
    }

    const Day later = first_of_month(first_counted, 14);
    totals.add(arrival_on(later, "ann@example.com"));
    totals.flush(no_names, later + 12h);
    CHECK(read_totals(file, ReportBy::day, {first_counted, later}).size() == 400 - 31 + 1);
}

TEST_CASE("strangers' addresses leave room for one's own, and nothing goes uncounted") {
    const test::TemporaryFolder folder;
    DailyTotals totals(folder.totals());
    for (int n = 0; n < 5100; ++n) totals.add(arrival_on(first_counted, fmt::format("{}@spam.example", n), false));
    totals.add(arrival_on(first_counted, "zoe@example.com"));
    totals.flush(no_names, first_counted);
    const auto senders = read_totals(folder.totals(), ReportBy::sender, {first_counted, first_counted});
    CHECK(senders.at("(others)").messages == 100);
    CHECK(senders.at("zoe@example.com").messages == 1);
}

}  // namespace waypost::storage
