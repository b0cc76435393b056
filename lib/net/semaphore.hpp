// Limits how many coroutines, on any threads, do something at once.
#pragma once

#include <boost/asio/experimental/concurrent_channel.hpp>

#include "lib/net/asio.hpp"

namespace waypost::net {

class Semaphore {
public:
    Semaphore(asio::io_context& context, std::size_t slots) : taken_(context, slots) {}

    Async<> acquire() { return taken_.async_send(ErrorCode(), awaited); }
    void release() {
        taken_.try_receive([](ErrorCode) {});
    }

private:
    asio::experimental::concurrent_channel<void(ErrorCode)> taken_;
};

}  // namespace waypost::net
