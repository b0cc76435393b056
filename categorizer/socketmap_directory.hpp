// Looks up recipients or aliases through Postfix's socketmap protocol (socketmap_table(5)), and caches the results.
//
// After a failed connection or a timeout the directory is down, and lookups fail at once until check() succeeds.
#pragma once

#include "categorizer/remote_directory.hpp"
#include "lib/base/expiring_cache.hpp"
#include "lib/net/service_connection.hpp"

namespace waypost::categorizer {

BOOST_DEFINE_ENUM_CLASS(MapContent, recipients, aliases)

class SocketmapDirectory final : public RemoteDirectory {
public:
    struct Settings : DirectoryScope {
        net::ServiceAddress address;
        net::DnsSettings dns;
        std::string map;
        MapContent content = MapContent::recipients;
        Duration timeout = 10s, cache = 5min, negative_cache = 30s;
    };

    explicit SocketmapDirectory(Settings settings) : settings_(std::move(settings)) {}

    // The entry that a reply, without its netstring framing, gives to `address`.
    static Result<FoundEntry> entry_in(std::string_view reply, const Address& address, const Settings& settings);

    const DirectoryScope& scope() const override { return settings_; }
    std::optional<FoundEntry> cached(const Address& address) const override;
    std::optional<AddressList> cached_members(const DirectoryEntry& group) const override {
        return std::make_shared<const std::vector<Address>>(group.targets);
    }
    Result<FoundEntry> find(const Address& address) override;
    Result<AddressList> members(const DirectoryEntry& group) override { return *cached_members(group); }

    bool claim_check(Time now) override;
    bool check() override;
    std::optional<Outage> outage() const override { return outages_.of(settings_.name); }
    Result<Done> probe() const override;

private:
    Result<std::string> ask(std::string_view key);

    const Settings settings_;
    Outages outages_;
    std::mutex mutex_;
    std::vector<net::ServiceConnection> idle_;
    Time next_check_;
    // Separate caches, so that guessed addresses cannot evict real ones.
    ExpiringCache<FoundEntry> known_{200'000}, unknown_{20'000};
};

}  // namespace waypost::categorizer
