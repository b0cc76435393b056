// What operators, reloads, agents and crashes do to queued mail.
#include <fmt/format.h>

#include "tests/unit/catch.hpp"
#include "tests/unit/queues/engine_rig.hpp"

namespace waypost::test {
namespace {

using queues::Verb;
using Kind = categorizer::AgentVerdict::Kind;

queues::Settings with_connectors(routing::Connectors connectors) {
    auto settings = default_settings();
    settings.categorizer.table.connectors = std::move(connectors);
    return settings;
}

queues::Settings with_agents() {
    auto settings = default_settings();
    settings.agents.agents = {{"scan"}};
    return settings;
}

std::string send_and_defer(Rig& rig) {
    auto id = rig.send(bob);
    rig.finish_delivery(replying(451));
    return id;
}

TEST_CASE("a change of routes wakes and reviews only the queues that it concerns") {
    auto settings = with_connectors({connector("out", "*"), connector("partner", "partner.example")});
    settings.route_fingerprints = {{"out", "1"}, {"partner", "1"}};
    Rig rig(settings);
    rig.hops["out"] = rig.hops["partner"] = refusing_connections();
    rig.send(bob);
    rig.send(Strings{"cy@partner.example"});
    settings.route_fingerprints["partner"] = "2";
    rig.reconfigure(settings);
    CHECK(rig.attempt_times("partner").size() == 2);
    CHECK(rig.attempt_times("out").size() == 1);
}

TEST_CASE("no mail leaves by its old route ahead of a long review") {
    const bool by_resume = GENERATE(false, true);
    Rig rig(with_connectors({connector("out", "*")}));
    rig.hops["local"] = rig.hops["out"] = refusing_connections();
    for (int i = 0; i < 1500; ++i) rig.offer(message_to({"ann@home.example"}));  // these are reviewed first
    rig.send(bob);
    const auto command_both = [&](Verb verb) {
        rig.engine->control().command_queues({"local", "out"}, {verb}, [](const auto&) {});
        rig.settle();
    };
    rig.workers.history.clear();
    if (by_resume) command_both(Verb::suspend);
    rig.reconfigure(with_connectors({connector("out", "*"), connector("safe", "far.example")}));
    if (by_resume) command_both(Verb::resume);
    CHECK(rig.attempt_times("out").empty());
    CHECK(rig.attempt_times("safe").size() == 1);
}

TEST_CASE("a retry that is due does not wait for the end of a review") {
    Rig rig;
    send_and_defer(rig);
    rig.hops["local"] = refusing_connections();
    for (int i = 0; i < 3000; ++i) rig.offer(message_to({"ann@home.example"}));
    rig.settle();
    rig.now = rig.only_row("out").next_retry;
    auto next = std::make_shared<queues::Settings>(rig.settings);
    next->fingerprint = "another";
    bool is_reviewed = false;
    rig.engine->reconfigure(next, [&](const std::string&) { is_reviewed = true; });
    while (rig.attempt_times().size() < 2 && rig.store->pump()) rig.engine->run();
    CHECK(rig.attempt_times().size() == 2);
    CHECK_FALSE(is_reviewed);
    rig.settle();
}

TEST_CASE("a queue's suspension is durable, even while it is empty") {
    Rig rig;
    CHECK(rig.command_queue("out", Verb::suspend) == 0);
    rig.crash();
    rig.send(bob);
    rig.advance(1h);
    CHECK(rig.attempt_times().empty());
    CHECK(rig.queue("out").suspension.value().by == "olga");
    CHECK_THROWS_WITH(rig.command_queue("out", Verb::retry), ContainsSubstring("queue resume out"));
    CHECK(rig.command_queue("out", Verb::resume) == 1);
    CHECK(rig.attempt_times().size() == 1);
}

TEST_CASE("retry ends the wait of a queue and of a message") {
    Rig rig;
    const auto reply = GENERATE(replying(451), refusing_connections());
    const bool whole_queue = GENERATE(true, false);
    const auto id = rig.send(bob);
    rig.finish_delivery(reply);
    REQUIRE(rig.workers.deliveries.empty());
    CHECK((whole_queue ? rig.command_queue("out", Verb::retry) : rig.command(id, {Verb::retry})) == 1);
    CHECK(rig.workers.deliveries.size() == 1);
}

TEST_CASE("one retry reaches every deferred message of many queues, and leaves suspended ones") {
    Rig rig(with_connectors({connector("mx", "*", DeliveryType::dns)}));
    Strings queues, ids;
    for (int number = 0; number < 300; ++number) {
        const auto domain = fmt::format("d{}.example", number);
        rig.hops[queues.emplace_back("mx/" + domain)] = replying(451);
        for (int count = number == 7 ? 300 : 1; count > 0; --count) ids.push_back(rig.send(Strings{"bob@" + domain}));
    }
    rig.command(ids[8], {Verb::suspend});
    REQUIRE(rig.workers.history.size() == ids.size());

    const auto count_of = [&](const queues::OperatorCommand& command) {
        std::size_t count = 0;
        rig.engine->control().command_queues(queues, command, [&](const auto& result) { count = *result; });
        rig.settle();
        return count;
    };
    for (const auto verb : {Verb::retry, Verb::resubmit})
        CHECK(count_of({.verb = verb, .dry_run = true}) == ids.size() - 1);
    CHECK(rig.workers.history.size() == ids.size());
    CHECK(count_of({Verb::retry}) == ids.size() - 1);
    CHECK(rig.workers.history.size() == 2 * ids.size() - 1);
}

TEST_CASE("retry of a queue also ends the wait that a running attempt is about to begin") {
    Rig rig;
    rig.send(bob);
    CHECK(rig.command_queue("out", Verb::retry) == 1);
    rig.finish_delivery(replying(451));
    REQUIRE(rig.workers.deliveries.size() == 1);
    rig.finish_delivery(replying(451));
    CHECK(rig.workers.deliveries.empty());
}

TEST_CASE("a message's suspension is durable and says who and why") {
    Rig rig;
    const auto id = send_and_defer(rig);
    CHECK(rig.command(id, {.verb = Verb::suspend, .reason = "looks odd"}) == 1);
    rig.crash();
    CHECK(rig.command(id, {Verb::retry}) == 0);
    rig.advance(1h);
    CHECK(rig.workers.deliveries.empty());
    CHECK(rig.only_row("out").suspension.value().reason == "looks odd");
    CHECK(rig.command(id, {Verb::resume}) == 1);
    CHECK(rig.workers.deliveries.size() == 1);
}

TEST_CASE("a dry run counts and changes nothing") {
    Rig rig;
    const auto id = send_and_defer(rig);
    CHECK(rig.command(id, {.verb = Verb::remove, .dry_run = true}) == 1);
    CHECK(rig.command("unknown", {Verb::remove}) == 0);
    CHECK(rig.only_row("out").status == QueueStatus::retry);
}

TEST_CASE("a command reaches every one of many messages, and only the queue it names") {
    Rig rig;
    rig.hops.clear();
    for (int i = 0; i < 600; ++i) rig.offer(message_to({"bob@far.example", "cy@home.example"}));
    rig.settle();
    std::size_t count = 0;
    rig.engine->control().command_messages(
        {.ids = rig.accepted, .queue = "out"}, {Verb::suspend},
        [&](const auto& result) { count = static_cast<std::size_t>(result->solutions.count); });
    rig.settle();
    CHECK(count == 600);
    CHECK(std::ranges::count(rig.rows("out"), QueueStatus::suspended, &Solution::status) == 600);
    CHECK(std::ranges::count(rig.rows("local"), QueueStatus::ready, &Solution::status) == 600);
}

TEST_CASE("a removed message can be restored, and its lifetime restarts") {
    Rig rig;
    const bool with_ndr = GENERATE(false, true);
    const auto id = send_and_defer(rig);
    CHECK(rig.command(id, {.verb = Verb::remove, .ndr = with_ndr}) == 1);
    CHECK(rig.reports() == (with_ndr ? Strings{ndr} : Strings{}));
    CHECK_THAT(rig.report_text(0), !ContainsSubstring("olga"));
    CHECK(rig.only_row("Removed").last_error == "removed by olga");
    rig.advance(47h);
    CHECK(rig.command(id, {Verb::restore}) == 1);
    CHECK(rig.only_row("out").expires == rig.now + 48h);
    CHECK_THAT(*rig.workers.deliveries.at(0).solution.message.body.text, ContainsSubstring("The text."));
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a purge leaves no row, no body and no quotation") {
    Rig rig;
    const auto id = send_and_defer(rig);
    CHECK(rig.command(id, {.verb = Verb::remove, .ndr = true, .purge = true}) == 1);
    CHECK_THAT(rig.report_text(0), ContainsSubstring("5.3.2") && !ContainsSubstring("The text."));
    CHECK(rig.rows().empty());
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a command for a message in delivery takes effect only if the attempt fails") {
    const auto [verb, queue, status] = GENERATE(table<Verb, std::string, QueueStatus>({
        {Verb::suspend, "out", QueueStatus::suspended},
        {Verb::remove, "Removed", QueueStatus::ready},
        {Verb::redirect, "spare", QueueStatus::ready},
        {Verb::retry, "out", QueueStatus::ready},
        {Verb::resubmit, "out", QueueStatus::ready},
    }));
    const int code = GENERATE(250, 451);
    CAPTURE(name_of(verb), code);
    Rig rig(with_connectors({connector("out", "*"), connector("spare", "other.example")}));
    const auto id = rig.send(bob);
    CHECK(rig.command(id, {.verb = verb, .connector = "spare"}) == 1);
    CHECK(rig.workers.deliveries.size() == 1);
    CHECK(rig.workers.abandoned == (verb == Verb::remove ? Strings{id} : Strings{}));
    rig.finish_delivery(replying(code));
    CHECK(rig.rows().size() == (code == 250 ? 0 : 1));
    if (code != 250) CHECK(rig.only_row(queue).status == status);
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a message removed during its delivery stays removed after a crash") {
    Rig rig;
    rig.command(rig.send(bob), {Verb::remove});
    rig.crash();
    CHECK(rig.workers.deliveries.empty());
    CHECK(rig.only_row("Removed").cause == Cause::removed);
}

TEST_CASE("a removal that waits for an attempt is carried out, whatever else happens") {
    Rig rig(with_connectors({connector("out", "*"), connector("mx", "other.example", DeliveryType::dns)}));
    const auto id = rig.send({"bob@far.example", "cy@near.example"});
    rig.command(id, {.verb = Verb::redirect, .connector = "mx"});  // which would split it
    rig.command(id, {Verb::remove});
    CHECK(rig.command(id, {Verb::resume}) == 0);
    const bool crashes = GENERATE(false, true);
    CAPTURE(crashes);
    if (crashes) {
        rig.first_read_error = "I/O error";
        rig.crash();
        rig.fail_writes("");
    } else {
        rig.finish_delivery(replying(451));
    }
    CHECK(rig.only_row("").queue == "Removed");
    CHECK(rig.workers.history.size() == 1);
}

TEST_CASE("a pending removal leaves no record if the delivery succeeds") {
    Rig rig;
    const auto id = rig.send(bob);
    rig.command(id, {Verb::remove});
    const auto& removals = queues::EngineInspector::cache_of(*rig.engine).records().removals;
    CHECK(removals.all().size() == 1);
    rig.finish_delivery(replying(250));
    CHECK(removals.all().empty());
}

TEST_CASE("a new route for mail in delivery survives a crash") {
    Rig rig(with_connectors({connector("out", "*"), connector("spare", "other.example")}));
    const auto id = rig.send(bob);
    const bool by_redirect = GENERATE(true, false);
    CAPTURE(by_redirect);
    if (by_redirect) {
        rig.command(id, {.verb = Verb::redirect, .connector = "spare"});
    } else {
        rig.reconfigure(with_connectors({connector("out", "*"), connector("spare", "far.example")}));
    }
    rig.advance(1s);
    rig.crash();
    CHECK(rig.only_row("").queue == "spare");
}

TEST_CASE("a redirect survives a reload, and a resubmit ends it") {
    Rig rig(with_connectors({connector("out", "*"), connector("spare", "other.example")}));
    rig.hops["out"] = rig.hops["spare"] = refusing_connections();
    const auto id = rig.send(bob);
    rig.command(id, {.verb = Verb::redirect, .connector = "spare"});
    rig.reconfigure(rig.settings);
    CHECK(rig.only_row("spare").redirect == "spare");
    CHECK(rig.command_queue("spare", Verb::resubmit) == 1);
    CHECK(rig.only_row("out").redirect.empty());
}

TEST_CASE("delivered mail is kept on request, and can be replayed") {
    auto settings = default_settings();
    settings.delivered.time = 6h;
    Rig rig(settings);
    const auto id = rig.send(Strings{"cy@home.example"});
    rig.advance(1h);
    CHECK(rig.command(id, {Verb::restore}) == 0);
    CHECK(rig.command(id, {Verb::replay}) == 1);
    CHECK(rig.attempt_times("local").size() == 2);
    rig.advance(6h - 1s);
    CHECK(rig.rows("Delivered").size() == 1);
    rig.advance(1s);
    CHECK(rig.rows().empty());
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("finished mail is bounded in size, and the oldest goes first") {
    auto settings = default_settings();
    settings.removed.size = 2 * message_to(bob).message.size();
    Rig rig(settings);
    rig.hops["out"] = replying(550);
    for (int i = 0; i < 5; ++i) {
        rig.send(bob);
        rig.advance(1s);
    }
    const auto kept = rig.rows("Removed");
    REQUIRE(kept.size() == 2);
    CHECK(kept[0].message.id == rig.accepted[3]);
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a routing change moves queued and unreachable mail") {
    Rig rig(with_connectors({connector("old", "far.example")}));
    rig.hops["old"] = refusing_connections();
    rig.send(Strings{"bob@far.example", "cy@lost.example"});
    CHECK_THAT(rig.only_row("Unreachable").last_error, ContainsSubstring("no connector matches lost.example"));
    rig.reconfigure(with_connectors({connector("out", "*")}));
    CHECK(rig.rows("out").size() == 2);
    CHECK(rig.workers.deliveries.size() == 2);
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("mail in delivery during a routing change moves when its attempt fails") {
    Rig rig;
    rig.send(bob);
    rig.reconfigure(with_connectors({connector("new", "*")}));
    rig.finish_delivery(refusing_connections());
    CHECK(rig.attempt_times("new").size() == 1);
}

TEST_CASE("unreachable mail expires with its reason") {
    Rig rig(with_connectors({}));
    rig.send(bob);
    rig.advance(48h);
    CHECK(rig.reports() == Strings{"Delivery delayed: Hello", ndr});
    CHECK_THAT(rig.report_text(1), ContainsSubstring("no connector"));
}

TEST_CASE("a suspended Unreachable waits for the operator, however old its mail is by then") {
    const auto verb = GENERATE(Verb::resubmit, Verb::resume);
    Rig rig(with_connectors({}));
    rig.command_queue("Unreachable", Verb::suspend);
    rig.advance(1min);
    rig.send(bob);
    rig.reconfigure(default_settings());
    rig.advance(100h);
    CHECK(rig.rows("Unreachable").size() == 1);
    rig.command_queue("Unreachable", verb);
    CHECK(rig.reports().empty());
    CHECK(rig.attempt_times().size() == 1);
}

TEST_CASE("a resubmit does not hold mail to an expiry shorter than its connector's") {
    Rig rig(with_connectors({connector("out", "*", DeliveryType::smart_host, {.delay_notice = 200h, .expiry = 120h})}));
    rig.hops["out"] = refusing_connections();
    rig.advance(1min);
    rig.send(bob);
    rig.advance(72h);
    rig.command_queue("out", Verb::resubmit);
    CHECK(rig.reports().empty());
    CHECK(rig.rows("out").size() == 1);
}

TEST_CASE("agents screen 20 messages at once") {
    Rig rig(with_agents());
    for (int i = 0; i < 25; ++i) rig.send(bob);
    REQUIRE(rig.workers.screenings.size() == 20);
    rig.workers.screenings[0].second.on_agent("scan");
    CHECK(rig.engine->snapshot().activities.at({rig.accepted[0], 0}).agent == "scan");
    rig.finish_screening({});
    CHECK(rig.workers.screenings.size() == 20);
    CHECK(rig.workers.deliveries.size() == 1);
}

TEST_CASE("an agent's verdict decides what becomes of a message") {
    Rig rig(with_agents());
    const auto original = message_to(bob);
    rig.send(original);
    SECTION("a rejection returns only the headers") {
        rig.finish_screening({Kind::reject, "scan: a virus"});
        CHECK_THAT(rig.report_text(0), ContainsSubstring("scan: a virus") && !ContainsSubstring("The text."));
    }
    SECTION("a deferral waits a minute") {
        rig.finish_screening({Kind::defer, "scan: busy"});
        CHECK(rig.only_row("Submission").cause == Cause::agent_deferred);
        rig.advance(59s);
        CHECK(rig.workers.screenings.empty());
        rig.advance(1s);
        CHECK(rig.workers.screenings.size() == 1);
    }
    SECTION("a replacement is stored, and is not screened again") {
        auto replacement = original.message;
        replacement.body = storage::small_body("Subject: Cleaned\r\n");
        rig.finish_screening({.replacement = replacement});
        rig.restart();
        CHECK(*rig.workers.deliveries.at(0).solution.message.body.text == "Subject: Cleaned\r\n");
    }
    SECTION("a removal stops the agent") {
        rig.command(original.message.id, {Verb::remove});
        CHECK(rig.workers.screenings[0].second.cancelled.stop_requested());
        rig.finish_screening({});
        CHECK(rig.rows("Removed").size() == 1);
        CHECK(rig.workers.history.empty());
    }
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("only a message that crashes the server again, alone, goes to Poison") {
    Rig rig(with_agents());
    rig.hops["out"] = replying(250);
    const Strings ids{rig.send(bob), rig.send(bob), rig.send(bob)};
    const auto begin_check_of = [&](const std::string& id) {
        REQUIRE(rig.workers.dry_runs.size() == 1);
        std::exchange(rig.workers.dry_runs, {}).front()();
        rig.settle();
        REQUIRE(rig.workers.screenings.size() == 1);
        CHECK(rig.workers.screenings[0].first == id);
    };
    rig.crash();
    CHECK(rig.engine->snapshot().suspects == ids);
    begin_check_of(ids[0]);
    rig.finish_screening({});
    begin_check_of(ids[1]);
    CHECK(rig.workers.history.empty());
    rig.crash();
    begin_check_of(ids[2]);
    rig.finish_screening({});
    CHECK(rig.attempt_times().size() == 2);

    rig.advance(100h);
    CHECK(rig.only_row("Poison").message.id == ids[1]);
    CHECK(rig.command(ids[1], {Verb::resume}) == 1);
    rig.finish_screening({});
    CHECK(rig.attempt_times().size() == 3);
    CHECK(rig.reports().empty());
    rig.crash();
    CHECK(rig.crash_watch->confirmed().empty());
}

TEST_CASE("a failed read lets no message escape the poison check or Poison") {
    Rig rig(with_agents());
    rig.send(bob);
    const auto crash_and_fail_to_read = [&] {
        rig.first_read_error = "I/O error";
        rig.crash();
        rig.fail_writes("");
    };
    crash_and_fail_to_read();
    REQUIRE(rig.workers.dry_runs.size() == 1);
    crash_and_fail_to_read();
    CHECK(rig.only_row("").queue == "Poison");
    CHECK(rig.workers.screenings.empty());
}

TEST_CASE("a damaged row or body goes to Poison and holds up nothing") {
    const auto [damage, reason] = GENERATE(table<std::string, std::string>({
        {"UPDATE body SET text = 'other' WHERE key = (SELECT min(key) FROM body)", "body is damaged"},
        {"DELETE FROM body WHERE key = (SELECT min(key) FROM body)", "body is missing"},
        {"UPDATE solution SET recipients = '[{' WHERE id = (SELECT min(id) FROM solution)",
         "recipients cannot be read"},
    }));
    Rig rig;
    const auto damaged = rig.send(bob);
    rig.send(bob);
    rig.advance(1s);
    Database(rig.folder.database(), Database::Access::write).execute(damage);
    rig.hops["out"] = replying(250);
    rig.restart();
    CHECK(rig.rows().size() == 1);
    CHECK_THAT(rig.only_row("Poison").last_error, ContainsSubstring(reason));
    rig.command(damaged, {Verb::resume});
    CHECK(rig.rows("Poison").size() == 1);
    CHECK(rig.command(damaged, {.verb = Verb::remove, .purge = true}) == 1);
    CHECK(rig.rows().empty());
}

}  // namespace
}  // namespace waypost::test
