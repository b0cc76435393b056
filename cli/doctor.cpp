// `waypost doctor`. It checks the file on disk in this process, so that it works before the server's first start.
#include "admin/doctor/doctor.hpp"

#include <unistd.h>

#include "cli/actions.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

using admin::CheckResult;

// Drops root, so that the checks run with the server's file permissions.
admin::DoctorFinding become_service_user(const Path& config_file) {
    const auto user = server::service_user(config::ServerHome::of(config_file));
    if (user && ::geteuid() == 0) server::become(*user);
    if (::geteuid() == 0)
        return {CheckResult::warning, "permissions", "the server would run as root; `run_as` names a user"};
    if (user && user->id != ::geteuid())
        return {CheckResult::warning, "permissions",
                fmt::format("the server runs as {}; to check as that user, run this as root", user->name)};
    return {CheckResult::ok, "permissions", "the server runs as " + user_name(::geteuid())};
}

void print_finding(const admin::DoctorFinding& finding) {
    constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
    print_paragraph(fmt::format("{:<9}{:<15}", name_of(finding.verdict), finding.check), finding.detail,
                    colours.at(static_cast<std::size_t>(finding.verdict)));
    std::fflush(stdout);
}

}  // namespace

int doctor(Invocation& call) {
    std::vector<std::string> domains;
    std::ranges::transform(JsonFields(call.arguments).texts("domains"), std::back_inserter(domains), domain_argument);
    json::array findings;
    int code = 0;
    const auto add = [&](const admin::DoctorFinding& finding) {
        findings.push_back(finding.to_json());
        if (finding.verdict == CheckResult::failed) code = 1;
        if (!call.as_json) print_finding(finding);
    };
    admin::DomainReport report;
    try {
        add(become_service_user(call.config_file));
        admin::BufferedResponse unused;
        const auto config =
            std::make_shared<const config::Config>(config::load_config(call.config_file, config::KeyLoading::all));
        report = admin::diagnose(admin::ApiCall(config, nullptr, "", {}, unused), domains, add);
    } catch (const config::ConfigError& mistake) {
        add({CheckResult::failed, "configuration", printable(mistake.what())});
    }
    if (call.as_json) {
        json::array records, pages;
        for (const auto& each : report.records) records.push_back(each.to_json());
        for (const auto& [url, text] : report.pages) pages.push_back({{"url", url}, {"text", text}});
        return answer_in_json({{"healthy", code == 0}, {"findings", findings}, {"records", records}, {"pages", pages}},
                              code);
    }
    if (!report.records.empty()) fmt::print("\nRecords to publish:\n\n");
    for (const auto& each : report.records) fmt::print("{}\n", each.zone_line());
    for (const auto& [url, text] : report.pages) fmt::print("\nTo serve as text/plain at {}:\n\n{}", url, text);
    return code;
}

}  // namespace waypost::cli
