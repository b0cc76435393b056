#include "smtp/content_writer.hpp"

namespace waypost::smtp {
namespace {

constexpr std::size_t longest_line = 998;

// Moves a break back to the start of a UTF-8 sequence, if that start is at hand.
std::size_t character_start(std::string_view text, std::size_t at) {
    const auto continues = [&](std::size_t i) { return (static_cast<unsigned char>(text[i]) & 0xC0U) == 0x80; };
    for (std::size_t back = 0; back <= 3 && back <= at; ++back)
        if (!continues(at - back)) return at - back;
    return at;
}

}  // namespace

void ContentWriter::write(std::string_view content, std::string& wire) {
    std::size_t copied = 0;  // runs of ordinary lines are copied in one piece
    const auto insert = [&](std::size_t at, std::string_view text) {
        wire.append(content.substr(copied, at - copied)).append(text);
        copied = at;
    };
    for (std::size_t at = 0; at < content.size();) {
        if (column_ == 0 && content[at] == '.') insert(at, ".");
        const auto line_feed = std::min(content.find('\n', at), content.size());
        auto text = content.substr(at, line_feed - at);
        if (text.ends_with('\r')) text.remove_suffix(1);
        while (column_ + text.size() > longest_line) {
            const auto fits = character_start(text, longest_line - column_);
            insert(at += fits, "\r\n ");
            text.remove_prefix(fits);
            column_ = 1;
        }
        column_ = line_feed < content.size() ? 0 : column_ + text.size();
        at = line_feed + 1;
    }
    insert(content.size(), "");
}

void ContentWriter::finish(std::string& wire) const {
    wire += column_ == 0 ? ".\r\n" : "\r\n.\r\n";
}

}  // namespace waypost::smtp
