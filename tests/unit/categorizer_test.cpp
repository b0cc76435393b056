// From an address to its queue: the directory, resolving, and the choice of connector.
#include "categorizer/categorizer.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include "fixtures.hpp"

namespace waypost::test {
namespace {

using categorizer::DomainType;

std::string route(const routing::Table& table, const std::string& domain, std::uint64_t size = 1) {
    Strings steps;
    const auto where = table.route(domain, size, &steps);
    if (const auto* hop = std::get_if<NextHop>(&where)) return hop->queue();
    if (const auto* status = std::get_if<Status>(&where)) return status->enhanced;
    return std::get<routing::Unreachable>(where).reason;
}

TEST_CASE("the most specific connector wins, then the cheapest, then the first by name") {
    routing::Table table{{connector("mx", "*", DeliveryType::dns), connector("subs", "*.a.example"),
                          connector("z", "X.a.example"), connector("y", "x.a.example")}};
    CHECK(route(table, "a.example") == "mx/a.example");
    CHECK(route(table, "ba.example") == "mx/ba.example");
    CHECK(route(table, "w.x.a.example") == "subs");
    CHECK(route(table, "x.a.example") == "y");
    table.connectors[3].cost = 2;
    CHECK(route(table, "x.a.example") == "z");
    table.connectors[2].max_message_size = 10;
    CHECK(route(table, "x.a.example", 10) == "z");
    CHECK(route(table, "x.a.example", 11) == "y");
}

TEST_CASE("mail without a connector waits, and mail too large for all fails") {
    routing::Table table{{connector("out", "a.example")}};
    table.connectors[0].max_message_size = 10;
    CHECK(route(table, "b.example") == "no connector matches b.example");
    CHECK(route(table, "a.example", 11) == "5.3.4");
    table.connectors[0].enabled = false;
    CHECK(route(table, "a.example") == "no connector matches a.example except out, which is disabled");
}

TEST_CASE("a queue's id leads back to its hop") {
    const routing::Table table{{connector("mx", "*", DeliveryType::dns), connector("out", "*")}, {maildir("local")}};
    CHECK(table.hop_of("MX/A.example").value().queue() == "mx/a.example");
    CHECK(table.hop_of("Local").value().queue() == "local");
    for (const auto* none : {"mx", "out/a.example", "gone"}) CHECK_FALSE(table.hop_of(none));
    CHECK(table.fixed_hops().size() == 2);
}

categorizer::Categorizer organisation() {
    auto directory = std::make_shared<categorizer::Directory>();
    directory->hostname = "relay.example";
    directory->postmaster = address("ann@home");
    const auto accept = [&](const char* name, DomainType type) {
        directory->domains.push_back({routing::DomainPattern::parse(name).value(), type});
    };
    accept("home", DomainType::authoritative);
    accept("all", DomainType::authoritative);
    accept("shared", DomainType::internal_relay);
    accept("backup", DomainType::external_relay);
    directory->add({address("ann@home"), "local"}, {address("a.lee@home")});
    directory->add({address("*@all"), "local"});
    directory->add({address("odd@backup"), "local"}, {address("odd@home")});
    directory->add({address("copy@home"), "local", {address("copy@far")}});
    directory->add({address("ping@home"), "", {address("pong@home")}});
    directory->add({address("pong@home"), "", {address("ping@home")}});
    directory->add({address("team@home"), "", {address("ann@home"), address("inner@home")}, true});
    directory->add({address("inner@home"), "", {address("team@home"), address("bob@far")}, true});
    directory->add({address("empty@home"), "", {}, true});
    return {directory, {{connector("out", "far")}, {maildir("local")}}};
}

TEST_CASE("RCPT is refused for unknown recipients, and for strangers who would relay") {
    const auto [recipient, stranger, trusted] = GENERATE(table<std::string, std::string, std::string>({
        {"ANN+tag@Home", "2.1.5", "2.1.5"},
        {"who@home", "5.1.1", "5.1.1"},
        {"who@all", "2.1.5", "2.1.5"},
        {"who@shared", "2.1.5", "2.1.5"},
        {"PostMaster@relay.example", "2.1.5", "2.1.5"},
        {"postmaster@far", "5.7.1", "2.1.5"},
        {"a%far@backup", "5.7.1", "2.1.5"},
        {"far!a@all", "5.7.1", "2.1.5"},
        {"\"a@far\"@shared", "5.7.1", "2.1.5"},
    }));
    CAPTURE(recipient);
    const auto directory = organisation().directory;
    CHECK(directory->check(address(recipient), false).enhanced == stranger);
    CHECK(directory->check(address(recipient), true).enhanced == trusted);
}

TEST_CASE("recipients are resolved, each once, and partitioned by queue") {
    const auto [to, expected] = GENERATE(table<Strings, std::string>({
        {{"A.Lee@home", "ann+x@home", "postmaster@shared"}, "local: ann@home;"},
        {{"bob@far", "bob@FAR", "Bob@far"}, "out: bob@far Bob@far;"},
        {{"Who@all", "who@shared"}, "Unreachable: who@shared;local: Who@all;"},
        {{"copy@home"}, "local: copy@home;out: copy@far;"},
        {{"team@home", "inner@home"}, "local: ann@home;out: bob@far;"},
        {{"odd@home"}, "Unreachable: odd@backup;"},
        {{"ping@home", "empty@home", "who@home"}, "5.4.6;5.2.4;5.1.1;"},
    }));
    const auto partition = organisation().partition(message_to(to));
    std::string found;
    for (const auto& [queue, recipients] : partition.by_queue)
        found += fmt::format("{}: {};", queue, fmt::join(addresses_of(recipients), " "));
    for (const auto& failed : partition.resolution.failed) found += failed.last.status.enhanced + ";";
    CHECK(found == expected);
}

TEST_CASE("categorizing a solution again neither moves nor expands it") {
    const auto categorizer = organisation();
    auto solution = message_to({"copy@home", "team@home", "who@all", "who@shared"});
    const auto partition = categorizer.partition(solution);
    REQUIRE(partition.by_queue.size() == 3);
    for (const auto& [queue, recipients] : partition.by_queue) {
        solution.recipients = recipients;
        CHECK_FALSE(categorizer.is_in_place(solution));
        solution.queue = queue;
        CHECK(categorizer.is_in_place(solution));
    }
}

TEST_CASE("a group reports success itself, and its members carry the original address") {
    auto solution = message_to({"team@home"});
    solution.recipients[0].notify = Notify::parse("SUCCESS,FAILURE").value();
    const auto partition = organisation().partition(solution);
    CHECK(addresses_of(partition.resolution.expanded) == Strings{"team@home"});
    CHECK(partition.by_queue.at("out").at(0).notify.text() == "FAILURE");
    CHECK(partition.by_queue.at("out").at(0).original == "rfc822;team@home");
}

TEST_CASE("a handover takes all mail that is not for a Maildir") {
    auto categorizer = organisation();
    categorizer.handover = "out";
    const auto partition = categorizer.partition(message_to({"ann@home", "who@shared"}));
    CHECK(addresses_of(partition.by_queue.at("local")) == Strings{"ann@home"});
    CHECK(addresses_of(partition.by_queue.at("out")) == Strings{"who@shared"});
}

}  // namespace
}  // namespace waypost::test
