#include "lib/mail/plain_lines.hpp"

#include "lib/mail/mime_structure.hpp"

namespace waypost {

std::size_t plain_lines_size(std::string_view text, char special) {
    constexpr std::size_t block = 128, max_blocks_within_line = (max_mail_line_length / block) - 2;
    if (text.starts_with(special) || text.starts_with('\n')) return 0;
    std::size_t checked = 0;
    for (std::size_t within_line = 0; checked + block < text.size(); checked += block) {
        unsigned char faults = 0, line_ends = 0;  // no branch, so that the loop is vectorized
        for (std::size_t at = 0; at < block; ++at) {
            const char own = text[checked + at], next = text[checked + at + 1];
            const unsigned char ends_line = own == '\n' ? 1 : 0;
            faults |= (own == '\r') != (next == '\n') ? 1 : 0;
            faults |= next == special ? ends_line : 0;
            line_ends |= ends_line;
        }
        within_line = line_ends == 0 ? within_line + 1 : 0;
        if (faults != 0 || within_line > max_blocks_within_line) break;
    }
    return text.substr(0, checked).rfind('\n') + 1;
}

}  // namespace waypost
