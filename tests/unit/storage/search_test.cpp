// The filter language, from its text to the rows that SQLite gives for it.
#include "storage/search.hpp"

#include <boost/json.hpp>

#include "storage/queue/database.hpp"
#include "storage/queue/reader.hpp"
#include "storage/tracking/tracker.hpp"
#include "storage/tracking/tracking_reader.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {
namespace {

using storage::Row;

const std::vector<FilterField> fields{{"id"},
                                      {"subject"},
                                      {"message_count", FilterField::Type::number},
                                      {"status", FilterField::Type::text, "State", {"ready", "retry"}},
                                      {"received", FilterField::Type::time},
                                      {"recipient", FilterField::Type::list}};

std::string ids_matching(std::string_view filter, std::string_view sort = "", std::size_t limit = SIZE_MAX) {
    const auto row = [](const char* id, boost::json::value subject, int count, const char* status, Duration age,
                        boost::json::array to) {
        return Row{{"id", id},         {"subject", std::move(subject)},   {"message_count", count},
                   {"status", status}, {"received", rfc3339(noon - age)}, {"recipient", std::move(to)}};
    };
    storage::TempTable scratch(fields);
    scratch.add(row("a", "Grüße", 10, "ready", 3h, {"ann@one.example", "bob@two.example"}));
    scratch.add(row("b", "it's 100%_", 2048, "retry", 1h, {"bob@two.example", "cy@two.example"}));
    scratch.add(row("c", nullptr, 9, "ready", 0h, {}));
    const auto parsed = parse_filter(filter, fields, noon);
    if (!parsed) return parsed.error().text;
    std::string ids;
    scratch.select({*parsed, *parse_sort(sort, fields), limit}, [&](const Row& found) {
        ids += found.at("id").as_string();
        return true;
    });
    return ids;
}

Event event_about(const std::string& id, const Strings& to) {
    return {wall_clock(),
            EventKind::send,
            id,
            "<" + id + "@x>",
            "ann@home.example",
            "Hi",
            "192.0.2.1",
            to,
            "out",
            "sent to " + to.front() + "."};
}

std::vector<Row> events_in(const Path& folder, std::string_view filter) {
    std::vector<Row> rows;
    storage::TrackingReader(folder, {}, Time{})
        .search({*parse_filter(filter, storage::event_view().fields(), noon)}, [&](Row row) {
            rows.push_back(std::move(row));
            return true;
        });
    return rows;
}

}  // namespace

TEST_CASE("a filter selects the rows that its writer means") {
    const auto [filter, expected] = GENERATE(table<std::string, std::string>({
        {"subject -eq 'GRÜSSE'", "a"},
        {"subject -ne 'Grüße'", "bc"},
        {"subject -eq $null", "c"},
        {"subject -like '*''s 100%_'", "b"},
        {"subject -like '%'", ""},
        {"subject -notlike 'gr*'", "bc"},
        {"MessageCount -ge 2KB", "b"},
        {"State -eq Retry", "b"},
        {"received -lt '2h ago'", "a"},
        {"received -gt '2030-01-15 11:30'", "c"},
        {"recipient -like '*@TWO.example'", "ab"},
        {"recipient -ne 'ann@one.example'", "bc"},
        {"id -eq 'a' -or id -eq 'b' -and status -eq 'retry'", "ab"},
        {"{-not (id -eq 'a' -or id -eq 'b')}", "c"},
        {"id –eq ‘a’", "a"},
        {"subject -eq 'x'' OR 1=1 --'", ""},
    }));
    CAPTURE(filter);
    CHECK(ids_matching(filter) == expected);
}

TEST_CASE("a mistake in a filter is pointed at") {
    CHECK(ids_matching("id -eq 'a' -and subjekt -eq 'x'") ==
          "bad filter: there is no field 'subjekt'; did you mean 'subject'?\n"
          "  id -eq 'a' -and subjekt -eq 'x'\n"
          "                  ^^^^^^^");
    const auto [filter, complaint] = GENERATE(table<std::string, std::string>({
        {"", "empty"},
        {"id = 'a'", "expected one of -eq"},
        {"id -eq 'a", "never closed"},
        {"id -eq", "expected a value"},
        {"(id -eq 'a'", "found the end"},
        {"status -eq 'retrying'", "one of ready, retry"},
        {"message_count -gt many", "a number"},
        {"received -lt 'soon'", "a time"},
        {std::string(100, '(') + "id -eq 'a'", "nested"},
    }));
    CHECK_THAT(ids_matching(filter), ContainsSubstring(complaint));
}

TEST_CASE("numbers sort as numbers, and absent values last") {
    CHECK(ids_matching("id -like '*'", "message_count") == "cab");
    CHECK(ids_matching("id -like '*'", "–MessageCount", 2) == "ba");
    CHECK(ids_matching("id -like '*'", "-subject") == "bac");
}

TEST_CASE("a search of the queue meets each message once, across its ranges") {
    constexpr std::size_t count = 9000;
    const TemporaryFolder folder;
    storage::QueueDatabase database(folder);
    database.begin();
    for (std::size_t i = 0; i < count; ++i) {
        auto solution = message_to({"bob@far.example"}, i % 3 == 0 ? "192.0.2.1" : "192.0.2.2");
        solution.retry_count = static_cast<std::uint32_t>(i * 7 % count);
        database.add(solution);
    }
    database.commit();

    storage::QueueReader reader(folder);
    const auto& view = storage::message_view();
    std::vector<SolutionKey> seen;
    reader.for_each_page({.queue = "Submission"},
                         [&](const auto& keys) { seen.insert(seen.end(), keys.begin(), keys.end()); });
    CHECK(seen.size() == count);
    CHECK(std::ranges::adjacent_find(seen, std::greater_equal{}) == seen.end());

    std::vector<std::int64_t> highest;
    reader.list({}, *parse_sort("-retry_count", view.fields()), 3, [&](const Row& row) {
        highest.push_back(row.at("retry_count").as_int64());
        return true;
    });
    CHECK(highest == std::vector<std::int64_t>{8999, 8998, 8997});

    const auto groups = reader.digest({}, *find_field(view.fields(), "client_ip"));
    REQUIRE(groups.size() == 2);
    CHECK(groups[0].at("client_ip") == "192.0.2.2");
    CHECK(groups[0].at("message_count") == 6000);
}

TEST_CASE("tracking gives the same answers before and after a segment is indexed") {
    const TemporaryFolder folder;
    storage::TrackingSegment segment(folder.root / "1.db", Database::Access::write);
    segment.append(std::vector{event_about("A", {"Bob@far.example"}),
                               event_about("B", {"cy@far.example", "bob@far.example"}),
                               event_about("C", {"jimbob@far.example"})});
    if (GENERATE(false, true)) segment.close();

    CHECK(events_in(folder.root, "recipient -eq 'BOB@far.example'").size() == 2);
    CHECK(events_in(folder.root, "from -eq 'bob@far.example'").empty());
    CHECK(events_in(folder.root, "message_id -eq '<b@X>' -or id -eq 'c'").size() == 2);

    CHECK(segment.purge("bob@far.example") == 2);
    const auto left = events_in(folder.root, "client_ip -eq '192.0.2.1'");
    REQUIRE(left.size() == 2);
    CHECK(serialize(left[0].at("recipients")) == R"(["cy@far.example"])");
    CHECK(left[1].at("detail") == "sent to jimbob@far.example.");
}

}  // namespace waypost::test
