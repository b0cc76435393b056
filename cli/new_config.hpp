// What `init` and `import` share: the defaults of this machine, and the care with which a configuration is replaced.
#pragma once

#include "cli/commands.hpp"

namespace waypost::cli {

std::string machine_name();
std::string standard_data_dir();
std::string standard_user();  // for `run_as`; empty unless root runs the command and the package's user exists

void refuse_to_replace(const Path& file, Invocation& call);      // unless --force is given
void write_new_config(const Path& file, std::string_view text);  // keeps an existing file as FILE.old

}  // namespace waypost::cli
