#include "submission/pipeline.hpp"

#include "lib/model/message_headers.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {
namespace {

using namespace submission;

struct FakeFilter final : MessageFilter {
    FakeFilter(std::string label, Strings& log) : name(std::move(label)), calls(log) {}

    Async<Refusal> check_message(Solution& solution, std::vector<TrackingStep>& /*steps*/) override {
        calls.push_back(name);
        saw_date = MessageHeaders(solution.message).find("Date") != nullptr;
        if (discards) solution.recipients.clear();
        co_return refusal;
    }

    std::string name;
    Strings& calls;
    Refusal refusal;
    bool discards = false, saw_date = false;
};

// The real pipeline, with a body that is large enough for a file. All that it waits for is the test's.
struct PipelineRig final : ShadowCopier {
    void make(const Solution& solution, std::function<void(ShadowCopyResult)> done) override {
        calls.emplace_back("copy");
        done(copy_error.empty() ? ShadowCopyResult{.record = storage::CopyRecord{solution.message.id, "b"}}
                                : ShadowCopyResult{copy_error});
    }
    void was_refused(const std::string& /*id*/) override { calls.emplace_back("withdraw copy"); }

    void commit(SubmitRequest& mail, const std::function<void(std::string)>& done) {
        calls.emplace_back("commit");
        committed = std::move(mail.solution);
        done(commit_error);
    }

    // Gives the reply code.
    int submit(MailSource source) {
        SenderPolicyChecker limits(*settings, pipeline.rate_limiter());
        limits.add(policy, "[[user]]", "ann");
        SubmitRequest mail{source, settings, message_to({"bob@example.org"}),
                           std::make_shared<storage::BodyWriter>(folder), body_error};
        mail.body->write(headers + "\r\n");
        for (int line = 0; line < 5000; ++line) mail.body->write(std::string(70, 'x') + "\r\n");
        mail.limits = &limits;
        mail.authentication = &authentication;
        mail.milters = &milters;
        mail.after_checks = [this] { return late_refusal; };
        mail.client.emplace();
        auto result = net::start(context, pipeline.submit(mail));
        context.restart();
        context.run();
        const auto outcome = result.get();
        return outcome ? 250 : outcome.error().status.code;
    }

    std::ptrdiff_t body_files() {
        bodies.threads().stop();
        return std::distance(std::filesystem::directory_iterator(folder.bodies()), {});
    }

    asio::io_context context;  // outlives the threads that post to it
    Strings calls;
    FakeFilter authentication{"authenticate", calls}, milters{"milters", calls};
    SenderPolicy policy{.name = "ann", .senders = address_patterns({"ann@home.example"})};
    std::string headers = "From: ann@home.example\r\n", body_error, copy_error, commit_error;
    Refusal late_refusal;
    std::optional<Solution> committed;
    std::vector<EventKind> events;

    TemporaryFolder folder;
    storage::CrashWatch crash_watch{folder.slots()};
    Outages outages;
    storage::BodyFiles bodies{folder, crash_watch, outages};
    std::shared_ptr<Settings> settings =
        std::make_shared<Settings>(Settings{.hostname = "relay.example",
                                            .makes_copies = true,
                                            .requires_copy = true,
                                            .directory = std::make_shared<categorizer::Directory>()});
    Pipeline pipeline{[this] { return settings; },
                      bodies,
                      outages,
                      {std::bind_front(&PipelineRig::commit, this), [] { return false; },
                       [this](const Event& event) { events.push_back(event.kind); },
                       [this](const storage::ClientRecord&) { calls.emplace_back("record"); }, this}};
};

TEST_CASE("each source passes its own stages, in one order") {
    using enum MailSource;
    const auto [source, calls] = GENERATE(table<MailSource, Strings>({
        {stranger, {"authenticate", "milters", "copy", "commit", "record"}},
        {trusted_host, {"milters", "copy", "commit", "record"}},
        {login, {"authenticate", "milters", "copy", "commit", "record"}},
        {peer, {"copy", "commit", "record"}},
        {file, {"milters", "copy", "commit", "record"}},
        {api, {"milters", "copy", "commit", "record"}},
        {replay, {"copy", "commit", "record"}},
        {alert, {"copy", "commit"}},
        {replication, {"commit"}},
    }));
    PipelineRig rig;
    CHECK(rig.submit(source) == 250);
    CHECK(rig.calls == calls);
    CHECK(rig.body_files() == 1);
}

TEST_CASE("a stage that fails ends the pipeline, and leaves no file") {
    PipelineRig rig;
    const auto fails = [&](MailSource source, int code, const Strings& calls) {
        CHECK(rig.submit(source) == code);
        CHECK(rig.calls == calls);
        CHECK(rig.body_files() == 0);
    };
    const PolicyReply refusal{{550, "5.7.1", "No"}};
    SECTION("writing the body") {
        rig.body_error = "No space left on device";
        fails(MailSource::login, 452, {});
        CHECK(rig.outages.of(storage::body_files_outage));
    }
    SECTION("the From header, which only repair makes visible") {
        rig.headers = std::string(byte_order_mark) + "From: ceo@home.example\r\n";
        fails(MailSource::login, 553, {});
    }
    SECTION("the envelope's recipients") {
        rig.policy.recipients = RecipientScope::internal;
        fails(MailSource::api, 550, {});
    }
    SECTION("the size") {
        rig.policy.message_size = 1000;
        fails(MailSource::file, 552, {});
    }
    SECTION("authentication") {
        rig.authentication.refusal = refusal;
        fails(MailSource::stranger, 550, {"authenticate"});
    }
    SECTION("a milter") {
        rig.milters.refusal = refusal;
        fails(MailSource::login, 550, {"authenticate", "milters"});
    }
    SECTION("a milter that discards") {
        rig.milters.discards = true;
        fails(MailSource::api, 250, {"milters"});
        CHECK(rig.events.front() == EventKind::receive);
    }
    SECTION("the caller, after the checks") {
        rig.late_refusal = PolicyReply{{421, "4.3.2", "Stopping"}};
        fails(MailSource::api, 421, {"milters"});
    }
    SECTION("the shadow copy") {
        rig.copy_error = "no member took it";
        fails(MailSource::api, 451, {"milters", "copy"});
    }
}

TEST_CASE("a body that cannot be finished is refused") {
    PipelineRig rig;
    SubmitRequest mail{MailSource::replay, rig.settings, message_to({"bob@example.org"}),
                       std::make_shared<storage::BodyWriter>(rig.folder)};
    mail.body->append(std::string(2 * storage::largest_small_body, 'x'));
    remove(rig.folder.bodies());
    auto result = net::start(rig.context, rig.pipeline.submit(mail));
    rig.context.run();
    const auto outcome = result.get();
    REQUIRE_FALSE(outcome);
    CHECK(outcome.error().status.code == 452);
    CHECK(rig.calls.empty());
}

TEST_CASE("a commit that fails withdraws the copy, and is not recorded") {
    PipelineRig rig;
    rig.commit_error = "disk I/O error";
    CHECK(rig.submit(MailSource::trusted_host) == 451);
    CHECK(rig.calls == Strings{"milters", "copy", "commit", "withdraw copy"});
}

TEST_CASE("a file is taken without a shadow copy") {
    PipelineRig rig;
    rig.copy_error = "no member took it";
    CHECK(rig.submit(MailSource::file) == 250);
}

TEST_CASE("milters see the repaired message") {
    PipelineRig rig;
    rig.submit(MailSource::file);
    CHECK(rig.milters.saw_date);
}

TEST_CASE("one flood limit counts a sender's mail from every source") {
    PipelineRig rig;
    rig.policy.flood_rate = {2, 1h};
    for (const auto source : {MailSource::login, MailSource::file, MailSource::api}) {
        CHECK(rig.submit(source) == 250);
        CHECK(rig.committed->suspension.has_value() == (source == MailSource::api));
    }
}

TEST_CASE("a backlog of files is counted by when each was written, in any order") {
    FloodLimit limit;
    const auto is_flood = [&](Time sent) { return limit.is_exceeded("root", {2, 1min}, sent, noon); };
    CHECK_FALSE(is_flood(noon));
    for (auto sent = noon - 2min; sent > noon - 24h; sent -= 1min) REQUIRE_FALSE(is_flood(sent));
    CHECK_FALSE(is_flood(noon - 1s));
    CHECK(is_flood(noon));
    CHECK_FALSE(is_flood(noon - 48h));
    CHECK_FALSE(is_flood(noon - 48h - 10s));
    CHECK(is_flood(noon - 48h - 20s));
}

}  // namespace
}  // namespace waypost::test
