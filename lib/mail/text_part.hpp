// Reads and changes the decoded text of one part, as a stream.
#pragma once

#include "lib/mail/body_parts.hpp"
#include "lib/mail/content_edits.hpp"

namespace waypost {

// The start and the end of a text. They are the same if it is short.
class TextSample {
public:
    // With `as_utf8`, the text is converted first. Fails if decoding and encoding it again would lose anything.
    static Result<TextSample> of(const BodyPart& part, const ContentSource& message, bool as_utf8);

    std::string_view head() const { return head_; }
    std::string_view tail() const;
    std::uint64_t size() const { return size_; }
    const std::string& charset() const { return charset_; }  // from which it was converted

private:
    void add(std::string_view text);

    std::string head_, tail_, charset_;
    std::uint64_t size_ = 0;
};

struct TextInsertion {
    std::uint64_t offset = 0;  // in the decoded and converted text
    std::string text;
};

struct TextChange {
    std::vector<TextInsertion> insertions;  // those with the same offset keep their order
    std::optional<std::string> converted_from;
};

void change_text(const BodyPart& part, std::span<const std::string> boundaries, TextChange change, ContentEdits& edits);

bool fits_smtp_lines(std::string_view text);
std::string encoded_as(TransferEncoding encoding, std::string_view text);

}  // namespace waypost
