// Message tracking events: each records one thing that happened to a message.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/model/message.hpp"

namespace waypost {

enum class EventKind {
    receive,
    resolve,
    expand,
    redirect,
    transfer,
    defer,
    send,
    deliver,
    fail,
    dsn,
    resubmit,
    suspend,
    resume,
    remove,
    poison,
    reject,
    rule,
    rewrite,
    filter,
};
constexpr auto names_of(EventKind) {
    return words("RECEIVE", "RESOLVE", "EXPAND", "REDIRECT", "TRANSFER", "DEFER", "SEND", "DELIVER", "FAIL", "DSN",
                 "RESUBMIT", "SUSPEND", "RESUME", "REMOVE", "POISONMESSAGE", "REJECT", "RULE", "REWRITE", "FILTER");
}

// The event of a rejected message has no `id`.
struct Event {
    Time time;
    EventKind kind = EventKind::receive;
    std::string id, message_id, from, subject, client_ip;
    std::vector<std::string> recipients;
    std::string queue, detail;

    // Not stored in the tracking log.
    Time received;         // of the message
    std::string_view tls;  // of the connection on which it came or went
    std::string listener, user;
    std::uint64_t size = 0;
    Source source = Source::smtp;
    bool trusted = false, from_peer = false;
    bool continues = false;  // the event before is about other recipients of the same attempt
};

// An action taken on a message. event_for() adds the message's details to make an Event.
struct TrackingStep {
    EventKind kind = EventKind::resolve;
    std::vector<std::string> recipients;  // the affected recipients
    std::string detail;                   // names the group, rule, rewrite or filter
};

inline Event event_for(const Message& message, TrackingStep step, std::string queue, Time now) {
    return {now,
            step.kind,
            message.id,
            message.message_id,
            message.sender.text(),
            message.subject,
            message.client_ip,
            std::move(step.recipients),
            std::move(queue),
            std::move(step.detail),
            message.received,
            step.kind == EventKind::receive ? message.tls : "",
            message.listener,
            message.user,
            message.size(),
            message.source,
            message.trusted,
            !message.transit.empty()};
}

inline std::vector<std::string> address_texts(std::span<const Recipient> recipients) {
    std::vector<std::string> texts;
    texts.reserve(recipients.size());
    for (const auto& recipient : recipients) texts.push_back(recipient.address.text());
    return texts;
}

}  // namespace waypost
