// A notice as it is configured, with placeholders such as {title}.
#pragma once

#include <map>

#include "lib/mail/notices.hpp"

namespace waypost {

using NoticeValues = std::map<std::string, std::string, std::less<>>;

struct NoticeTemplate {
    Notice::Place place = Notice::Place::end;
    std::string text, html;  // either may be empty, and is then made from the other

    // A line with a placeholder that has no value is left out. nullopt if nothing is left.
    std::optional<Notice> filled_with(const NoticeValues& values) const;
};

std::vector<std::string> placeholders_in(std::string_view written);

}  // namespace waypost
