// Sends a command to the admin API: over the socket if the server is running, and otherwise to the same handlers in
// this process, where only reading and changes of entries succeed. An API error throws CommandError.
#pragma once

#include "cli/commands.hpp"

namespace waypost::cli {

using RowHandler = std::function<void(const json::object&)>;

struct ApiRequest {
    std::string method, path;  // the path is relative to /api/v1/
    bool in_process = false;   // run the handler in this process even if the server is running
};

// For a response that is an array: calls `each` as the elements arrive.
void stream(const Invocation& call, const ApiRequest& request, const RowHandler& each);
json::array fetch_all(const Invocation& call, const ApiRequest& request);

json::object fetch(const Invocation& call, const ApiRequest& request);
std::optional<json::object> fetch_if_running(const Invocation& call, const ApiRequest& request);

// Adds a saved message, or standard input for -, as the argument `message`.
void attach_message(Invocation& call, const std::string& file);

// Returns the result. If standard error is a terminal, shows each progress report there, formatted by `describe`.
json::object fetch_with_progress(Invocation& call, const ApiRequest& request,
                                 const std::function<std::string(const json::object&)>& describe);

}  // namespace waypost::cli
