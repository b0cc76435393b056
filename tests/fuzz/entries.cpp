#include "storage/entries.hpp"

#include "admin/entries/device_list.hpp"
#include "admin/entries/written_addresses.hpp"
#include "lib/base/csv.hpp"
#include "lib/base/ip.hpp"
#include "tests/fuzz/inputs.hpp"
#include "tests/fuzz/rules.hpp"
#include "tests/fuzz/targets.hpp"

namespace waypost::fuzz {
namespace {

void stored_entries(std::string_view input) {
    storage::ManagedEntries stored;
    try {
        stored = storage::ManagedEntries::parse(input);
    } catch (const std::runtime_error&) {
        return;
    }
    storage::ManagedEntries merged;
    merged.merge(storage::ManagedEntries::parse(stored.text()));
    require_same(merged.digest(), stored.digest(), "entries are read back, and a merge takes all that are new");
}

}  // namespace

void entries(std::string_view input) {
    stored_entries(input);
    if (const auto addresses = admin::parse_written_addresses(std::string(input)))
        for (const auto& each : *addresses)
            require(!IpNetwork::covering(each).empty(), "an address is one for [[client]]");
    if (const auto list = admin::parse_device_list(input))
        for (const auto& device : list->devices)
            require(device.fields.contains("name") && !JsonFields(device.fields).list("addresses").empty(),
                    "a device has a name and an address");
    const auto rows = parse_csv(csv_line({"a", std::string(input), "z"}), ',');
    require(rows && rows->size() == 1 && rows->front().cells.size() == 3 && !rows->front().cells[1].starts_with('='),
            "a cell stays one cell, and is no formula");
}

}  // namespace waypost::fuzz
