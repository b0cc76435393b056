// The conditions on a connected client: its flaws, its name in DNS, and the lists that have it.
#pragma once

#include "categorizer/conditions.hpp"

namespace waypost::categorizer {

// Each needs `facts.session`, and records what it has found in `facts.evidence`.
Truth has_any_flaw(Facts& facts, const std::vector<Flaw>& flaws);
Truth has_client_name(Facts& facts, const NameSet& names);
Truth is_listed(Facts& facts, const std::vector<WeightedList>& lists, int score);  // a list that fails has nobody

std::string_view greeted_name(const SessionFacts& session);  // without a final dot

}  // namespace waypost::categorizer
