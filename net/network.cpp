#include "net/network.hpp"

namespace waypost::net {

std::shared_ptr<Resolver> NetworkThread::resolver(const DnsSettings& settings) {
    if (!resolver_ || resolver_->settings() != settings) resolver_ = std::make_shared<Resolver>(context_, settings);
    return resolver_;
}

void Network::start() {
    for (std::size_t number = 0; auto& thread : threads_) {
        thread.thread_ = std::jthread([&thread, name = "network-" + std::to_string(number++)] {
            name_this_thread(name);
            thread.context_.run();
        });
    }
}

void Network::stop() {
    for (auto& thread : threads_) thread.context_.stop();
    for (auto& thread : threads_) thread.thread_ = {};
}

}  // namespace waypost::net
