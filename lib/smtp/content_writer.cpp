#include "lib/smtp/content_writer.hpp"

#include "lib/mail/mime_structure.hpp"
#include "lib/mail/plain_lines.hpp"

namespace waypost::smtp {
namespace {

constexpr std::size_t max_escaped_character = 12;

// Returns the length of the part before the break. `text` is longer than `room`.
std::size_t break_point(std::string_view text, std::size_t room) {
    const auto is_blank = [&](std::size_t i) { return text[i] == ' ' || text[i] == '\t'; };
    for (auto at = room; at > room / 2; --at)
        if (is_blank(at - 1) && !is_blank(at)) return at;
    for (auto at = room; at > room / 2; --at)
        if (text[at - 1] == ',' || text[at - 1] == '>') return at;
    const auto begins_character = [&](std::size_t at) {
        return (static_cast<unsigned char>(text[at]) & 0xC0U) != 0x80;
    };
    // Not inside a quoted-printable escape, or between those of one UTF-8 character (RFC 2045 section 6.7).
    const auto splits_escapes = [&](std::size_t at) {
        return text[at - 1] == '=' || text[at - 2] == '=' ||
               (text[at] == '=' &&
                (at == room || std::string_view("89AB").find(text[at + 1]) != std::string_view::npos));
    };
    for (auto at = room; at + max_escaped_character >= room; --at)
        if (begins_character(at) && !splits_escapes(at)) return at;
    for (auto at = room; at + 3 >= room; --at)
        if (begins_character(at)) return at;
    return room;
}

}  // namespace

void ContentWriter::write(std::string_view content, std::string& wire) {
    if (!partial_line_.empty()) {
        const auto line_feed = content.find('\n');
        const auto rest_of_line = line_feed == std::string_view::npos ? content : content.substr(0, line_feed + 1);
        write_lines(std::exchange(partial_line_, {}).append(rest_of_line), wire);
        content.remove_prefix(rest_of_line.size());
    }
    write_lines(content, wire);
}

void ContentWriter::write_lines(std::string_view content, std::string& wire) {
    std::size_t copied = 0;  // runs of ordinary lines are copied in one piece
    const auto insert = [&](std::size_t at, std::string_view text) {
        wire.append(content.substr(copied, at - copied)).append(text);
        copied = at;
    };
    const auto room = [&] { return max_mail_line_length - (broken_ ? 1 : 0); };
    for (std::size_t at = 0; at < content.size();) {
        if (!broken_) at += plain_lines_size(content.substr(at), '.');  // never the last line
        const auto line_feed = content.find('\n', at);
        const bool whole = line_feed != std::string_view::npos;
        auto text = content.substr(at, line_feed - at);
        if (text.ends_with('\r')) text.remove_suffix(1);
        if (content[at] == '.' && stuffs_ && !broken_ && (whole || text.size() > room())) insert(at, ".");
        for (; text.size() > room(); broken_ = true) {
            const auto fits = break_point(text, room());
            insert(at += fits, "\r\n ");
            text.remove_prefix(fits);
        }
        if (!whole) {
            partial_line_ = content.substr(at);
            return insert(at, "");
        }
        broken_ = false;
        at = line_feed + 1;
    }
    insert(content.size(), "");
}

void ContentWriter::finish(std::string& wire) {
    if (!partial_line_.empty()) write("\r\n", wire);
    if (stuffs_) wire += ".\r\n";
}

}  // namespace waypost::smtp
