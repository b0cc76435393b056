// Keeps to what Microsoft allows an application at one mailbox. Thread-safe.
#pragma once

#include <condition_variable>
#include <mutex>

#include "lib/base/rate.hpp"

namespace waypost::graph {

class MailboxLimits {
public:
    struct Wait {
        Duration time{};
        std::string reason;
    };

    // Blocks while four requests are under way. Unless it returns a wait, the request is counted, and leave() must
    // follow.
    std::optional<Wait> enter(std::uint64_t bytes);
    void leave();
    void hold(Duration time, std::string reason);  // as Retry-After asks

    // Likewise for a message. One that was not sent is given back.
    std::optional<Wait> reserve(std::size_t recipients, Time now);
    void give_back(std::size_t recipients, Time reserved);

private:
    std::mutex mutex_;
    std::condition_variable left_;
    std::size_t active_ = 0;
    Steady::time_point held_until_;
    std::string held_for_;
    RollingCount requests_, bytes_, messages_, recipients_;
};

}  // namespace waypost::graph
