// The conditions of a [[rule]] as values that can be combined, so that Postfix's nested lists become flat rules.
#pragma once

#include <boost/json/object.hpp>

#include <map>

#include "migration/networks.hpp"

namespace waypost::migration::postfix {

// By key, such as "sender" or "not_client". All must hold. Only `client` and `not_client` have networks.
using Conditions = std::map<std::string, std::vector<std::string>>;

// Whether every name or address that the pattern `inner` matches is also matched by `outer`.
bool covers(std::string_view outer, std::string_view inner);

struct Conjunction {
    std::optional<Conditions> conditions;  // unset if they contradict each other
    bool is_exact = true;                  // false if one rule cannot express both
};
Conjunction both(Conditions first, const Conditions& second);

// The cases in which `conditions` do not hold. They exclude each other.
std::vector<Conditions> negation_of(const Conditions& conditions);

}  // namespace waypost::migration::postfix
