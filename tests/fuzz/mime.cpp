// A message's MIME structure, through all that reads or edits it.
#include "categorizer/person.hpp"
#include "lib/mail/address_list.hpp"
#include "lib/mail/attachments.hpp"
#include "lib/mail/body_parts.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mail/long_lines.hpp"
#include "lib/mail/notice_template.hpp"
#include "lib/mail/seven_bit.hpp"
#include "tests/fuzz/inputs.hpp"
#include "tests/fuzz/rules.hpp"
#include "tests/fuzz/targets.hpp"

namespace waypost::fuzz {
namespace {

ContentSource source_of(const Pieces& pieces) {
    return [pieces](const ContentSink& take) { std::ranges::for_each(pieces, take); };
}

std::string from_quoted_printable(std::string_view text) {
    std::string bytes;
    for (; !text.empty(); text = split_once(text, '\n').second) {
        const auto line = text.substr(0, split_once(text, '\n').first.size() + 1);
        bytes += decode_hex_escapes(line.ends_with("=\r\n") ? line.substr(0, line.size() - 3) : line, '=');
    }
    return bytes;
}

// What a reader gets of one part.
struct PartSeen {
    MimePart::Kind kind;
    std::string type, bytes, text;
    std::vector<std::pair<std::string, std::string>> headers;
    bool has_8bit = false, has_long_line = false;

    bool operator==(const PartSeen&) const = default;
};

std::optional<std::vector<PartSeen>> parts_of(std::string_view message, const Pieces& pieces) {
    std::vector<PartSeen> parts;
    std::uint64_t end = 0;
    const auto scanned = scan_mime(source_of(pieces), [&](const MimePart& part) {
        require(part.begin >= end && part.headers_end() <= part.content.begin && part.content.end <= message.size(),
                "parts lie in order within the message", message);
        require_same(message.substr(part.begin, part.header_text.size()), part.header_text,
                     "headers are where they say");
        end = part.content.end;
        const auto content = message.substr(part.content.begin, end - part.content.begin);
        require(part.has_8bit != is_ascii(content), "8-bit content is noticed", content);
        const auto bytes = message.substr(part.begin, end - part.begin);
        const bool is_escaped = part.encoding == "quoted-printable";
        auto& seen = parts.emplace_back(PartSeen{part.kind, part.type, std::string(bytes),
                                                 is_escaped                  ? from_quoted_printable(content)
                                                 : part.encoding == "base64" ? from_base64(content)
                                                                             : std::string(content)});
        seen.has_8bit = !is_ascii(bytes);
        seen.has_long_line =
            std::ranges::any_of(split(bytes, '\n'), [](auto line) { return line.size() > longest_line; });
        for (const auto& [name, value] : part.block.headers)
            if (!istarts_with(name, "Content-T") && !iequals(name, "MIME-Version"))
                seen.headers.emplace_back(name, value);
    });
    return scanned ? std::optional(parts) : std::nullopt;
}

std::string edited(const Pieces& pieces, ContentEdits edits) {
    ContentEditor editor(std::move(edits));
    std::string text;
    for (const auto piece : pieces) text += editor.add(piece);
    return text;
}

// `needs_edit` picks the parts that may change at all.
void check_edit(const std::vector<PartSeen>& before, const std::string& text, bool PartSeen::* needs_edit) {
    const auto after = parts_of(text, {text});
    require_lines(text, "an edited message");
    require(after && after->size() == before.size(), "an edit keeps the parts", text);
    for (std::size_t i = 0; i < before.size(); ++i) {
        const auto &old = before[i], &now = after->at(i);
        require(now.kind == old.kind && now.headers.size() == old.headers.size(), "an edit keeps the headers", text);
        if (old.kind == MimePart::Kind::leaf) require_same(now.text, old.text, "an edit keeps the text");
        if (!(old.*needs_edit) && lower(old.bytes).find("8bit") == std::string::npos)
            require_same(now.bytes, old.bytes, "an edit changes no other part");
        for (std::size_t h = 0; h < old.headers.size(); ++h) {
            const auto& [name, value] = old.headers[h];
            require_same(now.headers[h].first, name, "an edit keeps the names of headers");
            if (is_ascii(value) && value.size() + name.size() < longest_line - 100)
                require_same(now.headers[h].second, value, "an edit changes no other header");
            if (name == "Subject" && is_utf8(value) && value.find('?') == std::string::npos)
                require_same(decode_header(unfold(now.headers[h].second)), decode_header(unfold(value)),
                             "an edit keeps the subject");
        }
    }
}

void check_notices(const std::string& message, const Pieces& pieces, std::size_t part_count) {
    const std::array notices{Notice{Notice::Place::top, "Top", "<p>Top</p>"},
                             Notice{Notice::Place::below_reply, "--b\nZ\u00FCrich", "<p>\u20AC</p>"}};
    auto edits = edits_adding(notices, source_of(pieces), {.skips_repeats = true});
    if (!edits) return;
    const auto changed = edited(pieces, std::move(*edits));
    const auto parts = parts_of(changed, {changed});
    require(parts && (parts->size() == part_count || find_body_parts(source_of(pieces))->texts.empty()),
            "a notice adds no part", changed);
    require(changed.ends_with("\r\n") &&
                (is_ascii(changed) || !is_ascii(message) || lower(message).find("8bit") != std::string::npos),
            "a notice keeps mail in 7 bits", changed);
    if (const auto notice = NoticeTemplate{.html = message}.filled_with({{"name", "<"}}))
        require(notice->html.size() <= message.size(), "no line appears twice");
    for (const auto& each : categorizer::spellings_of(display_name_in(message)))
        require(is_utf8(each), "a name is UTF-8");
}

}  // namespace

void mime(std::string_view input) {
    const auto message = received_message(input).start();
    const auto pieces = in_pieces(message);
    const auto parts = parts_of(message, {message});
    require(parts == parts_of(message, pieces), "the parts are the same however the message is split");
    if (!parts) return;
    if (const auto names = attachment_names(source_of(pieces)))
        for (const auto& name : *names) require_printable(name, "an attachment's name");

    check_notices(message, pieces, parts->size());

    LongLineCheck check;
    for (const auto piece : pieces) check.add(piece);
    const auto is_long = [](std::string_view line) { return line.size() > longest_line + 1; };
    require(check.found() == std::ranges::any_of(split(message, '\n'), is_long), "a long line is noticed");
    const auto mended = edited(pieces, long_line_edits(source_of(pieces)));
    require_same(edited({message}, long_line_edits(source_of({message}))), mended, "edits do not depend on the pieces");
    require(check.found() || mended == message, "mail without a long line stays as it is");
    check_edit(*parts, mended, &PartSeen::has_long_line);

    auto edits = seven_bit_edits(source_of(pieces));
    if (!edits) return;
    const auto converted = edited(pieces, std::move(*edits));
    require(is_ascii(converted), "conversion leaves no 8-bit byte", converted);
    check_edit(*parts, converted, &PartSeen::has_8bit);
}

}  // namespace waypost::fuzz
