// Lists of patterns and networks that may have 100,000 entries. A test costs a few hash lookups, whatever their length;
// only regular expressions and unusual wildcards are tried one by one. An entry may be an exception to others: the
// most specific one that matches decides, and of those that are tried one by one, the first.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "lib/mail/address_pattern.hpp"

namespace waypost {

// Host names or logins: exact, "*.example.com" for subdomains, or any other Pattern. Case is ignored.
class NameSet {
public:
    void add(std::string_view written, bool is_member = true);  // a regular expression must be valid
    bool empty() const { return names_.empty() && patterns_.empty(); }
    bool contains(std::string_view name) const { return verdict_on(name).value_or(false); }
    std::optional<bool> verdict_on(std::string_view name) const;  // unset if no entry matches

private:
    std::unordered_map<std::string, bool> names_;  // subdomains as ".example.com"
    std::vector<std::pair<Pattern, bool>> patterns_;
};

class AddressSet {
public:
    AddressSet() = default;
    AddressSet(const std::vector<AddressPattern>& patterns);

    void add(const AddressPattern& pattern, bool is_member = true);
    bool empty() const { return keys_.empty() && domains_.empty() && others_.empty(); }
    bool has_key(const std::string& mailbox_key) const;  // as a plain address
    bool contains(const Address& address, const std::string& mailbox_key) const;

private:
    std::unordered_map<std::string, bool> keys_;  // also "ann+*@example.com"
    NameSet domains_;
    std::vector<std::pair<AddressPattern, bool>> others_;
};

class NetworkSet {
public:
    void add(const IpNetwork& network, bool is_member = true);
    bool empty() const { return by_length_.empty(); }
    bool contains(const Ip& ip) const;

private:
    std::map<unsigned, std::unordered_map<std::string, bool>, std::greater<>> by_length_;
};

}  // namespace waypost
