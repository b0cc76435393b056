// Parses and validates the configuration file into each component's settings. A reload makes a new, immutable Config.
#pragma once

#include <boost/json/object.hpp>

#include "cluster/settings.hpp"
#include "config/source_file.hpp"
#include "delivery/settings.hpp"
#include "lib/base/log.hpp"
#include "lib/base/system_user.hpp"
#include "monitor/settings.hpp"
#include "public_folders/settings.hpp"
#include "queues/settings.hpp"
#include "receive/settings.hpp"
#include "storage/tracking/tracker.hpp"

namespace waypost::config {

// The message names the file, line and key.
struct ConfigError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline constexpr std::string_view default_config_file = "/etc/waypost/waypost.toml";
// The package's default, and where `sendmail` looks if it cannot read the configuration.
inline constexpr std::string_view default_data_dir = "/var/lib/waypost";

// The temporary connector that `waypost drain --to` adds.
inline constexpr std::string_view handover_connector = "Handover";

inline constexpr std::string_view peer_listener = "organization";

struct ConsoleSettings {
    HostPort address{"127.0.0.1", 8025};
    std::vector<std::string> names;  // host names that browsers may use, besides `hostname`
    bool uses_tls = false;
    std::shared_ptr<net::RenewingTls> certificate;

    receive::AuthSettings logins;  // with a directory if people may sign in with their accounts
    std::vector<std::string> operators, helpdesk, viewers;  // the DNs of groups
    Duration session = 8h;
};

struct ReportSettings {
    std::vector<Address> mail;  // who gets the monthly report
    Address from;
    Duration silent_after = std::chrono::days(14);
};

struct Config {
    Path file;
    std::string hostname;
    storage::DataFolder folder;
    bool network_data_dir = false;
    std::string run_as;
    std::size_t threads = 1;
    std::optional<HostPort> health;

    receive::Settings receive;
    submission::Settings submission;
    queues::Settings queues;
    delivery::Settings delivery;
    cluster::Settings organization;
    std::optional<public_folders::Settings> folder_store;
    monitor::Settings monitor;

    log::Settings log;
    storage::TrackingSettings tracking;
    Duration clients_keep = std::chrono::days(90);
    Duration audit_keep = std::chrono::days(365);
    std::optional<gid_t> admin_group, viewer_group;
    ReportSettings reports;
    std::optional<ConsoleSettings> console;
    std::map<std::string, Time> secrets_expire;  // each connector's `secret_expires`

    boost::json::object described;  // every key with its value or default, in the shape of the file
    std::vector<std::string> warnings;
    std::vector<SourceFile> sources;
    std::vector<std::string> changed_files() const;  // since they were read

    std::set<Path> named_paths;  // every file and folder that a key names

    // The managed entries are laid over the file's settings; see config/entries.hpp.
    std::shared_ptr<const storage::EntryFile> entry_file;
    std::shared_ptr<const storage::ManagedEntries> entries;
    std::shared_ptr<const Config> without_entries;            // null if none of them is a setting
    std::map<storage::EntryKey, std::string> entry_problems;  // why an entry is not in force
    std::multimap<storage::EntryKey, std::string> entry_warnings;

    std::vector<std::shared_ptr<net::RenewingTls>> all_tls() const;

    // For `waypost doctor`.
    struct Certificate {
        std::string owner;
        net::KeyPair files;
    };
    std::vector<Certificate> own_certificates;
    std::vector<Path> secret_files;
};

// Which keys and secrets to load. Only the server needs all of them, and a command's user may be unable to read them.
enum class KeyLoading { skip, outgoing, all };

// These throw ConfigError. Paths in the text are relative to `file`.
std::string read_config(const Path& file);
Config load_config(const Path& file, KeyLoading keys);
Config parse_config(std::string_view text, const Path& file, KeyLoading keys);

// Returns the warnings of a reload. Throws ConfigError for a change that needs a restart.
std::vector<std::string> check_reload(const Config& old, const Config& next);

// Finds `data_dir` even in an invalid file, so that commands can still reach the server after a bad edit.
storage::DataFolder data_folder_of(const Path& file);

// Users who cannot read the configuration find the data folder by a symbolic link beside the configuration file.
Path link_to_data(const Path& config_file);

// The settings that root needs before it opens any other file. These too are found even in an invalid file.
struct ServerHome {
    storage::DataFolder folder;
    std::optional<SystemUser> run_as;

    static ServerHome in(std::string_view text, const Path& file);
    static ServerHome of(const Path& file) { return in(read_config(file), file); }
};

}  // namespace waypost::config
