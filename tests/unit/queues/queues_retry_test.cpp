// What the engine does by itself: retries, notices, expiry and scheduling.
#include "tests/unit/catch.hpp"
#include "tests/unit/queues/engine_rig.hpp"

namespace waypost::test {
namespace {

using queues::Verb;
using Seconds = std::vector<std::int64_t>;

queues::Settings with_retry(const RetryPolicy& retry) {
    auto settings = default_settings();
    settings.categorizer.table.connectors = {connector("out", "*", DeliveryType::smart_host, retry)};
    return settings;
}

TEST_CASE("a message is split by next hop, delivered, and leaves nothing behind") {
    Rig rig;
    const auto id = rig.send(Strings{"bob@far.example", "cy@home.example", "di@far.example"});
    CHECK(rig.accepted == Strings{id});
    CHECK(rig.attempt_times("local") == Seconds{0});
    CHECK(addresses_of(rig.only_row("out").recipients) == Strings{"bob@far.example", "di@far.example"});
    rig.finish_delivery(replying(250));
    CHECK(rig.rows().empty());
    CHECK(rig.discrepancies().empty());
    CHECK(queues::EngineInspector::cache_of(*rig.engine).in_memory(id).empty());
    CHECK(rig.reports().empty());
}

TEST_CASE("the move out of Submission is written only for mail that stays, and a crash before that loses nothing") {
    Rig rig;
    std::size_t saved = 0;
    rig.store->on_commit_asked = [&](const storage::ChangeSet& changes) { saved += changes.saved.size(); };
    rig.send(bob);
    rig.advance(20ms);
    rig.send(bob);
    rig.finish_delivery(replying(250));
    rig.advance(20ms);
    CHECK(saved == 0);
    rig.advance(20ms);
    CHECK(saved == 1);
    CHECK(rig.discrepancies().empty());

    rig.send(bob);
    rig.crash();
    rig.settle();
    CHECK(rig.rows("out").size() == 2);
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a delivery is stored at once, or in a steady stream with the next new message") {
    Rig rig;
    std::size_t dropped = 0;
    rig.store->on_commit_asked = [&](const storage::ChangeSet& changes) { dropped += changes.dropped.size(); };
    const auto relay = [&] {
        rig.send(bob);
        rig.finish_delivery(replying(250));
    };
    relay();
    CHECK(dropped == 1);
    for (int sent = 1; sent < 20; ++sent) relay();
    CHECK(dropped == 19);
    rig.advance(3ms);
    CHECK(dropped == 20);
    relay();
    CHECK(dropped == 21);
}

TEST_CASE("a dead hop gets glitch retries, then the ladder, one delay notice, and an NDR after two days") {
    Rig rig;
    rig.hops["out"] = refusing_connections();
    rig.send(bob);
    rig.advance(3h);
    CHECK(rig.attempt_times() == Seconds{0, 15, 30, 45, 60, 360, 960, 2760, 6360, 9960});
    CHECK(rig.queue("out").failures == 10);
    CHECK(rig.only_row("out").retry_count == 10);

    rig.advance(45h - 1s);
    CHECK(rig.reports() == Strings{delay_notice});
    rig.advance(1s);
    CHECK(rig.reports() == Strings{delay_notice, ndr});
    CHECK(rig.attempt_times("local") == Seconds{4h / 1s, 48h / 1s});
    CHECK_THAT(rig.report_text(1),
               ContainsSubstring("Status: 4.4.7") && ContainsSubstring("refused") && ContainsSubstring("The text."));
    CHECK(rig.only_row("Removed").cause == Cause::failed);
    CHECK_FALSE(rig.queue("out").waiting());
}

TEST_CASE("a store retries at a flat interval") {
    Rig rig;
    rig.hops["local"] = refusing_connections();
    rig.send(Strings{"cy@home.example"});
    rig.advance(16min);
    CHECK(rig.attempt_times("local") == Seconds{0, 300, 600, 900});
}

TEST_CASE("a round of parallel failures counts once, and then one message probes") {
    Rig rig;
    for (int i = 0; i < 10; ++i) rig.send(bob);
    REQUIRE(rig.workers.deliveries.size() == 4);
    rig.hops["out"] = refusing_connections();
    rig.advance(16s);
    CHECK(rig.attempt_times() == Seconds{0, 0, 0, 0, 15});
    CHECK(rig.queue("out").failures == 2);

    rig.hops["out"] = replying(250);
    rig.advance(15s);
    CHECK(rig.rows().empty());
    CHECK(rig.queue("out").failures == 0);
}

TEST_CASE("a host that greets and then fails every message makes its queue back off") {
    Rig rig;
    for (int i = 0; i < 30; ++i) rig.send(bob);
    for (int i = 0; i < 100 && !rig.workers.deliveries.empty(); ++i) {
        rig.workers.deliveries.front().delivery.on_connected();
        rig.settle();
        rig.finish_delivery(refusing_connections());
    }
    CHECK(rig.queue("out").waiting());
    CHECK(rig.attempt_times().size() <= 8);
}

TEST_CASE("concurrency grows with success, up to the connector's limit") {
    Rig rig;
    for (int i = 0; i < 80; ++i) rig.send(bob);
    for (int i = 0; i < 30; ++i) rig.finish_delivery(replying(250));
    CHECK(rig.workers.deliveries.size() == Transport{}.max_connections);
}

TEST_CASE("concurrency falls while a host rate-limits, and grows again afterwards") {
    Rig rig;
    for (int i = 0; i < 120; ++i) rig.send(bob);
    for (int i = 0; i < 30; ++i) rig.finish_delivery(replying(250));
    for (int i = 0; i < 30; ++i)
        rig.finish_delivery([](const Solution& solution) {
            auto result = replying(451)(solution);
            result.verdicts.front() = RecipientVerdict{{{451, "4.7.0", "rate limited"}}};
            return result;
        });
    CHECK(rig.workers.deliveries.size() == 1);
    for (int i = 0; i < 30; ++i) rig.finish_delivery(replying(250));
    CHECK(rig.workers.deliveries.size() == Transport{}.max_connections);
}

TEST_CASE("a host that has refused one more connection is not asked for it again at once") {
    Rig rig;
    for (int i = 0; i < 40; ++i) rig.send(bob);
    rig.finish_delivery(refusing_connections());
    for (int i = 0; i < 10; ++i) rig.finish_delivery(replying(250));
    CHECK(rig.workers.deliveries.size() == 3);
    rig.advance(3s);
    rig.finish_delivery(replying(250));
    CHECK(rig.workers.deliveries.size() == 4);
}

TEST_CASE("a deferred message backs off alone while its queue keeps delivering") {
    Rig rig;
    const auto slow = rig.send(bob);
    rig.hops["out"] = [&](const Solution& solution) {
        return replying(solution.message.id == slow ? 451 : 250)(solution);
    };
    rig.advance(10s);
    rig.send(bob);
    rig.advance(8min);
    CHECK(rig.attempt_times() == Seconds{0, 10, 60, 180, 420});
    CHECK(rig.queue("out").failures == 0);
    CHECK(rig.only_row("out").status == QueueStatus::retry);
    CHECK(rig.only_row("out").cause == Cause::remote_deferred);
}

TEST_CASE("each recipient has its own outcome") {
    Rig rig;
    rig.send(Strings{"yes@far.example", "later@far.example", "no@far.example"});
    rig.finish_delivery([](const Solution& solution) {
        auto result = replying(250)(solution);
        result.verdicts[1] = replying(450)(solution).verdicts[1];
        result.verdicts[2] = replying(550)(solution).verdicts[2];
        return result;
    });
    CHECK(addresses_of(rig.only_row("out").recipients) == Strings{"later@far.example"});
    CHECK(addresses_of(rig.only_row("Removed").recipients) == Strings{"no@far.example"});
    CHECK_THAT(rig.report_text(0), ContainsSubstring("no@far.example") &&
                                       ContainsSubstring("Remote-MTA: dns; mx.example") &&
                                       !ContainsSubstring("later@") && !ContainsSubstring("yes@"));
}

TEST_CASE("a message that breaks the connection is not the next probe") {
    Rig rig;
    rig.command_queue("out", Verb::suspend);
    const auto breaker = rig.send(bob);
    rig.advance(1s);
    rig.send(bob);
    rig.hops["out"] = refusing_connections();
    rig.command_queue("out", Verb::resume);
    rig.hops["out"] = [&](const Solution& solution) {
        auto result = (solution.message.id == breaker ? refusing_connections() : replying(250))(solution);
        result.in_transaction = true;
        return result;
    };
    rig.advance(31s);
    CHECK(rig.only_row("out").message.id == breaker);
}

TEST_CASE("a delivery that a shutdown interrupts does not count as a failure") {
    Rig rig;
    rig.send(Strings{"yes@far.example", "bob@far.example"});
    rig.engine->stop();
    rig.finish_delivery([](const Solution& solution) {
        auto result = replying(250)(solution);
        result.verdicts[1].reset();
        result.interrupted = true;
        return result;
    });
    const auto left = rig.only_row("out");
    CHECK(addresses_of(left.recipients) == bob);
    CHECK(left.status == QueueStatus::ready);
    CHECK(left.retry_count == 0);
    CHECK(left.recipients[0].last == Outcome{});
    CHECK(rig.engine->idle());
}

TEST_CASE("NOTIFY decides which reports are sent") {
    const auto [notify, code, hop_offers_dsn, expected] = GENERATE(table<std::string, int, bool, Strings>({
        {"NEVER", 550, false, {}},
        {"FAILURE", 550, false, {ndr}},
        {"FAILURE", 451, false, {ndr}},
        {"DELAY", 451, false, {delay_notice}},
        {"SUCCESS", 250, false, {"Relayed: Hello"}},
        {"SUCCESS", 250, true, {}},
    }));
    CAPTURE(notify, code, hop_offers_dsn);
    Rig rig(with_retry({.delay_notice = 5min, .expiry = 10min}));
    rig.hops["out"] = [&](const Solution& solution) {
        auto result = replying(code)(solution);
        result.verdicts[0]->hop_offers_dsn = hop_offers_dsn;
        return result;
    };
    auto message = message_to(bob);
    message.recipients[0].notify = Notify::parse(notify).value();
    rig.send(message);
    rig.advance(11min);
    CHECK(rig.reports() == expected);
}

TEST_CASE("a bounce is never bounced, and the operator gets one copy") {
    auto settings = default_settings();
    settings.ndr_copy = address("olga@home.example");
    Rig rig(settings);
    rig.hops["out"] = rig.hops["local"] = replying(550);
    rig.send(bob);
    REQUIRE(rig.reports() == Strings{ndr});
    const auto& report = rig.workers.history.back().solution;
    CHECK(report.message.sender.is_null());
    CHECK(addresses_of(report.recipients) == Strings{"ann@home.example", "olga@home.example"});
}

TEST_CASE("mail expires on time while its queue waits, with no notice at or beyond the expiry") {
    Rig rig(with_retry({.glitch_count = 0, .intervals = {10h}, .delay_notice = 1h, .expiry = 1h}));
    rig.hops["out"] = refusing_connections();
    rig.send(bob);
    rig.advance(10min);
    rig.send(bob);
    rig.advance(2h);
    CHECK(rig.attempt_times() == Seconds{0});
    CHECK(rig.attempt_times("local") == Seconds{3600, 4200});
    CHECK(rig.reports() == Strings{ndr, ndr});
    CHECK_THAT(rig.report_text(1), ContainsSubstring("refused"));
}

TEST_CASE("a changed expiry applies to queued mail") {
    const auto expiry = GENERATE(as<Duration>(), 2h, 72h);
    const bool by_restart = GENERATE(false, true);
    Rig rig;
    rig.hops["out"] = refusing_connections();
    rig.send(bob);
    rig.advance(1h);
    const auto next = with_retry({.delay_notice = 100h, .expiry = expiry});
    if (by_restart) {
        rig.settings = next;
        rig.settings.fingerprint = "second";
        rig.restart();
    } else {
        rig.reconfigure(next);
    }
    rig.advance(80h);
    CHECK(rig.attempt_times("local") == Seconds{expiry / 1s});
}

TEST_CASE("overdue mail that could not be tried gets one attempt before it expires") {
    const std::string obstacle = GENERATE("downtime", "clock jump", "queue", "message");
    const bool hop_recovered = GENERATE(true, false);
    CAPTURE(obstacle, hop_recovered);
    Rig rig;
    rig.advance(1min);
    const auto id = rig.send(bob);
    rig.finish_delivery(refusing_connections());
    if (obstacle == "downtime") {
        rig.restart(100h);
    } else if (obstacle == "clock jump") {
        rig.now += 100h;
        rig.engine->clock_jumped();
    } else {
        const auto command = [&](Verb verb) {
            return obstacle == "queue" ? rig.command_queue("out", verb) : rig.command(id, {verb});
        };
        command(Verb::suspend);
        rig.advance(100h);
        command(Verb::resume);
    }
    rig.advance(20s);
    REQUIRE(rig.workers.deliveries.size() == 1);
    CHECK(rig.reports().empty());
    rig.finish_delivery(hop_recovered ? replying(250) : refusing_connections());
    CHECK(rig.reports() == (hop_recovered ? Strings{} : Strings{ndr}));
    CHECK(rig.rows("out").empty());
}

TEST_CASE("one failed attempt after a start ends the grace of the whole queue") {
    Rig rig;
    rig.hops["out"] = refusing_connections();
    for (int i = 0; i < 10; ++i) rig.send(bob);
    rig.hops.erase("out");
    rig.restart(100h);
    CHECK(rig.reports().empty());
    rig.finish_delivery(refusing_connections());
    CHECK(rig.reports() == Strings(10, ndr));
}

TEST_CASE("a clock that is set back does not lengthen a wait") {
    Rig rig;
    const auto reply = GENERATE(replying(451), refusing_connections());
    rig.send(bob);
    rig.finish_delivery(reply);
    rig.now -= 24h;
    rig.engine->clock_jumped();
    rig.settle();
    CHECK(rig.workers.deliveries.size() == 1);
}

TEST_CASE("a clock that is set back during downtime or after a failed read does not lengthen a wait") {
    Rig rig;
    rig.send(bob);
    rig.finish_delivery(replying(451));
    const bool while_stopped = GENERATE(true, false);
    CAPTURE(while_stopped);
    if (while_stopped) {
        rig.restart(-70h);
        rig.advance(1h);
    } else {
        rig.store->next_read_error = "I/O error";
        rig.advance(1min);
        rig.fail_writes("");
        rig.now -= 70h;
        rig.engine->clock_jumped();
        rig.settle();
        rig.finish_delivery(replying(451));
        rig.advance(1h);
    }
    CHECK(rig.workers.deliveries.size() == 1);
}

TEST_CASE("an attempt from before the clock was set back does not count as overdue mail's last attempt") {
    Rig rig;
    const auto id = rig.send(bob);
    rig.command(id, {Verb::suspend});
    rig.now += 200h;
    rig.finish_delivery(GENERATE(replying(451), refusing_connections()));
    rig.now -= 100h;
    rig.engine->clock_jumped();
    rig.settle();
    rig.command(id, {Verb::resume});
    CHECK(rig.attempt_times().size() == 2);
    CHECK(rig.reports().empty());
}

TEST_CASE("a step of the clock that is too small to notice does not put overdue mail in a loop") {
    Rig rig;
    const auto id = rig.send(bob);
    rig.command(id, {Verb::suspend});
    rig.finish_delivery(replying(451));
    rig.advance(100h);
    rig.command(id, {Verb::resume});
    rig.now -= 20s;
    rig.hops["out"] = replying(451);
    rig.advance(1s);
    CHECK(rig.attempt_times().size() <= 3);
}

TEST_CASE("mail that was found due just before a reload gets the new expiry") {
    Rig rig;
    rig.hops["out"] = replying(451);
    rig.send(bob);
    rig.advance(48h - 1ms);
    rig.now += 1ms;
    rig.engine->run();
    auto settings = default_settings();
    settings.categorizer.table.connectors = {connector("out", "other.example"),
                                             connector("slow", "*", DeliveryType::smart_host, {.expiry = 100h})};
    rig.reconfigure(settings);
    CHECK(rig.only_row("").queue == "slow");
}

TEST_CASE("a backlog stays on disk, and drains with a bounded part of it in memory") {
    constexpr std::size_t backlog = 2500;
    Rig rig;
    const auto in_memory = [&] {
        return std::ranges::count_if(rig.accepted, [&](auto& id) {
            return !queues::EngineInspector::cache_of(*rig.engine).in_memory(id).empty();
        });
    };
    for (std::size_t i = 0; i < backlog; ++i) rig.offer(message_to(bob));
    rig.advance(1s);
    CHECK(in_memory() <= 1024);
    rig.hops["out"] = refusing_connections();
    rig.advance(1s);
    CHECK(in_memory() == 0);

    std::multiset<std::string> delivered;
    std::ptrdiff_t most = 0;
    rig.hops["out"] = [&](const Solution& solution) {
        delivered.insert(solution.message.id);
        if (delivered.size() % 250 == 0) most = std::max(most, in_memory());
        return replying(250)(solution);
    };
    rig.restart();
    CHECK(most <= 1024);
    CHECK(std::ranges::equal(delivered, rig.accepted));
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a backlog is shared out between its sources") {
    Rig rig;
    rig.command_queue("out", Verb::suspend);
    for (int i = 0; i < 300; ++i) rig.offer(message_to(bob, "192.0.2.1"));
    rig.advance(1s);
    const auto single = rig.send(message_to(bob, "192.0.2.2"));
    rig.command_queue("out", Verb::resume);
    CHECK(std::ranges::any_of(rig.workers.deliveries, [&](auto& each) { return each.solution.message.id == single; }));
}

TEST_CASE("an unresponsive destination holds up no other") {
    auto settings = default_settings();
    settings.categorizer.table.connectors = {connector("mx", "*", DeliveryType::dns)};
    Rig rig(settings);
    rig.hops["mx/quick.example"] = replying(250);
    for (int i = 0; i < 50; ++i) rig.offer(message_to(bob));
    rig.send(Strings{"cy@quick.example"});
    CHECK(rig.attempt_times("mx/quick.example") == Seconds{0});
    rig.advance(3min);
    CHECK_FALSE(queues::EngineInspector::cache_of(*rig.engine).queues().contains("mx/quick.example"));
    CHECK(rig.queue("mx/far.example").totals.count == 50);
}

TEST_CASE("while commits fail, mail is refused, results are kept and no delivery starts") {
    Rig rig;
    for (int i = 0; i < 6; ++i) rig.send(bob);
    rig.fail_writes("disk full");
    const auto late = rig.send(bob);
    CHECK(rig.refused == Strings{late});
    CHECK_THROWS_WITH(rig.command_queue("out", Verb::suspend), "disk full");
    rig.hops["out"] = replying(250);
    rig.advance(1h);
    CHECK(rig.attempt_times().size() == 4);

    rig.fail_writes("");
    CHECK(rig.attempt_times().size() == 6);
    CHECK(rig.rows().empty());
    CHECK(rig.discrepancies().empty());
}

TEST_CASE("a failed read is tried again when storage has recovered") {
    Rig rig;
    rig.send(bob);
    rig.finish_delivery(refusing_connections());
    rig.store->next_read_error = "I/O error";
    rig.advance(5h);
    CHECK(rig.attempt_times().size() == 1);
    rig.fail_writes("");
    rig.advance(5s);
    CHECK(rig.attempt_times().size() == 2);
}

TEST_CASE("a crash loses neither a message nor the report of its failure") {
    Rig rig;
    rig.hops.clear();
    rig.send(bob);
    const bool stored = GENERATE(false, true);
    if (!stored) rig.fail_writes("disk full");
    rig.finish_delivery(replying(550));
    rig.crash();
    REQUIRE(rig.workers.deliveries.size() == 1);
    CHECK(rig.workers.deliveries[0].solution.message.subject == (stored ? ndr : "Hello"));
    CHECK(rig.discrepancies().empty());
}

}  // namespace
}  // namespace waypost::test
