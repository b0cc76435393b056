// Explains why this server refused mail, and names the setting that did it.
#pragma once

#include "admin/explanations.hpp"

namespace waypost::admin {

Explanation explain_refusal(const ApiCall& call, QueueOverview& overview, const Row& event);  // a REJECT event

// For an address in one of the server's domains that it does not know.
std::string advice_on_unknown(const ApiCall& call, std::string_view recipient);

}  // namespace waypost::admin
