#include "lib/mail/notices.hpp"

#include <fmt/format.h>
#include <glib.h>
#include <re2/re2.h>

#include <cstring>

#include "lib/base/names.hpp"
#include "lib/mail/body_parts.hpp"
#include "lib/mail/charset.hpp"
#include "lib/mail/html.hpp"
#include "lib/mail/quoted_thread.hpp"
#include "lib/mail/text_part.hpp"

namespace waypost {
namespace {

using Place = Notice::Place;

bool contains(std::string_view text, std::string_view part) {
    if (part.empty()) return true;
    // memchr() is much faster, and most text lacks the first character for long stretches.
    const auto first = text.find(part.front());
    return first != std::string_view::npos &&
           ::memmem(&text[first], text.size() - first, part.data(), part.size()) != nullptr;
}

std::string with_line_ends(std::string_view text, std::string_view line_end, bool is_flowed = false) {
    std::string lines;
    for (; !text.empty(); text = split_once(text, '\n').second) {
        auto line = split_once(text, '\n').first;
        // RFC 3676 sections 4.2 and 4.4: a space at the end joins lines, and one at the start is taken off.
        if (is_flowed && line != "-- ") line = line.substr(0, line.find_last_not_of(' ') + 1);
        if (is_flowed && (line.starts_with(' ') || line.starts_with('>') || line.starts_with("From "))) lines += ' ';
        lines.append(line).append(line_end);
    }
    return lines;
}

std::string new_text_part(std::string_view text) {
    const auto lines = with_line_ends(text, "\r\n");
    const bool is_plain = is_ascii(lines) && fits_smtp_lines(lines) && !contains('\n' + lines, "\n--");
    return "Content-Type: text/plain; charset=utf-8\r\n" +
           (is_plain ? "\r\n" + lines
                     : "Content-Transfer-Encoding: base64\r\n\r\n" + encoded_as(TransferEncoding::base64, lines));
}

std::string joined_texts(std::span<const Notice> notices) {
    std::string text;
    for (const auto& notice : notices) text.append(text.empty() ? "" : "\n\n").append(notice.text);
    return text;
}

// A scanner's mail often has only its file.
ContentEdits edits_adding_text_part(const BodyParts& parts, std::span<const Notice> notices) {
    const auto text = new_text_part(joined_texts(notices));
    if (const auto at = parts.first_part)
        return {{{*at, *at}, fmt::format("{}\r\n--{}\r\n", text, trim(parts.boundaries.front()))}};
    const auto boundary = random_hex(16);
    const auto& whole = parts.whole;
    ContentEdits edits;
    auto headers = fmt::format("{0}Content-Type: multipart/mixed; boundary={1}\r\n\r\n--{1}\r\n{2}\r\n--{1}\r\n",
                               whole.lacks_mime_version ? "MIME-Version: 1.0\r\n" : "", boundary, text);
    for (const auto& [range, name, value] : whole.headers) {
        edits.push_back({range});
        headers.append(name).append(":").append(value);
    }
    edits.push_back(
        {{whole.headers_end, whole.headers_end}, headers + (whole.content.begin == whole.headers_end ? "\r\n" : "")});
    edits.push_back({{whole.content.end, whole.content.end}, fmt::format("\r\n--{}--\r\n", boundary)});
    return edits;
}

// Inside <body>, wherever a careless or hostile author has left that.
std::size_t start_of_html(std::string_view html) {
    std::size_t start = 0;
    for (auto rest = html; !rest.empty();) {
        const auto token = take_html_token(rest);
        if (token.name == "body") return token.source.ends_with('>') ? html.size() - rest.size() : start;
        const bool is_prologue =
            token.kind == HtmlToken::Kind::tag
                ? std::ranges::count(words("html", "head", "/head", "meta", "link", "base"), token.name) > 0
                : token.kind == HtmlToken::Kind::hidden || trim(token.source).empty() ||
                      token.source == byte_order_mark;
        if (!is_prologue) break;
        if (!rest.empty() && token.source.ends_with('>')) start = html.size() - rest.size();
    }
    // Other elements of the head, such as Word's <xml>, may stand before it.
    for (auto rest = html.substr(start); !rest.empty();) {
        const auto token = take_html_token(rest);
        if (token.name == "body" && token.source.ends_with('>')) return html.size() - rest.size();
        if (token.breaks_line() || token.name == "a" || token.name == "img") break;
    }
    return start;
}

std::size_t end_of_html(std::string_view tail) {
    const auto folded = lower(tail.substr(tail.size() - std::min<std::size_t>(tail.size(), 8_KB)));
    const auto skipped = tail.size() - folded.size();
    for (const auto* closing : {"</body", "</html"})
        if (const auto at = folded.rfind(closing);
            at != std::string::npos && folded.find("-->", at) >= folded.find("<!--", at))
            return skipped + at;
    return tail.size();
}

std::string with_numeric_entities(const std::string& html) {
    std::string ascii;
    for (const char* at = html.c_str(); *at != 0; at = g_utf8_next_char(at))
        ascii += is_ascii({at, 1}) ? std::string(1, *at) : fmt::format("&#{};", g_utf8_get_char(at));
    return ascii;
}

class NoticePlacer {
public:
    NoticePlacer(const BodyPart& part, const TextSample& sample, std::string_view charset)
        : part_(part), sample_(sample), charset_(charset), head_(sample.head()), tail_(sample.tail()) {
        if (const auto first = head_.find('\n');
            first != std::string_view::npos && (first == 0 || head_[first - 1] != '\r'))
            line_end_ = "\n";
    }

    bool is_repeat(const Notice& notice) {
        const auto lines = part_.is_html ? html_as_text(notice.html) : notice.text;
        // Most mail lacks even the longest word.
        std::string_view word;
        for (const auto each : split(split_once(lines, '\n').first, ' '))
            if (each.size() > word.size() && std::ranges::all_of(each, is_letter)) word = each;
        if (!contains(head_, word) && (sample_.size() == head_.size() || !contains(tail_, word))) return false;
        const auto as_text = [&](std::string_view bytes) {
            return part_.is_html ? html_as_text(to_utf8(bytes, charset_)) : to_utf8(bytes, charset_);
        };
        return (thread() && has_lines(as_text(head_.substr(thread()->begin)), lines)) ||
               (notice.place != Place::top && has_lines(as_text(tail_), lines, true));
    }

    // The text is still UTF-8.
    TextInsertion insertion_of(const Notice& notice) {
        const auto lines =
            with_line_ends(part_.is_html ? notice.html : notice.text, line_end_, part_.is_flowed && !part_.is_html);
        const std::string gap(part_.is_html ? "" : line_end_);
        if (notice.place == Place::top) {
            const auto start = part_.is_html ? start_of_html(head_) : 0;
            return {start == 0 && head_.starts_with(byte_order_mark) ? byte_order_mark.size() : start,
                    part_.is_html ? std::string(line_end_) + lines : lines + gap};
        }
        if (notice.place == Place::below_reply && thread() && thread()->is_below_reply)
            return {thread()->begin, gap_after(head_.substr(0, thread()->begin)) + lines + gap};
        const auto end = part_.is_html ? end_of_html(tail_) : tail_.size();
        return {sample_.size() - tail_.size() + end,
                (std::exchange(has_end_, true) ? gap : gap_after(tail_.substr(0, end))) + lines};
    }

private:
    const std::optional<QuotedThread>& thread() {
        if (!thread_) thread_ = part_.is_html ? thread_in_html(head_) : thread_in_text(head_);
        return *thread_;
    }

    std::string gap_after(std::string_view before) const {
        const std::string one(line_end_);
        if (before.empty() || before.ends_with(part_.is_html ? one : one + one)) return "";
        return part_.is_html || before.ends_with('\n') ? one : one + one;
    }

    const BodyPart& part_;
    const TextSample& sample_;
    std::string_view charset_, head_, tail_, line_end_ = "\r\n";
    std::optional<std::optional<QuotedThread>> thread_;
    bool has_end_ = false;
};

// Returns the edits for one text. Its charset changes only if that lacks a character of the notices.
Result<Done> add_to_text(const BodyPart& part, const BodyParts& all, std::span<const Notice> notices,
                         const ContentSource& message, NoticeOptions options, ContentEdits& edits,
                         bool converts = false) {
    static const RE2 armour("(?m)^-----BEGIN PGP (SIGNED )?MESSAGE-----", RE2::Latin1),
        meta(R"((?i)<meta[^>]*charset)", RE2::Latin1);
    converts |= !extends_ascii(part.charset);
    const auto sample = TextSample::of(part, message, converts);
    if (!sample) return sample.error();
    const auto head = sample->head();
    if (contains(head, "-----BEGIN PGP ") && (part.is_html || RE2::PartialMatch({head.data(), head.size()}, armour)))
        return Error{"it is signed or encrypted"};

    NoticePlacer placer(part, *sample, converts ? "utf-8" : std::string_view(part.charset));
    TextChange change{.converted_from = converts ? std::optional(sample->charset()) : std::nullopt};
    for (const auto& notice : notices) {
        if (!part.is_html && notice.text.empty()) continue;  // it is only a picture
        if (options.skips_repeats && placer.is_repeat(notice)) continue;
        auto& text = change.insertions.emplace_back(placer.insertion_of(notice)).text;
        if (converts || is_ascii(text) || part.charset == "utf-8") continue;
        if (auto own = from_utf8(text, part.charset)) {
            text = std::move(*own);
        } else if (part.is_html && RE2::PartialMatch({head.data(), head.size()}, meta)) {
            text = with_numeric_entities(text);  // some mail programs believe that element rather than the header
        } else {
            return add_to_text(part, all, notices, message, options, edits, true);
        }
    }
    if (!change.insertions.empty()) change_text(part, all.boundaries, std::move(change), edits);
    return Done{};
}

}  // namespace

Result<ContentEdits> edits_adding(std::span<const Notice> notices, const ContentSource& message,
                                  NoticeOptions options) {
    const auto parts = find_body_parts(message);
    if (!parts) return parts.error();
    if (parts->is_ambiguous && options.refuses_ambiguous) return Error{"mail programs may differ on what its body is"};
    if (parts->texts.empty()) return edits_adding_text_part(*parts, notices);
    ContentEdits edits;
    for (const auto& part : parts->texts)
        if (const auto added = add_to_text(part, *parts, notices, message, options, edits); !added)
            return added.error();
    return edits;
}

Wrapping wrapping_with(std::string_view headers, std::string_view text, bool is_8bit) {
    const auto boundary = random_hex(16);
    const std::string_view encoding = is_8bit ? "Content-Transfer-Encoding: 8bit\r\n" : "";
    return {
        fmt::format(
            "{0}MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary={1}\r\n{3}\r\n--{1}\r\n{2}\r\n--{1}\r\n"
            "Content-Type: message/rfc822\r\n{3}\r\n",
            headers, boundary, new_text_part(text), encoding),
        fmt::format("\r\n--{}--\r\n", boundary)};
}

}  // namespace waypost
