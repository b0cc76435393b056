// Hosts that have lately taken long to fail. They are tried last, so that light traffic, which opens a connection
// for almost every message, does not wait for the same black hole each time. For any thread.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

namespace waypost::delivery {

class SlowHosts {
public:
    using Instant = std::chrono::steady_clock::time_point;

    void failed(const std::string& host, Instant began, Instant now) {
        if (now - began < std::chrono::seconds(1)) return;  // a refusal costs nothing, so the order stays as it is
        const std::lock_guard lock(mutex_);
        if (until_.size() == most_remembered) until_.clear();
        until_[host] = now + std::chrono::minutes(5);
    }

    void answered(const std::string& host) {
        const std::lock_guard lock(mutex_);
        until_.erase(host);
    }

    bool contains(const std::string& host, Instant now) const {
        const std::lock_guard lock(mutex_);
        const auto found = until_.find(host);
        return found != until_.end() && now < found->second;
    }

private:
    static constexpr std::size_t most_remembered = 10'000;

    mutable std::mutex mutex_;
    std::map<std::string, Instant> until_;
};

}  // namespace waypost::delivery
