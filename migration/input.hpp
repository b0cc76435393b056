// Reads the files of the old server as UTF-8.
#pragma once

#include "lib/base/file.hpp"

namespace waypost::migration {

// Takes UTF-16 with a byte-order mark, as PowerShell and Notepad write it, UTF-8, and else Windows-1252.
std::string decoded(std::string_view bytes);

// Throws InputError for a file that is unreadable, binary or too large.
std::string read_input(const Path& file);

}  // namespace waypost::migration
