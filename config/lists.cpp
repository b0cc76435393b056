#include "config/lists.hpp"

#include <re2/re2.h>

#include "config/config.hpp"
#include "config/list_file.hpp"

namespace waypost::config {
namespace {

// A plain word may be an address that lacks its domain, and must not be skipped in silence.
bool may_be_heading(const std::string& line) {
    return !RE2::PartialMatch(line, R"(^[a-z0-9][a-z0-9._+-]*(\s+OK)?$)") ||
           RE2::PartialMatch(line, "mail|address|recipient");
}

// The words of a line that are meant as mail addresses. An export of proxyAddresses has other kinds too.
std::vector<std::string> address_words(const std::string& line) {
    static const RE2 word(R"(([^\s,;"{}<>]*@[^\s,;"{}<>]*))");
    std::vector<std::string> found;
    re2::StringPiece rest(line);
    for (std::string each; RE2::FindAndConsume(&rest, word, &each);) {
        const std::string_view bare = unquoted(each);
        // "Room @ HQ" has no address, and a title "Staff of @example.com" must not allow the whole domain.
        const auto before = trim(std::string_view(line).substr(0, line.size() - rest.size() - each.size()));
        if (bare == "@" || (bare.starts_with('@') && !before.empty() &&
                            std::string_view(",;\"").find(before.back()) == std::string_view::npos))
            continue;
        const auto [kind, address] = split_once(bare, ':');
        if (address.empty() || iequals(kind, "smtp")) found.emplace_back(address.empty() ? bare : address);
    }
    return found;
}

}  // namespace

std::string_view unquoted(std::string_view word) {
    word = trim(word);
    for (const std::string_view pair : {"\"\"", "''", "<>"})
        if (word.size() >= 2 && word.front() == pair[0] && word.back() == pair[1])
            word = trim(word.substr(1, word.size() - 2));
    return word;
}

std::unordered_set<std::string> read_recipients_file(Section& section, std::string_view key) {
    const ListFile file(section, key, ListFile::Export{});
    std::unordered_set<std::string> keys;
    bool has_heading = false, has_columns = false;
    for (auto& line : file.lines(true)) {
        // In a spreadsheet's row a # is text, as in "Room #2".
        const auto plain = ListFile::without_comment(line.text);
        const bool has_cells = line.text.find_first_of(",;\t") != std::string::npos && !line.text.starts_with("# ");
        if (!has_cells || (!has_columns && !line.text.starts_with('"'))) line.text = std::string(plain);
        if (line.text.empty()) continue;
        if (std::ranges::count(line.text, '"') % 2 != 0)
            file.fail(line, line.text, "has a quote that is never closed; is the file cut short?");
        // After a Postfix table's key comes "OK", which says nothing, or else something that this list cannot do.
        const auto [first, rest] = split_once(line.text, line.text.find(' ') < line.text.find('\t') ? ' ' : '\t');
        const bool is_table_line = !has_heading && first.find('@') != std::string::npos &&
                                   line.text.find_first_of(",;\":") == std::string::npos;
        if (is_table_line && rest.find('@') != std::string::npos)
            file.fail(line, line.text, "must begin with an address, and have only that one");
        if (first.find('@') != std::string::npos && trim(rest).starts_with("REJECT"))
            file.fail(line, line.text, "would be accepted, like every address in this list; take the line out");
        if (line.text.find("...}") != std::string::npos || line.text.find("…") != std::string::npos)
            file.fail(line, line.text, "was cut short by PowerShell; save the list with Export-Csv");

        const auto found = address_words(line.text);
        for (const auto& word : found) {
            const auto address = Address::parse((word.starts_with('@') ? "*" : "") + word);
            if (!address || word.ends_with("..")) file.fail(line, word, "is not an address");
            keys.insert(address->mailbox_key());
        }
        if (!found.empty() || RE2::PartialMatch(line.text, R"((?i)^"?(sip|x500|x400|spo|eum):|^[\s,;"-]*$)")) continue;
        const bool is_row =
            has_heading && line.text.find_first_of(",;\t") != std::string::npos;  // of someone without mail
        if (!is_row && !(keys.empty() && may_be_heading(line.text))) file.fail(line, line.text, "is not an address");
        has_heading = true;
        has_columns |= has_cells;
    }
    if (keys.empty()) section.fail(key, "has no address in it, so all mail for the domain would be refused");
    return keys;
}

}  // namespace waypost::config
