// Searches tracking on read-only connections, so it works with or without a running server. Failures throw
// DatabaseError.
#pragma once

#include "storage/tracking/tracker.hpp"

namespace waypost::storage {

class TrackingReader {
public:
    TrackingReader(Path folder, const TrackingSettings& settings, Time now)
        : folder_(std::move(folder)), size_limit_(settings.size), not_before_(now - settings.keep) {}

    void search(const SearchRequest& search, const RowSink& sink) const;

    // Events from before this time are gone, by age or to keep within the size limit.
    Time complete_since() const;

private:
    Path folder_;
    std::uint64_t size_limit_;
    Time not_before_;
};

}  // namespace waypost::storage
