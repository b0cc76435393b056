// The checks of `waypost doctor` on DNS records, relaying and other servers. They may block, and send no mail.
#pragma once

#include "admin/doctor/doctor.hpp"

namespace waypost::admin {

using enum CheckResult;

// The DKIM and SRS domains, plus the accepted domains if a listener verifies senders.
std::vector<std::string> public_domains(const config::Config& config);

// Compare what DNS publishes with the configuration.
DomainReport check_host_name(const config::Config& config);
DomainReport check_domain(const config::Config& config, const std::string& domain);

// Runs the listener's real relay decision, for a stranger and for the widest networks that it trusts.
std::vector<DoctorFinding> check_relaying(const config::Config& config, const receive::ListenerConfig& listener);

// Queries the other servers and etcd. Only the running server's `status` has the state of copies and replicas.
std::vector<DoctorFinding> check_organization(const config::Config& config, const std::optional<json::object>& status);

}  // namespace waypost::admin
