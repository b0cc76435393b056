// An HTTP request and its response, as passed to a handler.
#pragma once

#include <fcntl.h>

#include <map>

#include "lib/base/file.hpp"
#include "lib/base/ip.hpp"

namespace waypost {

struct HttpRequest {
    std::string method, path;
    std::map<std::string, std::string> query;    // decoded
    std::string body;                            // JSON
    std::map<std::string, std::string> headers;  // keyed by lower-case name
    Ip client;                                   // over TCP

    std::string_view header(const std::string& name) const {
        const auto found = headers.find(name);
        return found == headers.end() ? std::string_view() : found->second;
    }
};

// The process at the other end of a Unix socket.
struct UnixPeer {
    uid_t user = 0;
    pid_t process = 0;
};

// A short path to a socket, through /proc/self/fd, since an address holds only 107 bytes. Throws std::system_error.
struct SocketPath {
    explicit SocketPath(const Path& socket)
        : folder(socket.parent_path(), O_PATH | O_DIRECTORY),
          path(Path("/proc/self/fd") / std::to_string(folder.descriptor()) / socket.filename()) {}

    File folder;
    Path path;
};

class HttpResponse {
public:
    virtual ~HttpResponse() = default;
    virtual void begin(unsigned status) = 0;
    virtual bool write(std::string_view bytes) = 0;  // returns false once the client has disconnected
    virtual bool abandoned() = 0;

    // Set these before begin().
    std::string_view content_type = "application/json";
    std::string headers;  // whole lines
};

}  // namespace waypost
