#include <fcntl.h>

#include <future>

#include "storage/queue/body_file_reaper.hpp"
#include "storage/queue/crash_watch.hpp"
#include "storage/queue/group_commit.hpp"
#include "storage/queue/reader.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {
namespace {

using namespace storage;

const Strings bob{"bob@far.example"};

std::vector<Path> commit(QueueDatabase& database, const std::vector<Solution>& accepted,
                         const ChangeSet& changes = {}) {
    database.begin();
    for (const auto& solution : accepted) database.add(solution);
    database.apply(changes);
    return database.commit();
}

Strings subjects(const LoadResult& loaded) {
    Strings all;
    for (const auto& found : loaded.found) all.push_back(found.solution.message.subject);
    return all;
}

Body large_body(const DataFolder& folder, const std::string& text) {
    BodyWriter writer(folder);
    for (std::size_t at = 0; at < text.size(); at += 100_KB) {
        writer.append(text.substr(at, 100_KB));
        if (writer.wants_spill()) writer.spill();
    }
    return writer.finish();
}

std::string read_all(const DataFolder& folder, const Message& message) {
    MessageReader reader(folder, message);
    for (std::string text;;) {
        const auto piece = reader.next();
        if (!piece) return piece.error().damaged ? "damaged" : "unreadable";
        if (piece->empty()) return text;
        text += *piece;
    }
}

auto fields_of(const Message& m) {
    return std::tuple(m.id, m.sender, m.received, m.priority, m.source, m.listener, m.client_ip, m.user, m.trusted,
                      m.eight_bit, m.utf8, m.dsn_return, m.envelope_id, m.subject, m.message_id, m.added_headers,
                      m.replaced, m.body.key, m.body.size, m.body.checksum, m.body.in_file, *m.body.text);
}

auto fields_of(const Solution& s) {
    const auto held = s.suspension.value();
    return std::tuple(s.part, s.queue, s.status, s.turn, held.by, held.at, held.reason, s.redirect, s.screened, s.cause,
                      s.last_error, s.retry_count, s.deferrals, s.last_attempt, s.next_retry, s.queued, s.revived,
                      s.expires, s.delay_noticed, s.due, s.connector, s.categorized);
}

auto fields_of(const Recipient& r) {
    return std::tuple(r.address, r.original, r.notify, r.mailbox, r.last, r.directory, r.diverted);
}

TEST_CASE("every field of a solution survives storage") {
    const auto flag = GENERATE(range(0, 6));  // one at a time, so that two cannot change places unseen
    const Solution solution{.message = {"ID", address("\"a b\"@bücher.example"), noon, Priority::high, Source::dsn,
                                        "smtp", "::1", "ann", flag == 0, flag == 1, flag == 2, DsnReturn::headers, "e1",
                                        "Grüße", "<m@x>", "A: b\r\n", 2, small_body(std::string("a\0\xff\r\n", 5))},
                            .part = 7,
                            .recipients = {{address("é@x"),
                                            "rfc822;o@x",
                                            Notify::parse("NEVER").value(),
                                            "box@x",
                                            {{450, "4.2.0", "\"later\""}, "mx:25"},
                                            "ad",
                                            true},
                                           {address("b@x")}},
                            .queue = "out",
                            .status = QueueStatus::suspended,
                            .turn = noon + 1s,
                            .suspension = Suspension{"olga", noon + 2s, "why not"},
                            .redirect = "spare",
                            .connector = "chosen",
                            .screened = flag == 3,
                            .categorized = flag == 5,
                            .cause = Cause::tls_failed,
                            .last_error = "error",
                            .retry_count = 3,
                            .deferrals = 2,
                            .last_attempt = noon + 3s,
                            .next_retry = noon + 4s,
                            .queued = noon + 5s,
                            .revived = noon + 6s,
                            .expires = noon + 7s,
                            .delay_noticed = flag == 4};
    const TemporaryFolder folder;
    {
        QueueDatabase database(folder);
        commit(database, {solution});
    }
    const auto found = QueueDatabase(folder).load({MessagesById{{"ID"}}}).found.at(0);
    CHECK(found.damage.empty());
    CHECK(fields_of(found.solution) == fields_of(solution));
    CHECK(fields_of(found.solution.message) == fields_of(solution.message));
    for (std::size_t i = 0; i < 2; ++i)
        CHECK(fields_of(found.solution.recipients.at(i)) == fields_of(solution.recipients[i]));
}

TEST_CASE("a large body streams to a file, and damage to it shows before its end") {
    const TemporaryFolder folder;
    const auto text = "A: b\r\n\r\n" + std::string(700_KB, 'x');
    const Message message{.added_headers = "Top: 1\r\n", .body = large_body(folder, text)};
    const auto path = file_of(folder, message.body.key);
    CHECK(*message.body.text == "A: b\r\n\r\n");
    REQUIRE((read_all(folder, message) == "Top: 1\r\n" + text));
    const std::string damage = GENERATE("changed", "shorter", "longer", "missing");
    CAPTURE(damage);
    if (damage == "changed") {
        File(path, O_WRONLY).write("B");
    }
    if (damage == "shorter") {
        resize_file(path, 600_KB);
    }
    if (damage == "longer") {
        resize_file(path, 800_KB);
    }
    if (damage == "missing") {
        remove(path);
    }
    CHECK((read_all(folder, message) == "damaged"));
}

TEST_CASE("an unfinished body leaves no file") {
    const TemporaryFolder folder;
    {
        BodyWriter writer(folder);
        writer.append(std::string(300_KB, 'x'));
        writer.spill();
        CHECK_FALSE(is_empty(folder.bodies()));
    }
    CHECK(is_empty(folder.bodies()));
}

TEST_CASE("a body goes with its last solution, and only old files without a row are orphans") {
    const TemporaryFolder folder;
    QueueDatabase database(folder);
    const std::string text(300_KB, 'x');
    auto first = message_to(bob);
    first.message.body = large_body(folder, text);
    auto second = first;
    second.part = 1;
    commit(database, {first, second});

    const auto used = first.message.body.key, orphan = large_body(folder, text).key;
    const auto arriving = large_body(folder, text).key;
    BodyFileReaper(folder).remove_orphans(arriving);
    CHECK(exists(file_of(folder, used)));
    CHECK_FALSE(exists(file_of(folder, orphan)));
    CHECK(exists(file_of(folder, arriving)));

    CHECK(commit(database, {}, {.dropped = {first.key()}, .released = {{first.message.id, used}}}).empty());
    CHECK(commit(database, {}, {.dropped = {second.key()}, .released = {{first.message.id, used}}}) ==
          std::vector{file_of(folder, used)});
}

TEST_CASE("a backlog is loaded by the weights of its priorities, however many sources each has") {
    const TemporaryFolder folder;
    QueueDatabase database(folder);
    std::vector<Solution> all;
    for (int i = 0; i < 200; ++i) {
        Solution& solution = all.emplace_back(message_to(bob, std::to_string(i < 100 ? 0 : i % 5)));
        solution.message.priority = i < 100 ? Priority::high : Priority::low;
        solution.message.subject = name_of(solution.message.priority);
    }
    commit(database, all);
    const auto loaded = subjects(database.load({ReadyIn{"Submission"}, 50}));
    CHECK(std::ranges::count(loaded, "high") == 40);
    CHECK(std::ranges::count(loaded, "low") == 10);
}

TEST_CASE("the space of mail that has left comes back, and the rest stays whole") {
    const std::size_t count = GENERATE(120, 400);  // page by page, and by a copy
    const TemporaryFolder folder;
    QueueDatabase database(folder);
    std::vector<Solution> all(count);
    for (auto& solution : all) {
        solution = message_to(bob);
        solution.message.body = small_body(std::string(200_KB, 'x'));
    }
    commit(database, all);
    ChangeSet changes;
    for (const auto& solution : std::span(all).first(count - 1)) {
        changes.dropped.push_back(solution.key());
        changes.released.push_back({solution.message.id, solution.message.body.key});
    }
    database.begin();
    database.apply(changes);
    database.commit();
    while (database.shrink()) {
    }
    CHECK(file_size(folder.database()) < 17_MB);
    const auto left = database.load({ReadyIn{"Submission"}});
    REQUIRE(left.found.size() == 1);
    CHECK(left.found.front().damage.empty());
}

TEST_CASE("solutions are loaded in slices") {
    const TemporaryFolder folder;
    QueueDatabase database(folder);
    std::vector<Solution> all;
    for (const std::string name : {"a1", "a2", "a3", "b1", "c1", "c2"}) {
        Solution& solution = all.emplace_back(message_to(bob, name.substr(0, 1)));
        solution.message.subject = name;
        solution.turn = solution.due = noon + all.size() * 1s;
    }
    all.back().status = QueueStatus::retry;
    commit(database, all);

    SECTION("ready ones in turn from each lane") {
        CHECK(subjects(database.load({ReadyIn{"Submission"}})) == Strings{"a1", "b1", "c1", "a2", "a3"});
        const auto first = database.load({ReadyIn{"Submission"}, 2});
        CHECK(subjects(first) == Strings{"a1", "b1"});
        CHECK(first.more);
        CHECK(subjects(database.load({ReadyIn{"Submission", first.last_lane, {all[0].key(), all[3].key()}}, 2})) ==
              Strings{"c1", "a2"});
    }
    SECTION("due ones, with the time of the next") {
        const auto due = database.load({DueBy{noon + 3s, {all[1].key()}}});
        CHECK(subjects(due) == Strings{"a1", "a3"});
        CHECK(due.next_due == noon + 4s);
    }
    SECTION("queue by queue, going on where a slice has ended") {
        const auto first = database.load({InQueues{{"none", "Submission", "other"}}, 4});
        CHECK(subjects(first) == Strings{"a1", "a2", "a3", "b1"});
        CHECK(first.ids_done == 1);
        const auto rest = database.load({InQueues{{"Submission", "Submission"}, first.last_key}, 3});
        CHECK(subjects(rest) == Strings{"c1", "c2", "a1"});
        CHECK(rest.ids_done == 1);
        CHECK(subjects(database.load({InQueues{.queues = {"Submission"}, .only_held = true}})) == Strings{"c2"});
    }
    SECTION("by key") {
        CHECK(subjects(database.load({InQueues{.after = all[3].key()}})) == Strings{"c1", "c2"});
        CHECK(database.load({MessagesById{{"none", all[0].message.id, all[1].message.id}}, 1}).ids_done == 2);
    }
}

TEST_CASE("a database of a newer format is refused untouched") {
    const TemporaryFolder folder;
    Database(folder.database(), Database::Access::write).execute("PRAGMA user_version = 999");
    const auto before = read_file(folder.database());
    CHECK_THROWS_WITH(QueueDatabase(folder), ContainsSubstring("newer Waypost"));
    CHECK((read_file(folder.database()) == before));
}

TEST_CASE("mail in a database of format 1 can be read as it is, and stays whole when it is migrated") {
    const auto [queue, former_queue, categorized] = GENERATE(table<std::string, std::string, bool>({
        {"out", "", true},
        {"Submission", "", false},
        {"Poison", "", false},
        {"Removed", "out", true},
        {"Removed", "Submission", false},
    }));
    CAPTURE(queue, former_queue);
    const TemporaryFolder folder;
    std::ignore = QueueDatabase(folder);  // which must be older than any body file
    const auto text = "A: b\r\n\r\n" + std::string(GENERATE(1_KB, 300_KB), 'x');
    auto solution = message_to(bob);
    solution.message.body = large_body(folder, text);
    solution.queue = queue;
    solution.former_queue = former_queue;
    solution.suspension = Suspension{"olga", noon, "why not"};
    {
        QueueDatabase database(folder);
        commit(database, {solution});
    }
    Database(folder.database(), Database::Access::write)
        .execute(
            "DROP TABLE copy; DROP TABLE transfer;"
            "ALTER TABLE solution DROP COLUMN replaced; ALTER TABLE solution DROP COLUMN connector;"
            "ALTER TABLE solution DROP COLUMN categorized; ALTER TABLE solution DROP COLUMN seal;"
            "ALTER TABLE solution DROP COLUMN passage; ALTER TABLE solution DROP COLUMN sender_proof;"
            "PRAGMA user_version = 1");
    const auto format = [&] {
        return Database(folder.database(), Database::Access::read).number("PRAGMA user_version");
    };
    const auto is_whole = [&](const StoredSolution& found) {
        return found.damage.empty() && fields_of(found.solution.message) == fields_of(solution.message) &&
               addresses_of(found.solution.recipients) == bob &&
               read_all(folder, found.solution.message) == solution.message.added_headers + text;
    };
    CHECK(is_whole(QueueReader(folder).solution(solution.key(), true).value()));
    CHECK(format() == 1);

    solution.categorized = categorized;  // rules are for mail that has not been routed yet
    for (int start = 0; start < 2; ++start) {
        const auto found = QueueDatabase(folder).load({MessagesById{{solution.message.id}}}).found.at(0);
        CHECK(is_whole(found));
        CHECK(fields_of(found.solution) == fields_of(solution));
        CHECK(format() > 1);
    }
}

TEST_CASE("a data folder takes one server") {
    const TemporaryFolder folder;
    const auto claim = folder.claim();
    CHECK_THROWS_WITH(folder.claim(), ContainsSubstring("already using"));
}

// A second watch on the same file sees what a process would after a crash of the first.
TEST_CASE("work in hand makes a suspect, and a test that never ends confirms it") {
    const TemporaryFolder folder;
    CrashWatch first(folder.slots());
    const std::array holds{first.hold("B"), first.hold("A"), first.hold("A")};
    first.hold("finished").reset();
    first.save();
    SECTION("or a second crash with no other in hand, at a stage that the test did not reach") {
        const auto others = GENERATE(Strings{}, Strings{"C"});
        CrashWatch second(folder.slots());
        for (const auto& id : second.suspects()) {
            second.begin_test(id);
            second.forget(id);
        }
        const std::array again{second.hold("A"), others.empty() ? nullptr : second.hold("C")};
        second.save();
        const CrashWatch third(folder.slots());
        CHECK(third.confirmed() == (others.empty() ? Strings{"A"} : Strings{}));
        CHECK(third.suspects() == (others.empty() ? Strings{} : Strings{"A", "C"}));
    }
    SECTION("after a crash") {
        CrashWatch second(folder.slots());
        CHECK(second.suspects() == Strings{"A", "B"});
        second.begin_test("A");
        second.save();
        const CrashWatch third(folder.slots());
        CHECK(third.confirmed() == Strings{"A"});
        CHECK(third.suspects() == Strings{"B"});
    }
    SECTION("but not after a clean stop") {
        first.stop_watching();
        first.save();
        CHECK(CrashWatch(folder.slots()).suspects().empty());
    }
    SECTION("nor after a reboot") {
        File(folder.slots(), O_WRONLY).write("another boot");
        CHECK(CrashWatch(folder.slots()).suspects().empty());
    }
}

TEST_CASE("group commit answers in order, and stores everything before it stops") {
    const TemporaryFolder folder;
    Strings sent, answered;
    std::size_t seen = 0;
    GroupCommit store(folder, {[](const Task& task) { task(); }, [](const std::string&) {}});
    for (int i = 0; i < 100; ++i) {
        auto solution = message_to(bob);
        sent.push_back(solution.message.id);
        store.accept(std::move(solution), {}, [&](const Solution& stored, const std::string& error) {
            answered.push_back(stored.message.id + error);
        });
    }
    store.load({InQueues{}}, [&](const LoadResult& loaded) { seen = loaded.found.size(); });
    store.stop();
    CHECK(answered == sent);
    CHECK(seen == 100);
    CHECK(QueueDatabase(folder).state().queues.at(0).totals.count == 100);
}

TEST_CASE("a transfer is taken once, unless it was refused or is three days old") {
    const TemporaryFolder folder;
    QueueDatabase database(folder);
    const auto offer = [&](const std::string& key, Time time) {
        auto solution = message_to(bob);
        solution.message.received = time;
        database.begin();
        const auto first = database.add(solution, {key});
        database.commit();
        return first.empty() ? solution.message.id : first;
    };
    const auto first = offer("a", noon), second = offer("b", noon);
    CHECK(offer("a", noon + 1h) == first);
    CHECK(database.load({InQueues{}}).found.size() == 2);
    database.begin();
    database.apply({.refused_transfers = {{"a", "another"}, {"b", second}}});
    database.commit();
    CHECK(offer("a", noon + 1h) == first);
    CHECK(offer("b", noon + 1h) != second);
    offer("c", noon + 73h);
    CHECK(offer("a", noon + 73h) != first);
}

TEST_CASE("a failed commit refuses new mail, and keeps other changes until they can be stored") {
    const TemporaryFolder folder;
    Strings health;
    std::promise<std::string> refusal;
    bool synced = false;
    GroupCommit store(folder, {[](const Task& task) { task(); }, [&](const std::string& e) { health.push_back(e); }});
    Database saboteur(folder.database(), Database::Access::write);
    saboteur.execute("CREATE TRIGGER jam BEFORE INSERT ON note BEGIN SELECT RAISE(FAIL, 'jammed'); END");
    store.commit({.notes = {{"name", "text"}}}, [&] { synced = true; });
    store.accept(message_to(bob), {}, [&](const Solution&, const std::string& error) { refusal.set_value(error); });
    CHECK_THAT(refusal.get_future().get(), ContainsSubstring("jammed"));
    saboteur.execute("DROP TRIGGER jam");
    store.stop();

    CHECK(synced);
    REQUIRE(health.size() == 2);
    CHECK(health[1].empty());
    QueueDatabase database(folder);
    CHECK(database.state().notes.at("name") == "text");
    CHECK(database.load({InQueues{}}).found.empty());
}

TEST_CASE("a reader sees each commit of a gathered log whole, and nothing of one that was rolled back") {
    const TemporaryFolder folder;
    Database writer(folder.database(), Database::Access::write_synced);
    // So small a cache makes SQLite read back frames that it has only just written.
    writer.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = 4; CREATE TABLE t (x)");
    Database reader(folder.database(), Database::Access::read);
    std::int64_t rows = 0;
    for (const std::size_t size : {1UL, 120'000UL, 131'072UL, 900'000UL}) {
        const std::string text(size, static_cast<char>('a' + rows));
        writer.execute("BEGIN; UPDATE t SET x = 0; INSERT INTO t VALUES (zeroblob(200000)); ROLLBACK; BEGIN");
        writer.run("INSERT INTO t VALUES (?)", text);
        CHECK(writer.number("SELECT count(*) FROM t WHERE x = ?", text) == 1);
        writer.execute("COMMIT");
        CHECK(reader.number("SELECT count(*) FROM t WHERE x = ?", text) == 1);
        CHECK(reader.number("SELECT count(*) FROM t WHERE x != 0") == ++rows);
    }
}

}  // namespace
}  // namespace waypost::test
