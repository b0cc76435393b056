// The words of a message as its reader sees them, for rules on the body.
#pragma once

#include "lib/mail/mime_structure.hpp"

namespace waypost {

inline constexpr std::size_t max_searched_text = 4_MB;

// Joins the first `max_searched_text` bytes of the text parts, decoded and in UTF-8. HTML appears twice: as it is,
// which has the links, and without its tags. Each run of white space becomes one space. The error is that of
// scan_mime().
Result<std::string> body_text_of(const ContentSource& message);

}  // namespace waypost
