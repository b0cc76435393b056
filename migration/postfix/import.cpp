// `waypost import postfix`: the server's names and limits, the order of the other parts, and the rest of the report.
#include <fmt/format.h>

#include "lib/mail/address.hpp"
#include "migration/importers.hpp"
#include "migration/postfix/content.hpp"
#include "migration/postfix/defaults.hpp"
#include "migration/postfix/listeners.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration {
namespace postfix {
namespace {

// On Debian, the value may be the path of a file such as /etc/mailname.
std::optional<std::string> name_in(const Parameters& main, std::string_view parameter) {
    auto value = main.get(parameter);
    if (value.starts_with('/')) {
        const auto text = main.site.read(value, main.origin(parameter));
        if (!text) return std::nullopt;
        value = trim(split_once(*text, '\n').first);
    }
    auto name = canonical_domain(value);
    if (name && name->starts_with('[')) name.reset();
    if (!name && !value.empty()) main.unsupported(parameter, "is no valid name, so this machine's was taken");
    return name;
}

void convert_names(const Parameters& main) {
    auto& derived = main.site.derived;
    const auto machine = main.site.draft.target.hostname;
    const auto parent = [](const std::string& name) {
        return name.find('.') == std::string::npos ? "localdomain" : std::string(split_once(name, '.').second);
    };
    derived["myhostname"] = machine;
    derived["mydomain"] = parent(machine);
    if (machine.find('.') == std::string::npos && !main.is_set("myhostname"))
        derived["myhostname"] += '.' + name_in(main, "mydomain").value_or("localdomain");
    derived["myhostname"] = name_in(main, "myhostname").value_or(derived["myhostname"]);
    derived["mydomain"] = parent(derived["myhostname"]);
    derived["myorigin"] = derived["myhostname"];
    derived["myorigin"] = name_in(main, "myorigin").value_or(derived["myhostname"]);
    const bool is_guess = !main.is_set("myhostname") && !main.site.is_this_machine();
    main.site.draft.table("").set("hostname", derived["myhostname"].c_str(),
                                  is_guess ? "this machine's, since main.cf has no myhostname" : "");
    main.converted("myhostname", "hostname");
    main.converted("mydomain", "is part of other names");
    main.converted("myorigin", "is the domain of bare names");
    main.converted("compatibility_level", "decides the defaults");
}

void convert_limits(const Parameters& main) {
    Draft& draft = main.site.draft;
    const auto set = [&](std::string_view table, std::string_view key, std::string_view parameter, json::value value,
                         std::string comment = "") {
        draft.table(table).set(key, std::move(value),
                               !comment.empty() || main.is_set(parameter) ? std::move(comment) : "Postfix's default",
                               main.origin(parameter));
        main.converted(parameter, fmt::format("{} under [{}]", key, table));
    };
    const auto time = [&](std::string_view parameter) { return json::value(exact_duration(main.duration(parameter))); };
    const auto size = main.number("message_size_limit");
    set("limits", "message_size", "message_size_limit", json::string(exact_size(size == 0 ? 2048_MB : size)),
        size == 0 ? "Postfix had no limit" : "");
    set("limits", "hops", "hopcount_limit", main.number("hopcount_limit"));
    const auto connections = main.number("smtpd_client_connection_count_limit");
    set("limits", "connections_per_client", "smtpd_client_connection_count_limit",
        connections == 0 ? 15'000 : connections);
    for (const auto& [key, parameter] : {std::pair{"recipients", "smtpd_recipient_limit"},
                                         {"errors", "smtpd_hard_error_limit"},
                                         {"header_size", "header_size_limit"}})
        if (main.is_set(parameter)) set("limits", key, parameter, main.number(parameter));
    if (main.is_set("smtpd_timeout")) set("limits", "command_timeout", "smtpd_timeout", time("smtpd_timeout"));
    for (const std::string what : {"message", "recipient"}) {
        const auto parameter = fmt::format("smtpd_client_{}_rate_limit", what);
        const auto rate = main.number(parameter);
        if (rate > 0 || what == "message")
            set("rate_limits.strangers", what + "_rate", parameter,
                json::string(rate == 0
                                 ? "none"
                                 : fmt::format("{}/{}", rate, exact_duration(main.duration("anvil_rate_time_unit")))));
    }
    for (const auto& [key, parameter] : {std::pair{"connect", "smtp_connect_timeout"},
                                         {"command", "smtp_helo_timeout"},
                                         {"data_block", "smtp_data_xfer_timeout"},
                                         {"data_end", "smtp_data_done_timeout"}})
        if (main.is_set(parameter)) set("timeouts", key, parameter, time(parameter));

    const auto expiry = std::max<Duration>(main.duration("maximal_queue_lifetime", 'd'), 1min),
               notice = main.duration("delay_warning_time", 'h');
    set("retry", "expiry", "maximal_queue_lifetime", json::string(exact_duration(expiry)));
    set("retry", "delay_notice", "delay_warning_time", json::string(exact_duration(notice == 0ms ? expiry : notice)),
        notice == 0ms ? "as before, senders get no notice of a delay" : "");
    if (main.is_set("minimal_backoff_time") || main.is_set("maximal_backoff_time")) {
        const auto longest = std::max<Duration>(main.duration("maximal_backoff_time"), 1s);
        json::array intervals;
        for (auto wait = std::max<Duration>(main.duration("minimal_backoff_time"), 1s); wait < longest; wait *= 2)
            intervals.emplace_back(exact_duration(wait));
        intervals.emplace_back(exact_duration(longest));
        set("retry", "intervals", main.is_set("minimal_backoff_time") ? "minimal_backoff_time" : "maximal_backoff_time",
            intervals);
        main.converted("maximal_backoff_time", "intervals under [retry]");
    }
    if (std::ranges::count(main.list("notify_classes"), "bounce") > 0) {
        const auto to = main.get("bounce_notice_recipient");
        set("ndr", "copy_to", "notify_classes",
            json::string(to.find('@') != std::string::npos ? to : to + '@' + main.site.derived.at("myorigin")));
        main.converted("bounce_notice_recipient", "copy_to under [ndr]");
    }
}

void convert_local_senders(const Parameters& main) {
    constexpr auto name = "authorized_submit_users";
    if (!main.is_set(name)) return;
    std::vector<std::string> only, except;
    bool allows_all = false;
    for (const auto& word : main.list(name)) {
        const bool excludes = word.starts_with('!');
        const auto item = word.substr(excludes ? 1 : 0);
        auto& users = excludes ? except : only;
        if (item.find_first_of(":/") == std::string::npos) users.push_back(item);
        if (item.starts_with('/'))
            for (const auto& line : logical_lines(main.site.read(item, main.origin(name)).value_or("")))
                users.push_back(line.text);
        if (item.find(':') == std::string::npos) continue;
        const Table& table = main.site.table(item, main.origin(name));
        allows_all |= table.kind == Table::Kind::constant && !excludes;
        for (const auto& entry : table.entries)
            if (table.kind == Table::Kind::keys) users.push_back(entry.key);
    }
    if (only.empty()) only.emplace_back("root");
    auto& table = main.site.draft.table("sendmail").set("not_users", except);
    if (!allows_all) table.set("users", only);
    table.origin = main.origin(name);
    main.converted(name, "[sendmail]");
}

void convert_tags(const Parameters& main) {
    const auto delimiters = main.get("recipient_delimiter");
    if (delimiters.empty() || delimiters == "+")
        return main.converted("recipient_delimiter", "a +tag is always understood");
    main.unsupported("recipient_delimiter",
                     "only + begins a tag; a [[rewrite]] with an expression can turn another sign into it");
}

void report_rest(Installation& site, const Settings& settings, bool is_used) {
    for (const auto& [name, setting] : settings) {
        if (site.report.findings().contains(setting.origin)) continue;
        const auto verdict = verdict_on(name);
        const auto standard = default_of(name);
        if (!is_used) {
            site.report.not_needed(setting.origin, "its service is not used");
        } else if (setting.value.empty() || setting.value == standard ||
                   (setting.value == "no" && !standard && (!verdict || verdict->outcome != Outcome::not_needed))) {
            site.report.not_needed(setting.origin, setting.value.empty() ? "is empty" : "is Postfix's default");
        } else if (verdict) {
            site.report.add(setting.origin, verdict->outcome, verdict->note);
        } else if (site.referenced.contains(setting.origin)) {
            site.report.converted(setting.origin, "is part of other settings");
        } else if (standard || is_converted_if_used(name)) {
            site.report.not_needed(setting.origin, "no service or domain uses it");
        } else {
            site.report.unsupported(setting.origin,
                                    "is not known to the importer; look for its job in reference/configuration.md");
        }
    }
}

void report_services(Installation& site) {
    for (const auto& service : site.services) {
        const bool is_used = site.report.findings().contains(service.origin) || service.command == "cleanup" ||
                             service.command == "pickup";
        report_rest(site, service.overrides, is_used || service.command == "smtp" || service.command == "qmgr");
        if (site.report.findings().contains(service.origin) || service.origin.line == 0) continue;
        if (service.type == "inet" && service.command != "smtpd" && service.command != "postscreen") {
            site.report.unsupported(
                service.origin,
                service.command + " has no counterpart; Waypost takes mail by SMTP, sendmail, files and its API");
        } else {
            const bool is_optional =
                service.command == "pipe" || service.command == "spawn" || service.command == "smtpd";
            site.report.not_needed(service.origin,
                                   is_optional ? "no mail goes there" : "is one of Postfix's own processes");
        }
    }
}

}  // namespace
}  // namespace postfix

Draft import_postfix(const Path& folder, const Target& target) {
    using namespace postfix;
    Draft draft(target, "Postfix in " + absolute(folder).lexically_normal().string());
    Installation site(folder, draft);
    const Parameters main(site);
    convert_names(main);
    convert_limits(main);
    convert_local_senders(main);
    convert_tags(main);
    convert_canonical_maps(main);
    Routes routes(main);
    const auto domains = convert_recipients(main, routes);
    convert_other_rewriting(main, routes.connector_names());
    convert_listeners(main, domains, routes);
    routes.complete_domains();
    report_services(site);
    report_rest(site, site.main, true);
    return draft;
}

}  // namespace waypost::migration
