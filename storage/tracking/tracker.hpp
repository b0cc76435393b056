// Message tracking: stores every event, apart from the queue, in segment files that expire as a whole. One thread
// writes them in batches. It never delays mail: if it cannot keep up or cannot write, it drops events and logs that.
#pragma once

#include <future>

#include "lib/base/text.hpp"
#include "lib/base/thread_pool.hpp"
#include "storage/tracking/segment.hpp"

namespace waypost::storage {

struct TrackingSettings {
    bool enabled = true;
    Duration keep = std::chrono::days(30);
    std::uint64_t size = 1024_MB;
    bool subjects = true;
};

class Tracker {
public:
    Tracker(Path folder, TrackingSettings settings);

    void reconfigure(const TrackingSettings& settings);
    void add(Event event);

    // Both wait for the writer thread; purge() rethrows its errors.
    void flush() {
        run_on_writer([] { return 0; });
    }
    std::int64_t purge(const std::string& address);

    std::string trouble() const;  // why events are being lost; empty if they are not
    void stop() { thread_ = {}; }

private:
    void run(const std::stop_token& stop);
    std::int64_t run_on_writer(std::function<std::int64_t()> work);
    void write(std::span<const Event> events, const TrackingSettings& settings);
    void open_segment();
    void remove_old(const TrackingSettings& settings);
    void remove(const Path& segment, Time end);
    void record_gap();

    Path folder_, current_path_;
    std::optional<TrackingSegment> current_;
    Steady::time_point next_removal_;
    Time gap_, recorded_gap_;

    mutable std::mutex mutex_;
    std::condition_variable_any requested_;
    TrackingSettings settings_;
    std::vector<Event> events_;
    std::vector<std::packaged_task<std::int64_t()>> requests_;
    std::size_t pending_ = 0;
    bool is_behind_ = false;
    Time last_dropped_;
    std::string trouble_;
    std::jthread thread_;
};

}  // namespace waypost::storage
