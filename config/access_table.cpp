#include "config/access_table.hpp"

#include <re2/re2.h>

namespace waypost::config {

std::vector<AccessLine> access_lines(const ListFile& file, std::string_view action,
                                     std::vector<std::string>& warnings) {
    static const RE2 parts(R"(^(/.*?/i?|\S+)\s+(\S+))");
    static const RE2 known(
        R"((?i)\d+|OK|DUNNO|REJECT|DEFER\w*|DISCARD|HOLD|BCC|FILTER|PREPEND|REDIRECT|REPLACE|IGNORE|STRIP|INFO|WARN|)"
        R"((permit|reject|check)\w*,?)");
    std::vector<ListFile::Line> joined;
    for (auto& line : file.lines()) {
        if (line.indented && !joined.empty() && !RE2::PartialMatch(joined.back().text, parts)) {
            joined.back().text += ' ' + line.text;
        } else if (!line.indented || joined.empty() || line.text.starts_with('/')) {
            joined.push_back(std::move(line));
        }
    }
    std::vector<AccessLine> lines;
    bool has_warned = false;
    for (const auto& line : joined) {
        std::string key, own;
        RE2::PartialMatch(line.text, parts, &key, &own);
        if (iequals(key, "if") || key.starts_with('!'))
            file.fail(line, line.text, "has an if or a !, which a list cannot express; use a rule with two conditions");
        if (!RE2::FullMatch(own, known) && !std::exchange(has_warned, true))
            warnings.push_back(file.format_error(line, line.text, "has no known action"));
        const auto is_code = [&](char first) { return own.size() == 3 && own.front() == first; };
        const bool has_action = iequals(action, own) || (action == "REJECT" && is_code('5')) ||
                                (action == "DEFER" && (is_code('4') || iequals(own, "DEFER_IF_PERMIT")));
        if (!key.empty()) lines.push_back({line.number, std::move(key), has_action});
    }
    return lines;
}

}  // namespace waypost::config
