#include "cluster/cluster.hpp"

namespace waypost::cluster {
namespace {

std::string digest_to_store(const ClusterState& known) {
    return fmt::format("{} {}/{}/{}", known.table.digest(), fmt::join(known.listed_groups, " "),
                       fmt::join(known.listed_servers, " "), fmt::join(known.ignored, " "));
}

void log_changes(const GroupRecord* before, const GroupRecord* after) {
    if (before == nullptr || after == nullptr || before->version == after->version) return;
    const routing::AdvertIndex earlier(before->adverts);
    for (const auto& advert : after->adverts)
        if (const auto* old = earlier.find(advert); old != nullptr && old->up != advert.up && !advert.hosts.empty())
            log::warning(log::queues, "connector {} of {} is {}", advert.name, advert.server,
                         advert.up ? "up again" : "down");
}

}  // namespace

RouteState::RouteState(const Settings& settings, std::vector<Advertisement> folder_adverts) {
    state.with([&](ClusterState& known) { known = ClusterState::stored_for(settings, std::move(folder_adverts)); });
    compute(settings);
}

bool RouteState::compute(const Settings& settings) {
    state.with([](ClusterState& known) { ++known.route_computations; });
    const auto before = paths();
    paths_.set(state.copy().paths(settings.topology));
    return before && before->fingerprint() != paths()->fingerprint();
}

Cluster::Cluster(const Latest<Settings>& latest, RouteState& routes, queues::EngineDriver& driver,
                 queues::DeliveryWorkers& deliveries, Outages& outages, Hooks hooks)
    : context_{latest, routes.state, driver}, routes_(routes), hooks_(std::move(hooks)) {
    const auto settings = latest();
    const auto known = context_.state.copy();
    if (const auto* own = known.table.find(settings->topology.group)) published_ = *own;
    routed_digest_ = known.table.routes_digest();
    stored_digest_ = digest_to_store(known);
    if (settings->topology.is_alone()) return;
    own_copies_.emplace(context_, deliveries, outages);
    recopier_.emplace(context_, *own_copies_, outages);
    return_deadline_ = Steady::now() + settings->shadow.return_wait;
}

void Cluster::start() {
    threads_.push_back(periodic_thread("links", [this](const auto&) { return round(); }));
    threads_.push_back(periodic_thread("entries", [this](const auto&) { return entries_.round(); }));
    if (!own_copies_) return;
    threads_.push_back(periodic_thread("held-copies", [this](const auto&) { return held_copies_.round(); }));
    if (!context_.settings()->has_etcd()) return;
    threads_.push_back(periodic_thread("own-copies", [this](const auto&) { return own_copies_->round(); }));
    threads_.push_back(periodic_thread("recopier", [this](const auto&) { return recopier_->round(); }));
    threads_.push_back(periodic_thread("quota-loans", [this](const auto&) { return quota_loans_.round(); }));
    threads_.emplace_back([this](const std::stop_token& stop) {
        auto rounds = periodic_thread("etcd", [this](const auto&) { return election_.round(); });
        const std::stop_callback pass_on(stop, [source = rounds.get_stop_source()] { source.request_stop(); });
        rounds.join();
        election_.leave();
    });
}

void Cluster::stop() {
    for (auto& thread : threads_) thread.request_stop();
}

Duration Cluster::round() {
    const auto settings = context_.settings();
    if (return_deadline_ && Steady::now() >= *return_deadline_) {
        return_deadline_.reset();
        context_.driver.submit([](queues::Engine& engine) { engine.stop_awaiting(takeover_reports); });
    }
    probes_.round(*routes_.paths());
    exchange_.round();
    const auto began = Steady::now();
    std::set<std::string> groups;
    for (const auto& server : settings->topology.servers) groups.insert(server.group);
    const auto known = context_.state.with([&](ClusterState& now) {
        now.table.mark_deleted(now.listed_groups, groups);
        for (const auto& server : settings->topology.servers) now.listed_servers.insert(server.name);
        std::erase_if(now.ignored, [&](const std::string& name) { return now.table.find(name) != nullptr; });
        if (settings->has_etcd()) return now;
        const auto before = published_;
        now.act_as_master(*settings, master_, published_, wall_clock());
        log_changes(before ? &*before : nullptr, &*published_);
        return now;
    });
    if (const auto digest = known.table.routes_digest(); std::exchange(routed_digest_, digest) != digest)
        hooks_.reroute([] {});
    const auto busy = ceil<Duration>(Steady::now() - began);
    store(*settings, known);
    return std::clamp<Duration>(50 * busy, 100ms, 1s);  // thousands of connectors must not keep a core busy
}

void Cluster::set_draining(bool draining) {
    context_.state.with([&](ClusterState& known) { known.draining = draining; });
}

void Cluster::ignore(const std::string& name) {
    context_.state.with([&](ClusterState& known) { known.ignored.insert(name); });
    const auto moved = std::make_shared<std::promise<void>>();
    const auto moving = moved->get_future();
    hooks_.reroute([moved] { moved->set_value(); });
    moving.wait();
}

void Cluster::store(const Settings& settings, const ClusterState& known) {
    if (const auto digest = digest_to_store(known); std::exchange(stored_digest_, digest) == digest) return;
    try {
        replace_file(settings.folder.topology(), known.stored_form());
    } catch (const std::system_error& failure) {
        log::warning(log::server, "the link state is not stored: {}", failure.what());
    }
}

Result<json::value> Cluster::answer_on_copies(const std::string& peer, std::string_view request) {
    const auto value = JsonFields::parse(request);
    const JsonFields fields(value);
    if (fields.text("ask") == "fates") return own_copies_->answer(peer, fields);
    if (fields.text("ask") != "taken") return Error{"Unknown question"};
    return held_copies_.taken_from(peer, fields.text("instance"), fields.texts("given_up"));
}

Status Cluster::answer(const std::string& peer, const smtp::ServerSession::PeerRequest& request, const Write& write) {
    if (request.verb == smtp::PeerVerb::command) hooks_.command(peer, request.payload, write);
    if (request.verb == smtp::PeerVerb::entries) {
        const auto entries = entries_.answer(peer, request.payload);
        for (std::size_t at = 0; at < entries.size() && write(std::string_view(entries).substr(at, 64_KB));)
            at += 64_KB;
    }
    if (request.verb == smtp::PeerVerb::link_state) write(exchange_.answer(peer, request.payload));
    if (request.verb == smtp::PeerVerb::shadow || request.verb == smtp::PeerVerb::quota) {
        const auto reply = request.verb == smtp::PeerVerb::quota ? quota_loans_.answer(peer, request.payload)
                                                                 : answer_on_copies(peer, request.payload);
        if (!reply) return {451, "4.3.0", printable(reply.error().text, 400)};
        write(serialize(*reply));
    }
    return {250, "2.0.0", "Done"};
}

}  // namespace waypost::cluster
