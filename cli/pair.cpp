#include "cli/pair.hpp"

#include <fmt/ranges.h>

#include "cli/output.hpp"
#include "lib/mail/address.hpp"
#include "lib/net/authority.hpp"

namespace waypost::cli {
namespace {

constexpr std::uint16_t organization_port = 2526, health_port = 8081, etcd_port = 2379, etcd_peer_port = 2380;
constexpr std::size_t server_count = 2;

constexpr std::string_view own_part = R"(include = ["common.toml"]

# For a load balancer: /readyz answers 200 while this server takes mail.
[health]
address = "{}"
)";

constexpr std::string_view organization_part = R"(
[[server]]
name = "{}"
group = "main"
address = "{}"

[[server]]
name = "{}"
group = "main"
address = "{}"

[organization]
ca_file = "ca.pem"
certificate = "server.pem"           # each server has its own under this name
key = "server.key"

[organization.etcd]
endpoints = ["{}"]

# While the other server is away, mail is accepted without a copy; "refuse" would stop all mail then.
[organization.shadow]
enabled = true
on_failure = "accept"
)";

constexpr std::string_view unit = R"([Unit]
Description=etcd for Waypost
After=network-online.target
Wants=network-online.target
Conflicts=etcd.service

[Service]
User=etcd
StateDirectory=waypost-etcd
StateDirectoryMode=0700
WorkingDirectory=/etc/waypost-etcd
Environment=ETCD_UNSUPPORTED_ARCH=arm64
ExecStart=/usr/bin/etcd --name={0} --data-dir=/var/lib/waypost-etcd --auto-compaction-retention=1h \
  --listen-client-urls=https://{1} --advertise-client-urls=https://{1} \
  --listen-peer-urls=https://{2} --initial-advertise-peer-urls=https://{2} \
  --initial-cluster={3} \
  --client-cert-auth --trusted-ca-file=ca.pem --cert-file=etcd.pem --key-file=etcd.key \
  --peer-client-cert-auth --peer-trusted-ca-file=ca.pem --peer-cert-file=etcd.pem --peer-key-file=etcd.key
Restart=always
RestartSec=2
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes

[Install]
WantedBy=multi-user.target
)";

void write_keys(const net::PemPair& made, const Path& folder, const std::string& name) {
    make_folders(folder);
    replace_file(folder / (name + ".key"), made.key);
    replace_file(folder / (name + ".pem"), made.certificate, 0644);
}

}  // namespace

PairSetup::Machine PairSetup::machine_in(std::string_view written) {
    const auto name = canonical_domain(trim(split_once(written, '=').first));
    const auto address = Ip::parse(trim(split_once(written, '=').second));
    if (!name || Ip::parse(*name) || name->starts_with('[') || *name == "pki" || !address)
        throw UsageError(
            fmt::format("'{}' is no machine; write its name and IP address, as in mail1.example.com=192.0.2.11",
                        printable(written)));
    return {*name, *address};
}

PairSetup::PairSetup(Invocation& call) : folder_(absolute(Path(call.take("dir").value_or("pair")))) {
    const auto servers = call.take("pair").value_or("");
    for (const auto written : split(servers, ',')) machines_.push_back(machine_in(written));
    if (machines_.size() != server_count)
        throw UsageError(servers.empty() ? "--witness and --dir go with --pair"
                                         : "--pair needs two servers, with a comma between");
    const auto witness = call.take("witness");
    if (!witness)
        throw UsageError(
            "--pair needs --witness: a third small machine, without which etcd stops when either server does");
    machines_.push_back(machine_in(*witness));
    for (const auto& each : machines_)
        if (std::ranges::count(machines_, each.name, &Machine::name) > 1 ||
            std::ranges::count(machines_, each.address, &Machine::address) > 1)
            throw UsageError("the three machines need a name and an address each");
    if (call.arguments.contains("hostname") || call.arguments.contains("force"))
        throw UsageError("--hostname and --force have no use with --pair");
    if (const auto* given = call.arguments.if_contains("listen"))
        if (const auto listen = HostPort::parse(given->as_string());
            listen && (listen->port == organization_port || (listen->host != "0.0.0.0" && listen->host != "::")))
            throw UsageError(fmt::format(
                "both servers share --listen, so it must be on 0.0.0.0 or [::], and not on their own port {}",
                organization_port));
    if (exists(folder_) && !is_empty(folder_))
        throw CommandError(printable(folder_.string()) + " is not empty; --dir names another folder");
}

std::string PairSetup::common_part() const {
    std::vector<std::string> endpoints;
    endpoints.reserve(machines_.size());
    for (const auto& each : machines_) endpoints.push_back("https://" + each.at(etcd_port));
    return fmt::format(organization_part, machines_[0].name, machines_[0].at(organization_port), machines_[1].name,
                       machines_[1].at(organization_port), fmt::join(endpoints, "\", \""));
}

std::string PairSetup::etcd_unit(const Machine& machine) const {
    std::vector<std::string> members;
    members.reserve(machines_.size());
    for (const auto& each : machines_)
        members.push_back(fmt::format("{}=https://{}", each.name, each.at(etcd_peer_port)));
    return fmt::format(unit, machine.name, machine.at(etcd_port), machine.at(etcd_peer_port), fmt::join(members, ","));
}

// etcd's certificates have their own names, so that its keys grant no access to a Waypost server. An etcd member
// accepts a peer only from an address in the peer's certificate; 127.0.0.1 lets all three be tested on one machine.
std::vector<Path> PairSetup::write(const std::string& config) const {
    const Time now = wall_clock(), expires = now + std::chrono::days(730);
    const auto authority = net::make_authority(now + std::chrono::days(7300));
    write_keys(authority, folder_ / "pki", "ca");
    const net::KeyPair signer{folder_ / "pki/ca.pem", folder_ / "pki/ca.key"};
    for (const auto& machine : machines_) {
        const auto etcd = folder_ / machine.name / "waypost-etcd";
        write_keys(
            net::issue_certificate(signer, {"etcd." + machine.name, machine.address.text(), "127.0.0.1"}, expires),
            etcd, "etcd");
        replace_file(etcd / "ca.pem", authority.certificate, 0644);
        replace_file(folder_ / machine.name / "waypost-etcd.service", etcd_unit(machine), 0644);
    }

    const auto sections = config.find("[[listener]]"), name = config.find('"' + first_name() + '"');
    std::vector<Path> folders;
    for (const auto& server : std::span(machines_).first(server_count)) {
        const auto& own = folders.emplace_back(folder_ / server.name / "waypost");
        write_keys(net::issue_certificate(signer, {server.name}, expires), own, "server");
        permissions(own, std::filesystem::perms{0755});
        replace_file(own / "ca.pem", authority.certificate, 0644);
        replace_file(own / "waypost.toml",
                     config.substr(0, sections - 1).replace(name + 1, first_name().size(), server.name) +
                         fmt::format(own_part, server.at(health_port)),
                     0644);
        replace_file(
            own / "common.toml",
            "# The same on both servers. After a change, copy it and run `waypost config reload --all-servers`.\n\n" +
                config.substr(sections) + common_part(),
            0644);
    }
    return folders;
}

void PairSetup::report(const Invocation& call) const {
    const auto folder = printable(folder_.string());
    if (call.as_json) return print_json({{"folder", folder}});
    fmt::print(R"(Wrote {0}, with a folder for each machine. Keep pki/ca.key off all three.
Copy each folder to its machine, and in it, as root:

  apt install etcd-server && systemctl disable --now etcd
  cp -r waypost-etcd /etc/ && chown -R etcd: /etc/waypost-etcd
  cp waypost-etcd.service /etc/systemd/system/ && systemctl enable --now waypost-etcd

Then, on {1} and {2}:

  install -o waypost -m 600 waypost/* /etc/waypost/
  chown root /etc/waypost/*.toml && chmod 644 /etc/waypost/*.toml
  systemctl restart waypost && waypost doctor

The three must reach each other on ports {3} and {4}, and the two servers on {5}.
)",
               folder, machines_[0].name, machines_[1].name, etcd_port, etcd_peer_port, organization_port);
}

}  // namespace waypost::cli
