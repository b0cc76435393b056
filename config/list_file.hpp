// A text file with one entry to a line and # before comments, that a key of the configuration names.
#pragma once

#include "config/config.hpp"
#include "config/section.hpp"
#include "lib/mail/charset.hpp"

namespace waypost::config {

class ListFile {
public:
    struct Line {
        std::size_t number = 0;
        std::string text;  // without its comment
        bool indented = false;
    };

    ListFile(Section& section, std::string_view key)
        : ListFile(section, key, section.require(key, values::path(section.folder()))) {}
    ListFile(const Section& section, std::string_view key, Path path) : path_(std::move(path)) {
        section.load(key, [&] { text_ = read_text_file(path_); });
        section.findings().sources.emplace_back(path_, text_);
    }

    struct Export {};  // a file as Excel or PowerShell saves it
    ListFile(Section& section, std::string_view key, Export /*tag*/)
        : path_(section.require(key, values::path(section.folder()))) {
        std::string bytes;
        section.load(key, [&] { bytes = read_file(path_); });
        section.findings().sources.emplace_back(path_, bytes);
        text_ = saved_text_to_utf8(bytes);
        if (text_.find('\0') != std::string::npos) section.fail(key, "is not text; save it as CSV");
    }

    const Path& path() const { return path_; }
    const std::string& text() const { return text_; }

    std::vector<Line> lines(bool keeps_comments = false) const {
        std::vector<Line> all;
        const char line_end = text_.find('\n') == std::string::npos ? '\r' : '\n';
        std::size_t number = 0;
        for (std::string_view rest = text_; !rest.empty(); rest = split_once(rest, line_end).second) {
            auto line = split_once(rest, line_end).first;
            const bool indented = line.starts_with(' ') || line.starts_with('\t');
            line = trim(keeps_comments ? line : without_comment(line));
            ++number;
            if (!line.empty()) all.push_back({number, std::string(line), indented});
        }
        return all;
    }

    static std::string_view without_comment(std::string_view line) {
        return trim(line).starts_with('#') ? "" : trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    }

    std::string format_error(const Line& line, std::string_view word, std::string_view what) const {
        return fmt::format("{}:{}: \"{}\" {}", path_.string(), line.number, printable(word, 200), what);
    }

    [[noreturn]] void fail(const Line& line, std::string_view word, std::string_view what) const {
        throw ConfigError(format_error(line, word, what));
    }

private:
    Path path_;
    std::string text_;
};

}  // namespace waypost::config
