// The problems of the server as a whole, and of the services that it uses.
#include "admin/health/checks.hpp"
#include "categorizer/remote_directory.hpp"
#include "lib/net/descriptors.hpp"
#include "monitor/outbox.hpp"
#include "public_folders/service.hpp"
#include "storage/queue/body_files.hpp"
#include "storage/repair/check.hpp"
#include "submission/repair.hpp"

namespace waypost::admin {
namespace {

void check_intake(HealthCheck& check) {
    const ApiCall& call = check.call;
    ServerControl& control = call.server();
    const auto& pressure = check.health.pressure;
    using submission::Pressure;
    const auto& snapshot = check.overview.snapshot();
    if (!snapshot.storage_error.empty()) {
        check
            .add(Severity::critical, "storage_failed",
                 {"The queue cannot be written, so new mail is refused and deliveries wait: " + snapshot.storage_error,
                  snapshot.storage_error.ends_with(salvage_advice)
                      ? "`waypost storage check` shows the damage. Check the disk, stop the server, and salvage the "
                        "queue."
                      : "Free some disk space or repair the disk; the server recovers by itself."})
            .about = "server";
    }
    if (!control.sessions().is_open())
        check.add(Severity::critical, "draining",
                  {"The server is draining, and takes no new mail.", "`waypost drain --cancel` lets it in again."});
    if (pressure.level != Pressure::none) {
        const auto whom = pressure.level == Pressure::refusing_all ? std::string("all new mail")
                          : pressure.heaviest.empty()
                              ? "any source that stands out (none does)"
                              : fmt::format("the heaviest sources ({})", fmt::join(pressure.heaviest, ", "));
        check
            .add(critical_if(pressure.level > Pressure::slowing_heaviest, Severity::alerting), "back_pressure",
                 {fmt::format("Back pressure is {} {}: {}.",
                              pressure.level == Pressure::slowing_heaviest ? "slowing" : "refusing", whom,
                              pressure.reason),
                  "It ends by itself once there is room. `waypost queue digest --by origin` shows who sent the queued "
                  "mail."})
            .about = "server";
    }
    if (!snapshot.suspects.empty())
        check.add(Severity::warning, "suspects",
                  {fmt::format("After a crash, {} still to be tried alone; other mail waits.",
                               pluralize(snapshot.suspects.size(), "message") +
                                   (snapshot.suspects.size() == 1 ? " is" : " are")),
                   "Wait."});
    if (const auto flood = control.outages().of(std::string(flood_brake));
        flood && call.now() - flood->last < recent_period)
        check.add(Severity::alerting, "flood",
                  {fmt::format("The flood brake held mail {}: {}.", ago(call, flood->last), flood->error),
                   "`waypost why` with that address tells how to release or remove it."});
}

void check_folders(HealthCheck& check) {
    const ApiCall& call = check.call;
    ServerControl& control = call.server();
    for (const auto& [source, path, error, bad_files, other_files, deferred, deferral] : control.pickup_problems()) {
        if (!error.empty())
            check.add(Severity::critical, "folder_failed",
                      {fmt::format("Mail is not being taken from the {} folder: {}", name_of(source), error),
                       "The server's user must be able to read and write the folder. It is tried every 2 seconds."});
        if (bad_files > 0)
            check.add(
                Severity::warning, "files_set_aside",
                {fmt::format("{} holds {} that could not be sent.", path.string(), pluralize(bad_files, ".bad file")),
                 "The .bad.txt beside each has the reason. Correct it and give it its old ending, or remove it."});
        if (deferred > 0)
            check.add(Severity::warning, "files_deferred",
                      {fmt::format("{} holds {} that cannot be sent yet: {}", path.string(),
                                   pluralize(deferred, "file"), deferral),
                       "A deferred file is tried again at least once a minute. To cancel one, remove it."});
        if (!other_files.empty())
            check.add(Severity::warning, "files_not_taken",
                      {other_files + '.', "Rename it to send it, or else remove it."});
    }
    if (const auto* folders = control.public_folders())
        for (const auto& [critical, cause, text, advice] : folders->troubles().problems(call.now()))
            check.add(critical_if(critical, alerting_if(monitor::alert_kind_of(cause) == monitor::AlertKind::replica)),
                      cause, {text, advice});
    if (const auto damage = control.outages().of(std::string(public_folders::folder_catalog)))
        check.add(Severity::critical, "folder_store_failed",
                  {"The public folders are out of service, and their mail waits: " + damage->error,
                   fmt::format("Stop the server; {}.", storage::folders_advice)});
    if (const auto trouble = control.tracker().trouble(); !trouble.empty())
        check.add(Severity::warning, "tracking_failed",
                  {"Tracking is losing events: " + trouble, "Check the disk of the data folder."});
}

void check_services(HealthCheck& check) {
    const ApiCall& call = check.call;
    ServerControl& control = call.server();
    const auto report = [&](bool critical, std::string_view cause, const std::string& name,
                            const std::optional<Outage>& outage, std::string_view effect, std::string advice) {
        // Callout hosts and block lists are tried only when there is mail, so an old failure proves nothing.
        if (!outage || call.now() - outage->last > recent_period) return;
        check
            .add(critical_if(critical), cause,
                 {fmt::format("The {} began to fail {}, so {}: {}.", name, ago(call, outage->since), effect,
                              outage->error),
                  std::move(advice)})
            .about = name;
    };
    const std::string bodies(storage::body_files_outage), descriptors(net::descriptor_outage);
    report(false, "body_files_failed", bodies, control.outages().of(bodies), "they are refused or wait",
           "Free some disk space or repair the disk. It is tried again with the next large message.");
    report(false, "out_of_descriptors", descriptors, control.outages().of(descriptors), "new clients get 421",
           "Raise the server's limit on open files, or lower `connections` in [limits].");

    const auto& directory = *call.settings().categorizer.directory;
    for (const auto& remote : directory.remotes)
        report(!remote->answers_while_down(), name_of(Cause::directory_unavailable),
               "directory " + remote->scope().name, remote->outage(),
               remote->answers_while_down() ? "its last good copy is in use"
                                            : "its recipients get 451 and accepted mail for them waits",
               fmt::format("Repair its server or its [[directory]]; `waypost probe {}` tries it. It is also tried "
                           "again without that, and the mail then moves by itself.",
                           remote->scope().name));

    constexpr std::array effects{"clients get 451", "mail is accepted unchecked", "mail is held"};
    for (const auto& milter : call.config().submission.milters)
        report(milter.on_failure != MilterFailure::accept, "milter_failed", milter.label(),
               control.outages().of(milter.label()), effects.at(static_cast<std::size_t>(milter.on_failure)),
               fmt::format("Start the milter, or correct its `address`. It is tried again with the next message, and "
                           "by `waypost probe {}`.",
                           milter.name));

    std::vector<std::string> targets{std::string(monitor::alert_mail), std::string(monitor::alert_command)};
    for (const auto& hook : call.config().monitor.webhooks) targets.push_back(hook.label());
    for (const auto& name : targets)
        report(false, "notice_failed", name, control.outages().of(name), "its events wait",
               "Repair it; it is tried again every 5 minutes at most, and at `waypost config reload`.");
    const std::string outbox(monitor::outbox_file);
    report(false, "notice_failed", outbox, control.outages().of(outbox), "a restart would lose them",
           "Free some disk space or repair the disk.");

    std::set<std::string> lists;
    for (const auto& listener : call.config().receive.listeners)
        for (const auto& list : listener.block_lists) lists.insert(list.outage_name());
    for (const auto& rule : call.settings().categorizer.rules) {
        for (const auto* conditions : {&rule.when, &rule.unless})
            for (const auto& each : conditions->lists) lists.insert(each.list.outage_name());
        if (rule.actions.policy_service)
            report(true, "policy_failed", rule.policy_outage(), control.outages().of(rule.policy_outage()),
                   "clients get 451",
                   "Start the service, or correct `policy_service`. It is tried again with the next recipient.");
    }
    for (const auto& name : lists)
        report(false, "block_list_failed", name, control.outages().of(name), "it refuses nobody",
               "Check that the list still exists, and that it serves your resolver: most refuse public ones.");

    std::set<std::string> callouts;
    for (const auto& domain : directory.domains())
        if (domain.callout) callouts.insert(delivery::callout_label(*domain.callout));
    for (const auto& name : callouts)
        report(false, "callout_failed", name, control.outages().of(name),
               "recipients that it has not confirmed before get 451",
               "Check that the host is up and takes mail from this server. It is tried again with the next "
               "recipient.");
}

void check_credentials(HealthCheck& check) {
    const Time now = check.call.now();
    for (const auto& [name, is_certificate, expires, trouble] : check.health.credentials) {
        if (expires != never && expires - now < check.call.config().monitor.alerts.expiry_warning)
            check
                .add(Severity::alerting, is_certificate ? "certificate_expires" : "credential_expires",
                     {fmt::format(fmt::runtime(expires > now ? "The {} expires in {}." : "The {} expired {} ago."),
                                  name, rough_duration(abs(expires - now))),
                      is_certificate ? "Renew it; the new files are loaded by themselves."
                      : name.starts_with("token ")
                          ? "`waypost token create` makes a new one."
                          : "Renew the secret, change `secret_expires`, and run `waypost config reload`."})
                .about = name;
        if (trouble.empty()) continue;
        (is_certificate
             ? check.add(
                   Severity::alerting, "renewal_failed",
                   {"A certificate has changed, but the old one stays in use, and a restart would fail: " + trouble,
                    "Correct the files; they are then loaded by themselves."})
             : check.add(Severity::alerting, "credential_failed",
                         {fmt::format("The {} is about to fail: {}", name, trouble),
                          "Correct its password file or OAuth settings. `waypost probe` tries the login."}))
            .about = name;
    }
}

void check_configuration(HealthCheck& check) {
    const auto changed = check.call.config().changed_files();
    if (const auto reload = check.call.server().failed_reload();
        reload && (!changed.empty() || !reload->follows_edit)) {
        check
            .add(Severity::alerting, "reload_failed",
                 {fmt::format("A reload failed {}, so the old configuration stays in use: {}",
                              ago(check.call, reload->time), reload->error),
                  "Correct the file and run `waypost config reload`. Until then the next start may fail."})
            .about = "server";
    } else if (!changed.empty()) {
        check
            .add(Severity::alerting, "config_changed",
                 {fmt::format("{} changed after the configuration was loaded, and the change is not in use.",
                              fmt::join(changed, " and ")),
                  "`waypost config reload` checks and applies it. Otherwise take it back, or the next start applies "
                  "it."})
            .about = "server";
    }
}

}  // namespace

void check_server(HealthCheck& check) {
    check_intake(check);
    check_configuration(check);
    check_credentials(check);
    check_folders(check);
    check_services(check);
}

}  // namespace waypost::admin
