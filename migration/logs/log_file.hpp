// Reads a log line by line in fixed memory. It may be gzipped, and in UTF-16 with a byte-order mark.
#pragma once

#include <functional>

#include "lib/base/file.hpp"

namespace waypost::migration {

// `on_progress` gets the bytes of the file that have been read. Returns a warning, such as for a file that is cut
// short. Throws InputError.
std::string read_log_file(const Path& file, const std::function<void(std::string_view)>& on_line,
                          const std::function<void(std::uint64_t)>& on_progress);

}  // namespace waypost::migration
