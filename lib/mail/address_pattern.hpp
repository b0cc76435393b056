// An address pattern from the configuration: "ann@example.com", "scan-*@example.com", "root@*", "example.com",
// "*.example.com", "*", "<>" for the null sender, or /a regular expression/.
#pragma once

#include "lib/base/pattern.hpp"
#include "lib/mail/address.hpp"

namespace waypost {

class AddressPattern {
public:
    static Result<AddressPattern> parse(std::string_view written);
    static AddressPattern of(const Address& address);  // matches only this address, even if it contains a *

    bool matches(const Address& address) const;

    // From highest to lowest: one address, a domain, its subdomains, a regular expression, "*". Never zero.
    std::size_t specificity() const;

    const std::optional<Address>& exact() const { return exact_; }  // set if it matches only one address
    const Pattern* expression() const { return Pattern::is_expression(written_) ? &*pattern_ : nullptr; }
    const std::string& domain() const {
        return domain_;
    }  // set if it matches a whole domain, or as "*.NAME" its subdomains
    const std::string& text() const { return written_; }

private:
    std::string written_;
    std::optional<Address> exact_;
    std::string domain_;
    std::optional<Pattern> pattern_;  // if none is set, everything matches
};

bool any_matches(const std::vector<AddressPattern>& patterns, const Address& address);

}  // namespace waypost
