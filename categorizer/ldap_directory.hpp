// Looks up recipients and group members in LDAP, and caches the results. Thread-safe.
#pragma once

#include "categorizer/ldap_schema.hpp"
#include "categorizer/remote_directory.hpp"
#include "lib/base/expiring_cache.hpp"
#include "lib/ldap/pool.hpp"

namespace waypost::categorizer {

class LdapDirectory final : public RemoteDirectory {
public:
    struct Settings : DirectoryScope {
        std::string base;
        LdapSettings access;
        LdapSchema schema;
        bool resolve = true;
        Duration cache = 5min, negative_cache = 30s;
        std::vector<routing::DomainPattern> accepted_domains;
    };

    explicit LdapDirectory(Settings settings) : settings_(std::move(settings)), pool_(settings_.access) {}

    const Settings& settings() const { return settings_; }
    LdapPool& pool() { return pool_; }

    const DirectoryScope& scope() const override { return settings_; }
    std::optional<FoundEntry> cached(const Address& address) const override;
    std::optional<AddressList> cached_members(const DirectoryEntry& group) const override {
        return members_.find(group.dn, wall_clock());
    }
    std::optional<FoundEntry> cached_person(std::span<const std::string> spellings) const override;
    Result<FoundEntry> find_person(std::span<const std::string> spellings) override;
    Result<FoundEntry> find(const Address& address) override;
    Result<AddressList> members(const DirectoryEntry& group) override;

    bool claim_check(Time now) override { return pool_.claim_check(now); }
    bool check() override;
    std::optional<Outage> outage() const override { return pool_.outage(); }
    Result<Done> probe() const override;

private:
    static constexpr std::size_t max_entries = 200'000, max_unknown = 20'000, max_members = 500'000;

    Result<FoundEntry> entry_for(const LdapEntry& found, const Address& fallback);
    Result<Done> read_forwarding(const LdapEntry& found, DirectoryEntry& entry);
    Result<Done> read_restrictions(const LdapEntry& found, DirectoryEntry& entry);
    Result<SenderList> senders_in(const LdapEntry& found, std::span<const std::string_view> attributes);
    bool gets_group_mail(const LdapEntry& member, const Address& address) const;
    Result<std::vector<Address>> resolve_addresses(std::span<const std::string> values,
                                                   std::vector<std::string>* groups_without_address = nullptr);
    Result<Done> add_members(const LdapEntry& group, std::vector<Address>& members, std::vector<std::string>& nested);
    Result<Done> for_each_entry(std::span<const std::string> dns, const std::function<void(const LdapEntry&)>& visit);

    const Settings settings_;
    LdapPool pool_;
    std::atomic<bool> reported_down_ = false;
    // Separate caches, so that guessed addresses cannot evict real ones.
    ExpiringCache<FoundEntry> known_{max_entries}, unknown_{max_unknown}, by_name_{max_unknown};
    ExpiringCache<AddressList> members_{max_members};
};

}  // namespace waypost::categorizer
