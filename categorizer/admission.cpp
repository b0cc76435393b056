#include "categorizer/admission.hpp"

#include <fmt/format.h>

namespace waypost::categorizer {
namespace {

// A downstream server might read such a local part as a source route, and relay the mail.
bool has_source_route(const Address& recipient) {
    return recipient.local_part().find_first_of("%!@") != std::string::npos;
}

}  // namespace

bool is_internal(const Directory& directory, const Address& recipient) {
    return directory.is_postmaster(recipient) ||
           (directory.accepted(recipient.domain()) != nullptr && !has_source_route(recipient));
}

RcptDecision admit(MessageLookup& lookup, const Rewrites& rewrites, const Message& message, const Recipient& marked,
                   Time now) {
    const Address& recipient = marked.address;
    const Directory& directory = lookup.directory();
    if (directory.is_postmaster(recipient)) return {};  // must always be reachable (RFC 5321 section 4.5.1)
    if (const auto sender = lookup.reverse_srs(recipient, message, now))
        return *sender ? RcptDecision{} : RcptDecision{sender->error()};
    if (!message.trusted && directory.accepted(recipient.domain()) == nullptr)
        return {{550, "5.7.1", fmt::format("Relay access denied for {}", recipient.text())}};
    if (!message.trusted && has_source_route(recipient))
        return {{550, "5.7.1", "Relay access denied: the local part names another destination"}};

    const auto address = rewrites.before_resolving(marked);
    if (const auto entry = lookup.find(address)) {
        if (entry->has_unusable_target && entry->targets.empty() && !entry->keeps_mail())
            return {unusable_alias(recipient)};
        const auto refusal = lookup.sender_refusal(*entry, recipient, message);
        return refusal ? RcptDecision{*refusal} : RcptDecision{};
    }
    const auto* domain = directory.accepted(address.domain());
    if (domain == nullptr)
        return directory.rejects_unknown_in(address.domain()) ? RcptDecision{unknown_recipient(recipient)}
                                                              : RcptDecision{};
    if (domain->callout) return {.callout = {{*domain->callout, address}}};
    const auto is_listed = [&](const std::string& key) { return domain->recipients->contains(key); };
    if (domain->recipients ? std::ranges::any_of(keys_for(address), is_listed)
                           : domain->type != DomainType::authoritative)
        return {};
    return {unknown_recipient(recipient)};
}

}  // namespace waypost::categorizer
