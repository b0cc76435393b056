// Postfix's policy delegation protocol, as postgrey, postfwd and policyd-spf speak it (SMTPD_POLICY_README).
#pragma once

#include <span>
#include <string_view>

#include "lib/mail/status.hpp"

namespace waypost::categorizer {

struct PolicyAnswer {
    enum class Kind { go_on, accept, refuse, defer_if_permitted, defer_if_refused, prepend, hold, discard };

    Kind kind = Kind::go_on;
    Status status;     // for a refusal or a deferral
    std::string text;  // the header to prepend, the reason for a hold, or the error of a service that has failed

    static PolicyAnswer parse(std::string_view reply);  // up to its empty line
    static PolicyAnswer failure(std::string error);
};

using PolicyAttribute = std::pair<std::string_view, std::string>;
std::string policy_request(std::span<const PolicyAttribute> attributes);

// Reads "450 4.7.1 Text", where either code may be missing. The text is made safe for an SMTP reply.
Status reply_with_codes(std::string_view written, Status usual);

}  // namespace waypost::categorizer
