#include "receive/recipient_verifier.hpp"

#include "categorizer/admission.hpp"

namespace waypost::receive {

Async<PolicyReply> RecipientVerifier::check(net::NetworkThread& thread, const Message& message,
                                            const Recipient& recipient) {
    const auto own = categorizer_();
    const auto not_now = [](const std::string& why) {
        return PolicyReply{{451, "4.4.3", "The recipient cannot be verified just now; try again later"}, why};
    };
    const auto paths = paths_();
    categorizer::RcptDecision admission;
    std::optional<categorizer::LookupError> lookup_error;
    const auto decide = [&](categorizer::LookupMode mode) {
        categorizer::MessageLookup lookup(*own->directory, paths.get(), mode);
        admission = admit(lookup, own->rewrites, message, recipient, wall_clock());
        lookup_error = lookup.lookup_error();
    };
    decide(categorizer::LookupMode::cache_only);
    if (lookup_error) std::ignore = co_await net::run_in(lookups_, [&] { decide(categorizer::LookupMode::blocking); });
    if (lookup_error) co_return not_now(lookup_error->text);
    if (!admission.callout) co_return PolicyReply{std::move(admission.status)};

    const auto& [host, address] = *admission.callout;
    const auto exists = co_await callouts_.verify(thread, host, address);
    if (!exists) co_return not_now(exists.error().text);
    if (*exists) co_return PolicyReply{std::move(admission.status)};
    co_return PolicyReply{categorizer::unknown_recipient(recipient.address), delivery::callout_label(host)};
}

}  // namespace waypost::receive
