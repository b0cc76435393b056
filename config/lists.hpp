// Reads the aliases and recipients files that the configuration names. An invalid line throws ConfigError.
#pragma once

#include "categorizer/directory.hpp"
#include "config/section.hpp"

namespace waypost::config {

// Other packages write to this file too (Debian Policy section 11.6), so an error in it must not stop the server.
inline constexpr std::string_view system_aliases = "/etc/aliases";

// The store that runs the commands of aliases. It exists only if there are any.
inline constexpr std::string_view alias_store = "Aliases";

std::string_view unquoted(std::string_view word);

struct AliasesFile {
    std::string text;
    std::vector<std::string> warnings;            // the errors in `system_aliases`
    std::map<std::string, std::string> commands;  // by mailbox; an empty one stands for /dev/null
};

// Reads a file in the format of /etc/aliases, and adds each alias to `directory` at the directory's `hostname`.
AliasesFile read_aliases_file(Section& section, std::string_view key, categorizer::Directory& directory);

// Reads the addresses in a list, a Postfix table or a spreadsheet's export. Returns their mailbox keys.
std::unordered_set<std::string> read_recipients_file(Section& section, std::string_view key);

}  // namespace waypost::config
