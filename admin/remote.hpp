// Forwards admin requests to another server of the organisation, as X-COMMAND. The first chunk of a response is its
// HTTP status, and the remaining chunks are its body.
#pragma once

#include "admin/call.hpp"

namespace waypost::admin {

inline constexpr std::string_view nothing_known = "nothing is known";  // how the 404 of `why` begins

// Returns the server that the request names, or null for this one. Throws ApiError for an unknown name.
const routing::ServerEntry* other_server(const ApiCall& call);

void forward(const ApiCall& call, const routing::ServerEntry& server, const HttpRequest& request,
             HttpResponse& response);

// Sends a GET, which that server answers alone. An error response from the remote API is returned as a value.
using Query = std::map<std::string, std::string>;
Result<json::value> get_remote(const ApiCall& call, const std::string& server, const std::string& path, Query query);

// Repeats this call's search on all other servers at once, unless it names a server. One that knows nothing has no
// rows.
std::map<std::string, Result<std::vector<Row>>> search_other_servers(const ApiCall& call, const std::string& path);

// The server that a message was passed to, and its id there, as named in a tracking event or a finding.
struct NextServer {
    std::string id, server;
};
std::optional<NextServer> next_server_in(const ApiCall& call, std::string_view text);
Result<std::vector<Row>> rows_from(const ApiCall& call, const NextServer& onward, const std::string& path,
                                   const std::string& argument);

// The receiving side of X-COMMAND.
using Write = std::function<bool(std::string_view)>;
using Handle = std::function<void(HttpRequest&, const std::string& user, std::optional<Role>, HttpResponse&)>;
void serve_remote_command(const std::string& peer, std::string_view payload, const Write& write, const Handle& handle);

}  // namespace waypost::admin
