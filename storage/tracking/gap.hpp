// The time up to which tracking lacks events, because they were removed, dropped or never recorded. Only for later
// times does the absence of an event prove anything.
//
// It is kept as the time of an empty file, which can be set on a full disk. Failures throw std::system_error.
#pragma once

#include "lib/base/file.hpp"
#include "lib/base/time.hpp"

namespace waypost::storage {

Time end_of_gap(const Path& folder);  // the epoch, if nothing is lacking
void extend_gap(const Path& folder, Time until);

}  // namespace waypost::storage
