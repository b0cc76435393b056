// Converts text in a MIME charset to UTF-8. An invalid byte becomes U+FFFD. Text that has no usable charset label and
// is not valid UTF-8 is read as Windows-1252, as mail programs do.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace waypost {

std::string to_utf8(std::string_view bytes, std::string_view charset = {});

bool extends_ascii(std::string_view charset);  // the label must be in lower case

// The bytes of UTF-8 text in that charset. nullopt if it lacks one of the characters, or is unknown.
std::optional<std::string> from_utf8(std::string_view text, std::string_view charset);

// Converts to UTF-8 in chunks of any size, and replaces nothing.
class Utf8Converter {
public:
    explicit Utf8Converter(std::string_view charset);

    std::string add(std::string_view bytes, bool is_last);
    bool has_failed() const { return has_failed_; }  // the charset is unknown, or the bytes are not in it

private:
    std::shared_ptr<void> converter_;
    std::string pending_;  // an incomplete character
    bool has_failed_ = false;
};

// For a file that a person has saved: UTF-16 with a byte-order mark, as PowerShell and Notepad write it, or as above.
std::string saved_text_to_utf8(std::string_view bytes);

}  // namespace waypost
