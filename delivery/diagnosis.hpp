// Resolves and connects to a next hop as a delivery would, for `waypost dns` and `waypost probe`. Both functions block
// on their own event loop, so they work without a running server.
#pragma once

#include "delivery/settings.hpp"
#include "lib/net/dns_answer.hpp"

namespace waypost::delivery {

struct DnsWalk {
    struct Query {
        std::string name;
        net::DnsType type;
        net::DnsAnswer answer;
    };

    std::vector<Query> queries;
    std::vector<std::string> hosts;  // in the order in which they would be tried
    std::string problem;             // set if `hosts` is empty
    bool permanent = false;
};

DnsWalk walk_dns(const Settings& settings, const NextHop& hop);

struct ProbeStep {
    std::string host;
    std::string stage;  // dns, policy, connect, banner, ehlo, tls, login, mail, draft or ready
    bool ok = true;
    std::string detail;
};

// Tries each host until it is ready for MAIL, or with `with_mail` through that command. It sends no message. Returns
// whether any host got so far.
bool probe(const Settings& settings, const NextHop& hop, bool with_mail,
           const std::function<void(const ProbeStep&)>& report);

}  // namespace waypost::delivery
