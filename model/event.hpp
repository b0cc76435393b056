#pragma once

#include <string>
#include <vector>

#include "model/message.hpp"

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
};
constexpr auto names_of(EventKind) {
    return words("RECEIVE", "RESOLVE", "EXPAND", "REDIRECT", "TRANSFER", "DEFER", "SEND", "DELIVER", "FAIL", "DSN",
                 "RESUBMIT", "SUSPEND", "RESUME", "REMOVE", "POISONMESSAGE", "REJECT");
}

// One step in a message's story. A refusal has no id.
struct Event {
    Time time;
    EventKind kind = EventKind::receive;
    std::string id, message_id, from, subject, client_ip;
    std::vector<std::string> recipients;
    std::string queue, detail;
};

}  // namespace waypost
