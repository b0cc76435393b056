// Finds a message's MIME parts as ranges of its bytes (RFC 2045, RFC 2046), in one pass and without building a tree.
//
// The input is untrusted, so time is linear in the message size and only one part's headers are in memory. Malformed
// mail is not rejected: whatever is not a header or a delimiter is content. To change a message, turn the parts into
// edits (lib/mail/content_edits.hpp), which leave all other bytes unchanged.
#pragma once

#include <functional>

#include "lib/base/result.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/headers.hpp"

namespace waypost {

inline constexpr std::size_t max_mail_line_length = 998;  // RFC 5321 section 4.5.3.1.6

// Limits for the whole message, including attached messages.
inline constexpr std::size_t max_mime_depth = 50, max_mime_parts = 10'000, max_mime_headers = 100'000,
                             max_mime_header_bytes = 4_MB;

// Decoding a header takes up to twelve times its size in memory, and many threads may decode at once.
inline constexpr std::size_t max_part_header_bytes = 512_KB;

// On each call, a source passes the whole message to the sink, in chunks of any size and with CRLF line ends.
using ContentSink = std::function<void(std::string_view)>;
using ContentSource = std::function<void(const ContentSink&)>;

struct ByteRange {
    std::uint64_t begin = 0, end = 0;
};

struct MimePart {
    enum class Kind {
        leaf,
        container,  // a multipart or an attached message; only its headers are here, and its content follows
        filler,     // the preamble or epilogue of a multipart, which has no headers
        undivided,  // the whole content of a multipart whose delimiter never appears
    };

    Kind kind = Kind::leaf;
    bool is_message = false;  // a whole message, not a part of a multipart
    bool is_signed = false;   // it lies within a multipart/signed

    bool is_attached = false;  // it lies within an attached message
    std::size_t depth = 0;     // one more than that of its container; not set for a filler

    std::uint64_t begin = 0;
    std::string_view header_text;  // without the empty line
    HeaderBlock block;
    std::string type, encoding;  // in lower case; a missing type is replaced by its default

    ByteRange content;  // without the line end that belongs to the next delimiter
    bool has_8bit = false, is_utf8 = true, has_long_line = false;
    bool has_late_headers = false;  // a stray line ended the headers, and more headers follow it

    std::uint64_t headers_end() const { return begin + header_text.size(); }
    ByteRange range_of(std::string_view in_headers) const;
    bool is_encoded() const;
    std::string charset() const;  // empty if it names none
    bool holds_message() const { return type == "message/rfc822" || type == "message/global"; }
};

// The ways in which mail programs differ when they parse malformed headers.
struct MimeParseOptions {
    bool skips_stray_lines = false;  // a line that is not a header does not end the headers
    bool last_wins = false;          // the last of several types or boundaries is used, not the first
};

struct MimeSummary {
    bool is_ambiguous = false;  // other options might find different parts
};

// Visits the parts in order. A part is valid only during its visit. The error names the limit that stopped the scan.
Result<MimeSummary> scan_mime(const ContentSource& message, const std::function<void(const MimePart&)>& visit,
                              MimeParseOptions options = {});

// Passes on the bytes of each range, in pieces. The ranges must be in order, and must not overlap.
using RangeSink = std::function<void(std::size_t index, std::string_view piece, bool is_last)>;
void read_ranges(const ContentSource& message, std::span<const ByteRange> ranges, const RangeSink& take);

}  // namespace waypost
