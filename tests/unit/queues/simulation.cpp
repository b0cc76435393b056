// The simulation's events and clock. The workers are in simulation_workers.cpp.
#include "tests/unit/queues/simulation.hpp"

namespace waypost::test {
namespace {

using queues::Verb;

constexpr int steps = 400;
constexpr std::size_t events_shown = 300;

const Strings all_queues{"Submission", "Unreachable", "local", "out", "spare", "mx/a.example", "mx/b.example"};

}  // namespace

Simulation::Simulation(unsigned seed)
    : random_(seed), model_([this] { return now_; }, std::bind_front(&Simulation::policy_of, this)) {}

void Simulation::run() {
    removes_with_ndr_ = one_in(2);
    choose_settings();
    start();
    for (int i = 0; i < steps; ++i) {
        step();
        run_a_little();
    }
    drain();
}

void Simulation::step() {
    const auto roll = below(1000);
    if (roll < 200) return arrive();
    if (roll < 380) return jobs_.empty() ? arrive() : finish_job(below(jobs_.size()));
    if (roll < 580) return command_messages();
    if (roll < 640) {
        const auto verb = pick<Verb>({Verb::suspend, Verb::resume, Verb::resume, Verb::retry, Verb::resubmit});
        return command_queue(pick(all_queues), {.verb = verb, .by = "olga", .dry_run = one_in(20)});
    }
    if (roll < 690) {
        const auto queue = pick(all_queues);
        behaviors_[queue] = static_cast<Behavior>(below(5));
        return log_event("changes of mood", fmt::format("{} {}", queue, static_cast<int>(behaviors_[queue])));
    }
    if (roll < 790) return pass(pick<Duration>({0ms, 1ms, 5ms, 20ms, 20s}));
    if (roll < 850) {
        pass(pick<Duration>({10s, 10s, 2min, 20min, 3h, 9h}));
        return audit();
    }
    if (roll < 875) return reload();
    if (roll < 885) return shut_down();
    if (roll < 905) {
        // A kill while a suspect is tried alone is indistinguishable from a crash that the suspect caused.
        if (engine_->snapshot().suspects.empty() || jobs_.empty()) crash();
        if (one_in(2)) audit();  // before a reload can repair what the crash has left
        return;
    }
    if (roll < 915) return jump_clock();
    if (roll < 922) {
        log_event("returns of the directory");
        model_.allow_early_retry();
        return engine_->directory_recovered();
    }
    if (roll < 930) {
        store_->error = "disk full";
        return log_event("write faults");
    }
    if (roll < 940) {
        store_->next_read_error = "I/O error";
        return log_event("read faults");
    }
    if (!std::exchange(store_->error, "").empty()) log_event("recoveries of storage");
    // More than one batch of a load or a walk.
    if (roll == 999 && one_in(4))
        for (int i = 0; i < 300; ++i) arrive();
}

void Simulation::arrive() {
    Strings to(1 + below(3));
    for (auto& each : to) each = fmt::format("r{}@{}.example", ++serial_, pick<std::string>({"a", "b", "home"}));
    if (one_in(5)) to.push_back(pick<std::string>({group, nobody}));
    if (one_in(4)) to.push_back(fmt::format("slow{}@a.example", ++serial_));
    auto solution = message_to(to, pick<std::string>({"192.0.2.1", "192.0.2.2"}));
    for (auto& recipient : solution.recipients)
        if (one_in(2))
            recipient.notify = *Notify::parse(pick<std::string>({"NEVER", "FAILURE", "DELAY", "SUCCESS,FAILURE"}));
    Message& message = solution.message;
    const auto sender = pick<std::string>({"", "ann@home.example", "ann@home.example", "bo@b.example", nobody});
    message.sender = sender.empty() ? Address{} : address(sender);
    message.received = now_;
    message.envelope_id = message.id;
    message.priority = pick<Priority>({Priority::low, Priority::normal, Priority::high});
    message.body = storage::small_body(fmt::format("Subject: Hello\r\n\r\nThis is {}.\r\n", message.id));
    if (one_in(60)) crashing_.insert(message.id);
    log_event("arrivals", fmt::format("{} from <{}> to {}", message.id, sender, fmt::join(to, " ")));
    auto done = [this, id = message.id](const std::string& error) {
        if (error.empty()) model_.acknowledged(id);
    };
    engine_->accept(std::move(solution), std::move(done));
}

void Simulation::command_messages() {
    const auto& known = model_.ids();
    if (known.empty()) return;
    std::set<std::string> ids;
    if (one_in(50)) ids = {known.begin(), known.end()};
    if (one_in(2) && !jobs_.empty()) ids.insert(jobs_[below(jobs_.size())].solution.message.id);
    if (one_in(2) || ids.empty()) ids.insert(known[known.size() - 1 - below(std::min<std::size_t>(known.size(), 15))]);
    command_messages({ids.begin(), ids.end()}, {.verb = static_cast<Verb>(below(names_of(Verb{}).size())),
                                                .by = "olga",
                                                .ndr = removes_with_ndr_,
                                                .purge = one_in(4),
                                                .connector = pick<std::string>({"out", "spare", "mx"}),
                                                .dry_run = one_in(20)});
}

void Simulation::command_messages(const Strings& ids, const queues::OperatorCommand& command) {
    if (std::ranges::any_of(ids, std::bind_front(&Model::has_command, &model_))) return;
    const auto text = fmt::format("{}{}{}{} {} {}", name_of(command.verb), command.ndr ? " ndr" : "",
                                  command.purge ? " purge" : "", command.dry_run ? " dry" : "", command.connector,
                                  ids.size() <= 2 ? fmt::to_string(fmt::join(ids, " ")) : "many");
    log_event("orders", text);
    for (const auto& id : ids) model_.commanded(id, command);
    engine_->control().command_messages({ids}, command, [this, ids, text](const auto& result) {
        log_event(result ? "orders confirmed" : "orders failed", text);
        for (const auto& id : ids) model_.answered(id, static_cast<bool>(result));
    });
}

void Simulation::command_queue(const std::string& queue, const queues::OperatorCommand& command) {
    if (model_.has_command(queue)) return;
    const auto text = fmt::format("{}{} {}", name_of(command.verb), command.dry_run ? " dry" : "", queue);
    log_event("orders", text);
    model_.commanded_queue(queue, command);
    engine_->control().command_queues({queue}, command, [this, queue, text](const Result<std::size_t>& result) {
        log_event(result ? "orders confirmed" : "orders failed", text);
        model_.answered_queue(queue, static_cast<bool>(result), stored_rows(*store_, queue));
    });
}

void Simulation::choose_settings() {
    const auto some_policy = [this] {
        return RetryPolicy{.glitch_count = pick<std::size_t>({0, 4}),
                           .intervals = pick<std::vector<Duration>>({{20min}, {5min, 30min, 2h}}),
                           .delay_notice = pick<Duration>({1h, 4h}),
                           .expiry = pick<Duration>({3h, 10h, 48h})};
    };
    auto settings = default_settings();
    auto directory = std::make_shared<categorizer::Directory>();
    for (const auto* domain : {"home.example", "closed.example"})
        directory->add(categorizer::AcceptedDomain{connector("", domain).domains.front()});
    directory->add({address("*@home.example"), "local"});
    categorizer::DirectoryEntry team{.address = address(group), .is_group = true};
    std::ranges::transform(members, std::back_inserter(team.targets), address);
    directory->add(team);
    settings.categorizer.directory = directory;
    // This rule never matches, but it forces a lookup.
    settings.categorizer.rules = {
        {.when = {.recipients = address_patterns({"slow*@a.example"}), .attachments = {pattern("*.exe")}},
         .actions = {.discard = true}}};

    std::string routes;
    settings.categorizer.table.connectors = {};
    for (const std::string name : {"out", "spare", "mx"}) {
        if (one_in(3)) continue;
        const auto domains = pick<std::string>({"*", "*", "a.example", "b.example"});
        auto& made = settings.categorizer.table.connectors.add(connector(name, domains));
        made.transport = std::make_shared<const Transport>(
            Transport{.name = name,
                      .type = name == "mx" ? DeliveryType::dns : DeliveryType::smart_host,
                      .max_connections = pick<std::size_t>({1, 3, 20}),
                      .retry = some_policy()});
        routes += fmt::format("{} for {}; ", name, domains);
    }
    settings.retry = some_policy();
    settings.agents.agents.resize(one_in(2) ? 1 : 0);
    settings.agents_fingerprint = !settings.agents.agents.empty() ? pick<std::string>({"scan", "sign"}) : "";
    settings.delivered.time = pick<Duration>({0h, 2h});
    settings.removed = {pick<Duration>({0h, 48h, 48h}), pick<std::uint64_t>({2_KB, 1_MB})};
    settings.fingerprint = std::to_string(++serial_);
    log_event("configurations", routes + settings.agents_fingerprint);
    settings_ = std::make_shared<const queues::Settings>(std::move(settings));
}

RetryPolicy Simulation::policy_of(const std::string& queue) const {
    const auto hop = settings_->categorizer.table.hop_of(queue);
    return hop ? hop->transport->retry : settings_->retry;
}

void Simulation::reload() {
    if (!one_in(5)) choose_settings();
    log_event("reloads");
    model_.allow_early_retry();
    engine_->reconfigure(std::make_shared<const queues::Settings>(*settings_),
                         [this](const std::string&) { model_.allow_early_retry(); });
}

void Simulation::jump_clock() {
    const auto size = pick<Duration>({1min, 2h, 70h});
    const bool back = one_in(2);
    now_ += back ? -size : size;
    log_event("clock jumps", exact_duration(size) + (back ? " back" : " forward"));
    model_.clock_jumped();
    engine_->clock_jumped();
}

void Simulation::shut_down() {
    log_event("clean stops");
    stopping_ = true;
    engine_->stop();
    while (!jobs_.empty() && !one_in(10)) {
        finish_job(below(jobs_.size()));
        run_a_little();
    }
    queues::EngineInspector::cache_of(*engine_).flush();
    store_->work();
    crash_watch_->stop_watching();
    end_process();
    start();
}

void Simulation::crash() {
    log_event("crashes");
    end_process();
    start();
}

void Simulation::end_process() {
    crash_watch_->save();
    jobs_.clear();
    engine_.reset();
    crash_watch_.reset();
    store_.reset();
    stopping_ = false;
    const auto downtime = pick<Duration>({1s, 1s, 1h, 60h});
    now_ += downtime;
    steady_ += downtime;
    if (one_in(10)) {
        now_ -= 70h;
        log_event("clock jumps", "70h back");
    }
    if (one_in(4)) choose_settings();
}

void Simulation::start() {
    model_.restarted();
    store_.emplace(folder_);
    store_->on_health = [this](const std::string& error) {
        log_event("news of storage", error);
        engine_->set_storage_error(error);
    };
    store_->on_commit_asked = std::bind_front(&Model::commit_asked, &model_);
    store_->on_commit_stored = std::bind_front(&Model::commit_stored, &model_);
    store_->on_acceptance_stored = std::bind_front(&Model::stored_new, &model_);
    if (one_in(8)) store_->next_read_error = "I/O error";
    crash_watch_.emplace(folder_.slots());
    const auto on_event = [this](const Event& event) {
        log_event("tracking events", fmt::format("{} {} {} in {}: {}", name_of(event.kind), event.id,
                                                 fmt::join(event.recipients, " "), event.queue, event.detail));
        model_.tracked(event);
    };
    engine_.emplace(queues::EngineContext{[this] { return now_; }, settings_, *this, *this, *crash_watch_, on_event},
                    *store_, store_->database.state());
}

// With nothing suspended and everything answering, all mail must end without further help, and leave nothing behind.
void Simulation::drain() {
    log_event("drains");
    behaviors_.clear();
    crashing_.clear();
    for (auto& job : jobs_) {
        job.behavior = Behavior::working;
        job.ends = steady_;
    }
    store_->error = store_->next_read_error = "";
    pass(1min);
    audit();
    for (const auto& queue : all_queues) command_queue(queue, {Verb::resume, "olga"});
    command_messages(model_.ids(), {Verb::resume, "olga"});
    // Mail in Unreachable expires, then its NDR does, and then that is kept: each for up to two days, and counted from
    // the latest time that the clock has shown.
    for (const Time end = latest_ + 150h; now_ < end && !stored_rows(*store_).empty();) {
        pass(12h);
        audit();
    }
    model_.expect_all_ended();
    expect(stored_rows(*store_).empty(), "finished mail is never erased");
    for (const auto& [name, text] : store_->database.state().notes)
        expect(name == "reviewed" || name == "clock", "the note '{}' is left behind", name);
    for (const auto& id : model_.ids())
        expect(queues::EngineInspector::cache_of(*engine_).in_memory(id).empty(), "{} stays in memory", id);
}

void Simulation::run_a_little() {
    for (auto turns = below(8); turns > 0; --turns) {
        switch (below(4)) {
        case 0: engine_->run(); break;
        case 1: store_->work(); break;
        default: store_->answer();
        }
    }
}

void Simulation::settle() {
    for (int round = 0; round < 20000; ++round) {
        engine_->run();
        if (store_->answer() || store_->work()) continue;
        const auto due = std::ranges::find_if(jobs_, [this](const Job& job) { return job.ends <= steady_; });
        if (due != jobs_.end()) {
            finish_job(static_cast<std::size_t>(due - jobs_.begin()));
        } else if (engine_->next_wakeup() > now_) {
            return;
        }
    }
    throw std::logic_error("the engine is in a busy loop");
}

void Simulation::pass(Duration duration) {
    const Duration until = steady_ + duration;
    for (settle(); steady_ < until; settle()) {
        Duration next = std::min(until - steady_, engine_->next_wakeup() - now_);
        for (const auto& job : jobs_) next = std::min(next, job.ends - steady_);
        now_ += next;
        steady_ += next;
    }
}

void Simulation::audit() {
    // Changes may wait 33 ms for their commit, and the engine pauses for 5 seconds after a failed read.
    std::size_t before = 0;
    do {
        before = counts_["events"];
        pass(6s);
    } while (before != counts_["events"] || queues::EngineInspector::cache_of(*engine_).flush_time() <= now_ + 33ms);
    if (!store_->error.empty()) return;
    log_event("audits");
    const auto rows = stored_rows(*store_);
    const auto snapshot = engine_->snapshot();
    model_.compare(rows, snapshot);
    const auto wrong = discrepancies(rows, *engine_, *store_, folder_);
    expect(wrong.empty(), "these disagree with the rows: {}", wrong);
    expect(snapshot.activities.size() == jobs_.size(), "mail is active without a job");
    expect(snapshot.suspects.empty() || jobs_.size() == 1, "suspects are not tried one at a time");
    if (snapshot.suspects.empty())
        for (const auto& row : rows) expect_progress(row, snapshot);
}

// Unless suspended, mail must be active, queued behind active mail, or waiting for a scheduled wakeup.
void Simulation::expect_progress(const Solution& row, const queues::EngineSnapshot& snapshot) const {
    const auto& id = row.message.id;
    const auto& queue = *std::ranges::find(snapshot.queues, row.queue, &QueueRecord::id);
    if (row.status == QueueStatus::suspended || queue.suspension || snapshot.activities.contains(row.key())) return;
    expect(row.due > now_, "{} is overdue in {}", id, row.queue);
    if (holds_finished_mail(row.queue)) return;
    expect(row.queue == submission_queue || settings_->categorizer.is_in_place(row), "{} has a better route than {}",
           id, row.queue);
    if (row.queue == unreachable_queue || (row.status == QueueStatus::ready && queue.active > 0)) return;
    const Time retry = row.status == QueueStatus::retry ? row.next_retry : queue.next_retry;
    expect(retry != never, "{} sits idle in {}", id, row.queue);
    expect(retry <= now_ + policy_of(row.queue).longest_wait(), "{} waits too long in {}", id, row.queue);
    expect(engine_->next_wakeup() <= retry, "nothing wakes {} in {}", id, row.queue);
}

void Simulation::log_event(const std::string& kind, const std::string& detail) {
    latest_ = std::max(latest_, now_);
    ++counts_[kind];
    ++counts_["events"];
    events_.push_back(fmt::format("{:>10} ms {}: {}", (now_ - noon).count(), kind, detail));
    if (events_.size() > events_shown) events_.pop_front();
}

std::string Simulation::last_events() const {
    return fmt::to_string(fmt::join(events_, "\n"));
}

std::map<std::string, std::size_t> Simulation::counts() const {
    auto all = model_.counts();
    all.insert(counts_.begin(), counts_.end());
    all["hours"] = static_cast<std::size_t>(steady_ / 1h);
    return all;
}

}  // namespace waypost::test
