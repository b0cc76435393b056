// Reads message and queue ids from the command line, or from the previous command in a pipe.
#pragma once

#include <map>

#include "cli/commands.hpp"

namespace waypost::cli {

struct GivenIds {
    // A message can be in several queues. If the listing names the queue, the command is limited to that queue;
    // otherwise the key is empty.
    std::map<std::string, std::vector<std::string>> by_queue;
    std::vector<std::string> parts;  // "ID FIRST-RECIPIENT" of finished mail, which may have several rows in one queue
    bool piped = false;
    bool of_queues = false;  // known to come from `queue list`

    std::vector<std::string> all() const;
};

// Parses plain ids, or the output of a list command. Throws UsageError.
GivenIds parse_ids(std::string_view listing);

// Reads standard input only if it is a pipe that starts like a Waypost listing. Other input is left unread, because
// under ssh, cron or a `while read` loop it is not meant for this command.
std::optional<GivenIds> listing_in_pipe(Duration timeout);

// Consumes the argument `ids`. Reads all of standard input if that is "-", or if no id, filter or queue is given.
// With a filter or a queue, a listing in the pipe narrows the selection further.
std::optional<GivenIds> take_ids(Invocation& call);

}  // namespace waypost::cli
