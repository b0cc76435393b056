#include "lib/smtp/content_reader.hpp"

#include "lib/mail/plain_lines.hpp"

namespace waypost::smtp {

// Reads a run of plain lines, or else up to the next line end, or at most 1024 bytes.
void ContentReader::read_text(std::string_view& input, std::string& content) {
    if (at_ == At::cr) {
        constexpr std::size_t max_extra_crs = 3;
        if (input[0] == '\n') {
            at_ = At::line_start;
            extra_crs_ = 0;
        } else if (input[0] == '\r' && joins_crs_ && extra_crs_ < max_extra_crs) {
            ++extra_crs_;
        } else {
            return flush_extra_crs(content);
        }
        return input.remove_prefix(1);
    }
    if (const auto size = at_ == At::line_start ? plain_lines_size(input, '.') : 0; size > 0) {
        content += input.substr(0, size);
        return input.remove_prefix(size);
    }
    // The search is bounded, or text with only one kind of line end would be searched again for every line.
    auto run = input.substr(0, 1024);
    run = run.substr(0, run.find('\r'));
    run = run.substr(0, run.find('\n'));
    if (input.substr(run.size()).starts_with("\r\n")) {
        content += input.substr(0, run.size() + 2);
        input.remove_prefix(run.size() + 2);
        at_ = At::line_start;
        open_line_ = false;
        return;
    }
    content += run;
    input.remove_prefix(run.size());
    at_ = At::text;
    open_line_ = !input.starts_with('\r') && !input.starts_with('\n');
    if (open_line_) return;
    content += "\r\n";
    at_ = input[0] == '\r' ? At::cr : lf_ends_lines_ ? At::line_start : At::text;
    input.remove_prefix(1);
}

void ContentReader::flush_extra_crs(std::string& content) {
    for (; extra_crs_ > 0; --extra_crs_) content += "\r\n";
    at_ = At::text;
}

bool ContentReader::read_data(std::string_view& input, std::string& content) {
    content.reserve(content.size() + input.size());
    while (!input.empty()) {
        const char next = input[0];
        if (at_ == At::line_start && next == '.') {
            at_ = At::dot;  // a leading dot is stuffing (RFC 5321 section 4.5.2)
            input.remove_prefix(1);
        } else if (at_ == At::dot && next == '\r') {
            at_ = At::dot_cr;
            input.remove_prefix(1);
        } else if (next == '\n' && (at_ == At::dot_cr || (at_ == At::dot && lf_ends_lines_))) {
            input.remove_prefix(1);
            return true;
        } else {
            // A lone dot before a bare line end is not stuffing, so it is kept.
            if (at_ == At::dot && next == '\n') content += '.';
            if (at_ == At::dot_cr) {
                content += ".\r\n";
                at_ = At::cr;
            }
            read_text(input, content);
        }
    }
    return false;
}

void ContentReader::read_chunk(std::string_view chunk, bool last, std::string& content) {
    while (!chunk.empty()) read_text(chunk, content);
    if (last) flush_extra_crs(content);
    if (last && open_line_) content += "\r\n";  // delivery uses DATA, which cannot carry an unterminated line
}

}  // namespace waypost::smtp
