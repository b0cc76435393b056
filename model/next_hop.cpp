#include "model/next_hop.hpp"

namespace waypost {

std::string NextHop::text() const {
    if (!domain.empty()) return domain;
    if (outlet->hosts.empty()) return outlet->path.string();
    std::string list;
    for (const auto& host : outlet->hosts) list += (list.empty() ? "" : ", ") + host.text();
    return list;
}

}  // namespace waypost
