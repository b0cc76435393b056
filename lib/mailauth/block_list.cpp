#include "lib/mailauth/block_list.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/mail/address.hpp"

namespace waypost {
namespace {

// Section 2.3. Lists return 127.0.0.1 or 127.255.255.x to a resolver that is over its quota, and an address outside
// 127/8 means that the list's domain has expired. Treating either as a listing would refuse all mail.
bool is_listing(const Ip& code) {
    return IpNetwork::parse("127.0.0.0/8")->contains(code) && code != Ip::parse("127.0.0.1") &&
           !IpNetwork::parse("127.255.255.0/24")->contains(code);
}

}  // namespace

std::optional<BlockList> BlockList::parse(std::string_view text) {
    const auto [name, codes] = split_once(text, '=');
    const auto zone = canonical_domain(trim(name));
    if (!zone || zone->starts_with('[') || zone->find('.') == std::string::npos) return std::nullopt;
    BlockList list{*zone};
    for (const auto written : split(codes, ',')) {
        const auto networks = IpNetwork::covering(trim(written));
        if (networks.empty() || !std::ranges::all_of(networks, &Ip::is_loopback, &IpNetwork::base)) return std::nullopt;
        list.codes.insert(list.codes.end(), networks.begin(), networks.end());
    }
    return list;
}

std::string BlockList::text() const {
    auto written = zone;
    for (const auto& code : codes) written += (&code == codes.data() ? '=' : ',') + code.text();
    return written;
}

std::string BlockList::label() const {
    return zone.substr(zone.rfind('.', zone.rfind('.') - 1) + 1);
}

void expect_listing(net::DnsLookups& dns, const BlockList& list, const std::string& name) {
    dns.expect(name + '.' + list.zone, net::DnsType::a);
}

Result<std::optional<Ip>> listing_in(net::DnsLookups& dns, const BlockList& list, const std::string& name) {
    const auto& answer = dns.ask(name + '.' + list.zone, net::DnsType::a);
    if (answer.failed()) return Error{answer.error};
    for (const auto& code : answer.addresses)
        if (is_listing(code) && (list.codes.empty() || any_contains(list.codes, code))) return std::optional(code);
    for (const auto& code : answer.addresses)
        if (!is_listing(code))
            return Error{fmt::format("it answers {}, so it has ended or does not serve this resolver", code.text())};
    return std::optional<Ip>();
}

BlockListing find_listing(net::DnsLookups& dns, std::span<const BlockList> lists, const Ip& client) {
    for (const auto& list : lists) expect_listing(dns, list, client.reversed());
    BlockListing listing;
    for (const auto& list : lists) {
        const auto code = listing_in(dns, list, client.reversed());
        if (!code) listing.failures.emplace_back(&list, code.error().text);
        if (code && *code && listing.list == nullptr) std::tie(listing.list, listing.code) = std::pair(&list, **code);
    }
    return listing;
}

}  // namespace waypost
