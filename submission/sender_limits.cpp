#include "submission/sender_limits.hpp"

#include <fmt/format.h>

#include "categorizer/admission.hpp"
#include "lib/auth/users_file.hpp"
#include "lib/model/message_headers.hpp"
#include "lib/smtp/content_check.hpp"

namespace waypost::submission {
namespace {

// Returns each word that a mail client might show as an address, even in a malformed header. A bare name has none.
std::vector<std::string> words_with_at(std::string value) {
    std::ranges::replace_if(
        value, [](char c) { return std::string_view("\t<>,;:()\"").find(c) != std::string_view::npos; }, ' ');
    std::vector<std::string> found;
    for (const auto word : split(value, ' '))
        if (word.find('@') != std::string_view::npos) found.emplace_back(word);
    return found;
}

}  // namespace

SenderPolicyChecker SenderPolicyChecker::of_local_sender(const Settings& settings, RateLimiter& limiter,
                                                         const Message& message) {
    SenderPolicyChecker limits(settings, limiter);
    const auto name = canonical_login(message.user);
    const auto* user = name.empty() ? nullptr : settings.policies.of_user({&name, 1});
    const bool has_own = user != nullptr && user->name != SenderPolicies::any_user;
    limits.add(has_own ? *user : settings.policies.trusted, has_own ? "[[user]]" : "[rate_limits]", message.origin());
    if (user != nullptr) limits.flood_rate_ = user->flood_rate;
    if (auto own = Address::of(name, settings.hostname)) limits.own_addresses_.push_back(std::move(*own));
    return limits;
}

void SenderPolicyChecker::add(const SenderPolicy& policy, std::string_view section, std::string rate_key) {
    policies_.push_back({&policy, section, std::move(rate_key)});
    if (!flood_rate_) flood_rate_ = policy.flood_rate;
}

void SenderPolicyChecker::set_own_addresses(std::vector<Address> addresses, bool only_these) {
    own_addresses_ = std::move(addresses);
    only_own_addresses_ = only_these;
}

bool SenderPolicyChecker::limits_senders() const {
    return only_own_addresses_ || std::ranges::any_of(policies_, &SenderPolicy::limits_senders, &AppliedPolicy::policy);
}

std::uint64_t SenderPolicyChecker::largest_message() const {
    auto largest = settings_.limits.message_size;
    for (const auto& applied : policies_) largest = std::min(largest, applied.policy->message_size.value_or(largest));
    return largest;
}

std::string SenderPolicyChecker::size_limited_by() const {
    const auto largest = largest_message();
    for (const auto& applied : policies_)
        if (applied.policy->message_size == largest) return applied.label();
    return "[limits]";
}

Refusal SenderPolicyChecker::count(std::string_view what, Rate SenderPolicy::* which, std::size_t amount,
                                   RateLimiter::Count when) const {
    for (const auto& applied : policies_) {
        const Rate& rate = applied.policy->*which;
        if (!rate) continue;
        const auto left = limiter_.wait(fmt::format("{} {}", what, applied.rate_key), rate, wall_clock(), when, amount);
        if (left > 0ms)
            return PolicyReply{
                {451, "4.7.0",
                 fmt::format("Rate limit of {} in {} reached; try again in {}", pluralize(rate.count, what),
                             rough_duration(rate.period), rough_duration(left))},
                applied.label()};
    }
    return std::nullopt;
}

// An address also counts as the sender's own with a +tag, or if it is an alias of the same configured mailbox.
bool SenderPolicyChecker::owns(const Address& address) const {
    const auto& directory = *settings_.directory;
    const auto keys = categorizer::keys_for(address);
    const auto* const mailbox = directory.find(address);
    return std::ranges::any_of(own_addresses_, [&](const Address& own) {
        return own.mailbox_key() == keys[0] || own.mailbox_key() == keys[1] ||
               (mailbox != nullptr && !mailbox->is_group && mailbox == directory.find_exactly(own));
    });
}

std::optional<std::string> SenderPolicyChecker::forbidden_by(const Address& sender) const {
    if (!limits_senders()) return std::nullopt;
    const bool is_own = owns(sender);
    for (const auto& applied : policies_)
        if (!applied.policy->allows(sender, is_own)) return applied.label();
    if (only_own_addresses_ && !is_own)
        return "a directory's login sends only as itself, unless its [[user]] has `senders`";
    return std::nullopt;
}

// Anyone may use the null sender, but the From header is still checked (RFC 6409 section 3.2).
Refusal SenderPolicyChecker::check_sender(const Address& sender) const {
    if (auto entry = sender.is_null() ? std::nullopt : forbidden_by(sender))
        return PolicyReply{{553, "5.7.1", "Not permitted to send as " + sender.text()}, std::move(*entry)};
    return std::nullopt;
}

Refusal SenderPolicyChecker::check_recipient(const Address& recipient) const {
    for (const auto& applied : policies_)
        if (applied.policy->recipients == RecipientScope::internal &&
            !categorizer::is_internal(*settings_.directory, recipient))
            return PolicyReply{{550, "5.7.1", "Not permitted to send to the outside address " + recipient.text()},
                               applied.label()};
    return std::nullopt;
}

Refusal SenderPolicyChecker::check_envelope(const Solution& solution) const {
    if (auto refusal = check_sender(solution.message.sender)) return refusal;
    for (const auto& applied : policies_)
        if (const auto& max_size = applied.policy->message_size; max_size && solution.message.body.size > *max_size)
            return PolicyReply{smtp::too_large({.message_size = *max_size}), applied.label()};
    for (const auto& recipient : solution.recipients)
        if (auto refusal = check_recipient(recipient.address)) return refusal;
    if (auto refusal = count("message", &SenderPolicy::message_rate, 1, RateLimiter::Count::not_at_all)) return refusal;
    return count("recipient", &SenderPolicy::recipient_rate, solution.recipients.size(),
                 RateLimiter::Count::not_at_all);
}

Refusal SenderPolicyChecker::count_envelope(const Solution& solution) const {
    if (auto refusal = count_message()) return refusal;
    return count_recipients(solution.recipients.size());
}

// Recipients see the From header and not the envelope, so the same restriction applies to it.
Refusal SenderPolicyChecker::check_author(const Message& message) const {
    if (!limits_senders()) return std::nullopt;
    for (const auto& value : MessageHeaders(message).all("From")) {
        // Header completion adds this address to a report that has no From.
        if (message.sender.is_null() && value == "MAILER-DAEMON@" + settings_.hostname) continue;
        for (const auto& word : words_with_at(value)) {
            const auto author = Address::parse(word);
            if (const auto entry = author ? forbidden_by(*author) : "it is no valid address")
                return PolicyReply{{553, "5.7.1", "Not permitted to send with that From header"},
                                   fmt::format("{}; From: {}", *entry, printable(value, 200))};
        }
    }
    return std::nullopt;
}

}  // namespace waypost::submission
