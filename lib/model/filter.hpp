// The filter language of Exchange's cmdlets, over the fields of queues, messages and events:
//
//     status -eq 'retry' -and (from -like '*@example.com' -or size -gt 1MB)
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "lib/base/names.hpp"
#include "lib/base/result.hpp"
#include "lib/base/time.hpp"

namespace waypost {

struct FilterField {
    enum class Type { text, number, time, list };  // a list of addresses matches if any one does

    std::string_view name;  // as in JSON
    Type type = Type::text;
    std::string_view aliases;              // Exchange's names for the field, separated by spaces
    std::vector<std::string_view> values;  // the allowed values; empty if any value is allowed
};

// Returns the field's index. Case and underscores in the name are ignored.
Result<std::size_t> find_field(std::span<const FilterField> fields, std::string_view name);

enum class Comparison { eq, ne, gt, ge, lt, le, like, notlike };
constexpr auto names_of(Comparison) {
    return words("-eq", "-ne", "-gt", "-ge", "-lt", "-le", "-like", "-notlike");
}

struct Filter {
    enum class Kind { test, all, any, negation };

    Kind kind = Kind::all;  // with no operands, `all` matches everything
    std::vector<Filter> operands;

    std::size_t field = 0;
    Comparison comparison = Comparison::eq;
    std::variant<std::nullptr_t, std::int64_t, std::string> value;  // a time is in milliseconds since 1970

    bool tests(std::size_t wanted) const {  // whether any comparison is on that field
        return (kind == Kind::test && field == wanted) ||
               std::ranges::any_of(operands, [wanted](const Filter& each) { return each.tests(wanted); });
    }
};

// The error text quotes the filter and underlines the offending token.
Result<Filter> parse_filter(std::string_view text, std::span<const FilterField> fields, Time now);

std::string quoted_for_filter(std::string_view value);

struct Ordering {
    std::size_t field = 0;
    bool descending = false;
};

// Parses a sort order such as "-message_count,+id".
Result<std::vector<Ordering>> parse_sort(std::string_view text, std::span<const FilterField> fields);

// Replaces the typographic dashes, quotes and spaces of word processors and web pages with ASCII ones.
std::string plain_punctuation(std::string_view text);

}  // namespace waypost
