// The console's HTTP port: static pages for anyone, and the admin API and metrics for callers with a token or a
// session.
//
// The token is sent in a header that a script must set, never in a cookie, which prevents cross-site request forgery.
#pragma once

#include "admin/console/sessions.hpp"
#include "lib/http/server.hpp"

namespace waypost::admin {

class Console {
public:
    // Throws std::system_error. Requests get 503 once the configuration no longer has this address.
    Console(const HostPort& address, const Snapshot<config::Config>& config, admin::Api& api);

private:
    std::optional<net::TlsContext> tls() const;
    bool admits(const HttpRequest& request, HttpResponse& response);
    std::optional<Api::Caller> authenticate(const HttpRequest& request, HttpResponse& response);
    Api::Caller caller_of(const HttpRequest& request);  // throws ApiError
    void answer(HttpRequest& request, HttpResponse& response);
    json::object serve_session(const HttpRequest& request);

    const HostPort address_;
    const Snapshot<config::Config>& config_;
    admin::Api& api_;
    ConsoleSessions sessions_;
    HttpServer server_;
};

}  // namespace waypost::admin
