// Tells the person who sent a message what went wrong, and who can put it right.
#pragma once

#include "lib/mail/dsn.hpp"

namespace waypost {

struct FailureExplanation {
    std::string_view problem, advice;
};

FailureExplanation explain_failure(const DsnRecipient& recipient);
std::string_view explain_delay(const DsnRecipient& recipient);

}  // namespace waypost
