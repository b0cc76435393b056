// From an address to its queue: the directory, resolving, and the choice of connector.
#include "categorizer/categorizer.hpp"

#include "categorizer/admission.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/categorizer/categorizing.hpp"

namespace waypost::test {
namespace {

std::string route(const routing::RoutingTable& table, const std::string& domain, std::uint64_t size = 1,
                  const Address& sender = {}) {
    Strings steps;
    const auto where = table.route({domain, size, sender}, &steps);
    if (const auto* hop = std::get_if<NextHop>(&where)) return hop->queue();
    if (const auto* status = std::get_if<Status>(&where)) return status->enhanced;
    return std::get<routing::Unreachable>(where).reason;
}

TEST_CASE("the most specific connector wins, then the cheapest, then the first by name") {
    routing::RoutingTable table{{connector("mx", "*", DeliveryType::dns), connector("subs", "*.a.example"),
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

TEST_CASE("the sender decides after the domain and before the cost") {
    routing::RoutingTable table{{connector("any", "*"), connector("partner", "partner.example")}};
    for (const auto* senders : {"*.home", "sales.home", "scan-*@sales.home", "scan-1@sales.home", "<>"}) {
        auto& added = table.connectors.add(connector(senders, "*"));
        added.senders = address_patterns({senders});
        added.cost = table.connectors.size();
    }
    CHECK(route(table, "far", 1, address("ann@else")) == "any");
    CHECK(route(table, "far", 1, address("ann@hr.home")) == "*.home");
    CHECK(route(table, "far", 1, address("ann@sales.home")) == "sales.home");
    CHECK(route(table, "far", 1, address("scan-2@sales.home")) == "scan-*@sales.home");
    CHECK(route(table, "far", 1, address("Scan-1@sales.home")) == "scan-1@sales.home");
    CHECK(route(table, "far") == "<>");
    CHECK(route(table, "partner.example", 1, address("scan-1@sales.home")) == "partner");
    table.connectors = {*table.connector("<>")};
    CHECK(route(table, "far", 1, address("ann@else")) ==
          "no connector matches far except <>, which does not take mail from <ann@else>");
}

TEST_CASE("mail without a connector waits, and mail too large for all fails") {
    routing::RoutingTable table{{connector("out", "a.example")}};
    table.connectors[0].max_message_size = 10;
    CHECK(route(table, "b.example") == "no connector matches b.example");
    CHECK(route(table, "a.example", 11) == "5.3.4");
    table.connectors[0].enabled = false;
    CHECK(route(table, "a.example") == "it is for connector out, which is disabled");
}

TEST_CASE("a queue's id leads back to its hop") {
    const routing::RoutingTable table{{connector("mx", "*", DeliveryType::dns), connector("out", "*")},
                                      {maildir("local")}};
    CHECK(table.hop_of("MX/A.example").value().queue() == "mx/a.example");
    CHECK(table.hop_of("Local").value().queue() == "local");
    for (const auto* none : {"mx", "out/a.example", "gone"}) CHECK_FALSE(table.hop_of(none));
    CHECK(table.fixed_hops().size() == 2);
}

categorizer::RcptDecision admission(const categorizer::Categorizer& organisation, const std::string& recipient,
                                    const Message& message) {
    categorizer::MessageLookup lookup(*organisation.directory, nullptr, categorizer::LookupMode::cache_only);
    return admit(lookup, organisation.rewrites, message, {address(recipient)}, noon);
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
    CHECK(admission(organisation(), recipient, {.trusted = false}).status.enhanced == stranger);
    CHECK(admission(organisation(), recipient, {.trusted = true}).status.enhanced == trusted);
}

TEST_CASE("a relay domain asks its list or its callout host about all but the mailboxes known here") {
    auto directory = std::make_shared<categorizer::Directory>(*organisation(true).directory);
    directory->add({address("cy@shared"), "local"});
    const categorizer::Categorizer relay{
        .directory = directory,
        .rewrites = {{{.of_recipients = true, .patterns = address_patterns({"old-*@home"}), .to = "@shared"}}}};
    const auto answer = [&](const std::string& recipient) {
        const auto [status, callout] = admission(relay, recipient, {});
        return callout ? callout->host.text() + " " + callout->address.text() : status.enhanced;
    };
    CHECK(answer("Bob+tag@backup") == "2.1.5");
    CHECK(answer("who@backup") == "5.1.1");
    CHECK(answer("postmaster@backup") == "2.1.5");
    CHECK(answer("who@shared") == "inner:25 who@shared");
    CHECK(answer("old-al@home") == "inner:25 old-al@shared");
    CHECK(answer("cy@shared") == "2.1.5");
}

TEST_CASE("a restricted group refuses at RCPT, and fails alone when it is inside another") {
    auto directory = std::make_shared<categorizer::Directory>(*organisation().directory);
    directory->add({.address = address("board@home"),
                    .targets = {address("chair@far")},
                    .is_group = true,
                    .senders = categorizer::SenderList{address_patterns({"team@home", "copy@home", "*.partner"})},
                    .trusted_only = true});
    directory->add({address("everyone@home"), "", {address("board@home"), address("ann@home")}, true});
    auto firm = organisation();
    firm.directory = directory;
    const auto [sender, trusted, admitted] = GENERATE(table<std::string, bool, bool>({
        {"ann@home", true, true},
        {"ann@home", false, false},
        {"a.lee@home", true, true},  // a member's alias
        {"bob@far", true, true},     // a member of a group inside
        {"al@hq.partner", true, true},
        {"copy@far", true, false},  // who only gets a member's mail forwarded
        {"", true, false},
    }));
    CAPTURE(sender, trusted);
    auto solution = message_to({"everyone@home"});
    solution.message.sender = sender.empty() ? Address{} : address(sender);
    solution.message.trusted = trusted;
    CHECK(admission(firm, "board@home", solution.message).status.enhanced == (admitted ? "2.1.5" : "5.7.2"));
    CHECK(summary(partition_of(firm, solution)) ==
          (admitted ? "local: ann@home;out: chair@far;" : "local: ann@home;5.7.2;"));
}

TEST_CASE("more than a thousand recipients for one hop are cut into parts of 200") {
    const auto [count, expected] =
        GENERATE(table<int, std::vector<std::size_t>>({{1000, {1000}}, {1001, {200, 200, 200, 200, 200, 1}}}));
    Strings all, placed;
    for (int i = 0; i < count; ++i) all.push_back(std::to_string(i) + "@far");
    std::vector<std::size_t> sizes;
    for (const auto& part : partition_of(organisation(), message_to(all)).parts) {
        sizes.push_back(part.recipients.size());
        std::ranges::copy(addresses_of(part.recipients), std::back_inserter(placed));
    }
    CHECK(sizes == expected);
    CHECK((placed == all));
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
    CHECK(summary(partition_of(organisation(), message_to(to))) == expected);
}

TEST_CASE("categorizing a solution again neither moves nor expands it") {
    const auto categorizer = organisation();
    auto solution = message_to({"copy@home", "team@home", "who@all", "who@shared"});
    const auto partition = partition_of(categorizer, solution);
    REQUIRE(partition.parts.size() == 3);
    for (const auto& part : partition.parts) {
        solution.recipients = part.recipients;
        CHECK_FALSE(categorizer.is_in_place(solution));
        solution.queue = part.queue;
        CHECK(categorizer.is_in_place(solution));
    }
}

TEST_CASE("a group reports success itself, and its members carry the original address") {
    auto solution = message_to({"team@home"});
    solution.recipients[0].notify = Notify::parse("SUCCESS,FAILURE").value();
    const auto partition = partition_of(organisation(), solution);
    REQUIRE(summary(partition) == "local: ann@home;out: bob@far;");
    CHECK(addresses_of(partition.expanded) == Strings{"team@home"});
    CHECK(partition.parts[1].recipients[0].notify.text() == "FAILURE");
    CHECK(partition.parts[1].recipients[0].original == "rfc822;team@home");
}

TEST_CASE("a handover takes all mail that is not for a Maildir") {
    auto categorizer = organisation();
    categorizer.handover = "out";
    CHECK(summary(partition_of(categorizer, message_to({"ann@home", "who@shared"}))) ==
          "local: ann@home;out: who@shared;");
}

}  // namespace
}  // namespace waypost::test
