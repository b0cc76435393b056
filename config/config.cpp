#include "config/config.hpp"

#include <boost/json/serialize.hpp>

#include "cluster/common_settings.hpp"
#include "config/entries.hpp"
#include "config/parts.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::config {
namespace {

// The keys that an included file may have.
constexpr std::string_view section_keys =
    "auth user client rate_limits pickup sendmail health listener tls limits back_pressure milter dns domain callout "
    "store "
    "mailbox group directory connector retry timeouts rewrite rule agent sandbox log tracking undo quarantine ndr "
    "admin routing organization server group_connector folder_store dkim srs console alerts webhook reports";

const std::string top_level_keys =
    "hostname data_dir allow_network_data_dir run_as postmaster threads include aliases_file authserv_id " +
    std::string(section_keys);

std::string fingerprint_of(const boost::json::object& described, std::string_view keys) {
    storage::Checksum checksum;
    for (const auto key : split(keys, ' '))
        if (const auto* value = described.if_contains(key)) checksum.add(std::string(key) + serialize(*value));
    return std::to_string(checksum.value());
}

template <class T>
std::optional<T> find_in_lines(std::string_view text, const Path& file, std::string_view key,
                               const values::ValueType<T>& kind) {
    std::optional<T> value;
    for (const auto line : split(text, '\n')) {
        if (value || line.find(key) == std::string_view::npos) continue;
        try {
            Section::read_document(trim(line), file, key, [&](Section& top) { value = top.require(key, kind); });
        } catch (const ConfigError&) {
            continue;  // the line is a comment, or belongs to another key
        }
    }
    return value;
}

storage::DataFolder data_folder_in(std::string_view text, const Path& file) {
    const auto root = find_in_lines(text, file, "data_dir", values::path(absolute(file).parent_path()));
    return root ? storage::DataFolder{*root} : parse_config(text, file, KeyLoading::skip).folder;
}

// Commands such as `sendmail` read the configuration as any user, and work without the entries.
void read_entry_file(Config& config, KeyLoading keys) {
    config.entry_file = std::make_shared<const storage::EntryFile>(config.folder);
    config.entries = std::make_shared<const storage::ManagedEntries>();
    try {
        config.entries = config.entry_file->read();
    } catch (const std::system_error& failure) {
        if (failure.code() != std::errc::permission_denied) throw ConfigError(failure.what());
        if (std::error_code hidden; keys == KeyLoading::all && exists(config.folder.entries(), hidden))
            throw ConfigError(failure.what());
    } catch (const std::runtime_error& failure) {
        throw ConfigError(failure.what());
    }
}

// Copies the settings that several components need, so that none has to read another's.
void share_settings(Config& config) {
    auto& cluster = config.organization;
    std::vector<std::string> servers;
    std::ranges::transform(cluster.topology.servers, std::back_inserter(servers), &routing::ServerEntry::name);
    const auto own_certificate = config.delivery.own_tls.contains("") ? config.delivery.own_tls.at("") : nullptr;

    config.submission.hostname = config.monitor.hostname = config.hostname;
    config.submission.dns = config.receive.dns = config.delivery.dns;
    config.submission.directory = config.queues.categorizer.directory;
    config.submission.makes_copies = cluster.shadow.enabled;
    config.submission.requires_copy = cluster.shadow.on_failure == cluster::WithoutCopy::refuse;
    config.receive.server = cluster.topology.server;
    config.receive.peers = servers;
    config.receive.peer_certificate = own_certificate;
    config.monitor.directory = config.file.parent_path();
    config.monitor.limits = config.submission.limits;
    config.monitor.shows_subjects = config.tracking.subjects;
    config.monitor.samples_flow = config.console.has_value();
    cluster.folder = config.folder;
    cluster.entry_file = config.entry_file;
    cluster.delivery = config.delivery;
    cluster.has_folder_store = config.folder_store.has_value();
    for (const auto& connector : config.queues.categorizer.table.connectors)
        if (connector.enabled) cluster.connectors.push_back(connector.transport);
    if (auto& store = config.folder_store) {
        store->message_size = std::min(store->message_size, config.submission.limits.message_size);
        store->keep_deleted = config.queues.removed.time;
        store->hostname = config.hostname;
        store->server = cluster.topology.server;
        store->servers = servers;
        store->certificate = own_certificate;
    }
}

}  // namespace

Config parse_config(std::string_view text, const Path& file, KeyLoading keys) {
    Config config{.file = absolute(file),
                  .threads = std::clamp(std::thread::hardware_concurrency(), 2U, 17U) - 1};  // one core is for storage
    config.described = Section::read_document(text, file, top_level_keys, [&](Section& top) {
        config.hostname = config.queues.hostname = config.delivery.hostname =
            top.require("hostname", values::host_name());
        config.folder = {top.require("data_dir", values::path(top.folder()))};
        read_entry_file(config, keys);
        top.read("allow_network_data_dir", config.network_data_dir, values::flag());
        config.run_as = top.find("run_as", values::text()).value_or("");
        top.read("threads", config.threads, values::number(1, 256));
        top.include("include", section_keys);
        if (top.has("folder_store")) config.folder_store.emplace();
        config.submission.authserv_id = config.hostname;
        top.read("authserv_id", config.submission.authserv_id, values::host_name());
        read_servers(top, config);
        read_receiving(top, config, keys);
        read_milters(top, config);
        read_routing(top, config, keys);
        read_directory(top, config, keys);
        read_access(top, config, keys);
        read_rewrites(top, config);
        read_dkim(top, config, keys);
        read_rules(top, config);
        read_operations(top, config);
        read_organization(top, config, keys);
        read_folder_store(top, config);
        read_monitoring(top, config, keys);
        auto& [warnings, sources, paths] = top.findings();
        config.named_paths = std::move(paths);
        config.warnings.insert(config.warnings.begin(), warnings.begin(), warnings.end());
        config.sources = std::move(sources);
    });
    auto& cluster = config.organization;
    const auto* routing_keys =
        "hostname postmaster domain store mailbox group directory retry quarantine undo agent folder_store";
    cluster.fingerprint_without_connectors = config.queues.fingerprint + fingerprint_of(config.described, routing_keys);
    config.queues.fingerprint =
        cluster.fingerprint_without_connectors + fingerprint_of(config.described, "connector server group_connector");
    if (const auto* connectors = config.described.if_contains("connector"))
        for (const auto& each : connectors->as_array())
            cluster.connector_fingerprints[std::string(each.at("name").as_string())] =
                fingerprint_of({{"connector", each}}, "connector");
    if (!cluster.other_members().empty()) cluster.common = cluster::common_settings_in(config.described);
    config.queues.agents_fingerprint = fingerprint_of(config.described, "agent");
    share_settings(config);
    const auto entries = config.entries;
    return with_entries(std::move(config), entries);
}

std::vector<std::shared_ptr<net::RenewingTls>> Config::all_tls() const {
    std::vector<std::shared_ptr<net::RenewingTls>> all;
    if (receive.certificate) all.push_back(receive.certificate);
    if (console && console->certificate && console->certificate != receive.certificate)
        all.push_back(console->certificate);
    for (const auto& [name, tls] : delivery.own_tls) all.push_back(tls);
    return all;
}

std::vector<std::string> Config::changed_files() const {
    std::vector<std::string> changed;
    for (const auto& source : sources)
        if (source.has_changed()) changed.push_back(source.path().string());
    return changed;
}

std::vector<std::string> check_reload(const Config& old, const Config& next) {
    const auto refuse = [&](const char* reason) { throw ConfigError(old.file.string() + reason); };
    if (next.folder.root != old.folder.root) refuse(": data_dir can change only at a restart");
    const auto membership_of = [](const Config& config) {
        const auto& topology = config.organization.topology;
        return topology.is_alone()
                   ? ""
                   : fmt::format("{} {} {}", topology.server, topology.group, config.organization.has_etcd());
    };
    if (membership_of(next) != membership_of(old))
        refuse(
            ": a server joins or leaves an organisation, a group or etcd, and changes its name "
            "there, only at a restart");
    const auto folders_of = [](const Config& config) {
        const auto& store = config.folder_store;
        return store ? store->maildir.string() + ' ' + store->address.text() : "";
    };
    if (folders_of(next) != folders_of(old))
        refuse(": a folder store comes or goes, and changes its maildir or address, only at a restart");
    auto warnings = next.warnings;
    for (const auto& [key, changed] : {std::pair{"threads", next.threads != old.threads},
                                       {"run_as", next.run_as != old.run_as},
                                       {"health.address", next.health != old.health}})
        if (changed) warnings.push_back(fmt::format("a change of `{}` takes effect at the next start", key));
    return warnings;
}

std::string read_config(const Path& file) {
    try {
        return read_file(file);
    } catch (const std::system_error& failure) {
        throw ConfigError(failure.what());
    }
}

Config load_config(const Path& file, KeyLoading keys) {
    try {
        return parse_config(read_config(file), file, keys);
    } catch (const std::system_error& failure) {
        throw ConfigError(failure.what());
    }
}

storage::DataFolder data_folder_of(const Path& file) {
    return data_folder_in(read_config(file), file);
}

Path link_to_data(const Path& config_file) {
    return Path(config_file).replace_extension(".data");
}

ServerHome ServerHome::in(std::string_view text, const Path& file) {
    const auto name = find_in_lines(text, file, "run_as", values::text());
    ServerHome home{data_folder_in(text, file), name ? SystemUser::named(*name) : std::nullopt};
    if (name && !home.run_as)
        throw ConfigError(
            fmt::format("{}: run_as names \"{}\", but this machine has no such user", file.string(), printable(*name)));
    return home;
}

}  // namespace waypost::config
