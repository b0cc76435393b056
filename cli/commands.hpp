// The command table. The parser, --help, completion and the manual page are all generated from it.
#pragma once

#include <fmt/format.h>

#include "lib/base/file.hpp"
#include "lib/base/json.hpp"
#include "lib/base/text.hpp"
#include "lib/base/time.hpp"

namespace waypost::cli {

struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct CommandError : std::runtime_error {
    explicit CommandError(const std::string& text, int exit_code = 1) : std::runtime_error(text), code(exit_code) {}
    int code;
};

struct Option {
    std::string_view flag;   // positional if it has no leading dash
    std::string_view value;  // as help shows it; empty for a switch; ends in ... if there may be several
    std::string_view help;
    bool required = false;

    bool is_positional() const { return !flag.starts_with('-'); }
    std::string key() const;  // the argument's name in the admin API
};

struct Command;

struct Invocation {
    const Command& command;
    Path config_file;
    bool as_json = false;
    json::object arguments;
    std::optional<std::string> server;  // from --server

    // Removes and returns an argument that the CLI handles itself.
    std::optional<std::string> take(std::string_view key);
};

struct Command {
    std::string_view name;
    std::string_view summary;
    std::string_view details;
    std::vector<Option> options;
    std::vector<std::string_view> examples;
    int (*run)(Invocation&);
};

const std::vector<Command>& commands();
std::vector<Command> entry_commands();
std::vector<Command> migration_commands();
std::vector<Command> folder_commands();
std::vector<Command> folder_item_commands();

Path config_file(std::string_view given);  // if empty: $WAYPOST_CONFIG, or else the default

}  // namespace waypost::cli
