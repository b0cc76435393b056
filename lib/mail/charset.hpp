// Converts text in a MIME charset to UTF-8. An invalid byte becomes U+FFFD. Text that has no usable charset label and
// is not valid UTF-8 is read as Windows-1252, as mail programs do.
#pragma once

#include <string>
#include <string_view>

namespace waypost {

std::string to_utf8(std::string_view bytes, std::string_view charset = {});

// For a file that a person has saved: UTF-16 with a byte-order mark, as PowerShell and Notepad write it, or as above.
std::string saved_text_to_utf8(std::string_view bytes);

}  // namespace waypost
