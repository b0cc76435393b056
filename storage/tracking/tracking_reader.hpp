// Searches tracking on read-only connections, so it works with or without a running server. Failures throw
// DatabaseError.
#pragma once

#include <map>

#include "storage/tracking/tracker.hpp"

namespace waypost::storage {

class TrackingReader {
public:
    TrackingReader(Path folder, const TrackingSettings& settings, Time now)
        : folder_(std::move(folder)), size_limit_(settings.size), not_before_(now - settings.keep) {}

    void search(const SearchRequest& search, const RowSink& sink);

    // Events from before this time are gone, by age or to keep within the size limit.
    Time complete_since();

private:
    void with_segment(const Path& path, const std::function<void(TrackingSegment&)>& read);

    Path folder_;
    std::uint64_t size_limit_;
    Time not_before_;
    std::size_t searches_ = 0;
    std::map<Path, TrackingSegment> open_;
};

}  // namespace waypost::storage
