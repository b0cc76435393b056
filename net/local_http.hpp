// HTTP over a Unix socket, for the admin API. Each request has a connection and a thread of its own, so a handler
// may block, and may stream its answer for as long as the client listens.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/file.hpp"
#include "base/result.hpp"

namespace waypost::net {

struct HttpRequest {
    std::string method, path;
    std::multimap<std::string, std::string> query;  // decoded
    std::string body;                               // JSON
};

struct Peer {
    uid_t user = 0;
    pid_t process = 0;
};

class HttpResponse {
public:
    virtual ~HttpResponse() = default;
    virtual void begin(unsigned status) = 0;
    virtual bool write(std::string_view json) = 0;  // false once the client has gone
    virtual bool abandoned() = 0;
};

class LocalHttpServer {
public:
    using Handler = std::function<void(const HttpRequest&, const Peer&, HttpResponse&)>;

    // Replaces a stale socket. Only its owner can open the new one, until it is shared. Throws std::system_error.
    LocalHttpServer(const Path& socket, Handler handler);
    ~LocalHttpServer();  // hangs up on all clients, and waits for their handlers

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

enum class HttpFailure { nobody_listens, not_permitted, broken };

// Gives the status, after `on_body` has had each piece of the body as it came.
Result<unsigned, HttpFailure> call_local_http(const Path& socket, const HttpRequest& request,
                                              const std::function<void(unsigned status, std::string_view)>& on_body);

}  // namespace waypost::net
