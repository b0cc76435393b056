// Reads an aliases file, as in aliases(5).
#include "config/list_file.hpp"
#include "config/lists.hpp"

namespace waypost::config {
namespace {

constexpr std::size_t max_include_depth = 5;

std::vector<ListFile::Line> with_continuations_joined(const ListFile& file) {
    std::vector<ListFile::Line> joined;
    for (auto& line : file.lines()) {
        const auto colon = line.text.find(':');
        if (line.indented && !joined.empty() &&
            (colon == std::string::npos || colon == 0 || line.text.starts_with('"'))) {
            joined.back().text += ',' + line.text;
        } else {
            joined.push_back(std::move(line));
        }
    }
    return joined;
}

std::vector<std::string_view> split_outside_quotes(std::string_view list) {
    std::vector<std::string_view> entries;
    bool is_quoted = false;
    std::size_t start = 0;
    for (std::size_t at = 0; at <= list.size(); ++at) {
        if (at < list.size() && list[at] == '"') is_quoted = !is_quoted;
        if (at == list.size() || (list[at] == ',' && !is_quoted))
            entries.push_back(list.substr(start, at - std::exchange(start, at + 1)));
    }
    return entries;
}

class AliasReader {
public:
    AliasReader(Section& section, std::string_view key, categorizer::Directory& directory)
        : section_(section), key_(key), directory_(directory) {}

    AliasesFile read() {
        const ListFile file(section_, key_);
        result_.text = file.text();
        for (const auto& line : with_continuations_joined(file)) {
            alias_ = {};
            add_alias(file, line);
            if (alias_.error && file.path() != system_aliases) throw ConfigError(*alias_.error);
            if (alias_.error) result_.warnings.push_back(std::move(*alias_.error));
        }
        return std::move(result_);
    }

private:
    struct Alias {
        std::vector<Address> targets;
        std::vector<std::string> commands;
        bool discards = false;
        std::optional<std::string> error;  // the first
    };

    void complain(const ListFile& file, const ListFile::Line& line, std::string_view word, std::string_view what) {
        if (!alias_.error) alias_.error = file.format_error(line, word, what);
    }

    void add_targets(const ListFile& file, const ListFile::Line& line, std::string_view list, std::size_t depth) {
        for (const auto entry : split_outside_quotes(list)) {
            auto word = unquoted(entry);
            if (word.starts_with('\\')) word.remove_prefix(1);
            if (word.ends_with('>') && !word.starts_with('|') && word.find('<') != std::string_view::npos)
                word = unquoted(word.substr(word.rfind('<')));
            const auto target = word.find_first_of(" \t") == std::string::npos
                                    ? Address::parse(word, directory_.hostname)
                                    : std::nullopt;
            if (word == "/dev/null") {
                alias_.discards = true;
            } else if (word.starts_with('|') && depth > 0) {
                complain(file, line, word,
                         "is a command in an included file, whose owner must not run programs as the server");
            } else if (word.starts_with('|') && !trim(word.substr(1)).empty()) {
                alias_.commands.emplace_back(unquoted(word.substr(1)));
            } else if (istarts_with(word, ":include:")) {
                include(file, line, trim(word.substr(9)), depth);
            } else if (word.starts_with('/') || word.starts_with(':') || word.starts_with('|')) {
                complain(file, line, word,
                         "is neither an address nor a command; for a file, use a [[mailbox]] with a Maildir");
            } else if (target && !word.empty()) {
                alias_.targets.push_back(*target);
            } else if (!word.empty()) {
                complain(file, line, word, "is not an address; several need commas between them");
            }
        }
    }

    void include(const ListFile& file, const ListFile::Line& line, std::string_view name, std::size_t depth) {
        if (depth == max_include_depth) return complain(file, line, name, "is included too deeply, or includes itself");
        try {
            const ListFile included(section_, key_, file.path().parent_path() / name);
            result_.text += included.text();
            for (const auto& each : included.lines())
                if (!alias_.error || depth == 0) add_targets(included, each, each.text, depth + 1);
        } catch (const ConfigError& failure) {
            complain(file, line, name, fmt::format("cannot be included: {}", failure.what()));
        }
    }

    // Each command is a mailbox of its own, so that a retry of one does not run the others again.
    void add_commands(categorizer::DirectoryEntry& alias) {
        for (std::size_t i = 0; i < alias_.commands.size(); ++i) {
            const auto own = i == 0 ? alias.address
                                    : Address::of(fmt::format("{}+command{}", alias.address.local_part(), i + 1),
                                                  alias.address.domain());
            if (!own) continue;
            result_.commands.emplace(own->mailbox_key(), alias_.commands[i]);
            if (i == 0) {
                alias.store = alias_store;
            } else {
                directory_.add({.address = *own, .store = std::string(alias_store)});
                alias.targets.push_back(*own);
            }
        }
    }

    // Adds the usable part of the line.
    void add_alias(const ListFile& file, const ListFile::Line& line) {
        const auto [before_colon, after_colon] = split_once(line.text, ':');
        add_targets(file, line, after_colon, 0);
        auto& targets = alias_.targets;
        if (alias_.discards && targets.empty() && alias_.commands.empty()) alias_.commands = {""};
        const auto name = unquoted(before_colon);
        const auto address =
            Address::parse(name.find(' ') == std::string_view::npos ? name : trim(before_colon), directory_.hostname);
        const bool has_include = lower(after_colon).find(":include:") != std::string::npos;
        if (!address || (targets.empty() && alias_.commands.empty() && !alias_.error && !has_include))
            return complain(file, line, line.text, "is not of the form name: address, address");

        std::vector<Address> other_names;
        // Local mail programs may qualify a user name with any of these hosts.
        for (const auto host : words(split_once(directory_.hostname, '.').first, "localhost", "localhost.localdomain"))
            if (const auto local = Address::parse(name, host)) other_names.push_back(*local);
        if (std::erase_if(targets, [&](auto& target) { return target.mailbox_key() == address->mailbox_key(); }) > 0) {
            if (!alias_.commands.empty())
                complain(file, line, name,
                         "cannot both keep a copy and run a command; give the command an alias of its own");
            if (directory_.add_forwarding(*address, targets, other_names)) return;
            complain(file, line, name,
                     "keeps a copy for itself, which needs a [[mailbox]] with the address " + address->text());
        }
        categorizer::DirectoryEntry alias{.address = *address, .targets = std::move(targets)};
        add_commands(alias);
        alias.is_group = alias.store.empty() && alias.targets.size() != 1;
        alias.has_unusable_target = alias_.error.has_value();
        if (directory_.add(std::move(alias), other_names))
            complain(file, line, name, "is already an alias, a mailbox or a group");
    }

    Section& section_;
    std::string_view key_;
    categorizer::Directory& directory_;
    AliasesFile result_;
    Alias alias_;
};

}  // namespace

AliasesFile read_aliases_file(Section& section, std::string_view key, categorizer::Directory& directory) {
    return AliasReader(section, key, directory).read();
}

}  // namespace waypost::config
