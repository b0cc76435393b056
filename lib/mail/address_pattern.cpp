#include "lib/mail/address_pattern.hpp"

#include "lib/base/text.hpp"

namespace waypost {
namespace {

// Expands a pattern to local@domain, with the domain in canonical form.
std::optional<std::string> full_form(std::string_view written) {
    const auto at = written.rfind('@');
    const auto local = at == std::string_view::npos || at == 0 ? "*" : written.substr(0, at);
    const auto domain = written.substr(at + 1);
    const std::string prefix = domain.starts_with("*.") ? "*." : "";
    const auto canonical = domain == "*" ? "*" : canonical_domain(domain.substr(prefix.size()));
    if (!canonical || !Address::parse(local, "example.com")) return std::nullopt;
    return std::string(local) + '@' + prefix + *canonical;
}

}  // namespace

Result<AddressPattern> AddressPattern::parse(std::string_view written) {
    AddressPattern result;
    result.written_ = written;
    if (written == "<>") result.exact_.emplace();
    if (written == "<>" || written == "*") return result;
    const bool is_expression = Pattern::is_expression(written);
    const auto form = is_expression ? std::string(written) : full_form(written);
    if (!form) return Error{};
    if (!is_expression && form->find('*') == std::string::npos) {
        result.exact_ = Address::parse(*form);
        if (!result.exact_) return Error{};
        return result;
    }
    if (!is_expression && form->starts_with("*@") && *form != "*@*") {
        result.domain_ = form->substr(2);
        return result;
    }
    auto pattern = Pattern::parse(*form, Pattern::Extent::whole);
    if (!pattern) return pattern.error();
    result.pattern_ = std::move(*pattern);
    return result;
}

AddressPattern AddressPattern::of(const Address& address) {
    AddressPattern result;
    result.written_ = address.text();
    result.exact_ = address;
    return result;
}

bool AddressPattern::matches(const Address& address) const {
    if (exact_) return exact_->domain() == address.domain() && exact_->mailbox_key() == address.mailbox_key();
    if (domain_.starts_with('*')) return address.domain().ends_with(std::string_view(domain_).substr(1));
    if (!domain_.empty()) return address.domain() == domain_;
    return !pattern_ || (!address.is_null() && pattern_->matches(address.identity()));
}

std::size_t AddressPattern::specificity() const {
    if (exact_) return SIZE_MAX;
    if (!domain_.empty()) return domain_.size() + 2 + (domain_.starts_with('*') ? 0 : 1000);
    if (!pattern_) return 1;
    if (expression() != nullptr) return 2;
    const std::string_view form = pattern_->text();
    const bool one_domain = form.find('*', form.rfind('@')) == std::string_view::npos;
    return form.size() + (one_domain ? 1000 : 0);
}

bool any_matches(const std::vector<AddressPattern>& patterns, const Address& address) {
    return std::ranges::any_of(patterns, [&](const auto& pattern) { return pattern.matches(address); });
}

}  // namespace waypost
