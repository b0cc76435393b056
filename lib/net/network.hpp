// The network threads. Each has an io_context and a resolver, and a connection stays on the thread it began on.
#pragma once

#include <boost/asio/executor_work_guard.hpp>

#include <atomic>

#include "lib/net/resolver.hpp"

namespace waypost::net {

class NetworkThread {
public:
    asio::io_context& context() { return context_; }

    // Call only on this thread. After a change of settings, lookups in progress keep the old resolver.
    std::shared_ptr<Resolver> resolver(const DnsSettings& settings);

private:
    friend class NetworkThreads;

    asio::io_context context_{1};
    asio::executor_work_guard<asio::io_context::executor_type> work_ = make_work_guard(context_);
    std::shared_ptr<Resolver> resolver_;
    std::shared_ptr<DnsCache> dns_cache_ = std::make_shared<DnsCache>();  // shared, if it is one of NetworkThreads
    std::jthread thread_;
};

class NetworkThreads {
public:
    explicit NetworkThreads(std::size_t threads);
    ~NetworkThreads() { stop(); }

    void start();
    void stop();  // abandons whatever is in progress

    void release_free_memory();  // posted to each thread; does not wait

    NetworkThread& first() { return threads_.front(); }
    NetworkThread& next();  // for a new connection

private:
    std::deque<NetworkThread> threads_;
    std::atomic<std::size_t> next_thread_ = 0;
};

}  // namespace waypost::net
