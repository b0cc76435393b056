// A blocking HTTPS client (libcurl) that reuses connections, verifies certificates and follows no redirect. The
// environment's `https_proxy` applies unless stated otherwise. Not thread-safe.
#pragma once

#include <functional>
#include <stop_token>

#include "lib/base/result.hpp"
#include "lib/base/text.hpp"
#include "lib/net/tls.hpp"

namespace waypost {

struct WebRequest {
    std::string method = "POST", url;
    std::vector<std::string> headers;
    std::uint64_t size = 0;
    std::function<std::string_view()> body;  // returns the next piece; its exceptions propagate
    std::stop_token cancelled;
};

struct WebResponse {
    long status = 0;
    std::string body, content_type, retry_after;
};

class WebClient {
public:
    struct Settings {
        Path ca_file;      // the system's authorities, if empty
        net::KeyPair own;  // the client certificate, if any
        Duration timeout = 30s;
        std::size_t longest_answer = 1_MB;
        bool nearby = false;  // allows plain HTTP, and bypasses the proxy
    };

    explicit WebClient(Settings settings);

    Result<WebResponse> send(const WebRequest& request);
    Result<WebResponse> post(const std::string& url, const std::string& body,
                             const std::vector<std::string>& headers = {});

    // Connects only to `addresses`, and so bypasses the proxy.
    Result<WebResponse> get(const std::string& host, const std::vector<Ip>& addresses, std::string_view path);

private:
    Result<WebResponse> perform(const std::string& url);

    Settings settings_;
    std::shared_ptr<void> handle_;
};

}  // namespace waypost
