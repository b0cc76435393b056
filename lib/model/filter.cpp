#include "lib/model/filter.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost {
namespace {

constexpr std::size_t max_filter_size = 16_KB, max_nesting = 20, max_comparisons = 400;

struct Glyph {
    char plain;
    std::size_t bytes;
};

// The first character, with typographic punctuation mapped to ASCII. Other non-ASCII text is returned byte by byte.
Glyph first_glyph(std::string_view text) {
    static constexpr std::pair<std::string_view, char> typographic[] = {
        {"\u2013", '-'},  {"\u2014", '-'}, {"\u2212", '-'}, {"\u2011", '-'}, {"\u2018", '\''},
        {"\u2019", '\''}, {"\u201C", '"'}, {"\u201D", '"'}, {"\u201E", '"'}, {"\u00A0", ' '}};
    for (const auto& [utf8, plain] : typographic)
        if (text.starts_with(utf8)) return {plain, utf8.size()};
    if (text.empty()) return {'\0', 0};
    return {text[0] == '\t' || text[0] == '\r' || text[0] == '\n' ? ' ' : text[0], 1};
}

std::string normalized(std::string_view name) {
    auto result = lower(name);
    std::erase(result, '_');
    return result;
}

std::optional<Time> parse_time_value(std::string_view text, Time now) {
    const auto plain = lower(trim(text));
    if (plain == "now") return now;
    if (plain.ends_with("ago"))
        if (const auto age = parse_duration(plain.substr(0, plain.size() - 3))) return now - *age;
    if (plain.starts_with("in "))
        if (const auto wait = parse_duration(plain.substr(3))) return now + *wait;
    return parse_time(trim(text));
}

struct Token {
    std::string text;
    bool quoted = false;
    std::size_t begin = 0, end = 0;

    bool is(std::string_view word) const { return !quoted && iequals(text, word); }
    bool is_end() const { return begin == end; }
};

struct SyntaxError {
    Token at;
    std::string what;
};

// Recursive descent; -not binds tightest, then -and, then -or.
class Parser {
public:
    Parser(std::string_view text, std::span<const FilterField> fields, Time now)
        : text_(text), fields_(fields), now_(now) {}

    Result<Filter, SyntaxError> parse() {
        advance();
        if (next_.is_end()) return SyntaxError{next_, "the filter is empty"};
        auto filter = sequence(Filter::Kind::any, 0);
        if (filter && !next_.is_end()) return expected("-and, -or or the end");
        if (unclosed_) return SyntaxError{*unclosed_, "this quote is never closed"};
        return filter;
    }

private:
    Result<Filter, SyntaxError> sequence(Filter::Kind kind, std::size_t depth) {
        Filter joined{kind};
        do {
            auto operand = kind == Filter::Kind::any ? sequence(Filter::Kind::all, depth) : term(depth);
            if (!operand) return operand;
            joined.operands.push_back(std::move(*operand));
        } while (accept(kind == Filter::Kind::any ? "-or" : "-and"));
        if (joined.operands.size() == 1) return std::move(joined.operands[0]);
        return joined;
    }

    Result<Filter, SyntaxError> term(std::size_t depth) {
        if (depth > max_nesting)
            return SyntaxError{next_, fmt::format("a filter can be nested {} deep at most", max_nesting)};
        if (accept("-not")) {
            auto operand = term(depth + 1);
            if (!operand) return operand;
            return Filter{Filter::Kind::negation, {std::move(*operand)}};
        }
        const std::string_view closing = next_.is("(") ? ")" : next_.is("{") ? "}" : "";
        if (closing.empty()) return test();
        advance();
        auto inner = sequence(Filter::Kind::any, depth + 1);
        if (inner && !accept(closing)) return expected(fmt::format("-and, -or or {}", closing));
        return inner;
    }

    Result<Filter, SyntaxError> test() {
        if (++comparisons_ > max_comparisons)
            return SyntaxError{next_, fmt::format("a filter can have {} comparisons at most", max_comparisons)};
        if (next_.is_end() || next_.quoted) return expected("a field");
        const auto field = find_field(fields_, next_.text);
        if (!field) return SyntaxError{next_, field.error().text};
        advance();
        const auto comparison = named<Comparison>(lower(next_.text));
        if (!comparison) return expected(fmt::format("one of {}", fmt::join(names_of(Comparison{}), " ")));
        const auto type = fields_[*field].type;
        if (*comparison >= Comparison::like && (type == FilterField::Type::number || type == FilterField::Type::time))
            return SyntaxError{next_, fmt::format("{} is no text, so use -eq, -gt or -lt", fields_[*field].name)};
        advance();
        Filter filter{.kind = Filter::Kind::test, .field = *field, .comparison = *comparison};
        if (auto error = read_value(filter)) return std::move(*error);
        advance();
        return filter;
    }

    std::optional<SyntaxError> read_value(Filter& filter) const {
        const FilterField& field = fields_[filter.field];
        const bool equality = filter.comparison <= Comparison::ne;
        if (next_.is_end() || next_.is(")") || next_.is("}") || next_.is("-and") || next_.is("-or"))
            return expected("a value");
        if (next_.is("$null") && equality) return std::nullopt;
        if (field.type == FilterField::Type::number) {
            const auto number = parse_size(next_.text);
            if (!number) return expected("a number, or a size such as 1MB");
            filter.value = static_cast<std::int64_t>(*number);
        } else if (field.type == FilterField::Type::time) {
            const auto time = parse_time_value(next_.text, now_);
            if (!time) return expected("a time in quotes, such as '2h ago', 'in 1d' or '2026-01-31 14:00' (UTC)");
            filter.value = time->time_since_epoch().count();
        } else if (equality && !field.values.empty()) {
            // A misspelt value would otherwise silently match nothing, or with -ne everything.
            const auto known = std::ranges::find(field.values, normalized(next_.text), normalized);
            if (known == field.values.end()) return expected(fmt::format("one of {}", fmt::join(field.values, ", ")));
            filter.value = std::string(*known);
        } else {
            filter.value = field.name == "from" && next_.text == "<>" ? "" : next_.text;
        }
        return std::nullopt;
    }

    SyntaxError expected(std::string_view what) const {
        if (unclosed_) return {*unclosed_, "this quote is never closed"};
        return {next_,
                fmt::format("expected {}, but found {}", what, next_.is_end() ? "the end" : "'" + next_.text + "'")};
    }

    bool accept(std::string_view word) {
        const bool found = next_.is(word);
        if (found) advance();
        return found;
    }

    Glyph peek() const { return first_glyph(text_.substr(at_)); }

    void advance() {
        constexpr std::string_view brackets = "(){}", breaks = "(){}'\" ";
        while (peek().plain == ' ') at_ += peek().bytes;
        next_ = {.begin = at_};
        const Glyph first = peek();
        at_ += first.bytes;
        if (first.plain == '\'' || first.plain == '"') {
            read_quoted(first);
        } else if (first.bytes > 0) {
            next_.text = first.plain;
            while (brackets.find(first.plain) == std::string_view::npos && at_ < text_.size() &&
                   breaks.find(peek().plain) == std::string_view::npos) {
                next_.text += peek().plain;
                at_ += peek().bytes;
            }
        }
        next_.end = at_;
    }

    // Inside ASCII quotes a curly quote is ordinary text, since a subject may contain one.
    void read_quoted(Glyph opening) {
        next_.quoted = true;
        const auto at_quote = [&] { return peek().plain == opening.plain && (opening.bytes > 1 || peek().bytes == 1); };
        while (at_ < text_.size()) {
            if (!at_quote()) {
                next_.text += text_[at_++];
                continue;
            }
            at_ += peek().bytes;
            if (!at_quote()) return;
            next_.text += opening.plain;  // a doubled quote is a literal quote
            at_ += peek().bytes;
        }
        unclosed_ = Token{.begin = next_.begin, .end = at_};
    }

    std::string_view text_;
    std::span<const FilterField> fields_;
    Time now_;
    std::size_t at_ = 0, comparisons_ = 0;
    Token next_;
    std::optional<Token> unclosed_;
};

}  // namespace

Result<std::size_t> find_field(std::span<const FilterField> fields, std::string_view name) {
    const auto wanted = normalized(name);
    std::vector<std::string_view> names;
    for (const auto& field : fields) {
        if (normalized(field.name) == wanted || std::ranges::count(split(field.aliases, ' '), wanted, normalized) > 0)
            return names.size();
        names.push_back(field.name);
    }
    const auto hint = suggestion(name, names);
    return Error{fmt::format("there is no field '{}'{}", printable(name, 100),
                             hint.empty() ? fmt::format("; there are {}", fmt::join(names, ", ")) : hint)};
}

Result<Filter> parse_filter(std::string_view text, std::span<const FilterField> fields, Time now) {
    if (text.size() > max_filter_size)
        return Error{fmt::format("a filter can be {} long at most", rough_size(max_filter_size))};
    auto filter = Parser(text, fields, now).parse();
    if (filter) return std::move(*filter);
    const auto& [at, what] = filter.error();
    const auto width = [&](std::size_t from, std::size_t to) {
        return display_width(printable(text.substr(from, to - from)));
    };
    return Error{fmt::format("bad filter: {}\n  {}\n  {}{}", printable(what), printable(text),
                             std::string(width(0, at.begin), ' '),
                             std::string(std::max<std::size_t>(1, width(at.begin, at.end)), '^'))};
}

Result<std::vector<Ordering>> parse_sort(std::string_view text, std::span<const FilterField> fields) {
    std::vector<Ordering> orderings;
    const auto plain = plain_punctuation(text);
    for (auto word : split(plain, ',')) {
        word = trim(word);
        const bool descending = word.starts_with('-');
        if (descending || word.starts_with('+')) word.remove_prefix(1);
        const auto field = find_field(fields, word);
        if (!field) return Error{"bad sort order: " + field.error().text};
        if (fields[*field].type == FilterField::Type::list)
            return Error{fmt::format("bad sort order: {} can have several values", word)};
        orderings.push_back({*field, descending});
    }
    return orderings;
}

std::string quoted_for_filter(std::string_view value) {
    std::string quoted = "'";
    for (const char c : value) quoted.append(c == '\'' ? 2 : 1, c);
    return quoted + '\'';
}

std::string plain_punctuation(std::string_view text) {
    std::string plain;
    for (; !text.empty(); text.remove_prefix(first_glyph(text).bytes)) plain += first_glyph(text).plain;
    return plain;
}

}  // namespace waypost
