// Graph has no envelope: it sends to To, Cc and Bcc, and from the mailbox in From. So the headers must say what the
// envelope says.
#pragma once

#include <span>

#include "lib/model/message.hpp"

namespace waypost::delivery {

inline constexpr std::string_view graph_mark_header = "X-Waypost-Attempt";

Address author_of(const Message& message);  // null unless From has just one address

// Each of `recipients` is in exactly one of To, Cc and Bcc, and nobody else is. `mark` identifies the attempt.
Message addressed_for_graph(Message message, std::span<const Address> recipients, const Address& mailbox,
                            std::string_view mark);

}  // namespace waypost::delivery
