#include "storage/tracking/gap.hpp"

#include <fcntl.h>

namespace waypost::storage {
namespace {

Path gap_mark(const Path& folder) {
    return folder / "gap";
}

}  // namespace

Time end_of_gap(const Path& folder) {
    return time_of_file(gap_mark(folder)).value_or(Time{});
}

void extend_gap(const Path& folder, Time until) {
    if (until <= end_of_gap(folder)) return;
    make_folders(folder);
    const File mark(gap_mark(folder), O_WRONLY | O_CREAT);
    chown_to_folder_owner(folder, mark.path());
    last_write_time(mark.path(), std::chrono::file_clock::from_sys(until));
}

}  // namespace waypost::storage
