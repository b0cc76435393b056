#include "lib/net/asio.hpp"

namespace waypost::net {

void spawn(asio::io_context& context, Async<> coroutine) {
    asio::co_spawn(context, std::move(coroutine), [](const std::exception_ptr& escaped) {
        if (escaped) std::rethrow_exception(escaped);
    });
}

void run_to_end(asio::io_context& context, Async<> coroutine) {
    context.restart();
    asio::co_spawn(context, std::move(coroutine), [&](const std::exception_ptr& escaped) {
        context.stop();
        if (escaped) std::rethrow_exception(escaped);
    });
    context.run();
}

Async<Result<Done>> run_in(ThreadPool& pool, Task work) {
    return callback<Result<Done>>([&pool, work = std::move(work)](auto done) {
        pool.post([work, done] {
            try {
                work();
            } catch (const std::runtime_error& failure) {
                return done(Error{failure.what()});
            }
            done(Done{});
        });
    });
}

}  // namespace waypost::net
