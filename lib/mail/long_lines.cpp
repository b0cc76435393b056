#include "lib/mail/long_lines.hpp"

#include <cstring>

namespace waypost {
namespace {

// Folds only before existing white space, because unfolding removes only the CRLF (RFC 5322 section 2.2.3).
void fold_header(const MimePart& part, const Header& header, ContentEdits& edits) {
    if (header.lines().size() <= max_mail_line_length) return;
    for (auto rest = header.lines(); !rest.empty(); rest = split_once(rest, '\n').second) {
        auto line = split_once(rest, '\n').first;
        line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
        while (line.size() > max_mail_line_length) {
            const auto first_word = line.find_first_not_of(" \t");
            auto blank = line.find_last_of(" \t", max_mail_line_length);
            if (blank == std::string_view::npos || blank <= first_word) blank = line.find_first_of(" \t", first_word);
            if (blank == std::string_view::npos) break;
            line.remove_prefix(blank);
            if (line.begin() >= header.value.begin()) edits.push_back({part.range_of(line.substr(0, 0)), "\r\n"});
        }
    }
}

}  // namespace

// Searches backwards from the longest allowed length, which skips most line ends.
void LongLineCheck::add(std::string_view content) {
    while (!content.empty() && !found()) {
        const auto reach = content.substr(0, max_mail_line_length + 2 - length_);
        const auto* line_feed = static_cast<const char*>(::memrchr(reach.data(), '\n', reach.size()));
        length_ = line_feed == nullptr ? length_ + reach.size() : 0;
        content.remove_prefix(line_feed == nullptr ? reach.size()
                                                   : static_cast<std::size_t>(line_feed + 1 - reach.data()));
    }
}

ContentEdits long_line_edits(const ContentSource& message) {
    ContentEdits edits;
    std::ignore = scan_mime(message, [&](const MimePart& part) {
        for (const auto& header : part.block.headers)
            if (!iequals(header.name, "Content-Transfer-Encoding")) fold_header(part, header, edits);
        // Programs parse the fields of a report (message/*), and would not find them in an encoded part.
        if (part.kind == MimePart::Kind::leaf && part.has_long_line && !part.type.starts_with("message/"))
            encode_content(part, edits);
    });
    return edits;
}

}  // namespace waypost
