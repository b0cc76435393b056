#include "admin/doctor/doctor.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "admin/doctor/checks.hpp"
#include "admin/handlers.hpp"
#include "categorizer/remote_directory.hpp"
#include "config/config.hpp"
#include "lib/http/local_client.hpp"
#include "submission/milter_connection.hpp"

namespace waypost::admin {
namespace {

namespace fs = std::filesystem;

constexpr Duration expiry_warning = std::chrono::days(14);

bool others_may(const Path& path, fs::perms what) {
    std::error_code missing;
    const auto found = fs::status(path, missing);
    return !missing && (found.permissions() & what) != fs::perms::none;
}

// A missing folder is created on demand, so check its parent instead.
bool can_write(const Path& folder) {
    if (::access(folder.c_str(), R_OK | W_OK | X_OK) == 0) return true;
    return errno == ENOENT && folder.has_relative_path() && can_write(folder.parent_path());
}

// Returns errno, or zero on success.
int try_to_bind(const HostPort& address) {
    const addrinfo numeric{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &numeric, &found) != 0)
        return EAFNOSUPPORT;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, ::freeaddrinfo);
    const int socket = ::socket(found->ai_family, SOCK_STREAM, 0), on = 1;
    if (socket < 0) return errno;
    const auto closes = File::adopt(socket, "socket");
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    return ::bind(socket, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
}

// Whether the packaged systemd unit forbids writing to `folder`. False if an administrator has overridden the unit.
bool is_barred_by_sandbox(const Path& config_file, const Path& folder) {
    std::error_code unknown;
    return config_file == config::default_config_file && fs::exists("/lib/systemd/system/waypost.service", unknown) &&
           !fs::exists("/etc/systemd/system/waypost.service.d", unknown) &&
           !(folder / "").native().starts_with((Path(config::default_data_dir) / "").native());
}

class Doctor {
public:
    Doctor(const ApiCall& call, const std::function<void(const DoctorFinding&)>& on_finding)
        : call_(call), config_(call.config()), on_finding_(on_finding) {}

    DomainReport run(const std::vector<std::string>& domains) {
        add(ok, "configuration", config_.file.string() + " is valid");
        for (const auto& each : config_.warnings) add(warning, "configuration", each);
        if (config_.hostname.find('.') == std::string::npos)
            add(warning, "configuration", "`hostname` has no domain, so many hosts will refuse it");
        check_ports();
        check_permissions();
        check_sendmail();
        for (const auto& [owner, files] : config_.own_certificates) check_certificate(owner, files);
        for (const auto& listener : config_.receive.listeners)
            if (!listener.for_peers) add(check_relaying(config_, listener));
        check_directories();
        check_milters();
        check_transports();
        check_other_servers();
        check_domains(domains.empty() ? public_domains(config_) : domains);
        return std::move(report_);
    }

private:
    void check_ports() {
        if (call_.control() != nullptr || call_local_http(config_.folder.admin_socket(), {"GET", "/api/v1/log-levels"},
                                                          [](auto, auto) { return true; }))
            return add(ok, "listener", "the server is running");
        for (const auto& listener : config_.receive.listeners)
            if (const int error = try_to_bind(listener.address); error != 0)
                add(error == EACCES ? warning : failed, "listener",
                    fmt::format("cannot listen on {}: {}", listener.address.text(),
                                std::generic_category().message(error)));
    }

    void check_permissions() {
        const auto before = report_.findings.size();
        std::vector<Path> folders{config_.receive.pickup, config_.receive.replay};
        if (exists(config_.folder.root) || config_.run_as.empty()) folders.push_back(config_.folder.root);
        for (const auto& store : config_.queues.categorizer.table.stores)
            if (store->is_on_disk()) folders.push_back(store->path);
        std::erase(folders, Path());
        for (const auto& folder : folders) {
            if (!can_write(folder)) add(failed, "permissions", "the server's user cannot write to " + folder.string());
            if (is_barred_by_sandbox(config_.file, folder))
                add(warning, "permissions",
                    fmt::format("the service needs ReadWritePaths={}, in `systemctl edit waypost`", folder.string()));
        }
        for (const auto& path : {config_.file, config_.receive.auth.users_file, config_.folder.root,
                                 config_.receive.pickup, config_.receive.replay})
            if (others_may(path, fs::perms::others_write))
                add(path == config_.receive.pickup ? warning : failed, "permissions",
                    fmt::format("any user can change {}; `chmod o-w` ends that", path.string()));
        std::set secrets(config_.secret_files.begin(), config_.secret_files.end());
        secrets.insert(config_.receive.auth.users_file);
        for (const auto& file : secrets)
            if (others_may(file, fs::perms::others_read))
                add(warning, "permissions",
                    fmt::format("any user can read the secret in {}; `chmod o-r` ends that", file.string()));
        if (const auto kind = network_file_system(config_.folder.root); !kind.empty())
            add(config_.network_data_dir ? warning : failed, "permissions",
                fmt::format("data_dir is on {}, where accepted mail can be lost", kind));
        if (report_.findings.size() == before)
            add(ok, "permissions", "folders can be written, and secrets are private");
    }

    void check_sendmail() {
        const Path root = config_.folder.root, link = config::link_to_data(config_.file);
        std::error_code missing;
        if (!exists(config_.folder.drop(), missing))
            return add(warning, "sendmail", "other users cannot send until the server has been started once");
        for (Path above = root; above.has_relative_path(); above = above.parent_path())
            if (!others_may(above, fs::perms::others_exec))
                return add(warning, "sendmail",
                           "other users cannot send, since they may not pass through " + above.string());
        if (!others_may(config_.file, fs::perms::others_read) && root != config::default_data_dir &&
            !equivalent(link, root, missing))
            return add(warning, "sendmail",
                       fmt::format("other users cannot find the data folder; run `ln -s {} {}`",
                                   shell_word(root.string()), shell_word(link.string())));
        add(ok, "sendmail", "any user can send");
    }

    void check_certificate(const std::string& owner, const net::KeyPair& files) {
        const Path& file = files.certificate;
        const auto facts = net::CertificateInfo::of(files, config_.hostname);
        const auto left = facts.expires - wall_clock();
        const auto report = [&](CheckResult verdict, std::string_view what) {
            add(verdict, "certificate", fmt::format("{} of {} {}", file.string(), owner, what));
        };
        report(left <= 0s              ? failed
               : left < expiry_warning ? warning
                                       : ok,
               fmt::format(fmt::runtime(left <= 0s ? "expired {} ago" : "expires in {}"), rough_duration(abs(left))));
        if (owner == "[tls]" && !facts.has_name) report(warning, "does not name " + config_.hostname);
        if (owner.starts_with("OAuth")) return;  // the provider has been given this very certificate
        if (facts.self_signed) report(warning, "is self-signed, so only those who were given it can verify it");
        if (!facts.self_signed && !facts.has_chain && !owner.starts_with("[organization"))
            report(warning, "has no chain behind it, which most authorities need");
    }

    void check_directories() {
        if (const auto& dovecot = config_.receive.auth.dovecot) {
            const auto answer = probe_dovecot(*dovecot);
            add(answer ? ok : failed, "logins",
                answer ? "Dovecot answers" : "Dovecot cannot be asked: " + answer.error().text);
        }
        for (const auto& remote : config_.queues.categorizer.directory->remotes) {
            const auto& name = remote->scope().name;
            const auto answer = remote->probe();
            add(answer ? ok : failed, "directory",
                answer ? name + " can be searched"
                       : fmt::format("{} cannot be searched: {}", name, answer.error().text));
        }
    }

    void check_milters() {
        for (const auto& milter : config_.submission.milters) {
            const auto answer = submission::probe_milter(config_.submission, milter);
            add(answer                                       ? ok
                : milter.on_failure == MilterFailure::accept ? warning
                                                             : failed,
                "milter",
                answer ? milter.name + " answers"
                       : fmt::format("{} does not work: {}", milter.name, answer.error().text));
        }
    }

    bool has_password_for_microsoft(const Transport& transport) const {
        const auto* account = config_.delivery.account_of(transport);
        return account != nullptr && !account->oauth() &&
               std::ranges::any_of(transport.hosts, [](const HostPort& each) {
                   return each.host.ends_with(".office365.com") || each.host.ends_with(".mx.microsoft");
               });
    }

    void check_transports() {
        const auto& table = config_.queues.categorizer.table;
        if (table.connectors.empty())
            add(warning, "connector", "there is none, so mail for other domains waits in Unreachable");
        for (const auto& store : table.stores)
            if (store->type == DeliveryType::lmtp) try_transport(store->name);
        for (const auto& connector : table.connectors) {
            const auto& name = connector.transport->name;
            if (connector.enabled && connector.transport->is_relay()) try_transport(name);
            if (connector.enabled && has_password_for_microsoft(*connector.transport))
                add(warning, "connector",
                    name +
                        " logs in with a password, which Microsoft 365 is turning off; `waypost init microsoft365` "
                        "sets up OAuth");
            if (connector.enabled && connector.transport->type == DeliveryType::dns)
                add(ok, "connector",
                    fmt::format("{0} delivers by MX and was not tried; `waypost probe {0}/DOMAIN` tries one domain",
                                name));
        }
    }

    void check_other_servers() {
        if (config_.organization.topology.is_alone() && !config_.folder_store) return;
        std::string text;
        if (call_.control() == nullptr)
            std::ignore = call_local_http(config_.folder.admin_socket(), {"GET", "/api/v1/status"},
                                          [&](unsigned, std::string_view piece) { return !(text += piece).empty(); });
        const auto known = call_.control() != nullptr ? call_.ask(admin::status) : JsonFields::parse(text);
        add(check_organization(config_, known.is_object() ? std::optional(known.get_object()) : std::nullopt));
    }

    void check_domains(const std::vector<std::string>& domains) {
        const auto take = [&](const DomainReport& report) {
            add(report.findings);
            std::ranges::copy(report.records, std::back_inserter(report_.records));
            std::ranges::copy(report.pages, std::back_inserter(report_.pages));
        };
        if (!domains.empty()) take(check_host_name(config_));
        for (const auto& domain : domains) take(check_domain(config_, domain));
    }

    void try_transport(const std::string& name) {
        std::vector<std::string> failures;
        bool ready = false;
        const auto steps = call_.ask(probe, {{"target", {.text = name}}});
        for (const auto& each : steps.as_array()) {
            const JsonFields step(each);
            ready |= step.text("stage") == "ready";
            if (!step.flag("ok"))
                failures.push_back(
                    fmt::format("{} at {}: {}", step.text("host"), step.text("stage"), step.text("detail")));
        }
        if (ready && failures.empty()) return add(ok, "connector", name + " would take mail");
        add(ready ? warning : failed, "connector",
            fmt::format("{} {}: {}", name,
                        ready ? (config_.delivery.graph.contains(name) ? "would take only small mail"
                                                                       : "would take mail, but not at every address")
                              : "would take no mail",
                        fmt::join(failures, "; ")));
    }

    void add(CheckResult verdict, std::string_view check, std::string_view detail) {
        on_finding_(report_.findings.emplace_back(DoctorFinding{verdict, std::string(check), printable(detail)}));
    }

    void add(const std::vector<DoctorFinding>& findings) {
        for (const auto& [verdict, check, detail] : findings) add(verdict, check, detail);
    }

    const ApiCall& call_;
    const config::Config& config_;
    const std::function<void(const DoctorFinding&)>& on_finding_;
    DomainReport report_;
};

}  // namespace

DomainReport diagnose(const ApiCall& call, const std::vector<std::string>& domains,
                      const std::function<void(const DoctorFinding&)>& on_finding) {
    return Doctor(call, on_finding).run(domains);
}

void doctor(ApiCall& call) {
    call.server();
    diagnose(call, {}, [&](const DoctorFinding& finding) { call.emit(finding.to_json()); });
}

}  // namespace waypost::admin
