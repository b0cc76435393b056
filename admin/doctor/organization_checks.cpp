// The part of `doctor` that checks the other servers and etcd.
#include "admin/doctor/checks.hpp"
#include "cluster/common_settings.hpp"
#include "delivery/peer_client.hpp"
#include "monitor/problem.hpp"

namespace waypost::admin {
namespace {

DoctorFinding check_member(const config::Config& config, const std::string& name) {
    const auto& settings = config.organization;
    const auto answer = delivery::call_peer(config.delivery, *settings.topology.transport_to(name, {name}),
                                            {smtp::PeerVerb::link_state, "{}"});
    if (!answer) return {failed, "member", fmt::format("{} gives no answer: {}", name, answer.error().text)};
    const auto reply = JsonFields::parse(*answer);
    const auto* others = JsonFields(reply).value("settings").if_object();
    if (others == nullptr) return {ok, "member", name + " answers"};
    const auto names = cluster::differences_between(settings.common, *others);
    if (names.empty()) return {ok, "member", name + " answers, and has the same common settings"};
    return {warning, "member", fmt::format("these settings differ from those of {}: {}", name, fmt::join(names, ", "))};
}

void check_etcd(const cluster::EtcdSettings& settings, std::vector<DoctorFinding>& findings) {
    constexpr std::size_t min_members = 3;
    std::vector<std::string> errors;
    for (const auto& endpoint : settings.endpoints) {
        auto one = settings;
        one.endpoints = {endpoint};
        if (const auto members = cluster::Etcd(one).call("cluster/member/list", json::object()); !members) {
            errors.push_back(members.error().text);
        } else if (const auto count = JsonFields(*members).list("members").size();
                   count < min_members && std::ranges::count(findings, "etcd", &DoctorFinding::check) == 0) {
            findings.push_back(
                {warning, "etcd",
                 fmt::format("it has {}; with fewer than three, the loss of one machine stops every takeover",
                             pluralize(count, "member"))});
        }
    }
    if (errors.empty()) return findings.push_back({ok, "etcd", "each endpoint answers"});
    findings.push_back({2 * errors.size() >= settings.endpoints.size() ? failed : warning, "etcd",
                        fmt::to_string(fmt::join(errors, "; "))});
}

void add_problems(const json::object& status, monitor::AlertKind kind, std::string all_clear,
                  std::vector<DoctorFinding>& findings) {
    const auto before = findings.size();
    for (const auto& problem : JsonFields(status).list("problems"))
        if (monitor::alert_kind_of(JsonFields(problem).text("cause")) == kind)
            findings.push_back({problem.at("critical") == true ? failed : warning, std::string(name_of(kind)),
                                JsonFields(problem).text("explanation")});
    if (findings.size() == before && !all_clear.empty())
        findings.push_back({ok, std::string(name_of(kind)), std::move(all_clear)});
}

}  // namespace

std::vector<DoctorFinding> check_organization(const config::Config& config, const std::optional<json::object>& status) {
    using monitor::AlertKind;
    const auto& settings = config.organization;
    const auto other_members = settings.other_members();
    std::set neighbours(other_members.begin(), other_members.end());
    for (const auto& [name, link] : settings.topology.links) neighbours.insert(link->peers.begin(), link->peers.end());

    std::vector<DoctorFinding> findings;
    findings.reserve(neighbours.size());
    for (const auto& name : neighbours) findings.push_back(check_member(config, name));
    if (settings.has_etcd()) check_etcd(settings.etcd, findings);
    if (!other_members.empty() && !settings.shadow.enabled)
        findings.push_back(
            {warning, "copies", "shadow copies are off, so queued mail would be lost with this server's disk"});
    if (!status) return findings;
    add_problems(*status, AlertKind::group, "", findings);
    add_problems(*status, AlertKind::etcd, "", findings);
    add_problems(*status, AlertKind::copies, settings.shadow.enabled ? "all queued mail has one" : "", findings);
    add_problems(*status, AlertKind::replica, config.folder_store ? "the public folders are in step" : "", findings);
    return findings;
}

}  // namespace waypost::admin
