// The monthly report by mail: a summary as text, and each table whole as CSV.
#include <ranges>

#include "admin/handlers.hpp"
#include "admin/reports.hpp"
#include "monitor/targets.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t most_in_summary = 10;

std::string summary_of_month(const storage::TotalsByName& days) {
    storage::Totals all;
    for (const auto& [day, totals] : days) all += totals;
    return fmt::format("Messages: {}\nRecipients: {}\nSize: {}\nRefusals: {}\nFailed recipients: {}\nMean delay: {}\n",
                       all.messages, all.recipients, rough_size(static_cast<std::uint64_t>(all.size)), all.refusals,
                       all.failures,
                       rough_duration(Duration(all.delay_sum / std::max<std::int64_t>(all.deliveries, 1))));
}

std::string devices_to_look_at(const ApiCall& call) {
    std::string text;
    for (const auto& [only, title] : {std::pair{"unseen", "Devices that have never sent"},
                                      {"silent", "Devices that have gone silent"},
                                      {"without_tls", "Devices that still send without TLS"}}) {
        const auto devices = call.ask(list_devices, {{"only", {.text = only}}}).as_array();
        text += fmt::format("\n{}: {}\n", title, devices.size());
        for (const auto& each : devices | std::views::take(5 * most_in_summary))
            text += "  " + JsonFields(each).text("name") + '\n';
        if (devices.size() > 5 * most_in_summary) text += "  and more; devices.csv has them all\n";
    }
    return text;
}

}  // namespace

void mail_monthly_report(ServerControl& server, Time now) {
    const auto config = server.config();
    const auto today = storage::local_day(now), this_month = storage::first_of_month(today);
    const storage::Period period{storage::first_of_month(today, -1), this_month - std::chrono::days(1)};
    if (config->reports.mail.empty() || server.totals().is_mailed(period.first)) return;
    BufferedResponse unused;
    const ApiCall call(config, &server, "monthly report", {}, unused);
    const auto days = gather_report(call, storage::ReportBy::day, period);
    // A server that is down gets two days to come back. A new installation has nothing to report.
    if (!days.gaps.empty() && today < this_month + std::chrono::days(2)) return;
    if (days.rows.empty() &&
        gather_report(call, storage::ReportBy::day, {storage::oldest_reported(today), period.last}).rows.empty())
        return;

    const auto month = rfc3339(period.first).substr(0, 7);
    receive::TextMessage mail{config->reports.from, config->reports.mail,
                              fmt::format("[{}] Mail report for {}", config->hostname, month),
                              summary_of_month(days.rows), "Auto-Submitted: auto-generated\r\n"};
    for (const auto& gap : days.gaps) mail.text += fmt::format("\nThese figures are incomplete, since {}.\n", gap);
    for (const auto by : names_of(storage::ReportBy{})) {
        const auto rows = gather_report(call, *named<storage::ReportBy>(by), period).to_rows();
        mail.csv_files[fmt::format("{}-by-{}.csv", month, by)] = std::string(byte_order_mark) + report_csv(rows, by);
        if (by != "client") continue;
        mail.text += "\nThe busiest clients, with their messages:\n";
        for (const auto& row : rows | std::views::take(most_in_summary))
            mail.text += fmt::format("  {}: {}\n", text_of(row, by), text_of(row, "message_count"));
    }
    mail.csv_files["devices.csv"] = std::string(byte_order_mark) + devices_csv(call.ask(list_devices).as_array());
    if (days.gaps.empty()) mail.text += devices_to_look_at(call);
    value_or_throw(monitor::send_own_mail(config->monitor, server.submitter(), mail, Priority::normal), 500,
                   "the monthly report was not sent: ");
    server.totals().set_mailed(period.first);
}

}  // namespace waypost::admin
