#include "lib/base/csv.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"

namespace waypost {
namespace {

// Consumes a cell's text up to its closing quote. Returns false if there is none.
bool take_quoted_cell(std::string_view& rest, std::string& cell) {
    for (auto quote = rest.find('"'); quote != std::string_view::npos; quote = rest.find('"')) {
        cell += rest.substr(0, quote);
        rest.remove_prefix(quote + 1);
        if (!rest.starts_with('"')) return true;
        cell += '"';
        rest.remove_prefix(1);
    }
    return false;
}

}  // namespace

Result<std::vector<CsvRow>> parse_csv(std::string_view text, char separator) {
    const std::string ends{separator, '\r', '\n'};
    std::vector<CsvRow> rows;
    CsvRow row{1};
    for (std::size_t line = 1;;) {
        std::string cell;
        text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
        if (text.starts_with('"')) {
            text.remove_prefix(1);
            if (!take_quoted_cell(text, cell))
                return Error{fmt::format("line {} has a quote that is never closed", line)};
            line += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
        }
        const auto end = std::min(text.find_first_of(ends), text.size());
        row.cells.emplace_back(trim(cell += text.substr(0, end)));
        text.remove_prefix(end);
        if (!text.starts_with(separator)) {
            if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
            row = {++line};
        }
        if (text.empty()) return rows;
        text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    }
}

std::string csv_line(const std::vector<std::string>& cells) {
    // In many countries a spreadsheet parts cells at semicolons, even inside quotes.
    static const RE2 formula(R"((^|;)([\s"]*[=+\-@＝＋－＠]))");
    std::string line;
    for (const auto& cell : cells) {
        auto text = printable(cell);
        RE2::GlobalReplace(&text, formula, R"(\1'\2)");
        const bool needs_quotes = text.find_first_of(",;\"") != std::string::npos;
        RE2::GlobalReplace(&text, "\"", "\"\"");
        line.append(&cell == cells.data() ? "" : ",").append(needs_quotes ? '"' + text + '"' : text);
    }
    return line + "\r\n";
}

}  // namespace waypost
