// What rules and rewrites make of a message.
#include "tests/unit/catch.hpp"
#include "tests/unit/categorizer/categorizing.hpp"

namespace waypost::test {
namespace {

using categorizer::Rule;
using categorizer::RuleMode;

categorizer::Partition ruled(const std::vector<Rule>& rules, const Solution& solution) {
    auto firm = organisation();
    firm.table.connectors.add(connector("special", "nowhere"));
    firm.rules = rules;
    return partition_of(firm, solution);
}

NetworkSet networks(std::string_view written) {
    NetworkSet set;
    set.add(IpNetwork::parse(written).value());
    return set;
}

Strings subjects(const categorizer::Partition& partition) {
    Strings all;
    for (const auto& part : partition.parts)
        for (const auto& recipient : part.recipients)
            all.push_back(recipient.address.text() + ": " + (part.changed ? part.changed->subject : "as it came"));
    std::ranges::sort(all);
    return all;
}

TEST_CASE("each condition holds or fails, and its negation does the opposite") {
    const auto [conditions, holds] = GENERATE(table<categorizer::Conditions, bool>({
        {{.senders = address_patterns({"far", "home.example"})}, true},
        {{.senders = address_patterns({"far"})}, false},
        {{.clients = networks("192.0.2.0/24")}, true},
        {{.clients = networks("192.0.3.0/24")}, false},
        {{.listeners = {"Inside"}}, true},
        {{.listeners = {"outside"}}, false},
        {{.headers = {{"x-spam"}}}, true},
        {{.headers = {{"X-Spam", pattern("yes indeed")}}}, true},
        {{.headers = {{"X-In-Body"}}}, false},
        {{.subjects = {pattern("grüße")}}, true},
        {{.subjects = {pattern("utf-8")}}, false},
        {{.larger_than = 99}, true},
        {{.larger_than = 100}, false},
    }));
    auto solution = message_to({"bob@far"});
    std::string text =
        "Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\nX-Spam: no\r\nX-Spam: yes\r\n indeed\r\n\r\nX-In-Body: 1\r\n";
    text.resize(100, ' ');
    solution.message.added_headers.clear();
    solution.message.body = storage::small_body(text);
    solution.message.listener = "inside";
    CHECK(ruled({{.when = conditions, .actions = {.discard = true}}}, solution).parts.empty() == holds);
    CHECK(ruled({{.unless = conditions, .actions = {.discard = true}}}, solution).parts.empty() != holds);
}

TEST_CASE("a rule acts only on the recipients that it matches") {
    const auto [meant, actions, expected] = GENERATE(table<std::string, categorizer::Actions, std::string>({
        {"far", {.reject = Status{550, "5.7.1", "no"}}, "local: ann@home;rejected bob@far;rejected cy@far;"},
        {"team@home", {.discard = true}, "out: cy@far;discarded ann@home;discarded bob@far;"},
        {"home", {.discard = true}, "out: bob@far cy@far;discarded ann@home;"},
        {"cy@far", {.hold = "look"}, "local: ann@home;out: bob@far;Submission: cy@far;"},
        {"cy@far", {.redirect = {address("di@far")}}, "local: ann@home;out: bob@far;out: di@far;"},
        {"cy@far", {.redirect = {address("a.lee@home")}}, "local: ann@home;out: bob@far;"},
        {"*", {.connector = "special"}, "special: ann@home bob@far cy@far;"},
        {"*", {.connector = "gone"}, "Unreachable: ann@home bob@far cy@far;"},
    }));
    const Rule rule{.when = {.recipients = address_patterns({meant})}, .actions = actions};
    CHECK(summary(ruled({rule}, message_to({"team@home", "cy@far"}))) == expected);
}

TEST_CASE("later rules see each branch as the earlier ones left it") {
    std::vector<Rule> rules{
        {.when = {.recipients = address_patterns({"far"})}, .actions = {.tag_subject = "[1]"}},
        {.when = {.recipients = address_patterns({"cy@far"})}, .stop = true},
        {.when = {.subjects = {pattern("[1]")}}, .actions = {.bcc = {address("spy@far")}, .tag_subject = "[2]"}},
        {.when = {.recipients = address_patterns({"far"})}, .actions = {.tag_subject = "[3]"}},
        {.when = {.recipients = address_patterns({"far"})}, .actions = {.tag_subject = "[1]"}}};
    const auto partition = ruled(rules, message_to({"ann@home", "bob@far", "cy@far"}));
    CHECK(subjects(partition) ==
          Strings{"ann@home: as it came", "bob@far: [3] [2] [1] Hello", "cy@far: [1] Hello", "spy@far: [2] [1] Hello"});
    CHECK(partition.parts.back().recipients.at(0).notify.text() == "NEVER");
}

TEST_CASE("the rejection of a whole message does not show who is in a group") {
    CHECK(summary(ruled({{.actions = {.reject = Status{550, "5.7.1", "no"}}}}, message_to({"team@home"}))) ==
          "rejected team@home;");
}

TEST_CASE("a rule does nothing in audit mode, when off, to a DSN, or for a second time") {
    Rule rule{.name = "all", .actions = {.discard = true}};
    auto solution = message_to({"bob@far"});
    Strings told;
    const std::string why = GENERATE("audit", "off", "DSN", "again");
    CAPTURE(why);
    if (why == "audit") {
        rule.mode = RuleMode::audit;
        told = {"rule all (audit) would discard it"};
    }
    if (why == "off") rule.mode = RuleMode::off;
    if (why == "DSN") solution.message.source = Source::dsn;
    solution.categorized = why == "again";
    const auto partition = ruled({rule}, solution);
    CHECK(summary(partition) == "out: bob@far;");
    CHECK(std::ranges::equal(partition.steps, told, {}, &TrackingStep::detail));
}

TEST_CASE("a rewrite gives an address, a domain or what its expression found") {
    const auto [written, to, from, expected] = GENERATE(table<std::string, std::string, std::string, std::string>({
        {"root@*", "ops@firm", "root@a", "ops@firm"},
        {"*.lan", "@firm", "\"Ann L\"@pc.lan", "\"Ann L\"@firm"},
        {R"(/^(\w+)\.(\w+)@lan$/)", "$2.$1@firm", "Ann.Lee@lan", "Lee.Ann@firm"},
        {"/^(x?).*@lan$/", "$1 y@firm", "ann@lan", "none"},
        {"*", "ops@firm", "", "none"},
        {"<>", "ops@firm", "", "ops@firm"},
    }));
    const categorizer::Rewrite rewrite{.patterns = address_patterns({written}), .to = to};
    const auto result = rewrite.of(from.empty() ? Address{} : address(from));
    CHECK((result ? result->text() : "none") == expected);
}

TEST_CASE("a recipient is rewritten once, before resolving, and keeps its old address in ORCPT") {
    auto firm = organisation();
    firm.rewrites.all = {{.of_recipients = true, .patterns = address_patterns({"old"}), .to = "@home"},
                         {.of_recipients = true, .patterns = address_patterns({"home", "old"}), .to = "@far"}};
    auto solution = message_to({"a.lee@old"});
    const auto partition = partition_of(firm, solution);
    REQUIRE(summary(partition) == "local: ann@home;");
    CHECK(partition.parts[0].recipients[0].original == "rfc822;a.lee@old");
    solution.recipients = partition.parts[0].recipients;
    solution.categorized = true;
    CHECK(summary(partition_of(firm, solution)) == "local: ann@home;");
}

TEST_CASE("senders and headers are rewritten at delivery, for the connectors named") {
    categorizer::Rewrites rewrites{
        {{.of_senders = true,
          .patterns = address_patterns({"home.example"}),
          .to = "app@firm",
          .connectors = {"Out"},
          .reply_to = true},
         {.of_recipients = true, .patterns = address_patterns({"far"}), .to = "@near", .connectors = {"out"}}}};
    const std::string original = "From: Ann <ann@home.example>\r\nTo: bob@far\r\n\r\nTo: bob@far\r\n";
    const auto sent = [&](std::string_view transport) {
        auto solution = message_to({"bob@far"});
        solution.message.added_headers.clear();
        solution.message.body = storage::small_body(original);
        rewrites.at_delivery(solution, transport, "relay.example");
        return solution.message.sender.text() + " " + solution.recipients.at(0).address.text() + "|" +
               solution.message.start();
    };
    const std::string rewritten =
        "Reply-To: Ann <ann@home.example>\r\nFrom: Ann <app@firm>\r\nTo: bob@near\r\n\r\nTo: bob@far\r\n";
    CHECK(sent("out") == "app@firm bob@near|" + rewritten);
    CHECK(sent("other") == "ann@home.example bob@far|" + original);
    SECTION("the envelope alone") {
        for (auto& rewrite : rewrites.all) rewrite.headers = false;
        CHECK(sent("out") == "app@firm bob@near|" + original);
    }
    SECTION("the headers alone") {
        for (auto& rewrite : rewrites.all) rewrite.envelope = false;
        CHECK(sent("out") == "ann@home.example bob@far|" + rewritten);
    }
}

}  // namespace
}  // namespace waypost::test
