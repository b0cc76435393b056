// Looks for anything that would stop mail or let strangers relay. It sends no mail.
#pragma once

#include "admin/call.hpp"
#include "admin/doctor/dns_records.hpp"

namespace waypost::admin {

BOOST_DEFINE_ENUM_CLASS(CheckResult, ok, warning, failed)

struct DoctorFinding {
    CheckResult verdict;
    std::string check, detail;

    json::object to_json() const { return {{"check", check}, {"verdict", name_of(verdict)}, {"detail", detail}}; }
};

struct DomainReport {
    std::vector<DoctorFinding> findings;
    std::vector<DnsRecord> records;                          // to publish
    std::vector<std::pair<std::string, std::string>> pages;  // to serve: a URL and its text
};

// Blocks. The configuration must have all of its keys. Without `domains`, checks those that the configuration
// publishes.
DomainReport diagnose(const ApiCall& call, const std::vector<std::string>& domains,
                      const std::function<void(const DoctorFinding&)>& on_finding);

}  // namespace waypost::admin
