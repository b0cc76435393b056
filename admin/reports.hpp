// Sums the daily totals of all servers of the organisation, for `waypost report` and the monthly mail.
#pragma once

#include "admin/call.hpp"
#include "storage/tracking/totals.hpp"

namespace waypost::admin {

struct Report {
    storage::ReportBy by;
    storage::TotalsByName rows;
    std::vector<std::string> gaps;  // the servers that could not be asked, and why

    void require_complete() const;                                 // throws ApiError
    std::vector<Row> to_rows(std::size_t limit = SIZE_MAX) const;  // the busiest first, or days in their order
};

storage::DailyTotals::Naming naming_of(const config::Config& config);  // which must outlive the result

// With the argument `server`, it covers that server alone.
Report gather_report(const ApiCall& call, storage::ReportBy by, storage::Period period);

std::string report_csv(std::span<const Row> rows, std::string_view by);
std::string devices_csv(const json::array& devices);

// Sends last month's report if [reports] asks for it and it has not been sent.
void mail_monthly_report(ServerControl& server, Time now);

}  // namespace waypost::admin
