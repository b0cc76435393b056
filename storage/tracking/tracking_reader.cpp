#include "storage/tracking/tracking_reader.hpp"

namespace waypost::storage {
namespace {

void with_segment(const Path& path, const std::function<void(TrackingSegment&)>& read) {
    try {
        TrackingSegment segment(path, Database::Access::read);
        read(segment);
    } catch (const DatabaseError& failure) {
        // Skip a segment that has just been removed, or is damaged. The writer reports damage.
        if (exists(path) && !failure.damaged) throw;
    }
}

}  // namespace

void TrackingReader::search(const SearchRequest& search, const RowSink& sink) const {
    const SqlView& view = event_view();
    const Filter filter{
        .operands = {search.filter, view.where("time", not_before_.time_since_epoch().count(), Comparison::ge)}};
    RowMerger merger(view, search, sink);
    auto paths = tracking_segments(folder_);
    const bool backwards = is_newest_first(search.sort);
    if (backwards) std::ranges::reverse(paths);
    for (const auto& path : paths) {
        if (!merger.wants_more() || (backwards && merger.taken() >= search.limit)) break;
        with_segment(path, [&](TrackingSegment& segment) { segment.search(filter, search.sort, merger); });
    }
    merger.finish();
}

// A segment has about an eighth of the limit at most, so the limit has removed nothing while half of it is free.
Time TrackingReader::complete_since() const {
    const auto paths = tracking_segments(folder_);
    std::uint64_t total = 0;
    for (const auto& path : paths) total += size_of_segment(path);
    Time first = never;
    for (const auto& path : paths)
        if (total > size_limit_ / 2 && first == never)
            with_segment(path, [&](TrackingSegment& segment) { first = segment.first_time(); });
    return first == never ? not_before_ : std::max(first, not_before_);
}

}  // namespace waypost::storage
