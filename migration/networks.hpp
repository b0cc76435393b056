// Set operations on IP networks, for lists with exceptions.
#pragma once

#include "lib/base/ip.hpp"

namespace waypost::migration {

using Networks = std::vector<IpNetwork>;

// Takes an address, CIDR, a range, or "10.0.0.0, 255.255.255.0" as Windows writes it. Empty if the text is invalid.
Networks parse_networks(std::string_view text);
Networks networks_of(const std::vector<std::string>& texts);
std::vector<std::string> texts_of(const Networks& networks);  // a single address has no prefix length

Networks loopback_networks();
Networks all_networks();

Networks joined(Networks first, const Networks& second);  // without those that another contains
Networks without(const Networks& networks, const Networks& removed);
Networks common(const Networks& first, const Networks& second);

// Removes and returns the networks that no organisation owns, such as 0.0.0.0/0. To trust one makes an open relay.
Networks take_open(Networks& networks);

}  // namespace waypost::migration
