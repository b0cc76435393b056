// Counts where a configuration would decide otherwise than the old server did. Its memory is bounded: beyond the
// limits, further clients and hosts are counted together.
#pragma once

#include <map>

#include "lib/base/json.hpp"
#include "migration/offline_policy.hpp"

namespace waypost::migration {

class Comparison {
public:
    explicit Comparison(const config::Config& config) : config_(config), policy_(config) {}

    void add(const Observation& seen);

    // Looks up the MX hosts that the new ways depend on, and returns the report that `compare --json` prints.
    json::object conclude();

private:
    enum class Change { refused, accepted, rerouted };

    struct GroupKey {
        Change change;
        std::string client, login, before, now;
        auto operator<=>(const GroupKey&) const = default;
    };
    struct Group {
        std::uint64_t count = 0;
        std::string sender, recipient;  // of the first
    };
    struct Device {
        std::string name, named_client;
        std::uint64_t count = 0, refused = 0;
        bool has_relayed = false;
    };
    struct ByMx {  // mail that would go to a domain's MX hosts, which may be where it went
        std::string domain, old_host, now;
        auto operator<=>(const ByMx&) const = default;
    };

    void count(GroupKey key, const Group& group);
    void compare_decisions(const Observation& seen, const Verdict& verdict);
    void compare_ways(const Observation& seen, const Verdict& verdict);
    void note_device(const Observation& seen, const Verdict& verdict);
    void settle_ways_by_mx();
    json::array devices() const;

    const config::Config& config_;
    OfflinePolicy policy_;
    std::map<GroupKey, Group> groups_;
    std::map<ByMx, Group> by_mx_;
    std::map<Ip, Device> devices_;
    std::uint64_t recipients_ = 0, same_ = 0, not_compared_ = 0, ways_not_compared_ = 0, without_addresses_ = 0;
};

}  // namespace waypost::migration
