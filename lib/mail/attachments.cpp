#include "lib/mail/attachments.hpp"

#include <fmt/format.h>

#include <random>
#include <unordered_set>

#include "lib/mail/encoded_words.hpp"
#include "lib/mail/mime_parameters.hpp"
#include "lib/mail/transfer_encoding.hpp"

namespace waypost {
namespace {

// An attached message with a transfer encoding. RFC 2046 section 5.2.1 forbids that, but mail programs open it.
struct EncodedMessage {
    ByteRange content;
    bool is_base64 = false;
};

std::string with_crlf(std::string_view text) {
    std::string lines;
    for (const char c : text) {
        if (c == '\n') lines += '\r';
        if (c != '\r') lines += c;
    }
    return lines;
}

// Wraps the decoded messages in one multipart/digest, so that they all take one pass and share one set of limits.
ContentSource decoded_digest(ContentSource outer, std::vector<EncodedMessage> attached) {
    std::random_device random;
    return [outer = std::move(outer), attached = std::move(attached),
            boundary = fmt::format("{:x}{:x}{:x}", random(), random(), random())](const ContentSink& take) {
        take(fmt::format("Content-Type: multipart/digest; boundary={}\r\n\r\n", boundary));
        std::vector<ByteRange> ranges;
        std::ranges::transform(attached, std::back_inserter(ranges), &EncodedMessage::content);
        std::optional<TransferDecoder> decoder;
        read_ranges(outer, ranges, [&](std::size_t index, std::string_view piece, bool is_last) {
            if (!decoder) {
                take(fmt::format("\r\n--{}\r\n\r\n", boundary));
                decoder.emplace(attached[index].is_base64);
            }
            take(with_crlf(decoder->add(piece)));
            if (is_last) decoder.reset();
        });
    };
}

class NameCollector {
public:
    Result<MimeSummary> scan(ContentSource message, MimeParseOptions options) {
        MimeSummary all;
        for (std::size_t level = 0; level <= max_encoded_depth; ++level) {
            const auto summary = scan_mime(message, std::bind_front(&NameCollector::add, this), options);
            if (!summary) return summary.error();
            all.is_ambiguous |= summary->is_ambiguous;
            if (encoded_.empty()) return all;
            message = decoded_digest(std::move(message), std::exchange(encoded_, {}));
        }
        return Error{fmt::format("it has more than {} levels of encoded messages", max_encoded_depth)};
    }

    std::vector<std::string> take() { return std::move(names_); }

private:
    void add(const MimePart& part) {
        for (const auto& [header, value] : part.block.headers) {
            if (!iequals(header, "Content-Disposition") && !iequals(header, "Content-Type")) continue;
            for (const auto* parameter : {"filename", "name"})
                for (const auto& written : parameter_values(value, parameter))
                    if (std::string name(trim(decode_header(written))); seen_.insert(name).second)
                        names_.push_back(std::move(name));
        }
        if (part.holds_message() && (part.encoding == "base64" || part.encoding == "quoted-printable"))
            encoded_.push_back({part.content, part.encoding == "base64"});
    }

    std::vector<std::string> names_;
    std::unordered_set<std::string> seen_;
    std::vector<EncodedMessage> encoded_;
};

}  // namespace

Result<std::vector<std::string>> attachment_names(const ContentSource& message) {
    NameCollector collector;
    for (const MimeParseOptions options : {MimeParseOptions{}, {true, false}, {false, true}, {true, true}}) {
        const auto summary = collector.scan(message, options);
        if (!summary) return summary.error();
        if (!summary->is_ambiguous && !options.skips_stray_lines && !options.last_wins) break;
    }
    return collector.take();
}

}  // namespace waypost
