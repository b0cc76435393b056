#include "config/lists.hpp"

#include "config/config.hpp"
#include "config/list_file.hpp"

namespace waypost::config {

std::string_view unquoted(std::string_view word) {
    word = trim(word);
    for (const std::string_view pair : {"\"\"", "''", "<>"})
        if (word.size() >= 2 && word.front() == pair[0] && word.back() == pair[1])
            word = trim(word.substr(1, word.size() - 2));
    return word;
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
