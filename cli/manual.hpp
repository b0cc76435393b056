// Help, the manual page and completion.
#pragma once

#include "cli/commands.hpp"

namespace waypost::cli {

std::string overview_help(std::string_view group);  // of the commands whose names start so
std::string help_on(const Command& command);

// Prints what may come as the last of these words.
int complete(std::vector<std::string> words);

}  // namespace waypost::cli
