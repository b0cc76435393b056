#include "server/server.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin/api.hpp"
#include "admin/console/console.hpp"
#include "admin/entries/changes.hpp"
#include "admin/handlers.hpp"
#include "admin/health/health.hpp"
#include "admin/remote.hpp"
#include "admin/reports.hpp"
#include "cluster/cluster.hpp"
#include "config/entries.hpp"
#include "delivery/dispatcher.hpp"
#include "lib/base/memory_budget.hpp"
#include "lib/base/version.hpp"
#include "monitor/monitor.hpp"
#include "monitor/probes.hpp"
#include "monitor/targets.hpp"
#include "public_folders/service.hpp"
#include "receive/listeners.hpp"
#include "receive/pickup_service.hpp"
#include "server/privileges.hpp"
#include "server/process.hpp"
#include "storage/repair/check.hpp"

namespace waypost::server {
namespace {

using config::Config;

constexpr Duration housekeeping_interval = 250ms, idle_connection = 2s, slow_commit = 5s, slow_housekeeping = 1s,
                   release_interval = 5s;
constexpr Duration wait_for_sessions = 3s, wait_for_deliveries = 9s;  // from SIGTERM; the limit is 10 s

// A clean stop removes the admin socket.
void note_crash(const storage::DataFolder& folder) {
    if (std::error_code unknown; !exists(folder.admin_socket(), unknown)) return;
    log::warning(log::server, "the last run did not stop cleanly, so deliveries that were under way may be repeated");
    try {
        const File mark(folder.last_crash(), O_WRONLY | O_CREAT | O_TRUNC);
    } catch (const std::system_error& failure) {
        log::warning(log::server, "{}", failure.what());
    }
}

class Server final : public admin::ServerControl {
public:
    explicit Server(Config first)
        : config_(std::make_shared<const Config>(std::move(first))),
          folder_(config()->folder),
          lock_(folder_.claim()),
          network_(config()->threads),
          listeners_(bind(network_, outages_, *config())),
          crash_watch_(folder_.slots()),
          tracker_(folder_.tracking(), config()->tracking),
          api_(*this) {
        crash_watch_.start_autosave();
        note_crash(folder_);
        open_for_sendmail(*config());
        clients_.enable(config()->tracking.enabled);
        start_blocks();
        measure_pressure();
        if (const auto& address = config()->health)
            health_.emplace("health", *address, monitor::health_probes(std::bind_front(&Server::unready_reason, this)));
        open_console(*config());
        listeners_.start(smtp_);
        admin_.emplace(folder_.admin_socket(), std::bind_front(&admin::Api::handle, &api_, std::nullopt));
        share_admin_socket(*config());
        network_.start();
    }

    [[noreturn]] void run() {
        log::info(log::server, "Waypost {} is running as {}, with its data in {}", version(), config()->hostname,
                  folder_.root.string());
        pickup_.start();
        const auto announced = outbox_.stored_alerts();
        outbox_.set_targets(monitor::targets_of(config_.part(&Config::monitor)(), submitter_));
        outbox_.start(outages_);
        monitor_.start(announced);
        cluster_.start();
        if (public_folders_) public_folders_->start();
        reporter_ = periodic_thread("reports", [this](const auto&) { return keep_reports(); });
        notify_service_manager("READY=1");
        for (Signal signal{}; signal != Signal::stop; signal = wait_for_signal(housekeeping_interval)) {
            if (signal == Signal::reload) reloader_.post([this] { api_.reload_on_signal(); });
            do_housekeeping();
        }
        stop();
    }

    std::shared_ptr<const Config> config() const override { return config_.get(); }

    std::vector<std::string> reload() override {
        const std::lock_guard lock(reconfiguring_);
        try {
            auto warnings = switch_configuration();
            failed_reload_.set(nullptr);
            return warnings;
        } catch (const config::ConfigError& failure) {
            failed_reload_.set(std::make_shared<const admin::FailedReload>(
                admin::FailedReload{wall_clock(), failure.what(), !config()->changed_files().empty()}));
            throw;
        }
    }

    std::shared_ptr<const admin::FailedReload> failed_reload() const override { return failed_reload_.get(); }

    std::vector<std::string> switch_configuration() {
        const auto old = config();
        const auto next = std::make_shared<const Config>(config::load_config(old->file, config::KeyLoading::all));
        const auto warnings = config::check_reload(*old, *next);
        try {
            open_console(*next);
        } catch (const std::system_error& failure) {
            throw config::ConfigError(failure.what());
        }
        // Runs on the acceptors' thread, so that no client of a new listener gets the old configuration.
        const auto switched = driver_.call([&](queues::Engine&) {
            auto listening = listeners_.listen_on(next->receive.listeners);
            if (listening) config_.set(next);
            return listening;
        });
        if (!switched) throw config::ConfigError(switched.error().text);
        log::configure(next->log);
        tracker_.reconfigure(next->tracking);
        has_webhooks_ = !next->monitor.webhooks.empty();
        outbox_.set_targets(monitor::targets_of({next, &next->monitor}, submitter_));
        clients_.enable(next->tracking.enabled);
        share_admin_socket(*next);
        open_for_sendmail(*next);
        for (const auto& warning : warnings) log::warning(log::server, "{}", warning);
        routes_.compute(next->organization);
        reconfigure_engine();
        return warnings;
    }

    void apply_entries() override {
        const std::lock_guard lock(reconfiguring_);
        const auto old = config();
        const auto entries = old->entry_file->read();
        if (config::digest_of_settings(*entries) == config::digest_of_settings(*old->entries)) return;
        totals();  // under the names that the clients had
        config_.set(std::make_shared<const Config>(config::with_entries(*old, entries)));
        reconfigure_engine();
    }

    // Waits for the commit with a timeout, so that the status commands still work when the disk hangs.
    queues::EngineSnapshot snapshot() override {
        const auto stored = std::make_shared<std::promise<void>>();
        const auto storing = stored->get_future();
        auto taken = driver_.call([&](queues::Engine& engine) {
            engine.when_stored([stored](const std::string&) { stored->set_value(); });
            return engine.snapshot();
        });
        if (storing.wait_for(slow_commit) == std::future_status::timeout)
            taken.storage_error = "a commit has been waiting for the disk for over " + rough_duration(slow_commit);
        return taken;
    }

    Result<std::size_t> command_queues(const std::vector<std::string>& ids,
                                       const queues::OperatorCommand& order) override {
        return driver_.ask<Result<std::size_t>>(
            [&](queues::Engine& engine, const auto& answer) { engine.control().command_queues(ids, order, answer); });
    }

    Result<queues::MessageCounts> command_messages(const queues::MessageSelection& targets,
                                                   const queues::OperatorCommand& order) override {
        return driver_.ask<Result<queues::MessageCounts>>([&](queues::Engine& engine, const auto& answer) {
            engine.control().command_messages(targets, order, answer);
        });
    }

    std::vector<receive::ClientBlock> blocks() override {
        return driver_.call([](queues::Engine& engine) { return receive::ClientBlock::in(engine.blocks().all()); });
    }

    Result<Done> set_block(const std::string& target, const std::optional<Suspension>& order) override {
        const auto error = driver_.commit([&](queues::Engine& engine) {
            order ? engine.blocks().set(target, *order) : engine.blocks().erase(target);
            sessions_.set_blocks(receive::ClientBlock::in(engine.blocks().all()));
        });
        return error.empty() ? Result<Done>(Done{}) : Error{error};
    }

    void hand_over(const std::optional<HostPort>& host) override {
        const std::lock_guard lock(reconfiguring_);
        handover_.set(host ? std::make_shared<const HostPort>(*host) : nullptr);
        reconfigure_engine();
    }

    queues::Settings queue_settings() const override {
        const auto current = config();
        auto settings = cluster::routed_settings(current->queues, current->organization, routes_.paths());
        if (const auto host = handover_.get()) settings.hand_over(std::string(config::handover_connector), *host);
        return settings;
    }

    cluster::ClusterState cluster_state() const override { return routes_.state.copy(); }
    receive::SessionRegistry& sessions() override { return sessions_; }
    submission::PressureState pressure() override { return pipeline_.pressure().state(); }
    storage::Tracker& tracker() override { return tracker_; }
    storage::ClientList& clients() override {
        clients_.flush(wall_clock() - config()->clients_keep);
        return clients_;
    }
    storage::DailyTotals& totals() override {
        totals_.flush(admin::naming_of(*config()), wall_clock());
        return totals_;
    }
    std::vector<receive::PickupProblem> pickup_problems() const override { return pickup_.problems(); }
    smtp::ProtocolTrace& protocol_trace() override { return protocol_trace_; }
    public_folders::FolderService* public_folders() override { return public_folders_.get(); }
    receive::LocalSubmitter& submitter() override { return submitter_; }
    cluster::Cluster& cluster() override { return cluster_; }
    monitor::Monitor& monitor() override { return monitor_; }
    const Outages& outages() const override { return outages_; }
    Time started() const override { return started_; }
    const monitor::EventRouter& events() const override { return events_; }

private:
    // Binds the ports early, so that a failure leaves little that has to be stopped again.
    static receive::Listeners bind(net::NetworkThreads& network, Outages& outages, const Config& config) {
        receive::Listeners listeners(network, outages);
        if (const auto listening = listeners.listen_on(config.receive.listeners); !listening)
            throw std::runtime_error(listening.error().text);
        return listeners;
    }

    std::unique_ptr<public_folders::FolderService> open_public_folders() {
        if (!config()->folder_store) return nullptr;
        // The result is ignored: replication repairs a message that was not stored like any other lost message.
        const auto submit = [this](Solution mail) {
            submitter_.start({submission::MailSource::replication, pipeline_.settings(), std::move(mail)});
        };
        const auto settings = config_.part([](const Config& whole) -> auto& { return *whole.folder_store; });
        const auto advertise = [this](std::vector<routing::Advertisement> adverts, Task then) {
            routes_.state.with([&](cluster::ClusterState& known) { known.folder_adverts = std::move(adverts); });
            reroute(std::move(then));
        };
        try {
            return std::make_unique<public_folders::FolderService>(
                settings, bodies_,
                public_folders::FolderService::Hooks{submit, advertise, [this] { return routes_.paths(); }});
        } catch (const DatabaseError& failure) {
            if (!failure.damaged) throw;
            log::error(log::folders_errors, "{}; {}", failure.what(), storage::folders_advice);
            outages_.failed(std::string(public_folders::folder_catalog), failure.what(), wall_clock());
            return nullptr;
        }
    }

    queues::DeliveryResult deliver_to_folders(const Message& message, const std::vector<Recipient>& recipients) {
        if (public_folders_) return public_folders_->deliver(message, recipients);
        return {.verdicts = std::vector<std::optional<RecipientVerdict>>(recipients.size()),
                .failure = outages_.of(std::string(public_folders::folder_catalog))->error};
    }

    void open_console(const Config& config) {
        if (config.console) consoles_.try_emplace(config.console->address, config.console->address, config_, api_);
    }

    void queue_webhooks(const Event& event) {
        if (!has_webhooks_) return;
        if (auto bodies = monitor::bodies_for(config()->monitor, event); !bodies.empty())
            outbox_.add(std::move(bodies));
    }

    monitor::FlowHistory::Sample take_sample() {
        const auto queued = driver_.call(std::mem_fn(&queues::Engine::unfinished_count));
        return {wall_clock(), events_.take_sample(), queued, started_};
    }

    void start_blocks() {
        const auto in_force = receive::ClientBlock::in(driver_.before_start().blocks().all());
        sessions_.set_blocks(in_force);
        try {
            admin::adopt_blocks(*config()->entry_file, in_force);
        } catch (const std::system_error& failure) {
            log::warning(log::server, "some blocks may hold on this server alone: {}", failure.what());
        }
    }

    cluster::EntryExchange::Hooks entry_hooks() {
        return {[this] {
                    apply_entries();
                    admin::enforce_blocks(*this);
                },
                [this](const auto& key, const auto& entry) {
                    api_.audit(entry.change.user, "change overtaken", admin::describe_change(key, entry),
                               "a later change on another server, made without knowing of this one, has replaced it");
                }};
    }

    Duration keep_reports() {
        totals();
        if (const auto now = wall_clock(); abs(now - report_tried_) >= 10min)
            admin::mail_monthly_report(*this, report_tried_ = now);
        return 5s;
    }

    // A group may traverse the data folder to reach its socket, but cannot read anything in it.
    void share_admin_socket(const Config& config) {
        const auto share = [&](const Path& socket, std::optional<gid_t> group) {
            if (!group) return void(::chmod(socket.c_str(), 0600));
            if (::chmod(folder_.root.c_str(), 0711) != 0 ||
                ::chown(socket.c_str(), static_cast<uid_t>(-1), *group) != 0 || ::chmod(socket.c_str(), 0660) != 0)
                log::error(log::admin,
                           "cannot give {} to its group under [admin], of which the server's user must be a member: {}",
                           socket.string(), std::generic_category().message(errno));
        };
        if (config.viewer_group && !viewers_)
            viewers_.emplace(folder_.viewer_socket(), std::bind_front(&admin::Api::handle, &api_, admin::Role::viewer));
        share(folder_.admin_socket(), config.admin_group);
        share(folder_.viewer_socket(), config.viewer_group);
    }

    void open_for_sendmail(const Config& config) const {
        try {
            receive::open_drop_folder(folder_);
            receive::DropLimits{config.hostname, config.submission.limits, config.receive.sendmail_users}.publish(
                folder_);
        } catch (const std::system_error& failure) {
            log::warning(log::server, "other users may be unable to use sendmail: {}", failure.what());
        }
    }

    // For /readyz. Empty if the server is ready.
    std::string unready_reason() {
        return admin::refusal_of_all_mail(
            *this, driver_.call([](const queues::Engine& engine) { return engine.storage_error(); }));
    }

    // Notifies from the engine's thread, so that systemd restarts a server whose engine is stuck.
    void feed_watchdog() {
        if (!watchdog_ || Steady::now() < next_feeding_) return;
        next_feeding_ = Steady::now() + *watchdog_ / 4;
        driver_.post([] { notify_service_manager("WATCHDOG=1"); });
    }

    void reconfigure_engine() {
        const auto current = config();
        driver_.ask<std::string>([&, settings = std::make_shared<const queues::Settings>(queue_settings())](
                                     queues::Engine& engine, const auto& answer) {
            dispatcher_.reconfigure({current, &current->delivery});
            engine.reconfigure(settings, answer);
        });
    }

    // Requests that arrive while an earlier one is still rerouting mail share one computation.
    void reroute(Task then) {
        wants_new_routes_ = true;
        reloader_.post([this, then = std::move(then)] {
            const std::lock_guard lock(reconfiguring_);
            if (wants_new_routes_.exchange(false) && routes_.compute(config()->organization)) reconfigure_engine();
            then();
        });
    }

    void serve_peer_command(const std::string& peer, std::string_view request, const cluster::Cluster::Write& write) {
        admin::serve_remote_command(peer, request, write,
                                    [this](auto& asked, const std::string& user, auto role, auto& response) {
                                        api_.handle_for(asked, {user, role}, response);
                                    });
    }

    void measure_pressure() {
        const auto limits = config()->submission.back_pressure;
        pipeline_.pressure().update(limits, submission::read_pressure(folder_, limits, driver_), wall_clock());
    }

    void check_directories() {
        const auto current = config();
        for (const auto& remote : current->queues.categorizer.directory->remotes) {
            if (!remote->claim_check(wall_clock())) continue;
            lookups_.post([this, remote] {
                if (remote->check()) driver_.submit(&queues::Engine::directory_recovered);
            });
        }
    }

    void do_housekeeping() {
        measure_pressure();
        check_directories();
        driver_.post([this] {
            dispatcher_.close_idle(idle_connection);
            dispatcher_.clean_up_mailboxes();
        });
        feed_watchdog();
        if (Steady::now() >= next_release_) {
            next_release_ = Steady::now() + release_interval;
            network_.release_free_memory();
            release_free_memory();
        }
        if (Steady::now() >= next_slow_housekeeping_.load()) {
            next_slow_housekeeping_ = Steady::time_point::max();
            reloader_.post([this] {
                for (const auto& tls : config()->all_tls()) tls->renew();
                clients();
                next_slow_housekeeping_ = Steady::now() + slow_housekeeping;
            });
        }
        if (Steady::now() < next_audit_cleaning_) return;
        next_audit_cleaning_ = Steady::now() + 1h;
        reloader_.post([this] { api_.clean_audit_log(); });
    }

    [[noreturn]] void stop() {
        const auto signalled = Steady::now();
        log::info(log::server, "stopping");
        notify_service_manager("STOPPING=1");
        force_exit_after(9800ms);
        ::unlink(folder_.admin_socket().c_str());
        ::unlink(folder_.viewer_socket().c_str());
        crash_watch_.stop_watching();
        reporter_.request_stop();
        cluster_.stop();
        monitor_.stop();
        if (public_folders_) public_folders_->stop();
        std::ignore = driver_.call([this](queues::Engine& engine) {
            engine.stop();
            dispatcher_.stop();
            return listeners_.listen_on({});
        });
        sessions_.close({421, "4.3.2", "The server is shutting down"}, receive::SessionRegistry::When::at_once);
        while (sessions_.sessions() > 0 && Steady::now() < signalled + wait_for_sessions)
            std::this_thread::sleep_for(5ms);
        pickup_.stop();
        const auto deadline = signalled + wait_for_deliveries;
        const auto is_busy = [&](const queues::Engine& engine) {
            return dispatcher_.wind_down(Steady::now() > deadline - 300ms) || engine.has_agents_running();
        };
        while (driver_.call(is_busy) && Steady::now() < deadline) std::this_thread::sleep_for(10ms);
        driver_.stop();
        network_.stop();
        dispatcher_.all_is_committed();
        tracker_.stop();
        outbox_.stop();
        clients();
        totals();
        crash_watch_.stop_watching();
        crash_watch_.save();
        log::info(log::server, "stopped");
        log::flush();
        // Everything is on disk. Destructors would only wait for lookups and connections that are no longer needed.
        std::quick_exit(EXIT_SUCCESS);
    }

    Snapshot<Config> config_;
    Snapshot<HostPort> handover_{nullptr};
    Snapshot<admin::FailedReload> failed_reload_{nullptr};
    std::mutex reconfiguring_;
    const Time started_ = wall_clock();
    const storage::DataFolder folder_;
    const File lock_;

    Outages outages_;
    net::NetworkThreads network_;
    receive::Listeners listeners_;
    storage::CrashWatch crash_watch_;
    storage::Tracker tracker_;
    monitor::Outbox outbox_{folder_.outbox()};
    std::atomic<bool> has_webhooks_ = !config()->monitor.webhooks.empty();
    storage::DailyTotals totals_{folder_.totals()};
    monitor::EventRouter events_{tracker_, totals_, std::bind_front(&Server::queue_webhooks, this)};
    receive::SessionRegistry sessions_;
    smtp::ProtocolTrace protocol_trace_;
    storage::BodyFiles bodies_{folder_, crash_watch_, outages_};
    storage::ClientList clients_{folder_.clients()};
    const std::unique_ptr<public_folders::FolderService> public_folders_ = open_public_folders();
    cluster::RouteState routes_{config()->organization,
                                public_folders_ ? public_folders_->initial_adverts()
                                                : cluster::ClusterState::last_folder_adverts(config()->organization)};
    std::atomic<bool> wants_new_routes_ = false;

    delivery::Dispatcher dispatcher_{config_.part(&Config::delivery)(),
                                     network_,
                                     bodies_,
                                     protocol_trace_,
                                     [this](Task task) { driver_.post(std::move(task)); },
                                     std::bind_front(&Server::deliver_to_folders, this)};
    queues::EngineDriver driver_{network_.first().context(),
                                 queue_settings(),
                                 folder_,
                                 crash_watch_,
                                 dispatcher_,
                                 std::bind_front(&monitor::EventRouter::record, &events_)};
    cluster::Cluster cluster_{
        config_.part(&Config::organization),
        routes_,
        driver_,
        dispatcher_,
        outages_,
        {std::bind_front(&Server::reroute, this), std::bind_front(&Server::serve_peer_command, this), entry_hooks()}};
    submission::Pipeline pipeline_{config_.part(&Config::submission),
                                   bodies_,
                                   outages_,
                                   {std::bind_front(submission::commit_to_engine, std::ref(driver_)),
                                    std::bind_front(&queues::EngineDriver::is_storage_down, &driver_),
                                    std::bind_front(&monitor::EventRouter::record, &events_),
                                    std::bind_front(&storage::ClientList::note, &clients_), cluster_.own_copies()}};

    ThreadPool lookups_{"lookup", 16};  // for RCPT and logins; the categorizer has its own pool
    delivery::Callouts callouts_{config_.part(&Config::delivery), folder_.callouts(), network_.first().context(),
                                 protocol_trace_, outages_};
    const Latest<categorizer::Categorizer> categorizer_ =
        config_.part([](const Config& whole) -> auto& { return whole.queues.categorizer; });
    const Latest<routing::PathTable> paths_ = std::bind_front(&cluster::RouteState::paths, &routes_);
    receive::RecipientVerifier recipients_{categorizer_, paths_, callouts_, lookups_};
    receive::LoginChecker logins_{lookups_, bodies_.threads()};
    receive::SmtpServer smtp_{config_.part(&Config::receive),
                              sessions_,
                              pipeline_,
                              bodies_,
                              recipients_,
                              {categorizer_, paths_, folder_, lookups_, outages_},
                              logins_,
                              cluster_,
                              protocol_trace_};
    receive::LocalSubmitter submitter_{pipeline_, sessions_, driver_, network_.first(), folder_};
    receive::PickupService pickup_{config_.part(&Config::receive), folder_, submitter_, pipeline_, sessions_, driver_};

    std::optional<HttpServer> health_;
    admin::Api api_;
    std::optional<HttpServer> admin_, viewers_;
    std::map<HostPort, admin::Console> consoles_;  // an old address stays open, since it may be serving the reload
    monitor::Monitor monitor_{
        config_.part(&Config::monitor),
        outbox_,
        folder_.flow_history(),
        {std::bind_front(&Server::take_sample, this), [this] { return admin::health_of(*this); }}};
    ThreadPool reloader_{"reload", 1};  // the main thread must stay free for SIGTERM
    Time report_tried_;
    std::jthread reporter_;

    const std::optional<Duration> watchdog_ = watchdog_interval();
    Steady::time_point next_audit_cleaning_, next_feeding_, next_release_;
    std::atomic<Steady::time_point> next_slow_housekeeping_;
};

}  // namespace

void serve(const Path& config_file) {
    prepare_process();  // first, since process 1 gets no signal that it has not set up
    const auto text = config::read_config(config_file);
    const auto home = config::ServerHome::in(text, config_file);
    make_data_folder(home);
    link_data_folder(home, config_file);
    // Drop root before reading the keys, so that an unreadable key is reported now and not at its renewal.
    if (const auto user = ::geteuid() == 0 ? service_user(home) : std::nullopt) become(*user);
    auto config = config::parse_config(text, config_file, config::KeyLoading::all);
    if (::access(config_file.c_str(), R_OK) != 0)
        config.warnings.push_back(
            fmt::format("the server's user cannot read {}, so a reload will fail", config_file.string()));
    if (const auto kind = network_file_system(config.folder.root); !kind.empty() && !config.network_data_dir)
        throw config::ConfigError(fmt::format(
            "{}: data_dir is on {}, where locks and syncs may fail in silence and mail be lost; use a local disk or a "
            "block volume, or set allow_network_data_dir = true",
            config_file.string(), kind));
    log::configure(config.log);
    if (::geteuid() == 0) log::warning(log::server, "running as root; `run_as` names a user to become");
    for (const auto& warning : config.warnings) log::warning(log::server, "{}", warning);
    Server(std::move(config)).run();
}

}  // namespace waypost::server
