// Searches tracking on read-only connections, so it works with or without a running server. Failures throw
// DatabaseError.
#pragma once

#include "storage/tracking/tracker.hpp"

namespace waypost::storage {

class TrackingReader {
public:
    TrackingReader(Path folder, const TrackingSettings& settings, Time now)
        : folder_(std::move(folder)), not_before_(now - settings.keep) {}

    void search(const SearchRequest& search, const RowSink& sink) const;

    // Events from before this time may be missing: too old, removed for room, dropped, or in a damaged file.
    Time complete_since() const;

private:
    Path folder_;
    Time not_before_;
};

}  // namespace waypost::storage
