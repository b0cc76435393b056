#include "lib/mail/body_text.hpp"

#include <re2/re2.h>

#include "lib/mail/charset.hpp"
#include "lib/mail/html.hpp"
#include "lib/mail/transfer_encoding.hpp"

namespace waypost {
namespace {

struct TextPart {
    std::string encoding, charset;
    bool is_html = false;
    std::string bytes;
};

std::string without_tags(std::string html) {
    static const RE2 line_break(R"((?i)</?(?:br|p|div|td|tr|li|h\d)\b[^<>]*>|&nbsp;)"), tag("<[^<>]*>");
    RE2::GlobalReplace(&html, line_break, " ");
    RE2::GlobalReplace(&html, tag, "");
    return without_entities(html);
}

void append_words(std::string& text, std::string_view more) {
    for (const char c : more) {
        const bool is_space = c == ' ' || c == '\t' || c == '\r' || c == '\n';
        if (!is_space || (!text.empty() && text.back() != ' ')) text += is_space ? ' ' : c;
    }
}

}  // namespace

Result<std::string> body_text_of(const ContentSource& message) {
    std::vector<TextPart> parts;
    std::vector<ByteRange> ranges;
    std::uint64_t left = max_searched_text;
    const auto scanned = scan_mime(message, [&](const MimePart& part) {
        const bool is_text = part.kind == MimePart::Kind::undivided ||
                             (part.kind == MimePart::Kind::leaf && part.type.starts_with("text/"));
        const auto size = std::min(left, part.content.end - part.content.begin);
        if (!is_text || size == 0) return;
        left -= size;
        ranges.push_back({part.content.begin, part.content.begin + size});
        parts.push_back({part.encoding, part.charset(), part.type == "text/html"});
    });
    if (!scanned) return scanned.error();

    read_ranges(message, ranges, [&](std::size_t index, std::string_view piece, bool) { parts[index].bytes += piece; });
    std::string text;
    for (auto& [encoding, charset, is_html, bytes] : parts) {
        if (encoding == "base64" || encoding == "quoted-printable")
            bytes = TransferDecoder(encoding == "base64").add(bytes.append("\r\n"));
        const auto decoded = to_utf8(std::exchange(bytes, {}), charset) + ' ';
        append_words(text, decoded);
        if (is_html) append_words(text, without_tags(decoded));
    }
    return text;
}

}  // namespace waypost
