// Throws a seeded mixture of mail, replies, orders, reloads and restarts at the engine, and then does the accounts.
#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <random>

#include "engine_rig.hpp"

namespace waypost::test {
namespace {

using queues::Verb;

const Strings worked_queues{"Submission", "Unreachable", "local", "out", "mx/a.example", "mx/b.example"};

class RandomRun {
public:
    explicit RandomRun(unsigned seed) : random_(seed) { rig.hops.clear(); }

    void step() {
        const auto roll = below(100);
        if (roll < 18) return send();
        if (roll < 50) return answer_delivery();
        if (roll < 62) return answer_screening();
        if (roll < 76) return order_message();
        if (roll < 82) return order_queue();
        if (roll < 94) return rig.advance(pick<Duration>({1ms, 20ms, 20s, 10min, 3h}));
        if (roll < 96) return rig.reconfigure(some_settings());
        if (roll < 98) return rig.restart(pick<Duration>({1s, 60h}));
        rig.fail_writes("disk full");
        send();
        answer_delivery();
        rig.advance(1s);
        rig.fail_writes("");
    }

    // With nothing suspended and every hop answering, all mail must leave without further help.
    void drain() {
        rig.settle();
        for (const auto& queue : worked_queues)
            if (rig.queue(queue).suspension) rig.order_queue(queue, Verb::resume);
        for (const auto& row : rig.rows())
            if (row.status == QueueStatus::suspended) rig.order(row.message.id, {Verb::resume});
        for (const auto& queue : worked_queues) rig.hops[queue] = replying(250);
        for (int hour = 0; hour < 100; ++hour) {
            rig.advance(1h);
            while (!rig.workers.screenings.empty()) rig.finish_screening({});
        }
    }

    // How often each recipient has ended, less the times that it was restored.
    std::map<std::string, int> outcomes() const {
        std::map<std::string, int> ends;
        for (const auto& id : rig.accepted)
            for (const auto& recipient : recipients_.at(id)) ends[recipient] = 0;
        for (const auto& event : rig.events) {
            const bool ended = event.kind == EventKind::send || event.kind == EventKind::deliver ||
                               event.kind == EventKind::fail || event.kind == EventKind::remove;
            const bool restored = event.detail.starts_with("restored");
            if (!recipients_.contains(event.id) || ended == restored) continue;
            for (const auto& recipient : event.recipients) ends[recipient] += ended ? 1 : -1;
        }
        return ends;
    }

    Rig rig;

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }

    template <class T>
    T pick(const std::vector<T>& choices) {
        return choices[below(choices.size())];
    }

    // Left to chance, so that calls also land between a request to storage and its answer.
    void run_a_little() {
        if (below(2) == 0) rig.store->pump();
        rig.engine->run();
    }

    queues::Settings some_settings() {
        auto settings = usual_settings();
        auto& connectors = settings.categorizer.table.connectors;
        const RetryPolicy retry{.expiry = pick<Duration>({5h, 48h})};
        connectors = {connector("out", pick<std::string>({"*", "a.example"}), DeliveryType::smart_host, retry)};
        if (below(2) == 0) connectors.push_back(connector("mx", "*", DeliveryType::dns));
        settings.has_agents = below(2) == 0;
        settings.delivered.time = pick<Duration>({0h, 2h});
        settings.removed.size = pick<std::uint64_t>({500, 1_MB});
        return settings;
    }

    void send() {
        Strings to(1 + below(3));
        for (auto& each : to) each = fmt::format("r{}@{}.example", ++serial_, pick<std::string>({"a", "b", "home"}));
        auto message = message_to(to, pick<std::string>({"192.0.2.1", "192.0.2.2"}));
        recipients_[message.message.id] = to;
        rig.offer(std::move(message));
        run_a_little();
    }

    void answer_delivery() {
        auto& open = rig.workers.deliveries;
        if (open.empty()) return;
        std::swap(open.front(), open[below(open.size())]);
        const Attempt attempt = std::move(open.front());
        open.pop_front();
        if (below(2) == 0) attempt.delivery.on_connected();
        auto result = refusing_connections()(attempt.solution);
        result.in_transaction = below(2) == 0;
        if (below(3) != 0) result.failure.clear();
        for (auto& verdict : result.verdicts)
            if (result.failure.empty() || below(4) == 0)
                verdict = replying(pick<int>({250, 250, 451, 550}))(attempt.solution).verdicts[0];
        attempt.delivery.done(std::move(result));
        run_a_little();
    }

    void answer_screening() {
        using enum categorizer::Verdict::Kind;
        if (rig.workers.screenings.empty()) return;
        rig.finish_screening({pick(std::vector{pass, pass, pass, reject, defer, damaged}), "scan"});
    }

    void order_message() {
        if (rig.accepted.empty()) return;
        const auto verb = pick<Verb>(
            {Verb::suspend, Verb::resume, Verb::retry, Verb::resubmit, Verb::remove, Verb::restore, Verb::redirect});
        const auto id = rig.accepted.rbegin()[static_cast<int>(below(std::min<std::size_t>(8, rig.accepted.size())))];
        rig.engine->control().command_messages({{id}}, {.verb = verb, .ndr = below(2) == 0, .connector = "out"},
                                               [](auto) {});
        run_a_little();
    }

    void order_queue() {
        const auto verb = pick<Verb>({Verb::suspend, Verb::resume, Verb::resume, Verb::retry, Verb::resubmit});
        rig.engine->control().command_queue(pick(worked_queues), {verb}, [](auto) {});
        run_a_little();
    }

    std::mt19937 random_;
    std::map<std::string, Strings> recipients_;
    int serial_ = 0;
};

TEST_CASE("whatever happens, each accepted recipient ends exactly once and nothing is left over") {
    const auto seed = GENERATE(range(1U, 7U));
    CAPTURE(seed);
    RandomRun run(seed);
    for (int step = 1; step <= 600; ++step) {
        run.step();
        if (step % 50 == 0) REQUIRE_THAT(run.rig.discrepancies(), Catch::Equals(""));
    }
    run.drain();

    const auto outcomes = run.outcomes();
    CHECK(outcomes.size() > 100);
    Strings wrong;
    for (const auto& [recipient, count] : outcomes)
        if (count != 1) wrong.push_back(fmt::format("{} ended {} times", recipient, count));
    CAPTURE(wrong);
    CHECK(wrong.empty());
    CHECK(run.rig.rows().empty());
    CHECK_THAT(run.rig.discrepancies(), Catch::Equals(""));
    CHECK(std::ranges::all_of(run.rig.accepted,
                              [&](auto& id) { return run.rig.engine->ledger().in_memory(id).empty(); }));
}

}  // namespace
}  // namespace waypost::test
