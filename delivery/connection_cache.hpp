// Idle connections to next hops, by site. The longest idle are closed first: a draining queue needs the newest next.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "lib/base/time.hpp"

namespace waypost::delivery {

template <class Connection>
class ConnectionCache {
public:
    explicit ConnectionCache(std::function<void(Connection)> close) : close_(std::move(close)) {}

    void put(std::string site, Connection connection, Steady::time_point now) {
        const auto idle = by_age_.insert(by_age_.end(), {std::move(site), std::move(connection), now});
        by_site_.emplace(idle->site, idle);
    }

    // The site's newest, so that the others time out when traffic is light.
    std::optional<Connection> take(std::string_view site) {
        const auto [first, end] = by_site_.equal_range(site);
        return first == end ? std::nullopt : std::optional(remove(std::prev(end)));
    }

    void keep_at_most(std::size_t count) {
        while (by_age_.size() > count) close_oldest();
    }

    void close_idle_since(Steady::time_point time) {
        while (!by_age_.empty() && by_age_.front().since <= time) close_oldest();
    }

private:
    struct Idle {
        std::string site;
        Connection connection;
        Steady::time_point since;
    };
    using BySite = std::multimap<std::string_view, typename std::list<Idle>::iterator>;  // each site's oldest first

    void close_oldest() { close_(remove(by_site_.lower_bound(by_age_.front().site))); }

    Connection remove(BySite::iterator position) {
        const auto idle = position->second;
        auto connection = std::move(idle->connection);
        by_site_.erase(position);
        by_age_.erase(idle);
        return connection;
    }

    std::function<void(Connection)> close_;
    std::list<Idle> by_age_;
    BySite by_site_;
};

}  // namespace waypost::delivery
