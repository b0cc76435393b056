// Adds notices, such as a disclaimer or a banner, to the body of a message.
//
// The result is a list of edits, so the message is streamed and all other bytes stay. Only the start and the end of
// each text are in memory. A text is encoded anew only if it is in base64, or if its charset or its seven bits cannot
// hold the notice.
#pragma once

#include "lib/mail/content_edits.hpp"

namespace waypost {

struct Notice {
    enum class Place { top, below_reply, end };

    Place place = Place::end;
    std::string text, html;  // UTF-8 with LF between lines
};

struct NoticeOptions {
    bool skips_repeats = false;      // leaves out a notice that the quoted thread or the text's own end already has
    bool refuses_ambiguous = false;  // fails if mail programs may differ on which part is the body
};

// The error says why the body cannot be changed, as in "it is signed".
Result<ContentEdits> edits_adding(std::span<const Notice> notices, const ContentSource& message, NoticeOptions options);

// The text before and after a message that makes it the attachment of another, whose body is `text`.
struct Wrapping {
    std::string before, after;
};
Wrapping wrapping_with(std::string_view headers, std::string_view text, bool is_8bit);

}  // namespace waypost
