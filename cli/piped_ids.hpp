// Ids from the command line, or from the command before in a pipe.
#pragma once

#include <map>

#include "cli/commands.hpp"

namespace waypost::cli {

// A message can be in several queues. Where a list says which one it means, a command is limited to that one.
// The key is empty where it does not.
using IdsByQueue = std::map<std::string, std::vector<std::string>>;

// From plain ids, or from the table or JSON of a list.
IdsByQueue parse_ids(std::string_view listing);

// Takes the argument `ids`. Standard input is read if that is "-", or if nothing else says what the command is for.
struct GivenIds {
    IdsByQueue by_queue;
    bool piped = false;
};
std::optional<GivenIds> take_ids(Invocation& call);

}  // namespace waypost::cli
