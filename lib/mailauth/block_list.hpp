// Looks up a client in DNS block lists (RFC 5782). A list that fails, or returns an invalid code, is ignored.
#pragma once

#include "lib/net/dns_lookups.hpp"

namespace waypost {

struct BlockList {
    std::string zone;
    std::vector<IpNetwork> codes;  // the return codes that mean "listed"; all, if empty

    static std::optional<BlockList> parse(std::string_view text);  // zone, or zone=127.0.0.2,127.0.0.4-127.0.0.7
    std::string text() const;

    // The zone's last two labels, since a paid list's zone starts with the customer's key.
    std::string label() const;
    std::string outage_name() const { return "block list " + label(); }
};

struct BlockListing {
    const BlockList* list = nullptr;  // the first list that contains the client
    Ip code;
    std::vector<std::pair<const BlockList*, std::string>> failures;  // the ignored lists, each with its error
};

// Whether the list has `name`, which is a domain or a reversed IP address. Call expect_listing() for all lists first.
void expect_listing(net::DnsLookups& dns, const BlockList& list, const std::string& name);
Result<std::optional<Ip>> listing_in(net::DnsLookups& dns, const BlockList& list, const std::string& name);

BlockListing find_listing(net::DnsLookups& dns, std::span<const BlockList> lists, const Ip& client);

}  // namespace waypost
