// Assigns each delivery to an idle SmtpClient of its site, or to a new one on the next network thread. Deliveries
// without SMTP go to thread pools. The dispatcher runs on the engine's thread.
#pragma once

#include "delivery/connection_cache.hpp"
#include "delivery/settings.hpp"
#include "lib/smtp/protocol_trace.hpp"
#include "queues/workers.hpp"
#include "storage/queue/body_files.hpp"
#include "storage/queue/last_deliveries.hpp"

namespace waypost::net {
class NetworkThreads;
}

namespace waypost::delivery {

struct BlockingDelivery;
class GraphMailboxes;
class SmtpClient;
struct SmtpClientState;

class Dispatcher final : public queues::DeliveryWorkers {
public:
    // Delivers to the public folders, and blocks.
    using ToFolders = std::function<queues::DeliveryResult(const Message&, const std::vector<Recipient>&)>;

    Dispatcher(std::shared_ptr<const Settings> settings, net::NetworkThreads& network, storage::BodyFiles& bodies,
               smtp::ProtocolTrace& protocol_trace, std::function<void(Task)> to_engine, ToFolders to_folders);
    ~Dispatcher() override;

    void reconfigure(std::shared_ptr<const Settings> settings) { settings_ = std::move(settings); }

    void resolve_mx(const NextHop& hop, std::function<void(std::vector<std::string>)> done) override;
    void deliver(const NextHop& hop, const Solution& solution, Delivery delivery) override;
    void abandon(const SolutionKey& key) override;
    std::set<SolutionKey> awaiting_reply() const override;
    void dry_run(const Solution& solution, Task done) override;

    void close_idle(Duration idle_for);
    void clean_up_mailboxes();  // of Graph connectors, where that is due

    void stop();  // interrupts deliveries where that causes no duplicate

    // Returns whether any delivery is too far along for stop(). `force` interrupts those too, keeping their verdicts.
    bool wind_down(bool force);

    void all_is_committed() const { last_deliveries_.clear(); }  // at the end of a clean stop

private:
    queues::DeliveryResult run(const BlockingDelivery& job);
    std::shared_ptr<SmtpClient> client_for(const NextHop& hop);
    void release(const std::shared_ptr<SmtpClient>& client, const NextHop& hop);

    storage::BodyFiles& bodies_;
    net::NetworkThreads& network_;
    std::function<void(Task)> to_engine_;
    std::shared_ptr<const Settings> settings_;
    ToFolders to_folders_;
    storage::LastDeliveries last_deliveries_{bodies_.folder().last_deliveries()};
    std::unique_ptr<GraphMailboxes> graph_mailboxes_;
    std::atomic<bool> stopping_ = false;
    std::unique_ptr<SmtpClientState> client_state_;
    std::stop_source interrupt_, cleanups_;
    ThreadPool slow_deliveries_{"delivery", 256};  // each queue is limited by its `max_connections`
    ThreadPool maildir_writers_{"maildir", 8};     // separate, so that a slow mail store does not hold up acceptance
    ConnectionCache<std::shared_ptr<SmtpClient>> idle_;
    std::map<std::shared_ptr<SmtpClient>, SolutionKey> busy_;
    std::set<SolutionKey> blocking_;
};

}  // namespace waypost::delivery
