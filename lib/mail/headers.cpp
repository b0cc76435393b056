#include "lib/mail/headers.hpp"

#include "lib/base/text.hpp"

namespace waypost {
namespace {

std::string_view first_line(std::string_view text) {
    const auto end = text.find('\n');
    return text.substr(0, end == std::string_view::npos ? end : end + 1);
}

// Empty if the line is not a header. White space before the colon is obsolete but legal (RFC 5322 section 4.5).
std::string_view field_name(std::string_view line) {
    const auto* end = std::ranges::find_if(line, [](char c) { return c <= ' ' || c > '~' || c == ':'; });
    const std::string_view name(line.begin(), end);
    return trim(line.substr(name.size())).starts_with(':') ? name : std::string_view{};
}

// Saved mail often starts with an mbox separator, which is skipped if a header follows it.
std::size_t mbox_line_length(std::string_view message) {
    const auto line = first_line(message);
    if (!line.starts_with("From ") || !field_name(line).empty()) return 0;
    return field_name(first_line(message.substr(line.size()))).empty() ? 0 : line.size();
}

}  // namespace

HeaderBlock HeaderBlock::of(std::string_view message) {
    HeaderBlock block;
    block.headers.reserve(16);
    block.size = mbox_line_length(message);
    while (block.size < message.size()) {
        const auto line = first_line(message.substr(block.size));
        if (const auto name = field_name(line); !name.empty()) {
            block.headers.push_back({name, split_once(line, ':').second});
        } else if ((line[0] == ' ' || line[0] == '\t') && !block.headers.empty()) {
            auto& value = block.headers.back().value;
            value = {value.begin(), line.end()};
        } else {
            break;
        }
        block.size += line.size();
    }
    return block;
}

std::size_t HeaderBlock::count(std::string_view name) const {
    return static_cast<std::size_t>(std::ranges::count_if(headers, [&](auto& h) { return iequals(h.name, name); }));
}

const Header* HeaderBlock::find(std::string_view name) const {
    const auto found = std::ranges::find_if(headers, [&](auto& h) { return iequals(h.name, name); });
    return found == headers.end() ? nullptr : &*found;
}

std::string HeaderBlock::first(std::string_view name) const {
    const auto* found = find(name);
    return found == nullptr ? "" : unfold(found->value);
}

std::string unfold(std::string_view value) {
    std::string line(trim(value));
    std::erase_if(line, [](char c) { return c == '\r' || c == '\n'; });
    return line;
}

bool begins_with_headers(std::string_view message) {
    return message.starts_with("\r\n") || !field_name(first_line(message.substr(mbox_line_length(message)))).empty();
}

bool is_header_line(std::string_view line) {
    return !field_name(line).empty();
}

}  // namespace waypost
