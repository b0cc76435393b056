// Finds the earlier mail that a reply or a forward quotes, as Outlook, Gmail, Apple Mail and Thunderbird mark it.
// The text may be in any charset that extends ASCII.
#pragma once

#include <optional>
#include <string_view>

namespace waypost {

struct QuotedThread {
    std::size_t begin = 0;        // with the line that introduces it
    bool is_below_reply = false;  // the reply stands above it, and does not go on within or below it
};

std::optional<QuotedThread> thread_in_text(std::string_view text);
std::optional<QuotedThread> thread_in_html(std::string_view html);

// Whether those lines are among the text's, however they have been wrapped and quoted since. Both are UTF-8.
bool has_lines(std::string_view text, std::string_view lines, bool at_end = false);

}  // namespace waypost
