// Examines the server, for `status`, the console, alerts, metrics and probes.
//
// A problem is critical if mail is stuck or refused until someone acts, or if a configured next hop takes no mail. One
// remote domain that does not answer is normal on the Internet, and only a warning. So is one refused sender.
#pragma once

#include "admin/overview.hpp"
#include "monitor/health_snapshot.hpp"

namespace waypost::admin {

monitor::HealthSnapshot health_of(const ApiCall& call, QueueOverview& overview);
monitor::HealthSnapshot health_of(ServerControl& control);

// Empty while the server accepts mail. It reads no file, so that a probe stays cheap.
std::string refusal_of_all_mail(ServerControl& control, std::string_view storage_error);

}  // namespace waypost::admin
