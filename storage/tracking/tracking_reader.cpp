#include "storage/tracking/tracking_reader.hpp"

#include "storage/tracking/gap.hpp"

namespace waypost::storage {
namespace {

// Returns false if the segment was skipped.
bool with_segment(const Path& path, const std::function<void(TrackingSegment&)>& read) {
    try {
        TrackingSegment segment(path, Database::Access::read);
        read(segment);
        return true;
    } catch (const DatabaseError& failure) {
        // Skip a segment that has just been removed, or is damaged. The writer reports damage.
        if (exists(path) && !failure.damaged) throw;
        return false;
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

Time TrackingReader::complete_since() const {
    auto since = std::max(not_before_, end_of_gap(folder_));
    for (const auto& path : tracking_segments(folder_))
        if (!with_segment(path, [](TrackingSegment& segment) { segment.last_time(); }))
            since = std::max(since, time_of_file(path).value_or(since));
    return since;
}

}  // namespace waypost::storage
