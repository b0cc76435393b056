// Finds the parts that a mail program shows as the body: the first text of the message, in each of its alternatives.
#pragma once

#include "lib/mail/mime_structure.hpp"

namespace waypost {

struct BodyPart {
    struct Header {
        ByteRange range;
        std::string name, value;
    };

    bool is_html = false, is_flowed = false, has_8bit = false;
    bool lacks_mime_version = false;
    std::string encoding, charset;
    std::vector<Header> headers;  // those that begin with Content-
    std::uint64_t headers_end = 0;
    ByteRange content;
};

struct BodyParts {
    std::vector<BodyPart> texts;              // empty if the message has only attachments
    BodyPart whole;                           // the message itself
    std::optional<std::uint64_t> first_part;  // where it begins, in a multipart/mixed message
    std::vector<std::string> boundaries;      // the message's own first
    bool is_ambiguous = false;                // another mail program may show another part
};

// The error says why the body cannot be changed, as in "it is signed".
Result<BodyParts> find_body_parts(const ContentSource& message);

}  // namespace waypost
