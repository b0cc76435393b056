#include "lib/mail/match_sets.hpp"

#include "lib/base/text.hpp"

namespace waypost {
namespace {

std::string prefix_of(const Ip& ip, unsigned bits) {
    std::string prefix(ip.bytes.begin(), ip.bytes.begin() + ((bits + 7) / 8));
    if (bits % 8 != 0) prefix.back() = static_cast<char>(ip.bytes.at(bits / 8) >> (8 - bits % 8));
    return prefix;
}

}  // namespace

void NameSet::add(std::string_view written) {
    const auto plain = written.substr(written.starts_with("*.") ? 1 : 0);
    if (Pattern::is_expression(written) || plain.find('*') != std::string_view::npos) {
        patterns_.push_back(*Pattern::parse(written, Pattern::Extent::whole));
    } else {
        names_.insert(fold_case(plain));
    }
}

bool NameSet::contains(std::string_view name) const {
    if (name.empty()) return false;
    if (!names_.empty()) {
        const auto folded = fold_case(name);
        for (std::size_t at = 0; at != std::string::npos; at = folded.find('.', at + 1))
            if (names_.contains(folded.substr(at))) return true;
    }
    return std::ranges::any_of(patterns_, [&](const Pattern& pattern) { return pattern.matches(name); });
}

AddressSet::AddressSet(const std::vector<AddressPattern>& patterns) {
    for (const auto& pattern : patterns) {
        if (pattern.exact()) {
            keys_.insert(pattern.exact()->mailbox_key());
        } else if (!pattern.domain().empty()) {
            domains_.add(pattern.domain());
        } else {
            others_.push_back(pattern);
        }
    }
}

bool AddressSet::contains(const Address& address, const std::string& mailbox_key) const {
    return has_key(mailbox_key) || domains_.contains(address.domain()) || any_matches(others_, address);
}

void NetworkSet::add(const IpNetwork& network) {
    by_length_[network.bits].insert(prefix_of(network.base, network.bits));
}

bool NetworkSet::contains(const Ip& ip) const {
    constexpr unsigned v4_prefix_bits = 96;  // ::/0 does not match IPv4 clients
    return std::any_of(by_length_.lower_bound(ip.is_v4() ? v4_prefix_bits : 0), by_length_.end(),
                       [&](const auto& each) { return each.second.contains(prefix_of(ip, each.first)); });
}

}  // namespace waypost
