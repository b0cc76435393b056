// Matches SMTP replies against patterns, such as those of `defer_on` and the presets.
#pragma once

#include <vector>

#include "lib/mail/status.hpp"

namespace waypost {

// A code ("550"), a status ("5.7.64"), a range ("5.7.606-649"), or a code with a status or range, is compared with the
// reply's codes. Any other pattern is a case-insensitive substring of the reply.
bool is_listed(const Status& reply, const std::vector<std::string>& patterns);

}  // namespace waypost
