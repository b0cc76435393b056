#include "migration/postfix/defaults.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <deque>

#include "lib/base/text.hpp"

namespace waypost::migration::postfix {
namespace {

constexpr std::string_view default_lines = R"(
access_map_defer_code=450
access_map_reject_code=554
alias_maps=hash:/etc/aliases
allow_mail_to_commands=alias, forward
allow_mail_to_files=alias, forward
allow_untrusted_routing=no
anvil_rate_time_unit=60s
append_dot_mydomain=${{$compatibility_level} <level {1} ? {yes} : {no}}
bounce_notice_recipient=postmaster
bounce_queue_lifetime=5d
canonical_classes=envelope_sender, envelope_recipient, header_sender, header_recipient
cleanup_service_name=cleanup
compatibility_level=0
config_directory=/etc/postfix
data_directory=/var/lib/postfix
default_destination_concurrency_limit=20
default_destination_rate_delay=0s
default_destination_recipient_limit=50
default_transport=smtp
defer_code=450
delay_warning_time=0h
disable_dns_lookups=no
disable_mime_output_conversion=no
header_size_limit=102400
hopcount_limit=50
inet_interfaces=all
inet_protocols=all
invalid_hostname_reject_code=501
local_recipient_maps=proxy:unix:passwd.byname $alias_maps
local_transport=local:$myhostname
mail_name=Postfix
maps_rbl_reject_code=554
masquerade_classes=envelope_sender, header_sender, header_recipient
maximal_backoff_time=4000s
maximal_queue_lifetime=5d
message_size_limit=10240000
milter_command_timeout=30s
milter_content_timeout=300s
milter_default_action=tempfail
mime_header_checks=$header_checks
minimal_backoff_time=300s
mydestination=$myhostname, localhost.$mydomain, localhost
mynetworks_style=${{$compatibility_level} <level {2} ? {subnet} : {host}}
myorigin=$myhostname
nested_header_checks=$header_checks
non_fqdn_reject_code=504
notify_classes=resource, software
parent_domain_matches_subdomains=mynetworks relay_domains smtpd_access_maps
plaintext_reject_code=450
postscreen_access_list=permit_mynetworks
postscreen_dnsbl_action=ignore
postscreen_dnsbl_threshold=1
postscreen_greet_action=ignore
postscreen_greet_wait=6s
queue_directory=/var/spool/postfix
recipient_canonical_classes=envelope_recipient, header_recipient
reject_code=554
relay_domains=${{$compatibility_level} <level {2} ? {$mydestination} : {}}
relay_transport=relay
sender_canonical_classes=envelope_sender, header_sender
smtp_connect_timeout=30s
smtp_data_done_timeout=600s
smtp_data_xfer_timeout=180s
smtp_fallback_relay=$fallback_relay
smtp_helo_name=$myhostname
smtp_helo_timeout=300s
smtp_tcp_port=smtp
smtp_tls_ciphers=medium
smtp_tls_enforce_peername=yes
smtp_tls_key_file=$smtp_tls_cert_file
smtp_tls_mandatory_ciphers=medium
smtp_tls_mandatory_protocols=>=TLSv1
smtp_tls_protocols=>=TLSv1
smtpd_client_connection_count_limit=50
smtpd_client_message_rate_limit=0
smtpd_client_recipient_rate_limit=0
smtpd_hard_error_limit=20
smtpd_recipient_limit=1000
smtpd_relay_before_recipient_restrictions=${{$compatibility_level} <level {3.6} ? {no} : {yes}}
smtpd_relay_restrictions=${{$compatibility_level} <level {1} ? {} : {permit_mynetworks, permit_sasl_authenticated, defer_unauth_destination}}
smtpd_sasl_path=smtpd
smtpd_sasl_security_options=noanonymous
smtpd_sasl_type=cyrus
smtpd_service_name=smtpd
smtpd_timeout=300s
smtpd_tls_ciphers=medium
smtpd_tls_eckey_file=$smtpd_tls_eccert_file
smtpd_tls_key_file=$smtpd_tls_cert_file
smtpd_tls_mandatory_ciphers=medium
smtpd_tls_mandatory_protocols=>=TLSv1
smtpd_tls_protocols=>=TLSv1
soft_bounce=no
unknown_address_reject_code=450
unknown_client_reject_code=450
unknown_hostname_reject_code=450
unknown_local_recipient_reject_code=550
unknown_relay_recipient_reject_code=550
unknown_virtual_alias_reject_code=550
unknown_virtual_mailbox_reject_code=550
virtual_alias_domains=$virtual_alias_maps
virtual_alias_maps=$virtual_maps
virtual_mailbox_domains=$virtual_mailbox_maps
virtual_transport=virtual
)";

struct Verdict {
    const char* names;  // a regular expression
    Outcome outcome;
    const char* note;
};

// The first that matches applies.
constexpr auto verdicts = std::to_array<Verdict>({
    {"soft_bounce", Outcome::unsupported,
     "has no counterpart; [undo] keeps failed mail, and defer_on defers chosen replies"},
    {"defer_transports", Outcome::unsupported, "is a command here: `waypost queue suspend`"},
    {"mailbox_command_maps|mailbox_transport_maps|fallback_transport(_maps)?|best_mx_transport", Outcome::unsupported,
     "give those users a [[mailbox]] with its store, or make the domain an internal-relay with a connector"},
    {"smtp_(mime_|nested_)?(header|body)_checks|milter_header_checks", Outcome::unsupported,
     "use a [[rule]] with set_header or remove_header, or for From a [[rewrite]]"},
    {"smtpd_proxy_filter", Outcome::unsupported,
     "use a [[milter]], or a rule's connector for a filter that hands mail back"},
    {"smtpd_authorized_xclient_hosts", Outcome::unsupported,
     "XCLIENT is not offered; a listener's proxies takes the PROXY protocol"},
    {"smtpd_tls_(req_ccert|ask_ccert)|relay_clientcerts", Outcome::unsupported,
     "listeners ask for no client certificate; give those clients a login or a [[client]]"},
    {"smtpd_milter_maps", Outcome::unsupported, "a [[milter]] is chosen by listeners and clients"},
    {"smtpd_command_filter|smtp_(dns_)?reply_filter|\\w+_delivery_status_filter", Outcome::unsupported,
     "commands and replies cannot be edited; a connector's defer_on defers chosen replies"},
    {"unknown_\\w+_reject_code", Outcome::unsupported,
     "an unknown recipient always gets 550; a rule can defer a domain instead"},
    {"bounce_template_file|smtpd_reject_footer(_maps)?", Outcome::unsupported,
     "has no counterpart; a rule has its own text"},
    {"message_reject_characters|strict_(7bit_headers|8bitmime(_body)?|mime_encoding_domain)", Outcome::unsupported,
     "such mail is accepted; a [[milter]] or an [[agent]] can refuse it"},
    {"multi_instance_directories", Outcome::unsupported, "import each instance's folder by itself"},
    {"smtpd_sasl_exceptions_networks", Outcome::unsupported, "give those clients a listener with auth = \"none\""},
    {"local_login_sender_maps", Outcome::unsupported, "give each Unix user a [[user]] with senders"},

    {"\\w+_directory|\\w+_directories|(sendmail|newaliases|mailq|openssl)_path|mail_(owner|name|version)|setgid_group|"
     "default_(privs|database_type|cache_db_type)|alias_database|(im|ex)port_environment|multi_instance_\\w+|\\w+_"
     "service_name|"
     "proxy_(read|write)_maps|lmdb_map_size|hash_queue_\\w+|compatibility_level|require_home_directory|known_tcp_ports|"
     "cyrus_sasl_config_path|virtual_(uid_maps|gid_maps|minimum_uid)|local_command_shell|proxy_interfaces",
     Outcome::not_needed, "is about Postfix's own installation"},
    {"debug\\w+|maillog_\\w+|syslog_\\w+|\\w+_loglevel|\\w+_logging|helpful_warnings|smtp_tls_note_starttls_offer|"
     "smtpd_log_\\w+|info_log_address_format|enable_long_queue_ids|anvil_status_update_time",
     Outcome::not_needed, "Waypost has its own log, tracking and `waypost trace`"},
    {"\\w+_(cache|cache_\\w+|reuse|reuse_\\w+)|\\w+_(process_limit|time_limit|timeout|concurrency\\w*|recipient_limit|"
     "rate_delay|slot_\\w+)|"
     "max_(use|idle)|qmgr_\\w+|queue_(run_delay|minfree)|in_flow_delay|ipc_\\w+|fork_\\w+|fast_flush_\\w+|smtp_mx_\\w+|"
     "transport_retry_time|\\w+_(expansion|recursion|size|length|nesting|token|filter|overshoot)_limit|\\w+_deadline|"
     "smtp_address_preference|smtp_host_lookup|smtp_dns_resolver_options|smtp_randomize_addresses|smtp_pix_\\w+|"
     "smtp_(always|never)_send_ehlo|smtp_skip_\\w+|address_verify_\\w+|ignore_mx_lookup_error|smtpd_policy_service_"
     "\\w+",
     Outcome::not_needed, "tunes Postfix's own processes, caches or scheduler"},
    {"smtpd_(error_sleep_time|soft_error_limit|junk_command_limit|client_\\w+_limit|client_event_limit_exceptions|"
     "client_ipv[46]_prefix_length|delay_reject|peername_lookup)|anvil_rate_time_unit|postscreen_\\w+|dnsblog_\\w+|"
     "tlsproxy_\\w+",
     Outcome::not_needed, "Waypost has its own limits on sessions and errors, which exempt trusted clients"},
    {"smtpd?_tls_\\w+|lmtp_tls_\\w+|tls_\\w+", Outcome::not_needed,
     "is a detail of TLS that is left to OpenSSL, or has no effect here"},
    {"smtpd?_sasl_\\w+|broken_sasl_auth_clients", Outcome::not_needed,
     "logins use PLAIN and LOGIN, or the setting has no effect here"},
    {"milter_\\w+", Outcome::not_needed, "milters negotiate the protocol, and get a fixed set of macros"},
    {"biff|mailbox_delivery_lock|virtual_mailbox_(limit|lock)|forward_path|home_mailbox|strict_mailbox_ownership|"
     "prepend_delivered_header|allow_mail_to_\\w+|owner_request_special|expand_owner_alias|propagate_unmatched_"
     "extensions",
     Outcome::not_needed, "is about Postfix's local delivery; mailboxes, quotas and Sieve are Dovecot's job"},
    {"disable_vrfy_command|smtpd_etrn_restrictions|smtpd_forbid\\w+|allow_(percent_hack|min_user|untrusted_routing)|"
     "swap_bangpath|"
     "strict_(rfc821_envelopes|smtputf8)|smtputf8_\\w+|always_add_missing_headers|local_header_rewrite_clients|"
     "remote_header_rewrite_domain|append_at_myorigin|message_(strip_characters|drop_headers)|"
     "undisclosed_recipients_header|header_from_format|enable_original_recipient|resolve_\\w+|smtpd_reject_unlisted_"
     "recipient|"
     "\\w+_xforward_\\w+|smtpd_hide_client_session|smtp_discard_ehlo_keywords?(_address_maps)?",
     Outcome::not_needed, "Waypost's SMTP and header repair are fixed; see reference/smtp.md"},
    {"smtpd_banner|show_user_unknown_table_name|(default_rbl_reply|rbl_reply_maps)|\\w+_(reject|defer)_(code|reason)|"
     "\\w+_tempfail_action",
     Outcome::not_needed, "is the wording of a reply"},
    {"notify_classes|\\w+_notice_recipient|double_bounce_sender|enable_threaded_bounces|confirm_delay_cleared|"
     "internal_mail_filter_classes|empty_address_\\w+|bounce_queue_lifetime",
     Outcome::not_needed, "DSNs are made and kept like other mail, and [alerts] tells the postmaster of trouble"},
    {"authorized_(flush|mailq)_users", Outcome::not_needed,
     "only root, the server's user and the [admin] group may see or flush the queue"},
});

}  // namespace

std::optional<std::string_view> default_of(std::string_view name) {
    static const auto by_name = [] {
        std::map<std::string_view, std::string_view> all;
        for (const auto line : split(default_lines, '\n')) all.insert(split_once(line, '='));
        return all;
    }();
    const auto found = by_name.find(name);
    return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Report::Finding> verdict_on(const std::string& name) {
    auto plain = name;
    std::ranges::replace(plain, '-', '_');  // a service's name begins some parameters
    static const std::deque<RE2> compiled = [] {
        std::deque<RE2> all;
        for (const auto& each : verdicts) all.emplace_back(each.names);
        return all;
    }();
    for (std::size_t i = 0; i < verdicts.size(); ++i)
        if (RE2::FullMatch(plain, compiled[i])) return Report::Finding{verdicts.at(i).outcome, verdicts.at(i).note};
    return std::nullopt;
}

bool is_converted_if_used(const std::string& name) {
    return RE2::FullMatch(
        name,
        "mynetworks|relayhost|fallback_relay|virtual_(maps|mailbox_base)|mailbox_(command|transport)|luser_relay|"
        "smtpd_(\\w+_restrictions|restriction_classes|helo_required|reject_unlisted_sender|milters|sender_login_maps|"
        "discard_ehlo_keywords|upstream_proxy_protocol)|smtpd?_(use|enforce)_tls|smtp_(bind_address6?|generic_maps|"
        "dns_support_level)|(header|body)_checks|receive_override_options");
}

}  // namespace waypost::migration::postfix
