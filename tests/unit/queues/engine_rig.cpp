#include "tests/unit/queues/engine_rig.hpp"

#include <fmt/format.h>

namespace waypost::test {

void PumpedStore::accept(Solution solution, storage::AcceptRecords /*receipts*/,
                         std::function<void(Solution, const std::string&)> done) {
    acceptances_.emplace_back(std::move(solution), std::move(done));
}

void PumpedStore::commit(storage::ChangeSet changes, std::function<void()> synced) {
    on_commit_asked(changes);
    commits_.emplace_back(std::move(changes), std::move(synced));
}

void PumpedStore::load(storage::LoadRequest selection, std::function<void(storage::LoadResult)> done) {
    loads_.emplace_back(std::move(selection), std::move(done));
}

void PumpedStore::report_health() {
    if (std::exchange(reported_error_, error) != error) answers_.emplace_back(std::bind_front(on_health, error));
}

bool PumpedStore::work() {
    const auto earlier = answers_.size();
    report_health();
    const auto acceptances = std::exchange(acceptances_, {});
    for (const auto& [solution, done] : acceptances) answers_.emplace_back(std::bind_front(done, solution, error));
    if (!error.empty()) return answers_.size() > earlier;

    if (const auto commits = std::exchange(commits_, {}); !commits.empty() || !acceptances.empty()) {
        database.begin();
        for (const auto& [changes, synced] : commits) database.apply(changes);
        for (const auto& [solution, done] : acceptances) database.add(solution);
        for (const auto& unused : database.commit()) std::filesystem::remove(unused);
        for (const auto& [changes, synced] : commits) {
            on_commit_stored();
            answers_.push_back(synced);
        }
        for (const auto& [solution, done] : acceptances) on_acceptance_stored(solution);
    }
    for (const auto& [selection, done] : std::exchange(loads_, {})) {
        if (error.empty()) error = std::exchange(next_read_error, "");
        report_health();
        answers_.emplace_back(
            std::bind_front(done, error.empty() ? database.load(selection) : storage::LoadResult{.error = error}));
    }
    return answers_.size() > earlier;
}

bool PumpedStore::answer() {
    if (answers_.empty()) return false;
    const auto callback = std::move(answers_.front());
    answers_.pop_front();
    callback();
    return true;
}

bool PumpedStore::pump() {
    work();
    const bool any = !answers_.empty();
    while (answer()) {
    }
    return any;
}

Hop replying(int code) {
    return [code](const Solution& solution) {
        const Outcome outcome{{code, fmt::format("{}.0.0", code / 100), "so be it"}, "mx.example:25"};
        queues::DeliveryResult result;
        result.verdicts.assign(solution.recipients.size(), RecipientVerdict{outcome});
        return result;
    };
}

Hop refusing_connections() {
    return [](const Solution& solution) {
        queues::DeliveryResult result{.failure = "mx.example:25: connection refused"};
        result.verdicts.resize(solution.recipients.size());
        return result;
    };
}

void FakeWorkers::screen(std::shared_ptr<const queues::Settings> /*settings*/, const Solution& solution,
                         Screening screening) {
    screenings.emplace_back(solution.message.id, std::move(screening));
}

void FakeWorkers::categorize(std::shared_ptr<const queues::Settings> settings, const Solution& solution,
                             std::stop_token /*cancelled*/, std::function<void(categorizer::Categorized)> done) {
    lookups.push_back({std::move(settings), solution, std::move(done)});
}

void FakeWorkers::resolve_mx(const NextHop& hop, std::function<void(Strings)> done) {
    mx_lookups.emplace_back(std::bind_front(std::move(done), mail_hosts[hop.domain]));
}

void FakeWorkers::deliver(const NextHop& hop, const Solution& solution, Delivery delivery) {
    if (!solution.message.body.text || hop.queue() != solution.queue)
        throw std::logic_error("a delivery without its body, or to another queue's hop");
    history.push_back({now(), solution});
    deliveries.push_back({now(), solution, std::move(delivery)});
}

void FakeWorkers::dry_run(const Solution& /*solution*/, std::function<void()> done) {
    dry_runs.push_back(std::move(done));
}

queues::Settings default_settings() {
    auto directory = std::make_shared<categorizer::Directory>();
    directory->add(categorizer::AcceptedDomain{connector("", "home.example").domains.front()});
    directory->add({address("*@home.example"), "local"});
    return {.hostname = "relay.example",
            .categorizer = {directory, {{connector("out", "*")}, {maildir("local")}}},
            .fingerprint = "first"};
}

std::vector<Solution> stored_rows(PumpedStore& store, std::string_view queue) {
    auto loaded = store.database.load({storage::InQueues{{std::string(queue)}}, SIZE_MAX, false});
    std::vector<Solution> all;
    all.reserve(loaded.found.size());
    for (auto& found : loaded.found) all.push_back(std::move(found.solution));
    return all;
}

std::string discrepancies(const std::vector<Solution>& rows, queues::Engine& engine, PumpedStore& store,
                          const storage::DataFolder& folder) {
    std::map<std::string, QueueTotals> counted, live, stored;
    std::set<std::int64_t> used, kept;
    for (const auto& row : rows) {
        counted[row.queue] += {1, static_cast<std::int64_t>(row.message.size())};
        used.insert(row.message.body.key);
    }
    for (const auto& each : engine.snapshot().queues)
        if (each.totals != QueueTotals{}) live[each.id] = each.totals;
    for (const auto& each : store.database.state().queues)
        if (each.totals != QueueTotals{}) stored[each.id] = each.totals;
    Database reader(folder.database(), Database::Access::read);
    for (auto row = reader.query("SELECT key FROM body"); row.step();) kept.insert(row.number());
    return fmt::format("{}{}{}", live == counted ? "" : "live tallies;", stored == counted ? "" : "stored tallies;",
                       kept == used ? "" : "bodies;");
}

Rig::Rig(queues::Settings first) : settings(std::move(first)) {
    workers.now = [this] { return now; };
    start();
}

void Rig::start() {
    store.emplace(folder);
    store->on_health = [this](const std::string& error) { engine->set_storage_error(error); };
    store->next_read_error = std::exchange(first_read_error, "");
    crash_watch.emplace(folder.slots());
    engine.emplace(
        queues::EngineContext{workers.now, std::make_shared<const queues::Settings>(settings), workers, workers,
                              *crash_watch, [this](Event event) { events.push_back(std::move(event)); }},
        *store, store->database.state());
    settle();
}

void Rig::stop() {
    workers.deliveries.clear();
    workers.screenings.clear();
    workers.lookups.clear();
    workers.dry_runs.clear();
    workers.mx_lookups.clear();
    engine.reset();
    crash_watch.reset();
    store.reset();
}

void Rig::restart(Duration downtime) {
    engine->stop();
    store_everything();
    crash_watch->stop_watching();
    crash_watch->save();
    stop();
    now += downtime;
    start();
}

void Rig::crash() {
    crash_watch->save();
    stop();
    start();
}

void Rig::store_everything() {
    do {
        queues::EngineInspector::cache_of(*engine).flush();
    } while (store->pump());
}

void Rig::offer(Solution solution) {
    solution.message.received = now;
    auto done = [this, id = solution.message.id](const std::string& error) {
        (error.empty() ? accepted : refused).push_back(id);
    };
    engine->accept(std::move(solution), std::move(done));
}

std::string Rig::send(Solution solution) {
    auto id = solution.message.id;
    offer(std::move(solution));
    settle();
    return id;
}

bool Rig::answer_one() {
    auto& open = workers.deliveries;
    const auto found = std::ranges::find_if(open, [&](auto& each) { return hops.contains(each.solution.queue); });
    if (found == open.end()) return false;
    const Attempt attempt = std::move(*found);
    open.erase(found);
    attempt.delivery.done(hops.at(attempt.solution.queue)(attempt.solution));
    return true;
}

void Rig::settle() {
    for (int round = 0; round < 20000; ++round) {
        engine->run();
        const auto mx_lookups = std::exchange(workers.mx_lookups, {});
        for (const auto& answer : mx_lookups) answer();
        if (mx_lookups.empty() && !answer_one() && !store->pump() && engine->next_wakeup() > now) return;
    }
    throw std::logic_error("the engine is in a busy loop");
}

void Rig::advance(Duration duration) {
    const Time until = now + duration;
    for (settle(); engine->next_wakeup() <= until; settle()) now = engine->next_wakeup();
    now = until;
}

void Rig::finish_delivery(const Hop& hop) {
    const Attempt attempt = std::move(workers.deliveries.at(0));
    workers.deliveries.pop_front();
    attempt.delivery.done(hop(attempt.solution));
    settle();
}

void Rig::finish_screening(categorizer::AgentVerdict verdict) {
    const auto done = std::move(workers.screenings.at(0).second.done);
    workers.screenings.pop_front();
    done(std::move(verdict));
    settle();
}

void Rig::finish_lookup(const std::optional<categorizer::LookupError>& lookup_error) {
    const PendingLookup lookup = std::move(workers.lookups.at(0));
    workers.lookups.pop_front();
    lookup.done(lookup_error ? *lookup_error
                             : lookup.settings->categorizer.partition_blocking(lookup.solution, folder));
    settle();
}

void Rig::reconfigure(queues::Settings next) {
    next.fingerprint = settings.fingerprint + "'";
    settings = std::move(next);
    await([&](const queues::CommandHandler::CountCallback& done) {
        engine->reconfigure(std::make_shared<const queues::Settings>(settings), [done](const std::string& error) {
            done(error.empty() ? Result<std::size_t>(0) : Error{error});
        });
    });
}

void Rig::fail_writes(const std::string& error) {
    store->error = error;
    settle();
}

std::size_t Rig::await(const std::function<void(queues::CommandHandler::CountCallback)>& request) {
    const auto result = std::make_shared<Result<std::size_t>>(Error{"the command never returned"});
    request([result](Result<std::size_t> answer) { *result = std::move(answer); });
    settle();
    if (!*result) throw std::runtime_error(result->error().text);
    return **result;
}

std::size_t Rig::command(const std::string& id, queues::OperatorCommand command) {
    command.by = "olga";
    return await([&](auto done) {
        engine->control().command_messages({{id}}, command, [done](const Result<queues::MessageCounts>& counts) {
            done(counts ? Result<std::size_t>(static_cast<std::size_t>(counts->solutions.count)) : counts.error());
        });
    });
}

std::size_t Rig::command_queue(const std::string& queue, queues::Verb verb) {
    return await([&](auto done) { engine->control().command_queues({queue}, {verb, "olga"}, std::move(done)); });
}

std::vector<Solution> Rig::rows(std::string_view queue) {
    store_everything();
    return stored_rows(*store, queue);
}

Solution Rig::only_row(std::string_view queue) {
    const auto all = rows(queue);
    if (all.size() != 1) throw std::runtime_error(fmt::format("{} holds {} solutions", queue, all.size()));
    return all.front();
}

std::vector<std::int64_t> Rig::attempt_times(std::string_view queue) const {
    std::vector<std::int64_t> times;
    for (const auto& attempt : workers.history)
        if (attempt.solution.queue == queue) times.push_back((attempt.time - noon) / 1s);
    return times;
}

Strings Rig::reports() const {
    Strings subjects;
    for (const auto& attempt : workers.history)
        if (attempt.solution.message.source == Source::dsn) subjects.push_back(attempt.solution.message.subject);
    return subjects;
}

std::string Rig::report_text(std::size_t index) const {
    for (const auto& attempt : workers.history)
        if (const auto& message = attempt.solution.message; message.source == Source::dsn && index-- == 0)
            return *message.body.text;
    return {};
}

}  // namespace waypost::test
