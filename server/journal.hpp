// Takes each event to the log and to tracking, from any thread.
#pragma once

#include <unordered_map>

#include "storage/tracking.hpp"

namespace waypost::server {

class Journal {
public:
    explicit Journal(storage::Tracker& tracker) : tracker_(tracker) {}

    void record(Event event);

    Time last_sent() const { return last_sent_; }
    std::uint64_t failed_recipients() const { return failed_; }

private:
    bool admits_refusal(const Event& event);

    storage::Tracker& tracker_;
    std::atomic<Time> last_sent_{};
    std::atomic<std::uint64_t> failed_ = 0;

    std::mutex mutex_;
    Time minute_;
    std::unordered_map<std::string, std::size_t> refusals_;  // in this minute, by client
    std::size_t recorded_ = 0, left_out_ = 0;
};

}  // namespace waypost::server
