#include "lib/mail/body_text.hpp"

#include <glib.h>
#include <re2/re2.h>

#include <map>

#include "lib/mail/charset.hpp"
#include "lib/mail/mime_parameters.hpp"
#include "lib/mail/transfer_encoding.hpp"

namespace waypost {
namespace {

struct TextPart {
    std::string encoding, charset;
    bool is_html = false;
    std::string bytes;
};

std::string charset_of(const MimePart& part) {
    static const RE2 type(R"((?im)^content-type\s*:((?:.|\r\n[ \t])*))", RE2::Latin1);
    std::string field;
    RE2::PartialMatch({part.header_text.data(), part.header_text.size()}, type, &field);
    const auto values = parameter_values(field, "charset");
    return values.empty() ? "" : values.front();
}

// Knows the names of ASCII and Latin-1, and all numbers. Returns zero for anything else.
gunichar character_named(std::string_view name) {
    static const auto latin1 = split(
        "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 sup3 "
        "acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml "
        "Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc "
        "Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml "
        "aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc "
        "otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml ",
        ' ');
    static const std::map<std::string_view, gunichar> ascii{
        {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
    if (const auto found = std::ranges::find(latin1, name); found != latin1.end())
        return static_cast<gunichar>(0xA0 + (found - latin1.begin()));
    if (!name.starts_with('#')) return ascii.contains(name) ? ascii.at(name) : 0;
    const bool is_hex = istarts_with(name, "#x");
    gunichar number = 0;
    std::from_chars(name.data() + (is_hex ? 2 : 1), name.data() + name.size(), number, is_hex ? 16 : 10);
    return g_unichar_validate(number) != 0 ? number : 0;
}

std::string without_entities(std::string_view rest) {
    std::string text;
    for (auto at = rest.find('&'); at != std::string_view::npos; at = rest.find('&')) {
        text += rest.substr(0, at);
        rest.remove_prefix(at + 1);
        const auto end = rest.substr(0, 12).find(';');
        const auto character = end == std::string_view::npos ? 0 : character_named(rest.substr(0, end));
        std::array<char, 8> bytes{};
        g_unichar_to_utf8(character == 0 ? '&' : character, bytes.data());
        text += bytes.data();
        if (character != 0) rest.remove_prefix(end + 1);
    }
    return text += rest;
}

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
        parts.push_back({part.encoding, charset_of(part), part.type == "text/html"});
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
