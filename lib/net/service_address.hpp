// Where a helper service listens: a host and port, or else a Unix socket.
#pragma once

#include "lib/base/file.hpp"
#include "lib/base/ip.hpp"

namespace waypost::net {

struct ServiceAddress {
    std::optional<HostPort> host;
    Path socket;

    std::string text() const { return host ? host->text() : socket.string(); }
};

}  // namespace waypost::net
