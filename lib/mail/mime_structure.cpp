#include "lib/mail/mime_structure.hpp"

#include <fmt/format.h>
#include <glib.h>
#include <re2/re2.h>

#include "lib/mail/mime_parameters.hpp"
#include "lib/mail/plain_lines.hpp"

namespace waypost {
namespace {

constexpr std::size_t max_boundary_length = 900;  // RFC 2046 allows 70

// One line, which may arrive in pieces and be of any length.
struct ContentLine {
    void add(std::string_view piece, std::size_t max_kept) {
        start += piece.substr(0, max_kept - std::min(max_kept, start.size()));
        size += piece.size();
        if (unfinished.empty() && is_ascii(piece)) return;
        has_8bit = true;
        if (!is_utf8) return;
        const auto text = std::exchange(unfinished, {}).append(piece);
        const char* valid_end = nullptr;
        g_utf8_validate_len(text.data(), text.size(), &valid_end);
        const std::string_view rest(valid_end, text.data() + text.size());
        is_utf8 = rest.size() < 4 && !rest.ends_with('\n');  // the next piece may complete a character
        if (is_utf8) unfinished = rest;
    }

    void clear() {
        start.clear();
        unfinished.clear();
        size = 0;
        has_8bit = false;
        is_utf8 = true;
    }

    bool is_empty() const { return start == "\r\n"; }

    std::string start, unfinished;
    std::uint64_t size = 0;
    bool has_8bit = false, is_utf8 = true;
};

class MimeScanner {
public:
    MimeScanner(const std::function<void(const MimePart&)>& visit, MimeParseOptions options)
        : visit_(visit), options_(options) {
        begin_part({.is_message = true}, 0);
    }

    void add(std::string_view content) {
        while (!content.empty() && !error_) {
            const bool may_skip = !in_headers_ && !awaits_empty_line_ && line_.size == 0;
            const auto plain = content.substr(0, may_skip ? plain_lines_size(content, '-') : 0);
            const auto lines =
                content.substr(0, plain.empty() ? std::min(content.find('\n'), content.size()) + 1 : plain.size());
            if (!plain.empty() && is_ascii(plain)) {
                line_begin_ += plain.size();
            } else {
                add_each_line(lines);
            }
            content.remove_prefix(lines.size());
        }
    }

    Result<MimeSummary> finish() {
        if (line_.size > 0 && !error_) end_line();
        end_part(line_begin_);
        if (error_) return *error_;
        return summary_;
    }

private:
    struct Multipart {
        std::string delimiter;
        std::size_t depth = 0;
        bool is_signed = false, is_digest = false, is_attached = false;
    };

    std::uint64_t line_end() const { return line_begin_ + line_.size; }

    void fail(std::string reason) {
        if (!error_) error_ = Error{std::move(reason)};
    }

    void check_limit(std::size_t number, std::size_t limit, std::string_view what) {
        if (number > limit) fail(fmt::format("it has more than {} {}", limit, what));
    }

    void add_each_line(std::string_view content) {
        while (!content.empty()) {
            const auto line_feed = content.find('\n');
            const auto piece = line_feed == std::string_view::npos ? content : content.substr(0, line_feed + 1);
            line_.add(piece, in_headers_ ? max_part_header_bytes : max_mail_line_length);
            content.remove_prefix(piece.size());
            if (line_feed != std::string_view::npos) end_line();
        }
    }

    void end_line() {
        if (!take_delimiter() && (!in_headers_ || !take_header_line())) take_content_line();
        line_begin_ = line_end();
        line_.clear();
    }

    // The CRLF before a delimiter is part of it, and an outer delimiter ends all inner parts (RFC 2046 section 5.1).
    bool take_delimiter() {
        if (!line_.start.starts_with("--")) return false;
        const auto line = trim(std::string_view(line_.start).substr(0, max_mail_line_length));
        for (auto open = multiparts_.size(); open > 0; --open) {
            const Multipart& multipart = multiparts_[open - 1];
            const auto length = multipart.delimiter.size();
            const bool closes = line.size() == length + 2 && line.ends_with("--");
            if ((line.size() != length && !closes) || !line.starts_with(multipart.delimiter)) continue;
            const Multipart found = multipart;
            if (part_.kind == MimePart::Kind::undivided && found.depth == depth_ && !closes)
                part_.kind = MimePart::Kind::filler;
            end_part(line_begin_ - 2);
            multiparts_.resize(closes ? open - 1 : open);
            if (closes) {
                begin_filler(MimePart::Kind::filler, line_end(), !multiparts_.empty() && multiparts_.back().is_signed);
                part_.is_attached = found.is_attached;
            } else {
                begin_part({.is_signed = found.is_signed, .is_attached = found.is_attached, .begin = line_end()},
                           found.depth + 1);
                if (found.is_digest) part_.type = "message/rfc822";  // section 5.1.5
            }
            return true;
        }
        return false;
    }

    // Returns false if the line is content, which happens when the empty line after the headers is missing.
    bool take_header_line() {
        if (line_.is_empty()) {
            end_headers(line_end());
            return true;
        }
        const std::string_view line = line_.start;
        const bool continues = !headers_.empty() && (line[0] == ' ' || line[0] == '\t');
        const bool is_mbox_line = headers_.empty() && part_.is_message && line.starts_with("From ");
        if (continues || is_mbox_line || is_header_line(line)) {
            if (!continues) check_limit(++header_count_, max_mime_headers, "MIME headers");
            header_bytes_ += line_.size;
            if (header_bytes_ > max_mime_header_bytes)
                fail(fmt::format("it has more than {} of MIME headers", rough_size(max_mime_header_bytes)));
            if (headers_.size() + line_.size > max_part_header_bytes)
                fail(fmt::format("a part has more than {} of headers", rough_size(max_part_header_bytes)));
            if (!error_) headers_ += line;
            return true;
        }
        if (options_.skips_stray_lines) return true;
        end_headers(line_begin_);
        awaits_empty_line_ = true;
        return take_delimiter();
    }

    void take_content_line() {
        awaits_empty_line_ &= !line_.is_empty();
        if (awaits_empty_line_ && is_header_line(line_.start)) part_.has_late_headers = summary_.is_ambiguous = true;
        part_.has_8bit |= line_.has_8bit;
        part_.is_utf8 &= line_.is_utf8;
        part_.has_long_line |= line_.size > max_mail_line_length + 2;
    }

    void begin_part(MimePart part, std::size_t depth) {
        check_limit(++part_count_, max_mime_parts, "MIME parts");
        check_limit(depth_ = depth, max_mime_depth, "levels of MIME");
        part_ = std::move(part);
        part_.depth = depth;
        headers_.clear();
        in_headers_ = true;
        awaits_empty_line_ = false;
    }

    void begin_filler(MimePart::Kind kind, std::uint64_t begin, bool is_signed) {
        part_ = {.kind = kind,
                 .is_signed = is_signed,
                 .is_attached = part_.is_attached,
                 .begin = begin,
                 .content = {begin, begin}};
        in_headers_ = awaits_empty_line_ = false;
    }

    // Chooses the first or the last value, as the parse options say, and records whether the two differ.
    template <class Value>
    std::optional<Value> choose(const std::vector<Value>& values) {
        if (values.empty()) return std::nullopt;
        summary_.is_ambiguous |= values.front() != values.back();
        return options_.last_wins ? values.back() : values.front();
    }

    void end_headers(std::uint64_t content_begin) {
        in_headers_ = false;
        part_.header_text = headers_;
        part_.block = HeaderBlock::of(headers_);
        part_.content = {content_begin, content_begin};
        part_.encoding = first_word_of(part_.block.first("Content-Transfer-Encoding"));
        std::vector<std::string_view> types;
        for (const auto& [name, value] : part_.block.headers)
            if (iequals(name, "Content-Type")) types.push_back(value);
        const auto type = choose(types).value_or("");
        if (auto word = first_word_of(type); word.find('/') != std::string::npos) part_.type = std::move(word);
        if (part_.type.empty()) part_.type = "text/plain";  // RFC 2045 section 5.2

        if (part_.type.starts_with("multipart/")) {
            begin_multipart(choose(parameter_values(type, "boundary")));
        } else if (part_.holds_message() && !part_.is_encoded() && content_begin > line_begin_) {
            visit_container();
            begin_part({.is_message = true, .is_signed = part_.is_signed, .is_attached = true, .begin = content_begin},
                       depth_ + 1);
        }
    }

    void begin_multipart(const std::optional<std::string>& boundary) {
        visit_container();
        if (boundary) {
            check_limit(boundary->size(), max_boundary_length, "bytes in a MIME boundary");
            multiparts_.push_back({std::string(trim("--" + *boundary)), depth_,
                                   part_.is_signed || part_.type == "multipart/signed",
                                   part_.type == "multipart/digest", part_.is_attached});
        }
        begin_filler(MimePart::Kind::undivided, part_.content.begin, part_.is_signed);
    }

    void visit_container() {
        part_.kind = MimePart::Kind::container;
        if (!error_) visit_(part_);
    }

    void end_part(std::uint64_t content_end) {
        if (in_headers_ && !error_) end_headers(line_begin_);
        part_.content.end = std::max(part_.content.begin, content_end);
        if (!error_) visit_(part_);
    }

    const std::function<void(const MimePart&)>& visit_;
    const MimeParseOptions options_;

    ContentLine line_;
    std::uint64_t line_begin_ = 0;

    MimePart part_;
    std::string headers_;
    std::size_t depth_ = 0;
    bool in_headers_ = true, awaits_empty_line_ = false;
    std::vector<Multipart> multiparts_;  // the open multiparts, outermost first

    std::size_t part_count_ = 0, header_count_ = 0, header_bytes_ = 0;
    MimeSummary summary_;
    std::optional<Error> error_;
};

}  // namespace

ByteRange MimePart::range_of(std::string_view in_headers) const {
    const auto start = begin + static_cast<std::uint64_t>(in_headers.begin() - header_text.begin());
    return {start, start + in_headers.size()};
}

// RFC 2045 section 6.2. Mail programs treat a misspelt encoding, such as 8-bit, as no encoding.
bool MimePart::is_encoded() const {
    return encoding == "quoted-printable" || encoding == "base64" || encoding == "uuencode" ||
           encoding.starts_with("x-");
}

std::string MimePart::charset() const {
    static const RE2 header(R"((?im)^content-type\s*:((?:\r\n[ \t]|.)*))", RE2::Latin1);
    std::string field;
    RE2::PartialMatch({header_text.data(), header_text.size()}, header, &field);
    const auto values = parameter_values(field, "charset");
    return values.empty() ? "" : values.front();
}

void read_ranges(const ContentSource& message, std::span<const ByteRange> ranges, const RangeSink& take) {
    std::size_t next = 0;
    std::uint64_t offset = 0;
    message([&](std::string_view piece) {
        const auto end = offset + piece.size();
        for (; next < ranges.size() && ranges[next].begin <= end; ++next) {
            const auto from = std::max(ranges[next].begin, offset);
            take(next, piece.substr(from - offset, ranges[next].end - from), ranges[next].end <= end);
            if (ranges[next].end > end) break;
        }
        offset = end;
    });
}

Result<MimeSummary> scan_mime(const ContentSource& message, const std::function<void(const MimePart&)>& visit,
                              MimeParseOptions options) {
    MimeScanner scanner(visit, options);
    message([&](std::string_view piece) { scanner.add(piece); });
    return scanner.finish();
}

}  // namespace waypost
