#include "smtp/reply.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace waypost::smtp {
namespace {

bool is_enhanced_code(std::string_view word, int code) {
    const auto parts = split(word, '.');
    return parts.size() == 3 && std::ranges::count(word, '.') == 2 && parts[0].size() == 1 &&
           parts[0][0] - '0' == code / 100 &&
           std::ranges::all_of(parts, [](auto part) { return part.size() <= 3 && parse_number<unsigned>(part); });
}

}  // namespace

Status Reply::status() const {
    constexpr std::size_t longest_kept = 800;
    Status status{code};
    if (const auto word = cut_at(lines.front(), ' ').first; is_enhanced_code(word, code)) status.enhanced = word;
    for (std::string_view line : lines) {
        if (cut_at(line, ' ').first == status.enhanced) line = cut_at(line, ' ').second;
        status.text.append(status.text.empty() ? "" : " ").append(line);
    }
    if (status.text.size() > longest_kept) status.text = printable(status.text, longest_kept);
    return status;
}

Result<std::optional<Reply>> take_reply(std::string_view& input) {
    Reply reply;
    for (std::size_t at = 0;;) {
        const auto end = input.find('\n', at);
        if (std::min(end, input.size()) > longest_reply)
            return Error{fmt::format("sent a reply of more than {}", rough_size(longest_reply))};
        if (end == std::string_view::npos) return std::optional<Reply>{};
        const auto line = trim(input.substr(at, end - at));
        at = end + 1;
        if (line.empty()) continue;
        reply.code = parse_number<int>(line.substr(0, 3)).value_or(0);
        const char separator = line.size() > 3 ? line[3] : ' ';
        if (reply.code < 200 || reply.code > 599 || (separator != ' ' && separator != '-'))
            return Error{fmt::format("sent something that is no SMTP reply: {}", printable(line, 100))};
        reply.lines.push_back(printable(line.substr(std::min<std::size_t>(4, line.size()))));
        if (separator == ' ') {
            input.remove_prefix(at);
            return std::optional(std::move(reply));
        }
    }
}

}  // namespace waypost::smtp
