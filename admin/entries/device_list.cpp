#include "admin/entries/device_list.hpp"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <map>

#include "admin/entries/written_addresses.hpp"
#include "lib/base/csv.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/charset.hpp"
#include "submission/sender_policy.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t max_rows_before_devices = 20;

// For each key, the headings that stand for it, best first, in lower case and without spaces or punctuation.
const std::array<std::pair<std::string_view, std::string_view>, 7> known_headings{{
    {"addresses",
     "ipaddress ipaddresses ip ips ipv4address ipv4 ipadresse adresseip printerhostaddress remoteipranges clientip "
     "iprange addresses address"},
    {"name", "name devicename device displayname printername printer hostname computername host client nom gerät"},
    {"description", "description comment comments notes note location beschreibung standort"},
    {"owner", "owner contact managedby besitzer verantwortlich"},
    {"recipients", "recipients"},
    {"senders", "senders"},
    {"mask", "subnetmask netmask mask"},
}};

struct ListLayout {
    std::map<std::string_view, std::size_t> columns;  // by key
    std::size_t first_device = 0;                     // among the rows
    bool has_headings = false;
};

std::map<std::string_view, std::size_t> columns_named_in(const CsvRow& row) {
    std::vector<std::string> cells;
    for (const auto& cell : row.cells)
        std::erase_if(cells.emplace_back(fold_case(cell)),
                      [](char c) { return is_ascii({&c, 1}) && !is_letter_or_digit(c); });
    std::map<std::string_view, std::size_t> columns;
    for (const auto& [key, headings] : known_headings)
        for (const auto heading : split(headings, ' '))
            if (const auto found = std::ranges::find(cells, heading); found != cells.end())
                columns.emplace(key, found - cells.begin());
    return columns;
}

bool resembles_ip_address(const std::string& cell) {
    static const RE2 start(
        R"(^[{\s]*(\d+\.\d+\.\d|[[:xdigit:]]*:[[:xdigit:]:]*:[[:xdigit:]:]*[a-fA-F:][[:xdigit:]:]*($|[/\s,;-])))");
    return RE2::PartialMatch(cell, start) && (cell.find('.') != std::string::npos || parse_written_addresses(cell));
}

std::optional<ListLayout> layout_of(const std::vector<CsvRow>& rows) {
    for (std::size_t at = 0; at < std::min(rows.size(), max_rows_before_devices); ++at) {
        const auto& cells = rows[at].cells;
        ListLayout layout{.first_device = at};
        if (const auto found = std::ranges::find_if(cells, resembles_ip_address); found != cells.end()) {
            if (at > 0) layout.columns = columns_named_in(rows[at - 1]);
            layout.has_headings = !layout.columns.empty();
            layout.columns["addresses"] = static_cast<std::size_t>(found - cells.begin());
        } else if (auto named = columns_named_in(rows[at]);
                   named.contains("addresses") &&
                   (cells.size() > 1 || rows.size() == at + 1 || rows[at + 1].cells.size() == 1)) {
            layout = {std::move(named), at + 1, true};
        } else {
            continue;
        }
        const std::size_t first_other = layout.columns.at("addresses") == 0 ? 1 : 0;
        if (std::ranges::none_of(layout.columns, [&](const auto& each) { return each.second == first_other; }))
            layout.columns.emplace("name", first_other);
        return layout;
    }
    return std::nullopt;
}

// Waypost's own exports write ="10.0.0.5", or an apostrophe, to keep a spreadsheet from changing a text.
void take_off_text_guard(std::string& cell) {
    if (cell.size() > 1 && cell.starts_with('\'') && std::string_view("=+-@").find(cell[1]) != std::string_view::npos)
        cell.erase(0, 1);
    if (!cell.starts_with("=\"")) return;
    if (const auto strings = parse_csv(cell.substr(1), '&'); strings && strings->size() == 1)
        cell = fmt::to_string(fmt::join(strings->front().cells, ""));
}

// Takes the separator with which the most headings are known, and then the most of the first rows have an address.
Result<std::pair<std::vector<CsvRow>, ListLayout>> read_device_table(std::string_view text) {
    Result<std::pair<std::vector<CsvRow>, ListLayout>> best =
        Error{"no column of IP addresses was found; save the list as CSV, with the headings Name and IP address"};
    std::tuple<std::size_t, std::ptrdiff_t, std::size_t> best_score;
    for (const char separator : {',', ';', '\t'}) {
        auto rows = parse_csv(text, separator);
        if (!rows && !best) best = rows.error();
        if (!rows) continue;
        std::erase_if(*rows, [](const CsvRow& row) {
            return row.cells.front().starts_with("#TYPE ") || row.cells.front().starts_with("# ") ||
                   row.cells.front().starts_with("sep=");
        });
        for (auto& row : *rows) std::ranges::for_each(row.cells, take_off_text_guard);
        const auto layout = layout_of(*rows);
        if (!layout) continue;
        const auto& first = (*rows)[layout->first_device - (layout->has_headings ? 1 : 0)].cells;
        const auto devices = std::span(*rows).subspan(layout->first_device);
        const auto usable =
            std::ranges::count_if(devices.first(std::min<std::size_t>(devices.size(), 100)), [&](const CsvRow& row) {
                const auto at = layout->columns.at("addresses");
                return at < row.cells.size() && parse_written_addresses(row.cells[at]);
            });
        const std::tuple score(layout->has_headings ? layout->columns.size() : 0, usable, first.size());
        if (score <= best_score) continue;
        best_score = score;
        best = std::pair(std::move(*rows), *layout);
    }
    return best;
}

Result<json::object> device_in(const CsvRow& row, const ListLayout& layout, std::size_t width) {
    static const RE2 other_space(R"(\p{Zs})");  // a name with a no-break space could not be typed
    auto cells = row.cells;
    for (auto& cell : cells) RE2::GlobalReplace(&cell, other_space, " ");
    const auto at = layout.columns.at("addresses");
    // "10.0.0.0, 255.255.255.0" without quotes has become two cells.
    const bool has_loose_mask =
        at + 1 < cells.size() && cells[at + 1].starts_with("255.") && (!layout.has_headings || cells.size() > width);
    const auto mask = has_loose_mask ? cells[at + 1] : "";
    if (has_loose_mask) cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(at + 1));
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (layout.has_headings && cells.size() > width)
        return Error{"it has more cells than there are headings; a cell with the separator in it needs quotes"};

    json::object fields;
    for (const auto& [key, column] : layout.columns)
        if (column < cells.size() && !cells[column].empty()) fields[key] = printable(cells[column]);
    const auto written = JsonFields(fields).text("addresses") + (mask.empty() ? "" : ' ' + mask);
    auto addresses = parse_written_addresses(written);
    if (!addresses) return addresses.error();
    // An inventory gives each device the mask of its network, which does not make the device that network.
    if (const auto network = parse_written_addresses(written + ' ' + JsonFields(fields).text("mask"));
        network && network->size() == addresses->size())
        addresses = network;
    fields.erase("mask");
    fields["addresses"] = json_list(*addresses);
    fields.emplace("name", addresses->front());
    if (fields.contains("senders")) {
        auto senders = JsonFields(fields).text("senders");
        std::ranges::replace_if(senders, [](char c) { return c == ',' || c == ';'; }, ' ');
        fields["senders"] = json_list(split(senders, ' '));
    }
    return fields;
}

// Returns the key in which they differ, if any.
std::optional<std::string> join_devices(json::object& device, const json::object& more) {
    for (const auto& [key, value] : more) {
        const auto [known, is_new] = device.emplace(key, value);
        if (key == "addresses") {
            auto& addresses = known->value().as_array();
            addresses.insert(addresses.end(), value.as_array().begin(), value.as_array().end());
        } else if ((key == "recipients" || key == "senders") && known->value() != value) {
            return std::string(key);
        }
    }
    return std::nullopt;
}

void note_skipped(const std::vector<CsvRow>& rows, const ListLayout& layout, DeviceList& list) {
    const auto heading_rows = layout.first_device - (layout.has_headings ? 1 : 0);
    for (const auto& row : std::span(rows).first(heading_rows))
        list.notes.push_back(fmt::format("line {} was taken for a title: {}", row.line,
                                         printable(trim(fmt::to_string(fmt::join(row.cells, " "))), 80)));
    std::vector<std::string> unused;
    for (std::size_t column = 0; column < rows[heading_rows].cells.size(); ++column)
        if (const auto& cell = rows[heading_rows].cells[column];
            !cell.empty() && !cell.starts_with("255.") &&
            std::ranges::none_of(layout.columns, [&](const auto& each) { return each.second == column; }))
            unused.push_back(layout.has_headings ? printable(cell, 40) : std::to_string(column + 1));
    if (!unused.empty())
        list.notes.push_back(printable(fmt::format("these columns are not used: {}", fmt::join(unused, ", ")), 500));
}

}  // namespace

Result<DeviceList> parse_device_list(std::string_view bytes) {
    if (bytes.size() > max_device_list_size)
        return Error{"the list is larger than the limit of " + rough_size(max_device_list_size)};
    if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0"))
        return Error{"that is a workbook; in Excel, save it as CSV"};
    const auto text = saved_text_to_utf8(bytes);
    if (text.find('\0') != std::string::npos)
        return Error{"that is not text in UTF-8, or in UTF-16 with a byte-order mark"};
    const auto table = read_device_table(text);
    if (!table) return table.error();
    const auto& [rows, layout] = *table;
    if (layout.first_device == rows.size()) return Error{"the list has headings, but no device"};

    DeviceList list;
    note_skipped(rows, layout, list);
    std::map<std::string, std::size_t> by_name;
    for (const auto& row : std::span(rows).subspan(layout.first_device)) {
        auto fields = device_in(row, layout, layout.has_headings ? rows[layout.first_device - 1].cells.size() : 0);
        if (!fields) {
            list.errors.push_back(fmt::format("line {}: {}", row.line, fields.error().text));
            continue;
        }
        const auto [known, is_new] =
            by_name.emplace(submission::client_key(JsonFields(*fields).text("name")), list.devices.size());
        if (is_new) {
            list.devices.push_back({row.line, std::move(*fields)});
        } else if (const auto key = join_devices(list.devices[known->second].fields, *fields)) {
            list.errors.push_back(fmt::format("line {}: line {} has the same name, but other {}", row.line,
                                              list.devices[known->second].line, *key));
        }
    }
    return list;
}

}  // namespace waypost::admin
