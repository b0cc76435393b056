// Formats the CLI's output. All text that comes from mail passes through printable(), so that it cannot send control
// sequences to a terminal. Colour and truncation are used only on a terminal.
#pragma once

#include "cli/client.hpp"

namespace waypost::cli {

std::optional<std::size_t> terminal_width();

enum class Colour { none, bold, dim, red, yellow, green };
std::string paint(std::string_view text, Colour colour);
Colour colour_of(std::string_view status_or_cause);

// These format a row's fields. text() returns an empty string for a field that is missing or null.
std::string text(const json::object& row, std::string_view key);
std::uint64_t number(const json::object& row, std::string_view key);
std::string size(const json::object& row, std::string_view key);
std::string relative(const json::object& row, std::string_view key);   // "5m ago", "in 30s"
std::string timestamp(const json::object& row, std::string_view key);  // the time, followed by relative()
std::string listed(const json::object& row, std::string_view key);     // a list, separated by commas
std::vector<json::object> rows(const json::object& row, std::string_view key);
std::string sender(const json::object& row);
std::string recipients(const json::object& row);  // the first, and the number of others
std::string suspension(const json::object& row);
std::string short_duration(Duration duration);

// On a terminal, drops the host name from the start of an error, so that truncation does not hide the cause.
std::string cause_first(const json::object& row, std::string_view key);

// On a narrow terminal, `cut` and `optional` columns are truncated, and `optional` ones dropped from the right.
enum class Fit { whole, number, cut, optional, status };

class TextTable {
public:
    struct Column {
        std::string heading;
        Fit fit = Fit::whole;
    };

    explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

    void add(std::vector<std::string> cells);
    std::string render(std::optional<std::size_t> width) const;
    void print(std::string_view if_empty) const;

private:
    std::vector<std::size_t> widths(std::optional<std::size_t> room) const;

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
};

// Prints one label and value per line, skipping empty values.
void print_details(const std::vector<std::pair<std::string_view, std::string>>& details);
void print_paragraph(std::string_view lead, std::string_view words, Colour colour = Colour::none);

void print_json(const json::value& value);
int answer_in_json(const json::value& value, int exit_code = 0);

// Prints `result` with --json, and otherwise the formatted text. Returns exit code 0.
template <class... Args>
int print_result(const Invocation& call, const json::value& result, fmt::format_string<Args...> format,
                 Args&&... args) {
    if (call.as_json) return answer_in_json(result);
    fmt::print(format, std::forward<Args>(args)...);
    return 0;
}

// Streams a list as JSON or as ids if the options say so. Otherwise passes each row to `on_row` and returns true.
bool print_list(Invocation& call, const ApiRequest& request, const RowHandler& on_row);

// Like print_list(), where `add_row` fills `table`, which is then printed. Returns exit code 0.
int print_table(Invocation& call, const ApiRequest& request, const TextTable& table, std::string_view if_empty,
                const RowHandler& add_row);

}  // namespace waypost::cli
