// Reads a list of devices as Excel or PowerShell saves it.
//
// The first row with a known heading for the address names the columns. Without one, the first column that holds an
// address has the addresses, and the first other one the names. Rows with the same name are one device.
#pragma once

#include "lib/base/json.hpp"
#include "lib/base/result.hpp"

namespace waypost::admin {

inline constexpr std::size_t max_device_list_size = 8 << 20;

struct DeviceList {
    struct Device {
        std::size_t line = 0;
        json::object fields;  // keys of [[client]], for the cells that are not empty
    };

    std::vector<Device> devices;
    std::vector<std::string> errors;  // one for each unusable row
    std::vector<std::string> notes;   // what was skipped
};

Result<DeviceList> parse_device_list(std::string_view bytes);

}  // namespace waypost::admin
