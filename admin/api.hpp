// The admin API (docs/openapi.yaml): dispatches a request, checks the caller's role, audits the action, and turns
// exceptions into error responses. A failure to write the audit log never fails the request.
#pragma once

#include "admin/audit_log.hpp"
#include "admin/call.hpp"

namespace waypost::admin {

std::string login_of(const UnixPeer& peer);  // the user name for the audit log

class Api {
public:
    explicit Api(ServerControl& control);
    explicit Api(std::shared_ptr<const config::Config> offline_config);  // only reading, and changes of entries, work

    // Thread-safe.
    void handle(std::optional<Role> role, HttpRequest& request, const UnixPeer& peer, HttpResponse& response);

    struct Caller {
        std::string user;
        std::optional<Role> role;  // unset for a caller without a token, who has full access
    };
    void handle_for(HttpRequest& request, const Caller& caller, HttpResponse& response);

    void audit(std::string_view user, std::string_view action, std::string_view detail, std::string_view outcome);
    void reload_on_signal();
    void clean_audit_log();

private:
    std::shared_ptr<const config::Config> config() const { return control_ != nullptr ? control_->config() : offline_; }

    ServerControl* control_ = nullptr;
    std::shared_ptr<const config::Config> offline_;
    AuditLog audit_;
};

}  // namespace waypost::admin
