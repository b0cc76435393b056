// Connects to a helper service, such as a policy server, at a host and port or at a Unix socket.
#pragma once

#include "lib/net/resolver.hpp"
#include "lib/net/service_address.hpp"
#include "lib/net/stream.hpp"

namespace waypost::net {

// `timeout` is for each address that is tried. The caller owns `address` and awaits the result.
Async<Result<std::unique_ptr<Stream>>> dial(asio::io_context& context, std::shared_ptr<Resolver> resolver,
                                            const ServiceAddress& address, Duration timeout);

// Reads up to and including the first `end`, and consumes it. The stream's deadline applies.
Async<Result<std::string>> read_until(Stream& stream, std::string_view end, std::size_t limit);

}  // namespace waypost::net
