#include "lib/net/network.hpp"

#include "lib/base/memory_budget.hpp"

namespace waypost::net {

std::shared_ptr<Resolver> NetworkThread::resolver(const DnsSettings& settings) {
    if (!resolver_ || resolver_->settings() != settings)
        resolver_ = std::make_shared<Resolver>(context_, settings, dns_cache_);
    return resolver_;
}

NetworkThreads::NetworkThreads(std::size_t threads) : threads_(threads) {
    const auto shared = std::make_shared<DnsCache>();
    for (auto& thread : threads_) thread.dns_cache_ = shared;
}

void NetworkThreads::start() {
    // Asio opens its own descriptors at first use, and would throw if none were left by then.
    for (auto& thread : threads_) const asio::steady_timer first_use(thread.context_);
    try {
        for (std::size_t number = 0; auto& thread : threads_) {
            thread.thread_ = std::jthread([&thread, name = "network-" + std::to_string(number++)] {
                name_this_thread(name);
                thread.context_.run();
            });
        }
    } catch (const std::system_error&) {
        stop();  // before the caller destroys what the first threads are working on
        throw;
    }
}

// The first thread has work for every message that no other can do, about a third of all that these threads have.
NetworkThread& NetworkThreads::next() {
    const std::size_t spared = threads_.size() >= 3 ? 1 : 0;
    return threads_[spared + (next_thread_++ % (threads_.size() - spared))];
}

void NetworkThreads::release_free_memory() {
    for (auto& thread : threads_) asio::post(thread.context_, waypost::release_free_memory);
}

void NetworkThreads::stop() {
    for (auto& thread : threads_) thread.context_.stop();
    for (auto& thread : threads_) thread.thread_ = {};
}

}  // namespace waypost::net
