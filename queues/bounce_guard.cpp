#include "queues/bounce_guard.hpp"

#include "lib/mail/reply_kind.hpp"
#include "lib/mail/reply_pattern.hpp"

namespace waypost::queues {
namespace {

constexpr std::size_t max_remembered = 1000;

bool may_be_about_account(const std::optional<RecipientVerdict>& verdict) {
    if (!verdict || !verdict->bounces() || verdict->outcome.host.empty()) return false;
    const Status& reply = verdict->outcome.status;
    if (is_listed(reply, {"5.1.1", "5.1.10", "5.2.3", "5.3.4", "5.4.6"})) return false;
    if (is_listed(reply, {"sender", "sending", "your account", "client host", "relay"})) return true;
    return !reply.enhanced.starts_with("5.6.") && !(verdict->at_rcpt && is_about_recipient(reply));
}

}  // namespace

BounceGuard::Finding BounceGuard::evaluate(const Solution& solution,
                                           std::span<std::optional<RecipientVerdict>> verdicts, bool was_refused) {
    const Message& message = solution.message;
    const bool is_report = message.source == Source::dsn || message.source == Source::journal;
    if (std::ranges::any_of(verdicts, [](const auto& each) { return each && each->outcome.status.ok(); })) {
        if (is_report) return Finding::none;  // a blocked account may still send to its own users
        record_success(message);
        return Finding::account_works;
    }
    const auto first = std::ranges::find_if(verdicts, may_be_about_account);
    const auto sender = message.sender.mailbox_key();
    if (first == verdicts.end() || refused_senders_.contains(sender)) return Finding::none;
    const auto defer_all = [verdicts](Finding finding) {
        for (auto& verdict : verdicts)
            if (may_be_about_account(verdict)) verdict->waits = true;
        return finding;
    };

    if (refusals_.size() >= max_remembered) refusals_.clear();
    // A restart loses the count; only the refusal itself is stored.
    if (was_refused) bounced_ = max_bounces;
    const Status& reply = (*first)->outcome.status;
    const auto [found, is_new] =
        refusals_.try_emplace(std::to_string(reply.code) + reply.enhanced, Refusal{sender, was_refused});
    Refusal& refusal = found->second;
    refusal.several_senders |= sender != refusal.first_sender;

    if (bounced_ >= max_bounces && (was_refused || !is_new)) {
        const bool waits = refusal.several_senders || solution.deferrals < lone_sender_deferrals;
        return waits ? defer_all(Finding::account_refused) : Finding::none;
    }
    // A failed DSN is reported to nobody, so defer it until later messages show whether the account is refused.
    if (is_report && refusal.several_senders && solution.deferrals == 0) return defer_all(Finding::none);
    ++bounced_;
    return Finding::none;
}

void BounceGuard::record_success(const Message& message) {
    bounced_ = 0;
    if (refusals_.empty() && refused_senders_.empty()) return;
    if (refused_senders_.size() >= max_remembered) refused_senders_.clear();
    for (const auto& [code, refusal] : std::exchange(refusals_, {}))
        if (!refusal.several_senders) refused_senders_.insert(refusal.first_sender);
    refused_senders_.erase(message.sender.mailbox_key());
}

}  // namespace waypost::queues
