// The readers of the configuration file's sections, in the order in which they run. Internal to this folder.
#pragma once

#include "config/config.hpp"
#include "config/section.hpp"

namespace waypost::config {

using namespace values;

void read_servers(Section& top, Config& config);                     // of the organisation
void read_receiving(Section& top, Config& config, KeyLoading keys);  // listeners, their certificate and limits
void read_milters(Section& top, Config& config);
void read_routing(Section& top, Config& config, KeyLoading keys);    // retry, DNS, stores and connectors
void read_directory(Section& top, Config& config, KeyLoading keys);  // domains, mailboxes and groups
void read_remote_directories(Section& top, Config& config, categorizer::Directory& directory, KeyLoading keys);
void read_srs(Section& top, Config& config, categorizer::Directory& directory, KeyLoading keys);
void read_access(Section& top, Config& config, KeyLoading keys);  // logins, named clients and their limits
void read_rewrites(Section& top, Config& config);
void read_dkim(Section& top, Config& config, KeyLoading keys);
void read_rules(Section& top, Config& config);
void read_operations(Section& top, Config& config);  // agents, sandbox, logs, tracking, undo and administration

void read_organization(Section& top, Config& config, KeyLoading keys);  // link state, TLS, etcd and shadow copies
void read_folder_store(Section& top, Config& config);
void read_monitoring(Section& top, Config& config, KeyLoading keys);  // the console, alerts and webhooks

// The readers of single entries, for managed ones too.
submission::NamedClient read_client(Section& section, Config& config);
void read_policy(Section& section, Config& config, submission::SenderPolicy& policy);
void add_mailbox(Section& section, Config& config, categorizer::Directory& directory);

// Two clients cannot have the same address or range at the same listeners.
class TakenAddresses {
public:
    struct Clash {
        std::string range, owner;
    };
    std::optional<Clash> take(const submission::NamedClient& client);  // takes none if there is a clash

private:
    using Key = std::tuple<IpNetwork, IpNetwork, std::set<std::string>>;
    std::map<Key, std::string> owners_;
};

// Helpers that several readers share.

void read_directory_login(Section& section, const Config& config, receive::AuthSettings& auth);

// Warns of each target that is in a local domain but is no mailbox, alias or group.
void warn_of_unknown(Config& config, std::string_view source, const std::vector<Address>& targets);
void warn_if_open(Config& config, const Section& section, std::string_view key, const std::vector<IpNetwork>& networks);
// Returns whether there are any. `address_prefix` comes before the keys `sender` and `recipient`.
bool read_conditions(Section& section, Config& config, categorizer::Rule& rule, const std::string& address_prefix = "");
std::string condition_keys();
bool matches_all_mail(const Section& section);

// Reads a secret from `key`, or from the file that `key`_file names.
Secret read_secret_key(Section& section, Config& config, const std::string& key, KeyLoading keys);
Secret read_signing_secret(Section& section, Config& config, KeyLoading keys);  // `secret`, which must be given
net::KeyPair read_key_pair(Section& section, Config& config, std::string owner);
std::shared_ptr<net::RenewingTls> make_tls(const Section& section, std::vector<net::KeyPair> pairs,
                                           std::function<net::TlsContext()> make);
using TakenNames = std::unordered_set<std::string>;            // in lower case
std::string unique_name(Section& section, TakenNames& taken);  // reads `name` and adds it; fails if it is taken
TakenNames reserved_queue_names();                             // a store's or connector's name is also its queue's name
// Reads `store`, which defaults to the first one. In an organisation, an unknown name means another server's store.
std::string read_store(Section& section, const Config& config);
net::ServiceAddress read_service_address(Section& section, std::string_view key);
ValueType<std::string> cipher_list();
ValueType<std::string> web_url();  // shown without its path, which is often secret
void warn_if_plain_http(Config& config, const Section& section, std::string_view key, const std::string& url);
ValueType<std::string> listener_name(const Config& config, std::vector<std::string> others = {});
ValueType<std::string> connector_name(const Config& config);

}  // namespace waypost::config
