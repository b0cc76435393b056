// One SMTP connection from a client: moves bytes for smtp::ServerSession, and carries out its actions.
#pragma once

#include "net/stream.hpp"
#include "server/engine_driver.hpp"
#include "server/intake.hpp"
#include "server/journal.hpp"

namespace waypost::server {

// What all connections share.
struct Reception {
    const Shared<Config>& config;
    Intake& intake;
    EngineDriver& driver;
    Journal& journal;
    delivery::Services& services;
};

// Runs on the socket's thread until the connection ends.
Async<> receive_from(net::Socket socket, HostPort listener_address, Reception reception);

}  // namespace waypost::server
