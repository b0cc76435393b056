// Recipients and groups from Entra ID. Lookups are answered from a copy, which is stored, and replaced only by a
// complete newer one.
#pragma once

#include <atomic>

#include "categorizer/entra_copy.hpp"
#include "categorizer/remote_directory.hpp"
#include "lib/base/snapshot.hpp"
#include "lib/graph/api.hpp"

namespace waypost::categorizer {

class EntraDirectory final : public RemoteDirectory {
public:
    struct Settings : DirectoryScope {
        graph::Endpoint endpoint;
        Path file;
        Duration refresh = 5min;
        bool resolve = false;  // Graph does not show who may write to a group, so Exchange Online expands it
    };

    explicit EntraDirectory(Settings settings) : settings_(std::move(settings)) {}

    const DirectoryScope& scope() const override { return settings_; }
    std::optional<FoundEntry> cached(const Address& address) const override;
    std::optional<AddressList> cached_members(const DirectoryEntry& group) const override;
    std::optional<FoundEntry> cached_person(std::span<const std::string> spellings) const override;
    Result<FoundEntry> find_person(std::span<const std::string> spellings) override;
    Result<FoundEntry> find(const Address& address) override;
    Result<AddressList> members(const DirectoryEntry& group) override;

    bool claim_check(Time now) override;
    bool check() override;
    std::optional<Outage> outage() const override { return outages_.of(settings_.name); }
    bool answers_while_down() const override { return current_.get() != nullptr; }
    Result<Done> probe() const override;

private:
    struct Indexed {
        explicit Indexed(EntraCopy own);
        EntraCopy copy;
        std::unordered_map<std::string, EntraCopy::Found> index = copy.index();
        std::unordered_map<std::string, std::string> by_name;  // the addresses of users
    };

    Result<Done> load();  // the stored copy, unless there is one in memory
    Result<Done, graph::ApiError> update();
    std::string source() const;

    const Settings settings_;
    Outages outages_;
    Snapshot<Indexed> current_{nullptr};
    std::mutex load_mutex_;
    std::atomic<Time> next_check_{Time{}};
};

}  // namespace waypost::categorizer
