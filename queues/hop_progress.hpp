// What the attempts at one next hop have achieved since it last took mail. Health is judged by this.
//
// A reply about one recipient or one sender does not count against the next hop. Nor does another deferral of a message
// that other mail has passed.
#pragma once

#include <map>

#include "lib/model/message.hpp"

namespace waypost::queues {

// Consecutive attempts in which the next hop replied but accepted no recipient.
struct RefusalStreak {
    std::size_t count = 0;
    Time first, last;
    Outcome outcome;
    bool bounced = false;           // the last one did
    std::string sender, recipient;  // of the last one; a report does not change `sender`
    bool has_several_senders = false;
};

// A stall with a reply. It is stored, since deferred mail may not be tried again for an hour after a restart.
struct StoredStall {
    Time since;
    std::string reply;
};

struct HopProgress {
    static constexpr std::size_t min_run = 3, max_senders = 100;

    struct Attempt {
        const Message& message;
        Time began;
        bool is_first = false, was_deferred = false;  // of this message
        bool is_taken = false, leaves_mail = false;
        const RecipientVerdict* refusal = nullptr;
        std::string refused_recipient;
    };
    void record(const Attempt& attempt, Time now);
    void record_sender(const Attempt& attempt, Time now);  // call it first; not for delivery by MX

    static HopProgress from(const StoredStall& stall);

    struct SenderRefusals : RefusalStreak {
        bool is_refused_alone = false;  // the reply says so, or other senders' mail was taken in between
    };
    bool refuses_alone(const std::string& sender) const;

    Time last_taken;
    Time stalled_since = never;  // the start of the first attempt since then that left mail waiting
    RefusalStreak refusals;
    std::map<std::string, SenderRefusals> senders;  // each until a message of its own is taken
};

}  // namespace waypost::queues
