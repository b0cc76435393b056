// The problems that are about other servers: members, etcd, links and shadow copies.
#include "admin/health/checks.hpp"
#include "cluster/common_settings.hpp"
#include "cluster/own_copies.hpp"

namespace waypost::admin {
namespace {

class ClusterCheck {
public:
    explicit ClusterCheck(HealthCheck& check)
        : check_(check),
          call_(check.call),
          overview_(check.overview),
          settings_(call_.config().organization),
          state_(call_.server().cluster_state()) {}

    void run() {
        if (!state_.etcd_error.empty())
            add(false, "etcd_failed", "etcd cannot be used, so mail is routed by the last table: " + state_.etcd_error);
        for (const auto& what : overview_.snapshot().awaited)
            add(false, "starting", fmt::format("Mail is accepted, but waits for {}.", what));
        check_own_copies();
        check_held_copies();
        check_groups();
        check_settings();
        if (const auto* own = state_.table.find(settings_.topology.group)) check_own_group(*own);
    }

private:
    void check_own_copies() {
        if (!settings_.shadow.enabled) return;
        if (const auto outage = call_.server().outages().of(std::string(cluster::shadow_copies))) {
            const bool refuses = settings_.shadow.on_failure == cluster::WithoutCopy::refuse;
            add(refuses, "shadow_failed",
                fmt::format("No shadow copy can be made, so mail is {}: {}.",
                            refuses ? "refused" : "accepted without one", outage->error));
        }
        if (state_.without_copy > 0)
            add(false, "mail_without_copy",
                fmt::format("{} {} no shadow copy, and would be lost with this server's disk.",
                            pluralize(state_.without_copy, "queued message"),
                            state_.without_copy == 1 ? "has" : "have"),
                "Copies are made as soon as another member takes them. `waypost topology` shows each member.");
    }

    void check_held_copies() {
        for (const auto& [owner, queue] : overview_.copy_queues()) {
            if (const auto found = state_.owner_answers.find(owner);
                found == state_.owner_answers.end() || found->second)
                continue;
            const bool has_etcd = state_.etcd_error.empty();
            add(!has_etcd, "owner_silent",
                fmt::format("{} does not answer, and this server holds copies of {} of it. {}", owner,
                            pluralize(queue->totals.count, "message"),
                            has_etcd ? "It takes them over once that server's lease has been gone for " +
                                           rough_duration(settings_.shadow.takeover_after) + '.'
                                     : "Without etcd it does not take them over by itself."),
                fmt::format("If that server is gone, `waypost takeover {}` delivers them now.", owner));
        }
    }

    void check_groups() {
        const auto& routes = call_.settings().categorizer;
        const bool mail_waits = overview_.queue(std::string(unreachable_queue)).totals.count > 0;
        if (routes.table.paths)
            for (const auto& group : routes.table.paths->groups_without_record())
                add(mail_waits, "group_unheard",
                    fmt::format("This server has not heard from group {}. Mail for a domain that no connector names in "
                                "full may be that group's, and waits in Unreachable.",
                                group),
                    fmt::format("It moves once {}. To send it by the connectors that are known, run `waypost topology "
                                "ignore {}`.",
                                group == settings_.topology.group ? "etcd or another member answers"
                                                                  : "a link to that group works",
                                shell_word(group)));
        for (const auto* group : state_.table.live())
            for (const auto& advert : group->adverts)
                if (const auto address = advert.leads_to_folders() ? Address::parse(advert.name) : std::nullopt;
                    address && routes.directory->find_exactly(*address) != nullptr)
                    add(true, "address_clash",
                        fmt::format("{} is a mailbox or group here, but a public folder's address on {}.", advert.name,
                                    advert.server),
                        "Mail for it goes to either. Give one of them another address.");
    }

    void check_settings() {
        for (const auto& member : settings_.other_members()) {
            const auto contact = state_.contacts.find(member);
            if (contact == state_.contacts.end() || !contact->second.settings) continue;
            if (const auto names = cluster::differences_between(settings_.common, *contact->second.settings);
                !names.empty())
                add(false, "settings_differ",
                    fmt::format("These settings differ from those of {}: {}.", member, fmt::join(names, ", ")),
                    fmt::format("`waypost config show --server {}` has its own. Keep what is common in one included "
                                "file, and run `waypost config reload --all-servers`.",
                                member));
        }
    }

    void check_own_group(const routing::GroupRecord& own) {
        const auto topology = state_.with_retired(settings_.topology);
        for (const auto& member : own.members) {
            if (!topology.is_alone() && topology.is_unlisted_member(member.name)) {
                add(false, "member_unlisted",
                    member.name + " is a member of the group, but no [[server]] here, so mail that needs it waits.",
                    fmt::format("Add it and run `waypost config reload`. If it has been retired, run `waypost topology "
                                "ignore {}`.",
                                shell_word(member.name)));
            } else if (!member.connected) {
                add(false, "member_absent", member.name + " is not connected to its group.");
            }
        }
        for (const auto& advert : own.adverts) {
            const auto* link = state_.link_monitor.find(advert.name);
            if (advert.up || advert.server != topology.server || link == nullptr) continue;
            add(false, "connector_down",
                fmt::format(
                    "Connector {} counts as down, so its mail takes another route where there is one: {}.", advert.name,
                    link->up() ? "it answers again, and is used once `state_change_delay` has passed" : link->error));
            check_.health.problems.back().queue = advert.name;
        }
    }

    void add(bool critical, std::string_view cause, std::string text,
             std::string advice = "`waypost topology` shows each member and connector.") {
        check_.add(critical_if(critical, alerting_if(cause != "starting")), cause,
                   {std::move(text), std::move(advice)});
    }

    HealthCheck& check_;
    const ApiCall& call_;
    QueueOverview& overview_;
    const cluster::Settings& settings_;
    const cluster::ClusterState state_;
};

}  // namespace

void check_cluster(HealthCheck& check) {
    ClusterCheck(check).run();
}

}  // namespace waypost::admin
