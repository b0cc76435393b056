#include "lib/mail/reply_pattern.hpp"

#include "lib/base/text.hpp"

namespace waypost {
namespace {

// Returns nullopt if `word` is not a code, status or range.
std::optional<bool> has_code(const Status& reply, std::string_view word) {
    if (const auto code = parse_number<int>(word); code && word.size() == 3) return reply.code == code;
    const auto numbers = split(word, '.');
    if (numbers.size() != 3 || numbers[0].size() != 1 || !is_digit(word[0]) || !parse_number<unsigned>(numbers[1]))
        return std::nullopt;
    const auto [from, to] = split_once(numbers[2], '-');
    const auto first = parse_number<unsigned>(from), last = to.empty() ? first : parse_number<unsigned>(to);
    if (!first || !last) return std::nullopt;
    const auto own = split(reply.enhanced, '.');
    if (own.size() != 3 || own[0] != numbers[0] || own[1] != numbers[1]) return false;
    const auto detail = parse_number<unsigned>(own[2]);
    return detail >= first && detail <= last;
}

bool matches_pattern(const Status& reply, std::string_view pattern) {
    const auto parts = split(pattern, ' ');
    if (!parts.empty() && std::ranges::all_of(parts, [&](auto word) { return has_code(reply, word).has_value(); }))
        return std::ranges::all_of(parts, [&](auto word) { return *has_code(reply, word); });
    return lower(reply.line()).find(lower(pattern)) != std::string::npos;
}

}  // namespace

bool is_listed(const Status& reply, const std::vector<std::string>& patterns) {
    return std::ranges::any_of(patterns, [&](const auto& pattern) { return matches_pattern(reply, pattern); });
}

}  // namespace waypost
