// Reads a connector's settings for a provider's smart host: the login and TLS.
#pragma once

#include "config/parts.hpp"

namespace waypost::config {

inline constexpr std::string_view smart_host_keys =
    "preset user password password_file oauth insecure_login certificate key key_password key_password_file "
    "source_address ehlo_name dsn_sender "
    "message_rate recipient_rate max_recipients secret_expires lookup_mx tls_name tls_min tls_ciphers";

inline constexpr std::string_view graph_keys = "api_url send_as keep_sent";

// Call after `smart_hosts` and `tls` have been read.
void read_identity(Section& section, Config& config, Transport& transport, KeyLoading keys);

void read_graph(Section& section, Config& config, Transport& transport);  // call last

void read_outgoing_tls(Section& section, Config& config, Transport& transport, KeyLoading keys);  // also for stores

}  // namespace waypost::config
