#include "delivery/dispatcher.hpp"

#include "delivery/command_store.hpp"
#include "delivery/data_encoder.hpp"
#include "delivery/graph_delivery.hpp"
#include "delivery/http_store.hpp"
#include "delivery/mail_hosts.hpp"
#include "delivery/maildir.hpp"
#include "delivery/seven_bit.hpp"
#include "delivery/signing.hpp"
#include "delivery/smtp_client.hpp"
#include "lib/net/descriptors.hpp"

namespace waypost::delivery {
namespace {

// Idle connections get what the busy ones leave of this. They must not take the descriptors that clients need.
std::size_t max_connections() {
    return std::min<std::size_t>(4000, net::descriptors_for_clients() / 2);
}

// A copy, because the engine may change its solution during the delivery.
struct DeliveryRequest {
    Message message;
    std::vector<Recipient> recipients;
    Task prepare;
};

using Digests = std::vector<storage::LastDeliveries::Digest>;

// The other recipients get no verdict, and so are tried next.
std::optional<queues::DeliveryResult> result_before_crash(const storage::LastDeliveries& last, const Digests& digests) {
    const auto is_delivered = std::bind_front(&storage::LastDeliveries::was_before_start, &last);
    if (std::ranges::none_of(digests, is_delivered)) return std::nullopt;
    const RecipientVerdict taken{Outcome{{250, "2.0.0", "taken just before the server crashed, and not sent again"}}};
    queues::DeliveryResult result{.interrupted = true};
    for (const auto& digest : digests)
        result.verdicts.push_back(is_delivered(digest) ? std::optional(taken) : std::nullopt);
    return result;
}

void remember(storage::LastDeliveries& last, const Digests& digests, const queues::DeliveryResult& result) {
    for (std::size_t i = 0; i < digests.size(); ++i)
        if (const auto& verdict = result.verdicts.at(i); verdict && verdict->outcome.status.ok()) last.add(digests[i]);
}

Async<> deliver_with(ThreadPool& files, std::shared_ptr<SmtpClient> client, NextHop hop, DeliveryRequest request,
                     Task on_connected, std::function<void(queues::DeliveryResult)> done) {
    client->set_next_hop(std::move(hop));
    if (request.prepare) {
        if (const auto prepared = co_await net::run_in(files, request.prepare); !prepared) {
            const RecipientVerdict later{Outcome{{451, "4.3.0", prepared.error().text}}};
            co_return done({std::vector(request.recipients.size(), std::optional(later))});
        }
    }
    done(co_await client->deliver(request.message, request.recipients, std::move(on_connected)));
}

Async<> look_up(std::shared_ptr<net::Resolver> resolver, std::string domain,
                std::function<void(std::vector<std::string>)> done) {
    done(best_mail_hosts(domain, co_await resolver->query(domain, net::DnsType::mx)));
}

Async<> disconnect(std::shared_ptr<SmtpClient> client) {
    co_await client->disconnect();
}

void close_client(std::shared_ptr<SmtpClient> client) {
    auto& context = client->context();
    net::spawn(context, disconnect(std::move(client)));
}

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<const Settings> settings, net::NetworkThreads& network,
                       storage::BodyFiles& bodies, smtp::ProtocolTrace& protocol_trace,
                       std::function<void(Task)> to_engine, ToFolders to_folders)
    : bodies_(bodies),
      network_(network),
      to_engine_(std::move(to_engine)),
      settings_(std::move(settings)),
      to_folders_(std::move(to_folders)),
      graph_mailboxes_(std::make_unique<GraphMailboxes>()),
      client_state_(std::make_unique<SmtpClientState>(bodies, protocol_trace, stopping_)),
      idle_(close_client) {}

Dispatcher::~Dispatcher() = default;

void Dispatcher::resolve_mx(const NextHop& hop, std::function<void(std::vector<std::string>)> done) {
    const auto notify = [this, answer = std::move(done)](const std::vector<std::string>& hosts) {
        to_engine_([answer, hosts] { answer(hosts); });
    };
    if (literal_address(hop.domain)) return notify({hop.domain});
    auto& thread = network_.first();  // the engine's thread
    net::spawn(thread.context(), look_up(thread.resolver(settings_->dns), hop.domain, notify));
}

void Dispatcher::deliver(const NextHop& hop, const Solution& solution, Delivery delivery) {
    // A peer detects a repeated transfer itself, and one that has lost a shadow copy must get it again.
    auto digests =
        hop.transport->is_peer() ? Digests() : storage::LastDeliveries::digests_of(solution, hop.transport->name);
    if (auto result = result_before_crash(last_deliveries_, digests))
        return to_engine_(std::bind_front(std::move(delivery.done), std::move(*result)));
    DeliveryRequest request{solution.message, solution.recipients, std::move(delivery.prepare)};
    if (!hop.transport->speaks_smtp()) {
        blocking_.insert(solution.key());
        ThreadPool& pool = hop.transport->is_on_disk() ? maildir_writers_ : slow_deliveries_;
        return pool.post([this, hop, settings = settings_, key = solution.key(), taken = std::move(request),
                          done = std::move(delivery.done), own = std::move(digests)] {
            auto result = run({bodies_, *settings, *hop.transport, taken.message, taken.recipients, stopping_,
                               interrupt_.get_token()});
            remember(last_deliveries_, own, result);
            to_engine_([this, done, key, outcome = std::move(result)] {
                blocking_.erase(key);
                done(outcome);
            });
        });
    }
    const auto client = client_for(hop);
    busy_.emplace(client, solution.key());
    auto on_connected = [this, notify = std::move(delivery.on_connected)] { to_engine_(notify); };
    auto on_result = [this, client, hop, done = std::move(delivery.done),
                      own = std::move(digests)](queues::DeliveryResult result) {
        remember(last_deliveries_, own, result);
        to_engine_([this, client, hop, done, outcome = std::move(result)]() mutable {
            release(client, hop);
            done(std::move(outcome));
        });
    };
    net::spawn(client->context(), deliver_with(bodies_.threads(), client, hop, std::move(request),
                                               std::move(on_connected), std::move(on_result)));
}

queues::DeliveryResult Dispatcher::run(const BlockingDelivery& job) {
    if (stopping_) return {.verdicts = job.failure("").verdicts, .interrupted = true};
    switch (job.transport.type) {
    case DeliveryType::folders: return to_folders_(job.message, job.recipients);
    case DeliveryType::drop: return deliver_to_drop_folder(job);
    case DeliveryType::command: return deliver_to_command(job);
    case DeliveryType::graph: return deliver_by_graph(job, *graph_mailboxes_);
    case DeliveryType::http: return deliver_by_http(job);
    default: return deliver_to_maildirs(job);
    }
}

std::set<SolutionKey> Dispatcher::awaiting_reply() const {
    auto keys = blocking_;
    for (const auto& [client, key] : busy_)
        if (client->final_dot_sent) keys.insert(key);
    return keys;
}

std::shared_ptr<SmtpClient> Dispatcher::client_for(const NextHop& hop) {
    while (auto client = idle_.take(hop.site())) {
        if ((*client)->can_be_reused(hop)) return std::move(*client);
        close_client(std::move(*client));
    }
    const auto most = max_connections();
    idle_.keep_at_most(most - std::min(busy_.size() + 1, most));
    return std::make_shared<SmtpClient>(*client_state_, network_.next(), settings_, hop);
}

void Dispatcher::release(const std::shared_ptr<SmtpClient>& client, const NextHop& hop) {
    busy_.erase(client);
    client->final_dot_sent = false;
    if (!client->can_be_reused(hop)) return close_client(client);
    idle_.put(hop.site(), client, Steady::now());
}

void Dispatcher::close_idle(Duration idle_for) {
    idle_.close_idle_since(Steady::now() - idle_for);
}

void Dispatcher::clean_up_mailboxes() {
    for (const auto& [name, connector] : settings_->graph)
        if (!stopping_ && graph_mailboxes_->claim_cleanup(name, connector))
            slow_deliveries_.post([this, own = name, settings = settings_] {
                graph_mailboxes_->clean_up(own, settings->graph.at(own), cleanups_.get_token());
            });
}

void Dispatcher::stop() {
    stopping_ = true;
    cleanups_.request_stop();
}

void Dispatcher::abandon(const SolutionKey& key) {
    for (const auto& [client, delivering] : busy_)
        if (delivering == key) asio::post(client->context(), [own = client] { own->abandon(); });
}

// Runs every conversion, even if this next hop needs none, since another solution of the message may need it.
void Dispatcher::dry_run(const Solution& solution, Task done) {
    bodies_.threads().post([this, settings = settings_, message = solution.message, then = std::move(done),
                            connector = std::string(split_once(solution.queue, '/').first)] {
        bodies_.crash_watch().save();
        for (DataEncoder encoder(bodies_, message); !encoder.is_last() && !encoder.fault();) encoder.advance();
        if (const auto made = make_seven_bit(bodies_, message, EightBit::convert); made.converted)
            bodies_.discard(made.converted->body);
        if (const auto selectors = selectors_for(settings->dkim, message, connector); !selectors.empty())
            std::ignore = with_signatures(bodies_, message, selectors);
        to_engine_(then);
    });
}

bool Dispatcher::wind_down(bool force) {
    for (const auto& [client, key] : busy_)
        if (force) asio::post(client->context(), [own = client] { own->interrupt(); });
    if (force) interrupt_.request_stop();
    close_idle(0ms);
    return !blocking_.empty() ||
           std::ranges::any_of(busy_, [](const auto& each) { return each.first->final_dot_sent.load(); });
}

}  // namespace waypost::delivery
