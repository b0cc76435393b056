#include "cluster/entry_exchange.hpp"

namespace waypost::cluster {

Duration EntryExchange::round() {
    const auto settings = context_.settings();
    if (auto entries = settings->entry_file->read(); entries != applied_) {
        hooks_.apply();
        applied_ = std::move(entries);
        digest_ = applied_->digest();
        peers_.with([](auto& peers) {
            for (auto& [name, peer] : peers) peer.due = {};
        });
    }
    for (const auto& server : settings->topology.servers) {
        auto& call = calls_[server.name];
        if (server.name == settings->topology.server ||
            (call.valid() && call.wait_for(0s) != std::future_status::ready))
            continue;
        const bool is_due = peers_.with([&](auto& peers) {
            auto& due = peers[server.name].due;
            if (due > Steady::now()) return false;
            due = Steady::now() + 1min;
            return true;
        });
        if (is_due)
            call = std::async(std::launch::async,
                              [this, settings, name = server.name, digest = digest_] { ask(*settings, name, digest); });
    }
    return settings->topology.is_alone() ? 500ms : 100ms;
}

void EntryExchange::ask(const Settings& settings, const std::string& peer, const std::string& digest) {
    try {
        std::string answer;
        const auto done = delivery::call_peer(
            settings.delivery, *settings.topology.transport_to(peer, {peer}), {smtp::PeerVerb::entries, digest},
            [&](std::string_view piece) { return (answer += piece).size() < 256_MB; });
        if (!done) throw std::runtime_error(done.error().text);
        auto theirs = digest;
        if (!answer.empty()) {
            const auto entries = storage::ManagedEntries::parse(answer);
            storage::ManagedEntries::Map overtaken;
            settings.entry_file->update([&](storage::ManagedEntries& own) { overtaken = own.merge(entries); });
            for (const auto& [key, entry] : overtaken) hooks_.on_overtaken(key, entry);
            theirs = entries.digest();
        }
        peers_.with([&](auto& peers) {
            peers[peer].merged = theirs;
            if (answer.empty()) peers[peer].digest = theirs;
        });
    } catch (const std::runtime_error& failure) {
        log::debug(log::server, "no entries were exchanged with {}: {}", peer, failure.what());
        peers_.with([&](auto& peers) { peers[peer].due = std::min(peers[peer].due, Steady::now() + 5s); });
    }
}

std::string EntryExchange::answer(const std::string& peer, std::string_view request) {
    const auto entries = context_.settings()->entry_file->read();
    const bool differs = entries->digest() != request;
    peers_.with([&](auto& peers) {
        auto& known = peers[peer];
        known.digest = request;
        if (differs && known.merged != request) known.due = {};
    });
    return differs ? entries->text() : "";
}

std::vector<std::string> EntryExchange::await_others(Duration timeout) {
    const auto settings = context_.settings();
    if (settings->topology.is_alone()) return {};
    for (const auto deadline = Steady::now() + timeout;; std::this_thread::sleep_for(50ms)) {
        const auto digest = settings->entry_file->read()->digest();
        auto peers = peers_.copy();
        std::vector<std::string> behind;
        for (const auto& server : settings->topology.servers)
            if (server.name != settings->topology.server && peers[server.name].digest != digest)
                behind.push_back(server.name);
        if (behind.empty() || Steady::now() >= deadline) return behind;
    }
}

}  // namespace waypost::cluster
