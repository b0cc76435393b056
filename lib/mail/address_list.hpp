// The addresses in a header such as From or To (RFC 5322 section 3.4). A name without a domain gets `default_domain`.
//
// Devices and scripts write lists that no grammar allows. So a header is never parsed and regenerated: each address is
// replaced in place, and text that cannot be parsed is left unchanged.
#pragma once

#include <functional>

#include "lib/base/names.hpp"
#include "lib/mail/address.hpp"

namespace waypost {

inline constexpr auto bcc_headers = words("Bcc", "Resent-Bcc");

std::vector<Address> addresses_in_header(std::string_view value, std::string_view default_domain);

// The addresses that addresses_in_header() skips because they are inside an encoded word.
std::vector<Address> encoded_addresses_in(std::string_view value);

// Up to `limit` distinct domains that some mail program might read as an address's domain: whatever follows an @
// outside quotes and comments. An invalid name is reduced to its valid suffix.
std::vector<std::string> possible_domains_in(std::string_view value, std::size_t limit);

// The first item that contains an @ but is not a valid address; empty if there is none.
std::string_view mistyped_address_in(std::string_view value);

// Returns the new value, or nullopt if nothing changed. `replace` returns a new address, or nullopt to keep the old.
using AddressChange = std::function<std::optional<Address>(const Address&)>;
std::optional<std::string> with_addresses_replaced(std::string_view value, std::string_view default_domain,
                                                   const AddressChange& replace);

std::string display_name_in(std::string_view value);  // decoded; that of the first mailbox

// A well-formed mailbox made of `address` and the display name in `value`, if there is one.
std::string as_one_mailbox(std::string_view value, const Address& address);

// A fast check for an address without a domain. It has no false negatives for the lists that programs write.
bool may_have_bare_name(std::string_view value);

}  // namespace waypost
