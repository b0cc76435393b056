// Reads and writes CSV (RFC 4180).
#pragma once

#include <string>
#include <vector>

#include "lib/base/result.hpp"

namespace waypost {

struct CsvRow {
    std::size_t line = 0;  // on which it begins
    std::vector<std::string> cells;
};

// Trims each cell, and leaves out rows that have no text. Fails if a quote is never closed.
Result<std::vector<CsvRow>> parse_csv(std::string_view text, char separator);

// Ends in CRLF. Text that a spreadsheet would run as a formula gets an apostrophe before it.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace waypost
