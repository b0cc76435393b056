// Asio aliases and coroutine helpers. Asio is slow to compile, so only code that does network I/O includes this.
#pragma once

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <future>
#include <optional>
#include <utility>  // Asio 1.81 forgets it

#include "lib/base/result.hpp"
#include "lib/base/thread_pool.hpp"

namespace waypost {

namespace asio = boost::asio;

// Asio's default executor hides its type, which costs a copy and a virtual call at each step.
using Executor = asio::io_context::executor_type;

template <class T = void>
using Async = asio::awaitable<T, Executor>;

namespace net {

using ErrorCode = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;  // TCP or a Unix socket
using Socket = asio::basic_stream_socket<Protocol, Executor>;
using Endpoint = Protocol::endpoint;
using Acceptor = asio::basic_socket_acceptor<Protocol, Executor>;

// Completion tokens. The second returns the error in a tuple instead of throwing it.
inline constexpr asio::use_awaitable_t<Executor> awaited;
inline constexpr auto as_values = asio::as_tuple(awaited);

// Starts a detached coroutine. An exception that escapes it is a broken invariant, and ends the process.
void spawn(asio::io_context& context, Async<> coroutine);

// Runs the caller's private `context` until the coroutine ends, and rethrows the coroutine's exception.
void run_to_end(asio::io_context& context, Async<> coroutine);

template <class T>
T result_of(asio::io_context& context, Async<T> coroutine) {
    std::optional<T> result;
    const auto keep = [](Async<T> work, std::optional<T>* in) -> Async<> { in->emplace(co_await std::move(work)); };
    run_to_end(context, keep(std::move(coroutine), &result));
    return std::move(result).value();
}

// Starts a coroutine from another thread, which can block on the returned future.
template <class T>
std::future<T> start(asio::io_context& context, Async<T> coroutine) {
    const auto promise = std::make_shared<std::promise<T>>();
    auto result = promise->get_future();
    const auto fulfil = [](Async<T> work, auto to) -> Async<> { to->set_value(co_await std::move(work)); };
    spawn(context, fulfil(std::move(coroutine), promise));
    return result;
}

// `start` gets a callback to call once, from any thread. The awaiting coroutine then resumes on its own executor.
template <class T>
Async<T> callback(std::function<void(std::function<void(T)>)> start) {
    auto initiate = [start = std::move(start)](auto handler) {
        auto shared = std::make_shared<decltype(handler)>(std::move(handler));
        start([shared](T value) {
            const auto executor = asio::get_associated_executor(*shared);
            asio::post(executor, [resume = std::move(*shared), value = std::move(value)]() mutable {
                std::move(resume)(std::move(value));
            });
        });
    };
    return asio::async_initiate<decltype(awaited)&, void(T)>(std::move(initiate), awaited);
}

// Runs blocking work in a thread pool. A std::runtime_error from the work is returned as the error.
Async<Result<Done>> run_in(ThreadPool& pool, Task work);

}  // namespace net
}  // namespace waypost
