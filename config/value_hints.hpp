// Sentences about sizes and addresses that are unlikely to be what their writer meant. Each is empty for a sound value.
#pragma once

#include "config/values.hpp"

namespace waypost::config::values {

// For a number without a unit below `least_bare`, or any size above `most`.
std::string size_hint(const Scalar& value, std::uint64_t least_bare, std::uint64_t most = UINT64_MAX);

std::string network_hint(const Scalar& value);

// How many leading octets the two ends of an IPv4 range have in common; 4 for anything that is not such a range.
std::size_t shared_octets(const std::vector<IpNetwork>& covering);

}  // namespace waypost::config::values
