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

void NameSet::add(std::string_view written, bool is_member) {
    const auto plain = written.substr(written.starts_with("*.") ? 1 : 0);
    if (Pattern::is_expression(written) || plain.find('*') != std::string_view::npos) {
        patterns_.emplace_back(*Pattern::parse(written, Pattern::Extent::whole), is_member);
    } else {
        names_.try_emplace(fold_case(plain), is_member);
    }
}

std::optional<bool> NameSet::verdict_on(std::string_view name) const {
    if (name.empty()) return std::nullopt;
    if (!names_.empty()) {
        const auto folded = fold_case(name);
        for (std::size_t at = 0; at != std::string::npos; at = folded.find('.', at + 1))
            if (const auto found = names_.find(folded.substr(at)); found != names_.end()) return found->second;
    }
    for (const auto& [pattern, is_member] : patterns_)
        if (pattern.matches(name)) return is_member;
    return std::nullopt;
}

AddressSet::AddressSet(const std::vector<AddressPattern>& patterns) {
    for (const auto& pattern : patterns) add(pattern);
}

void AddressSet::add(const AddressPattern& pattern, bool is_member) {
    const auto& text = pattern.text();
    const bool is_any_tag = std::ranges::count(text, '*') == 1 && text.find("+*@") == text.find('+');
    const auto plain = is_any_tag && pattern.expression() == nullptr && text.find('+') != std::string::npos
                           ? Address::parse(text)
                           : pattern.exact();
    if (plain) {
        keys_.try_emplace(plain->mailbox_key(), is_member);
    } else if (!pattern.domain().empty()) {
        domains_.add(pattern.domain(), is_member);
    } else {
        others_.emplace_back(pattern, is_member);
    }
}

bool AddressSet::has_key(const std::string& mailbox_key) const {
    const auto found = keys_.find(mailbox_key);
    return found != keys_.end() && found->second;
}

bool AddressSet::contains(const Address& address, const std::string& mailbox_key) const {
    auto found = keys_.find(mailbox_key);
    if (const auto plus = mailbox_key.find('+'); found == keys_.end() && plus != std::string::npos)
        found = keys_.find(mailbox_key.substr(0, plus) + "+*@" + address.domain());
    if (found != keys_.end()) return found->second;
    if (const auto verdict = domains_.verdict_on(address.domain())) return *verdict;
    const auto first = std::ranges::find_if(others_, [&](const auto& each) { return each.first.matches(address); });
    return first != others_.end() && first->second;
}

void NetworkSet::add(const IpNetwork& network, bool is_member) {
    by_length_[network.bits].try_emplace(prefix_of(network.base, network.bits), is_member);
}

bool NetworkSet::contains(const Ip& ip) const {
    constexpr unsigned v4_prefix_bits = 96;  // ::/0 does not match IPv4 clients
    for (const auto& [bits, prefixes] : by_length_) {
        if (ip.is_v4() && bits < v4_prefix_bits) break;
        if (const auto found = prefixes.find(prefix_of(ip, bits)); found != prefixes.end()) return found->second;
    }
    return false;
}

}  // namespace waypost
