#include "config/lists.hpp"

#include "config/config.hpp"

namespace waypost::config {
namespace {

class ListFile {
public:
    struct Line {
        std::size_t number = 0;
        std::string text;  // without its comment
        bool indented = false;
    };

    ListFile(Section& section, std::string_view key) : path_(section.require(key, values::path(section.folder()))) {
        section.load(key, [&] { text_ = read_text_file(path_); });
        section.findings().sources.emplace_back(path_, text_);
    }

    const Path& path() const { return path_; }
    const std::string& text() const { return text_; }

    std::vector<Line> lines() const {
        std::vector<Line> all;
        const char line_end = text_.find('\n') == std::string::npos ? '\r' : '\n';
        std::size_t number = 0;
        for (std::string_view rest = text_; !rest.empty(); rest = split_once(rest, line_end).second) {
            auto line = split_once(rest, line_end).first;
            const bool indented = line.starts_with(' ') || line.starts_with('\t');
            line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
            ++number;
            if (!line.empty() && !line.starts_with('#')) all.push_back({number, std::string(line), indented});
        }
        return all;
    }

    std::string format_error(const Line& line, std::string_view word, std::string_view what) const {
        return fmt::format("{}:{}: \"{}\" {}", path_.string(), line.number, printable(word, 200), what);
    }

    [[noreturn]] void fail(const Line& line, std::string_view word, std::string_view what) const {
        throw ConfigError(format_error(line, word, what));
    }

private:
    Path path_;
    std::string text_;
};

std::string_view unquoted(std::string_view word) {
    word = trim(word);
    for (const std::string_view pair : {"\"\"", "''", "<>"})
        if (word.size() >= 2 && word.front() == pair[0] && word.back() == pair[1])
            word = trim(word.substr(1, word.size() - 2));
    return word;
}

std::vector<ListFile::Line> with_continuations_joined(const ListFile& file) {
    std::vector<ListFile::Line> joined;
    for (auto& line : file.lines()) {
        const auto colon = line.text.find(':');
        if (line.indented && !joined.empty() && (colon == std::string::npos || colon == 0)) {
            joined.back().text += ',' + line.text;
        } else {
            joined.push_back(std::move(line));
        }
    }
    return joined;
}

// Adds the usable part of one line of an aliases file. Returns the line's first error.
std::optional<std::string> add_alias(const ListFile& file, const ListFile::Line& line,
                                     categorizer::Directory& directory) {
    std::optional<std::string> error;
    const auto set_error = [&](std::string_view word, std::string_view what) {
        if (!error) error = file.format_error(line, word, what);
    };
    const auto [before_colon, after_colon] = split_once(line.text, ':');
    std::vector<Address> targets;
    for (const auto entry : split(after_colon, ',')) {
        auto word = unquoted(entry);
        if (word.starts_with('\\')) word.remove_prefix(1);
        const auto target =
            word.find_first_of(" \t") == std::string::npos ? Address::parse(word, directory.hostname) : std::nullopt;
        if (word.starts_with('|') || word.starts_with('/') || word.starts_with(':')) {
            set_error(word, "is a command, a file or an include; an alias can lead only to addresses");
        } else if (target && !word.empty()) {
            targets.push_back(*target);
        } else if (!word.empty()) {
            set_error(word, "is not an address; several need commas between them");
        }
    }
    const auto name = unquoted(before_colon);
    const auto address = Address::parse(name, directory.hostname);
    if (!address || (targets.empty() && !error)) {
        set_error(line.text, "is not of the form name: address, address");
        return error;
    }

    std::vector<Address> other_names;
    // Local mail programs may qualify a user name with any of these hosts.
    for (const auto host : words(split_once(directory.hostname, '.').first, "localhost", "localhost.localdomain"))
        if (const auto local = Address::parse(name, host)) other_names.push_back(*local);
    if (std::erase_if(targets, [&](auto& target) { return target.mailbox_key() == address->mailbox_key(); }) > 0) {
        if (directory.add_forwarding(*address, targets, other_names)) return error;
        set_error(name, "keeps a copy for itself, which needs a [[mailbox]] with the address " + address->text());
    }
    categorizer::DirectoryEntry alias{.address = *address, .targets = std::move(targets)};
    alias.is_group = alias.targets.size() > 1;
    alias.has_unusable_target = error.has_value();
    if (directory.add(std::move(alias), other_names)) set_error(name, "is already an alias, a mailbox or a group");
    return error;
}

}  // namespace

AliasesFile read_aliases_file(Section& section, std::string_view key, categorizer::Directory& directory) {
    const ListFile file(section, key);
    AliasesFile result{file.text()};
    for (const auto& line : with_continuations_joined(file)) {
        auto error = add_alias(file, line, directory);
        if (!error) continue;
        if (file.path() != system_aliases) throw ConfigError(*error);
        result.warnings.push_back(std::move(*error));
    }
    return result;
}

std::unordered_set<std::string> read_recipients_file(Section& section, std::string_view key) {
    const ListFile file(section, key);
    std::unordered_set<std::string> keys;
    for (const auto& line : file.lines()) {
        // An export of proxyAddresses has other kinds of address too.
        const auto kind = lower(split_once(line.text, ':').first.substr(line.text.starts_with('"') ? 1 : 0));
        if (std::ranges::count(words("sip", "x500", "x400", "spo", "eum"), kind) > 0) continue;
        // What follows the address is Postfix's "OK", or a spreadsheet's other columns.
        const auto end = line.text.find_first_of(" \t,;");
        if (end != std::string::npos && line.text.find('@', end) != std::string::npos)
            file.fail(line, line.text, "must begin with an address, and have only that one");
        if (end != std::string::npos && trim(std::string_view(line.text).substr(end)).starts_with("REJECT"))
            file.fail(line, line.text, "would be accepted, like every address in this list; take the line out");
        auto word = unquoted(std::string_view(line.text).substr(0, end));
        if (istarts_with(word, "smtp:")) word.remove_prefix(5);
        const auto address = Address::parse((word.starts_with('@') ? "*" : "") + std::string(word));
        if (!address) file.fail(line, word, "is not an address; a heading needs a # before it");
        keys.insert(address->mailbox_key());
    }
    if (keys.empty()) section.fail(key, "has no address in it, so all mail for the domain would be refused");
    return keys;
}

}  // namespace waypost::config
