#include "lib/net/dial.hpp"

#include <fmt/format.h>

namespace waypost::net {

Async<Result<std::unique_ptr<Stream>>> dial(asio::io_context& context, std::shared_ptr<Resolver> resolver,
                                            const ServiceAddress& address, Duration timeout) {
    std::vector<Endpoint> endpoints;
    if (address.host) {
        const auto found = co_await resolver->addresses_of(address.host->host);
        if (!found) co_return Error{fmt::format("{}: {}", address.text(), found.error().text)};
        for (const auto& ip : *found) endpoints.push_back(tcp_endpoint(ip, address.host->port));
    } else {
        endpoints.push_back(*unix_endpoint(address.socket));
    }
    std::string error;
    for (const auto& endpoint : endpoints) {
        auto stream = std::make_unique<Stream>(Socket(context));
        stream->expires_after(timeout);
        const auto connected = co_await stream->connect(endpoint);
        if (connected) co_return stream;
        error = connected.error().text;
    }
    co_return Error{fmt::format("{} at connect: {}", address.text(), error)};
}

Async<Result<std::string>> read_until(Stream& stream, std::string_view end, std::size_t limit) {
    while (stream.input().find(end) == std::string_view::npos) {
        if (stream.input().size() > limit) co_return Error{"its answer is too long"};
        if (const auto read = co_await stream.read_more(); !read) co_return read.error();
    }
    std::string text(stream.input().substr(0, stream.input().find(end) + end.size()));
    stream.keep_last(stream.input().size() - text.size());
    co_return text;
}

}  // namespace waypost::net
