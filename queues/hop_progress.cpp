#include "queues/hop_progress.hpp"

#include "lib/mail/reply_kind.hpp"

namespace waypost::queues {
namespace {

// LMTP reports a full mailbox at the end of data (RFC 2033 section 4.2).
bool concerns_recipient(const RecipientVerdict& verdict) {
    const Status& reply = verdict.outcome.status;
    return kind_of(reply) == ReplyKind::other &&
           (verdict.at_rcpt ? is_about_recipient(reply) : reply.enhanced.ends_with(".2.2"));
}

void extend(RefusalStreak& streak, const HopProgress::Attempt& attempt, Time now) {
    if (streak.count++ == 0) streak.first = now;
    streak.last = now;
    streak.outcome = attempt.refusal->outcome;
    streak.bounced = attempt.refusal->bounces();
    streak.recipient = attempt.refused_recipient;
    if (attempt.message.source == Source::dsn || attempt.message.source == Source::journal) return;
    auto sender = attempt.message.sender.mailbox_key();
    streak.has_several_senders |= !streak.sender.empty() && streak.sender != sender;
    streak.sender = std::move(sender);
}

}  // namespace

void HopProgress::record(const Attempt& attempt, Time now) {
    if (attempt.is_taken) {
        last_taken = now;
        stalled_since = never;
        // A host that refuses all mail may still take the NDRs about it.
        if (attempt.message.source != Source::dsn || !refusals.bounced) refusals = {};
        return;
    }
    if (attempt.was_deferred && last_taken > attempt.message.received) return;
    if (attempt.refusal != nullptr && concerns_recipient(*attempt.refusal)) {
        if (attempt.is_first && attempt.refused_recipient != refusals.recipient) extend(refusals, attempt, now);
        if (refusals.count < min_run) return;
    } else if (attempt.refusal != nullptr) {
        extend(refusals, attempt, now);
        if (refuses_alone(attempt.message.sender.mailbox_key()) && !refusals.has_several_senders) return;
    }
    if (attempt.leaves_mail) stalled_since = std::min(stalled_since, std::max(attempt.began, last_taken));
}

void HopProgress::record_sender(const Attempt& attempt, Time now) {
    if (attempt.is_taken && !senders.empty()) senders.erase(attempt.message.sender.mailbox_key());
    if (attempt.is_taken || attempt.refusal == nullptr || concerns_recipient(*attempt.refusal)) return;
    const auto sender = attempt.message.sender.mailbox_key();
    if (senders.size() >= max_senders && !senders.contains(sender))
        senders.erase(std::ranges::min_element(senders, {}, [](const auto& each) { return each.second.last; }));
    auto& own = senders[sender];
    if (attempt.is_first || own.count == 0) extend(own, attempt, now);
    own.last = now;
    own.is_refused_alone |= kind_of(attempt.refusal->outcome.status) == ReplyKind::sender_denied ||
                            (own.count >= min_run && last_taken > own.first);
}

HopProgress HopProgress::from(const StoredStall& stall) {
    return {.stalled_since = stall.since,
            .refusals = {.count = 1, .first = stall.since, .last = stall.since, .outcome = {{451, "", stall.reply}}}};
}

bool HopProgress::refuses_alone(const std::string& sender) const {
    const auto found = senders.find(sender);
    return found != senders.end() && found->second.is_refused_alone;
}

}  // namespace waypost::queues
