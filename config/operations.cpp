// Reads agents, the sandbox, logs, tracking, retention, [health] and [admin].
#include <grp.h>

#include "config/parts.hpp"

namespace waypost::config {
namespace {

categorizer::Agent read_agent(Section& section, TakenNames& names) {
    categorizer::Agent agent{unique_name(section, names)};
    section.read_list("command", agent.command, text());
    if (agent.command.empty() || agent.command[0].empty())
        section.fail("command", "must be a program and its arguments, such as [\"./scan.sh\", \"--quiet\"]");
    section.read("timeout", agent.timeout, duration());
    return agent;
}

void read_log(Section& section, Config& config) {
    log::Settings& settings = config.log;
    section.read("level", settings.level, word<log::Level>());
    section.read("format", settings.format, word<log::Format>());
    settings.file = section.find("file", path(section.folder())).value_or("");
    section.read("output", settings.output, word<log::Output>());
    settings.directory = config.folder.root / "logs";
    section.read("directory", settings.directory, path(section.folder()));
    section.read("connectivity", config.delivery.connectivity_log, flag());
    section.read("rotate_size", settings.rotate_size, size(1_KB));
    section.read("rotate_count", settings.rotate_count, number(1, 1000));
    const auto components = names_of(log::Component{});
    section.table("levels", fmt::format("{}", fmt::join(components, " ")), [&](Section& levels) {
        for (const auto component : components)
            if (const auto level = levels.find(component, word<log::Level>()))
                settings.levels[*named<log::Component>(component)] = *level;
    });
}

std::optional<gid_t> read_unix_group(Section& section, std::string_view key) {
    const auto wanted = section.find(key, text());
    if (!wanted) return std::nullopt;
    group entry{}, *found = nullptr;
    std::vector<char> members(1_MB);
    ::getgrnam_r(wanted->c_str(), &entry, members.data(), members.size(), &found);
    if (found == nullptr)
        section.fail(key, fmt::format("names \"{}\", but this machine has no such group", printable(*wanted)));
    return found->gr_gid;
}

void read_admin(Section& section, Config& config) {
    section.read("audit_keep", config.audit_keep, duration());
    config.admin_group = read_unix_group(section, "group");
    config.viewer_group = read_unix_group(section, "viewer_group");
}

}  // namespace

void read_operations(Section& top, Config& config) {
    TakenNames names;
    config.queues.agents = {.directory = top.folder(), .limits = config.submission.limits};
    top.each("agent", "name command timeout",
             [&](Section& section) { config.queues.agents.agents.push_back(read_agent(section, names)); });

    top.table("sandbox", "allow redirect_to", [&](Section& section) {
        if (!top.has("sandbox")) return;
        auto& sandbox = config.queues.sandbox.emplace();
        section.read_list("allow", sandbox.allow, addresses());
        sandbox.redirect_to = section.find("redirect_to", address());
        if (sandbox.redirect_to) warn_of_unknown(config, section.place_of("redirect_to"), {*sandbox.redirect_to});
        if (!section.has("allow") && !sandbox.redirect_to)
            section.fail("allow", "or redirect_to must be given; allow = [] discards all mail");
    });
    top.table("log", "level format file output directory connectivity rotate_size rotate_count levels",
              [&](Section& section) { read_log(section, config); });
    top.table("tracking", "enabled keep size subjects clients_keep",
              [&config, &tracking = config.tracking](Section& section) {
                  section.read("enabled", tracking.enabled, flag());
                  section.read("keep", tracking.keep, duration());
                  section.read("size", tracking.size, size(256_KB));
                  section.read("subjects", tracking.subjects, flag());
                  section.read("clients_keep", config.clients_keep, duration());
              });
    top.table("quarantine", "keep",
              [&](Section& section) { section.read("keep", config.queues.quarantine, duration()); });
    top.table("undo", "keep size keep_delivered delivered_size", [&queues = config.queues](Section& section) {
        section.read("keep", queues.removed.time, duration(0ms));
        section.read("size", queues.removed.size, size(0));
        section.read("keep_delivered", queues.delivered.time, duration(0ms));
        section.read("delivered_size", queues.delivered.size, size(0));
    });
    top.table("ndr", "copy_to", [&](Section& section) { config.queues.ndr_copy = section.find("copy_to", address()); });
    top.table("health", "address stall_time", [&](Section& section) {
        config.health = section.find("address", ip_and_port(std::nullopt));
        section.read("stall_time", config.queues.stall_time, duration());
    });
    top.table("admin", "group viewer_group audit_keep", [&](Section& section) { read_admin(section, config); });
}

}  // namespace waypost::config
