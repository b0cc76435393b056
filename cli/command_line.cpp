#include "cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/cmdlets.hpp"
#include "cli/manual.hpp"
#include "config/config.hpp"
#include "lib/base/version.hpp"

namespace waypost::cli {
namespace {

// CLI11 is used only to parse the options of the one command named. Help is generated from the command table.
json::object parse_arguments(const Command& command, std::vector<std::string> words) {
    if (command.name == "sendmail") return {{"words", json_list(words)}};
    json::object arguments;
    CLI::App app;
    app.set_help_flag();
    for (const auto& option : command.options) {
        const std::string flag(option.flag);
        CLI::Option* added = nullptr;
        if (option.value.empty()) {
            added = app.add_flag_callback(flag, [&] { arguments[option.key()] = true; });
        } else if (option.value.ends_with("...")) {
            added = app.add_option(
                flag, [&](const CLI::results_t& all) { return !(arguments[option.key()] = json_list(all)).is_null(); });
            added->expected(0, -1)->allow_extra_args();
        } else {
            added = app.add_option(
                flag, [&](const CLI::results_t& one) { return !(arguments[option.key()] = one.front()).is_null(); });
        }
        added->required(option.required);
    }
    std::vector<std::string_view> flags;
    std::ranges::transform(command.options, std::back_inserter(flags), &Option::flag);
    for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
        const auto [flag, value] = split_once(*word, '=');
        if (!flag.starts_with("--")) continue;
        const auto option = std::ranges::find(command.options, flag, &Option::flag);
        if (option == command.options.end())
            throw UsageError(fmt::format("there is no option {}{}", flag, suggestion(flag, flags)));
        if (value.empty() && flag != *word) throw UsageError(fmt::format("{} has an empty value", flag));
        if (flag == *word && !option->value.empty() && word + 1 != words.end()) ++word;
    }
    try {
        std::ranges::reverse(words);
        app.parse(words);
    } catch (const CLI::ParseError& error) {
        throw UsageError(error.what());
    }
    return arguments;
}

struct GlobalOptions {
    std::string config;
    bool json = false, help = false, version = false;
};

// Removes the global options from `words`. They may appear anywhere.
GlobalOptions take_globals(std::vector<std::string>& words) {
    GlobalOptions globals;
    std::vector<std::string> rest;
    for (auto word = words.begin(); word != words.end(); ++word) {
        const bool for_sendmail = !rest.empty() && rest[0] == "sendmail";
        if (for_sendmail && *word == "--") {
            rest.insert(rest.end(), word, words.end());
            break;
        }
        if (*word == "--config") {
            if (++word == words.end()) throw UsageError("--config needs a file");
            globals.config = *word;
        } else if (word->starts_with("--config=")) {
            globals.config = split_once(*word, '=').second;
        } else if (*word == "--json") {
            globals.json = true;
        } else if (*word == "--help" || (*word == "-h" && !for_sendmail) || (rest.empty() && *word == "help")) {
            globals.help = true;
        } else if (*word == "--version") {
            globals.version = true;
        } else {
            rest.push_back(*word);
        }
    }
    words = std::move(rest);
    return globals;
}

const Command* take_command(std::vector<std::string>& words) {
    for (auto length = std::min<std::ptrdiff_t>(3, std::ssize(words)); length > 0; --length) {
        const auto name = fmt::format("{}", fmt::join(words.begin(), words.begin() + length, " "));
        const auto found = std::ranges::find(commands(), name, &Command::name);
        if (found == commands().end()) continue;
        words.erase(words.begin(), words.begin() + length);
        return &*found;
    }
    return nullptr;
}

int without_command(const std::vector<std::string>& words, bool help) {
    std::vector<std::string_view> names;
    for (const auto& command : commands()) names.push_back(command.name);
    std::string group;
    for (const auto& word : words) {
        const auto written = group + word;
        group = written + ' ';
        if (std::ranges::none_of(names, [&](auto name) { return name.starts_with(group); }))
            throw UsageError(fmt::format("there is no command '{}'{}", written, suggestion(written, names)));
    }
    fmt::print(help ? stdout : stderr, "{}", overview_help(group));
    return help ? 0 : 2;
}

int dispatch(std::vector<std::string> words, std::string& help_command) {
    if (!words.empty() && words[0] == "--complete") return complete({words.begin() + 1, words.end()});
    const auto globals = take_globals(words);
    if (globals.version) {
        fmt::print("waypost {}\n", version());
        return 0;
    }
    words = from_exchange(std::move(words));
    const Command* command = take_command(words);
    if (command == nullptr) return without_command(words, globals.help);
    help_command = fmt::format("waypost {} --help", command->name);
    if (globals.help) {
        fmt::print("{}", help_on(*command));
        return 0;
    }
    Invocation invocation{*command, config_file(globals.config), globals.json,
                          parse_arguments(*command, std::move(words))};
    invocation.server = invocation.take("server");
    return command->run(invocation);
}

// An error may have several lines, such as a filter with a position marker below it.
void print_error(std::string_view text) {
    std::fflush(stdout);
    log::flush();
    for (const char* prefix = "waypost: "; const auto line : split(text, '\n'))
        fmt::print(stderr, "{}{}\n", std::exchange(prefix, ""), printable(line));
}

}  // namespace

int run(std::string_view program, std::vector<std::string> words) {
    const auto name = Path(program).filename();
    if (name == "newaliases") words = {"sendmail", "-bi"};
    if (name == "sendmail" || name == "mailq") words.insert(words.begin(), name);
    std::string help_command = "waypost --help";
    try {
        const int code = dispatch(std::move(words), help_command);
        if (std::fflush(stdout) != 0) throw_file_error("write", "the output");
        return code;
    } catch (const UsageError& error) {
        print_error(fmt::format("{}\nSee `{}`.", error.what(), help_command));
        return 2;
    } catch (const std::invalid_argument& error) {
        print_error(error.what());
        return 2;
    } catch (const config::ConfigError& error) {
        print_error(error.what());
        return 2;
    } catch (const CommandError& failure) {
        print_error(failure.what());
        return failure.code;
    } catch (const std::runtime_error& failure) {
        print_error(failure.what());
        return 1;
    }
}

}  // namespace waypost::cli
