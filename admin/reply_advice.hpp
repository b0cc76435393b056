// What an operator can do about the replies of next hops that Waypost recognises.
#pragma once

#include "admin/call.hpp"

namespace waypost::admin {

// `error` quotes a reply from the next hop of `queue`. Returns whole sentences, or `otherwise` for an unknown reply.
std::string advice_on(const ApiCall& call, std::string_view queue, std::string_view error, std::string_view otherwise);

}  // namespace waypost::admin
