// Reads the files of the old server as UTF-8.
#pragma once

#include "lib/base/file.hpp"

namespace waypost::migration {

// Throws InputError for a file that is unreadable, binary or too large.
std::string read_input(const Path& file);

}  // namespace waypost::migration
