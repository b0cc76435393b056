// Lists of patterns and networks that may have 100,000 entries. A test costs a few hash lookups, whatever their length;
// only regular expressions and unusual wildcards are tried one by one.
#pragma once

#include <map>
#include <unordered_set>

#include "lib/mail/address_pattern.hpp"

namespace waypost {

// Host names or logins: exact, "*.example.com" for subdomains, or any other Pattern. Case is ignored.
class NameSet {
public:
    void add(std::string_view written);  // a regular expression must be valid
    bool empty() const { return names_.empty() && patterns_.empty(); }
    bool contains(std::string_view name) const;

private:
    std::unordered_set<std::string> names_;  // subdomains as ".example.com"
    std::vector<Pattern> patterns_;
};

class AddressSet {
public:
    AddressSet() = default;
    AddressSet(const std::vector<AddressPattern>& patterns);

    bool empty() const { return keys_.empty() && domains_.empty() && others_.empty(); }
    bool has_key(const std::string& mailbox_key) const { return keys_.contains(mailbox_key); }  // as a plain address
    bool contains(const Address& address, const std::string& mailbox_key) const;

private:
    std::unordered_set<std::string> keys_;
    NameSet domains_;
    std::vector<AddressPattern> others_;
};

class NetworkSet {
public:
    void add(const IpNetwork& network);
    bool empty() const { return by_length_.empty(); }
    bool contains(const Ip& ip) const;

private:
    std::map<unsigned, std::unordered_set<std::string>> by_length_;
};

}  // namespace waypost
