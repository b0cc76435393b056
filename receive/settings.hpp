// The settings of listeners, logins and pickup folders.
#pragma once

#include "categorizer/ldap_directory.hpp"
#include "lib/auth/dovecot.hpp"
#include "lib/auth/users_file.hpp"
#include "lib/net/renewing_tls.hpp"
#include "lib/smtp/server_session.hpp"
#include "receive/drop_folder.hpp"
#include "submission/decision.hpp"
#include "submission/settings.hpp"

namespace waypost::receive {

using submission::PolicyReply;
using submission::Refusal;

struct ListenerConfig : submission::AuthenticationPolicy {
    std::string name;
    HostPort address;  // its host is an IP address
    std::vector<IpNetwork> relay_networks;
    bool clients_only = false;
    std::vector<IpNetwork> proxies;  // these begin each connection with a PROXY header
    smtp::ListenerTls tls = smtp::ListenerTls::none;
    net::TlsOptions tls_options;
    smtp::ListenerAuth auth = smtp::ListenerAuth::none;
    bool auth_without_tls = false;
    bool awaits_logins = false;  // `auth` is none only for as long as there is no managed login
    std::vector<std::string> disabled_extensions;
    bool protocol_log = false;
    bool for_peers = false;

    Duration greeting_delay{};  // for strangers

    bool takes_logins() const {
        return auth != smtp::ListenerAuth::none && (tls != smtp::ListenerTls::none || auth_without_tls);
    }
    bool trusts(const Ip& client) const { return any_contains(relay_networks, client); }
};

struct AuthSettings {
    Path users_file;
    std::shared_ptr<const PasswordHashes> managed_logins;  // may be null
    std::shared_ptr<categorizer::LdapDirectory> directory;
    std::string filter = "(|(sAMAccountName=%s)(userPrincipalName=%s)(uid=%s)(mail=%s))";
    std::string domain;  // accepted in DOMAIN\name, besides the directory's own domains
    std::optional<DovecotSettings> dovecot;
    Rate failure_rate{5, 10min};  // for one login from one address

    bool has_service() const { return directory || dovecot; }  // for the names that are not in the file
};

struct Settings {
    std::vector<ListenerConfig> listeners;
    std::shared_ptr<net::RenewingTls> certificate;
    AuthSettings auth;
    Path pickup, replay;
    bool doubled_dots = false;  // in pickup files
    LocalUsers sendmail_users;
    net::DnsSettings dns;

    // Set only in an organisation.
    std::string server;
    std::vector<std::string> peers;
    std::shared_ptr<net::RenewingTls> peer_certificate;
};

}  // namespace waypost::receive
