// What to do about the errors of Entra ID and Microsoft Graph.
#pragma once

#include <string_view>

namespace waypost::graph {

std::string_view advice_on(std::string_view error);  // empty if it names no known error

}  // namespace waypost::graph
