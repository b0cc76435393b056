// One session's connections to policy services. The caller owns the arguments and awaits the result.
#pragma once

#include "categorizer/policy_protocol.hpp"
#include "lib/net/dial.hpp"
#include "lib/net/network.hpp"

namespace waypost::receive {

class PolicyClient {
public:
    explicit PolicyClient(net::NetworkThread& thread) : thread_(thread) {}

    Async<categorizer::PolicyAnswer> ask(const net::DnsSettings& dns, const net::ServiceAddress& service,
                                         const std::string& request);

private:
    net::NetworkThread& thread_;
    std::map<std::string, std::unique_ptr<net::Stream>> connections_;
};

}  // namespace waypost::receive
