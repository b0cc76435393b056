// Decodes the address lists of the IIS metabase, RelayIpList and IPSecurity. Microsoft has not published the format.
//
// The value is hexadecimal. Numbers have 32 bits, low byte first, and a pointer is an offset with bit 31 set. It begins
// with pointers to the lists of denied addresses, granted addresses, denied names and granted names. An address list
// has its number of groups, a total that is often wrong, and for each group the family, the number of addresses, two
// numbers for the mask, and a pointer to the mask and the addresses.
#pragma once

#include "lib/base/result.hpp"
#include "migration/networks.hpp"

namespace waypost::migration {

struct RelayIpList {
    Networks granted, denied;  // denied addresses mean "all except these"
    bool has_names = false;

    static Result<RelayIpList> parse(std::string_view hexadecimal);
};

}  // namespace waypost::migration
