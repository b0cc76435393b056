// Finds the lines of a text that need no attention, many times faster than a look at each of them.
#pragma once

#include <string_view>

namespace waypost {

// The size of a run of lines at the start of `text` that end in CRLF, have no other CR or LF, are within the limit of
// RFC 5321 section 4.5.3.1.6, and do not begin with `special`. The run may stop a few lines early.
std::size_t plain_lines_size(std::string_view text, char special);

}  // namespace waypost
