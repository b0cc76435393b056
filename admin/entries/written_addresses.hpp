// Reads a device's IP addresses as people write them.
#pragma once

#include <string>
#include <vector>

#include "lib/base/result.hpp"

namespace waypost::admin {

// Takes addresses, networks and ranges with commas, semicolons or spaces between them, in forms such as
// "10.0.0.0, 255.255.255.0", "10.0.0.5 - 20", "10.0.0.*" and "010.000.000.005". Returns them as [[client]] has them.
Result<std::vector<std::string>> parse_written_addresses(std::string text);

}  // namespace waypost::admin
