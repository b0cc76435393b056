#include "lib/model/next_hop.hpp"

namespace waypost {
namespace {

const NamedSite* named_site(const NextHop& hop) {
    for (const auto& site : hop.transport->sites)
        for (const auto& pattern : site.hosts)
            if (!hop.best_hosts.empty() && pattern.matches(hop.best_hosts.front())) return &site;
    return nullptr;
}

}  // namespace

std::string NextHop::site() const {
    if (best_hosts.empty()) return queue();
    const auto* named = named_site(*this);
    return transport->name + '/' + (named != nullptr ? named->hosts.front().text() : best_hosts.front());
}

SiteLimits NextHop::site_limits() const {
    const auto* named = named_site(*this);
    return named != nullptr ? named->limits : SiteLimits{transport->max_connections, transport->site_rate};
}

std::string NextHop::text() const {
    if (!domain.empty()) return domain;
    if (transport->type == DeliveryType::command)
        return transport->command.empty() ? "the aliases' commands" : transport->command.front();
    if (!transport->url.empty()) return transport->url_host;
    if (transport->hosts.empty()) return transport->path.string();
    std::string list;
    for (const auto& host : transport->hosts) list += (list.empty() ? "" : ", ") + host.text();
    return list;
}

}  // namespace waypost
