// As much of HTML as it takes to find a place in a mail's body. The input may be in any charset that extends ASCII.
#pragma once

#include <string>
#include <string_view>

namespace waypost {

struct HtmlToken {
    enum class Kind { text, tag, hidden };  // hidden: a comment, a declaration, or a script, style or title as a whole

    Kind kind = Kind::text;
    std::string_view source;
    std::string name;  // of a tag, in lower case; that of an end tag begins with a slash

    bool breaks_line() const;
};

HtmlToken take_html_token(std::string_view& rest);  // which must not be empty

std::string without_entities(std::string_view text);
std::string html_as_text(std::string_view html);  // UTF-8, with LF between its lines
std::string html_escaped(std::string_view text);  // also for an attribute's value

}  // namespace waypost
