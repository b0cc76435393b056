#include "migration/postfix/syntax.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "lib/base/pattern.hpp"

namespace waypost::migration::postfix {
namespace {

// The offset of the bracket that closes the first character, or npos.
std::size_t closing_bracket(std::string_view text) {
    const char open = text.front(), close = open == '(' ? ')' : '}';
    std::size_t depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == open) ++depth;
        if (text[at] == close && --depth == 0) return at;
    }
    return std::string_view::npos;
}

bool is_name_character(char c) {
    return is_letter_or_digit(c) || c == '_';
}

// Numbers and levels such as 3.10 compare by their parts, and anything else as text.
std::strong_ordering compare_operands(const std::string& left, const std::string& right) {
    const auto parts = [](const std::string& text) {
        std::vector<std::uint64_t> numbers;
        for (const auto each : split(text, '.')) numbers.push_back(parse_number<std::uint64_t>(each).value_or(0));
        numbers.resize(3);
        return numbers;
    };
    const auto is_numeric = [](const std::string& text) {
        return text.find_first_not_of("0123456789.") == std::string::npos;
    };
    return is_numeric(left) && is_numeric(right) ? parts(left) <=> parts(right) : left <=> right;
}

class Expander {
public:
    explicit Expander(const Definitions& definitions) : definitions_(definitions) {}

    std::string expand(std::string_view text, int depth) {
        std::string result;
        if (depth > max_depth) fail("refers to itself");
        for (auto at = text.find('$'); at != std::string_view::npos && error.empty(); at = text.find('$')) {
            result += text.substr(0, at);
            text.remove_prefix(at + 1);
            result += take_reference(text, depth + 1);
            if (++work_ > max_references || result.size() > max_size) fail("expands to too long a text");
        }
        return result += text;
    }

    std::string error;

private:
    static constexpr int max_depth = 100;
    static constexpr std::size_t max_references = 20'000, max_size = 4_MB;

    std::string fail(std::string_view why) {
        if (error.empty()) error = why;
        return "";
    }

    std::string take_reference(std::string_view& text, int depth) {
        const auto take = [&](std::size_t length) {
            return std::exchange(text, text.substr(length)).substr(0, length);
        };
        if (text.starts_with('$')) return std::string(take(1));
        if (!text.starts_with('{') && !text.starts_with('(')) {
            const auto length =
                static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin());
            return length == 0 ? fail("has a $ without a name")
                               : expand(definitions_(std::string(take(length))), depth);
        }
        const auto end = closing_bracket(text);
        if (end == std::string_view::npos) return fail("has a ${ without its }");
        return evaluate(trim(take(end + 1).substr(1, end - 1)), depth);
    }

    static std::optional<std::string_view> take_braced(std::string_view& text) {
        const auto rest = trim(text);
        const auto end = rest.starts_with('{') ? closing_bracket(rest) : std::string_view::npos;
        if (end == std::string_view::npos) return std::nullopt;
        text = trim(rest.substr(end + 1));
        return rest.substr(1, end - 1);
    }

    bool take_comparison(std::string_view& text, int depth) {
        const auto left = take_braced(text);
        const auto relation = trim(text.substr(0, text.find('{')));
        text.remove_prefix(std::min(text.find('{'), text.size()));
        const auto right = take_braced(text);
        if (!left || !right || !RE2::FullMatch(std::string(relation), "(==|!=|[<>]=?)(level)?"))
            return !fail("has a comparison that is not of the form {a} < {b}").empty();
        const auto order = compare_operands(expand(*left, depth), expand(*right, depth));
        if (relation.starts_with('!')) return std::is_neq(order);
        if (std::is_eq(order)) return relation.find('=') != std::string_view::npos;
        return relation.starts_with(std::is_lt(order) ? '<' : '>');
    }

    std::string evaluate(std::string_view text, int depth) {
        bool holds = false;
        if (text.starts_with('{')) {
            holds = take_comparison(text, depth);
            if (text.empty()) return holds ? "true" : "";
        } else {
            const auto end = std::min(text.find_first_of("?:"), text.size());
            const auto value = definitions_(std::string(trim(text.substr(0, end))));
            if (end == text.size()) return expand(value, depth);
            holds = !value.empty();  // before its expansion, as in Postfix
            text.remove_prefix(end);
        }
        const bool is_chosen = holds == text.starts_with('?');
        text.remove_prefix(1);
        const auto first = take_braced(text);
        if (is_chosen) return expand(first.value_or(text), depth);
        if (!first || !text.starts_with(':')) return "";
        text.remove_prefix(1);
        return expand(take_braced(text).value_or(""), depth);
    }

    const Definitions& definitions_;
    std::size_t work_ = 0;
};

}  // namespace

std::size_t LogicalLine::number_at(std::size_t offset) const {
    return numbers.at(static_cast<std::size_t>(std::ranges::upper_bound(starts, offset) - starts.begin()) - 1);
}

std::vector<LogicalLine> logical_lines(std::string_view text) {
    std::vector<LogicalLine> lines;
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    for (std::size_t number = 1; !text.empty(); ++number) {
        const auto [line, rest] = split_once(text, line_end);
        text = rest;
        if (trim(line).empty() || trim(line).starts_with('#')) continue;
        const bool continues = !lines.empty() && (line.front() == ' ' || line.front() == '\t');
        auto& logical = continues ? lines.back() : lines.emplace_back();
        if (continues) logical.text += ' ';
        logical.starts.push_back(logical.text.size());
        logical.numbers.push_back(number);
        logical.text += trim(line);
    }
    return lines;
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> all;
    std::size_t start = 0, depth = 0;
    for (std::size_t at = 0; at <= text.size(); ++at) {
        if (at == text.size() || (depth == 0 && separators.find(text[at]) != std::string_view::npos)) {
            if (at > start) all.push_back(text.substr(start, at - start));
            start = at + 1;
        } else if (text[at] == '{' || (text[at] == '}' && depth > 0)) {
            depth = text[at] == '{' ? depth + 1 : depth - 1;
        }
    }
    return all;
}

std::string_view without_braces(std::string_view text) {
    return text.starts_with('{') && text.ends_with('}') ? trim(text.substr(1, text.size() - 2)) : text;
}

Result<std::string> expand(std::string_view text, const Definitions& definitions) {
    Expander expander(definitions);
    auto result = expander.expand(text, 0);
    if (!expander.error.empty()) return Error{expander.error};
    return result;
}

std::optional<Expression> leading_expression(std::string_view line) {
    Expression result{.is_negated = line.starts_with('!')};
    if (result.is_negated) line = trim(line.substr(1));
    if (line.empty() || is_letter_or_digit(line.front())) return std::nullopt;
    std::size_t end = 1;
    while (end < line.size() && line[end] != line.front()) end += line[end] == '\\' ? 2 : 1;
    if (end >= line.size()) return std::nullopt;
    const auto after = std::min(line.find_first_of(" \t", end), line.size());
    const auto flags = line.substr(end + 1, after - end - 1);
    result.rest = trim(line.substr(after));

    std::string body(line.substr(1, end - 1));
    RE2::GlobalReplace(&body, R"(((?:^|[^\\])(?:\\\\)*)(?:\\[<>]|\[\[:[<>]:\]\]))", R"(\1\\b)");  // word boundaries
    // Each flag toggles its default, so i makes the expression tell case.
    const auto pattern =
        (std::ranges::count(flags, 'i') % 2 == 1 ? "/(?-i)" : "/") + (body.empty() ? ".*" : body) + '/';
    if (flags.find_first_not_of("ims") == std::string_view::npos && Pattern::parse(pattern, Pattern::Extent::part))
        result.pattern = pattern;
    return result;
}

}  // namespace waypost::migration::postfix
