// The syntax that Postfix's files share, from postconf(5), master(5) and regexp_table(5).
#pragma once

#include <functional>

#include "lib/base/result.hpp"
#include "lib/base/text.hpp"

namespace waypost::migration::postfix {

// A line with its continuation lines, and without comments.
struct LogicalLine {
    std::string text;
    std::vector<std::size_t> starts;   // in `text`, of each physical line
    std::vector<std::size_t> numbers;  // of these lines

    std::size_t number_at(std::size_t offset) const;
};

std::vector<LogicalLine> logical_lines(std::string_view text);

// Splits at any of `separators` outside braces. The parts are views of `text`.
std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = ", \t");
std::string_view without_braces(std::string_view text);

// Replaces $name, ${name}, ${name?value}, ${name:value} and the conditional forms. Values are expanded in turn.
using Definitions = std::function<std::string(const std::string& name)>;
Result<std::string> expand(std::string_view text, const Definitions& definitions);

// The start of a line in a regexp or pcre table.
struct Expression {
    std::string pattern;  // as Waypost writes it, or empty if RE2 cannot express it
    bool is_negated = false;
    std::string_view rest;
};
std::optional<Expression> leading_expression(std::string_view line);

}  // namespace waypost::migration::postfix
