#include "cli/output.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "lib/base/ip.hpp"

namespace waypost::cli {
namespace {

constexpr std::size_t gap = 2, min_cut_width = 18;

std::string padded(std::string_view cell, std::size_t width, bool to_the_right) {
    const std::string padding(width - std::min(width, display_width(cell)), ' ');
    return to_the_right ? padding + std::string(cell) : std::string(cell) + padding;
}

}  // namespace

std::optional<std::size_t> terminal_width() {
    if (::isatty(STDOUT_FILENO) == 0) return std::nullopt;
    winsize window{};
    return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
}

std::string paint(std::string_view text, Colour colour) {
    static constexpr std::array codes{0, 1, 2, 31, 33, 32};
    static const bool coloured = [] {
        const char* terminal = std::getenv("TERM");
        return terminal_width() && std::getenv("NO_COLOR") == nullptr &&
               (terminal == nullptr || !iequals(terminal, "dumb"));
    }();
    if (!coloured || colour == Colour::none) return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(colour)), text);
}

Colour colour_of(std::string_view word) {
    const auto among = [&](std::string_view list) { return std::ranges::count(split(list, ' '), word) > 0; };
    if (among("active delivered in_delivery ok SEND DELIVER")) return Colour::green;
    if (word.ends_with("failed") || among("down failing stalled refused poison no_route FAIL REJECT POISONMESSAGE"))
        return Colour::red;
    if (word.ends_with("suspended") || word.ends_with("deferred") || among("retry removed DEFER SUSPEND REMOVE"))
        return Colour::yellow;
    return Colour::none;
}

std::string text(const json::object& row, std::string_view key) {
    const auto* value = row.if_contains(key);
    if (value == nullptr || value->is_null()) return {};
    return value->is_string() ? printable(value->get_string()) : printable(serialize(*value));
}

std::uint64_t number(const json::object& row, std::string_view key) {
    return parse_number<std::uint64_t>(text(row, key)).value_or(0);
}

std::string size(const json::object& row, std::string_view key) {
    return rough_size(number(row, key));
}

std::string short_duration(Duration duration) {
    if (duration < 100s) return fmt::format("{}s", (duration + 500ms) / 1s);
    if (duration < 100min) return fmt::format("{}m", (duration + 30s) / 1min);
    return duration < 48h ? fmt::format("{}h", (duration + 30min) / 1h) : fmt::format("{}d", (duration + 12h) / 24h);
}

std::string relative(const json::object& row, std::string_view key) {
    const auto time = parse_time(text(row, key));
    if (!time) return {};
    const auto ahead = *time - wall_clock();
    return ahead > 0ms ? "in " + short_duration(ahead) : short_duration(-ahead) + " ago";
}

std::string timestamp(const json::object& row, std::string_view key) {
    const auto time = text(row, key);
    return time.empty() ? "" : fmt::format("{}Z ({})", time.substr(0, 19), relative(row, key));
}

std::string listed(const json::object& row, std::string_view key) {
    std::vector<std::string> texts;
    for (const auto& each : row.at(key).as_array()) texts.push_back(printable(each.as_string()));
    return fmt::to_string(fmt::join(texts, ", "));
}

std::vector<json::object> rows(const json::object& row, std::string_view key) {
    std::vector<json::object> all;
    for (const auto& each : row.at(key).as_array()) all.push_back(each.as_object());
    return all;
}

std::string sender(const json::object& row) {
    const auto from = text(row, "from");
    return from.empty() ? "<>" : from;
}

std::string recipients(const json::object& row) {
    const auto& all = row.at("recipients").as_array();
    if (all.empty()) return {};
    const auto first = all[0].is_object() ? text(all[0].get_object(), "address") : printable(all[0].as_string());
    return all.size() == 1 ? first : fmt::format("{} +{}", first, all.size() - 1);
}

std::string suspension(const json::object& row) {
    const auto* held = row.at("suspension").if_object();
    if (held == nullptr) return {};
    const auto reason = text(*held, "reason");
    return fmt::format("by {} {}{}{}", text(*held, "by"), relative(*held, "at"), reason.empty() ? "" : ": ", reason);
}

std::string cause_first(const json::object& row, std::string_view key) {
    auto error = text(row, key);
    const auto [host, after_host] = split_once(error, ' ');
    if (!terminal_width() || !HostPort::parse(host)) return error;
    auto rest = after_host.starts_with('[') ? split_once(after_host, ' ').second : after_host;
    if (rest.starts_with("said: ") || rest.starts_with("at connect: ")) rest = trim(split_once(rest, ':').second);
    return std::string(rest);
}

void TextTable::add(std::vector<std::string> cells) {
    for (auto& cell : cells) cell = cell.empty() ? "-" : printable(cell);
    rows_.push_back(std::move(cells));
}

std::vector<std::size_t> TextTable::widths(std::optional<std::size_t> room) const {
    std::vector<std::size_t> wanted;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
        wanted.push_back(columns_[i].heading.size());
        for (const auto& row : rows_) wanted[i] = std::max(wanted[i], display_width(row[i]));
    }
    if (!room) return wanted;

    const auto total = [](const std::vector<std::size_t>& all) {
        std::size_t sum = 0;
        for (const auto width : all) sum += width > 0 ? width + gap : 0;
        return sum - gap;
    };
    const auto cut_to = [&](std::size_t widest) {
        auto cut = wanted;
        for (std::size_t i = 0; i < cut.size(); ++i)
            if (columns_[i].fit == Fit::cut || columns_[i].fit == Fit::optional) cut[i] = std::min(cut[i], widest);
        return cut;
    };
    for (auto i = columns_.size(); i-- > 0 && total(cut_to(min_cut_width)) > *room;)
        if (columns_[i].fit == Fit::optional) wanted[i] = 0;
    auto widest = *room;
    while (widest > 4 && total(cut_to(widest)) > *room) --widest;
    return cut_to(widest);
}

std::string TextTable::render(std::optional<std::size_t> room) const {
    const auto width = widths(room);
    const auto line = [&](const std::vector<std::string>& cells, bool is_heading) {
        std::string result;
        for (std::size_t i = 0; i < cells.size(); ++i) {
            if (width[i] == 0) continue;
            const auto cell = padded(cut_to_width(cells[i], width[i]), width[i], columns_[i].fit == Fit::number);
            result += (!is_heading && columns_[i].fit == Fit::status ? paint(cell, colour_of(cells[i])) : cell) +
                      std::string(gap, ' ');
        }
        result.erase(result.find_last_not_of(' ') + 1);
        return (is_heading ? paint(result, Colour::bold) : result) + '\n';
    };
    std::vector<std::string> headings;
    std::ranges::transform(columns_, std::back_inserter(headings), &Column::heading);
    std::string all = line(headings, true);
    for (const auto& row : rows_) all += line(row, false);
    return all;
}

// In a pipe, an empty table still prints its heading, so that the next command recognises an empty selection.
void TextTable::print(std::string_view if_empty) const {
    struct stat output{};
    const bool piped = ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
    if (!rows_.empty() || (piped && !if_empty.empty())) fmt::print("{}", render(terminal_width()));
    if (rows_.empty() && !if_empty.empty()) fmt::print(stderr, "{}\n", if_empty);
}

void print_paragraph(std::string_view lead, std::string_view words, Colour colour) {
    const auto indent = display_width(lead);
    const auto room = std::max(terminal_width().value_or(SIZE_MAX), indent + 20) - indent;
    for (std::string start = paint(lead, colour); const auto& line : wrap(printable(words), room))
        fmt::print("{}{}\n", std::exchange(start, std::string(indent, ' ')), line);
}

void print_details(const std::vector<std::pair<std::string_view, std::string>>& details) {
    std::size_t widest = 0;
    for (const auto& [label, value] : details) widest = std::max(widest, label.size());
    for (const auto& [label, value] : details) print_paragraph(padded(label, widest + gap, false), value, Colour::dim);
}

// TOML writes these values as JSON does. A dollar sign is doubled so that it does not start a variable.
void print_json(const json::value& value) {
    fmt::print("{}\n", serialize(value));
}

int answer_in_json(const json::value& value, int exit_code) {
    print_json(value);
    return exit_code;
}

bool print_list(Invocation& call, const ApiRequest& request, const RowHandler& on_row) {
    if (call.take("ids") && !call.as_json) {
        std::set<std::string> seen{""};
        stream(call, request, [&](const json::object& row) {
            if (seen.insert(text(row, "id")).second) fmt::print("{}\n", text(row, "id"));
        });
        return false;
    }
    if (!call.as_json) {
        stream(call, request, on_row);
        return true;
    }
    bool begun = false;
    stream(call, request, [&](const json::object& row) {
        fmt::print("{}{}", std::exchange(begun, true) ? ",\n " : "[", serialize(row));
    });
    fmt::print("{}]\n", begun ? "" : "[");
    return false;
}

int print_table(Invocation& call, const ApiRequest& request, const TextTable& table, std::string_view if_empty,
                const RowHandler& add_row) {
    if (print_list(call, request, add_row)) table.print(if_empty);
    return 0;
}

}  // namespace waypost::cli
