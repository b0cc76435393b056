#include "cli/recipes.hpp"

#include <array>

namespace waypost::cli {

const std::string_view common_text = R"(
# Paths are relative to this file. After a change: `waypost doctor`, then `waypost config reload`.

hostname = {hostname}
data_dir = {data_dir}
{run_as}
{unless_aliases}aliases_file = "/etc/aliases"        # where mail for bare names such as root goes

[[listener]]
name = "smtp"
address = {listen}
# These clients may send to any domain.
relay_networks = {networks}
{of_listener}
# A device with limits of its own. `waypost clients` shows who is sending.
# [[client]]
# name = "printers"
# addresses = ["192.0.2.10-192.0.2.40"]
# senders = ["scanner@example.com"]
# recipients = "internal"            # which means the domains below
# [[domain]]
# name = "example.com"
# type = "external-relay"

# With a certificate, listeners offer STARTTLS; with users too, a login. `waypost user add NAME` makes one.
# [tls]
# certificate = "fullchain.pem"
# key = "key.pem"
# [auth]
# users_file = "users"

# Holds the mail of a source that runs wild, for you to look at.
# [rate_limits]
# flood_rate = "500/10m"
)";

namespace {

constexpr std::array all_recipes{
    Recipe{"local", "Takes mail from this machine and holds it, until there is a connector.", R"(
# There is no connector, so nothing leaves: mail waits in the Unreachable queue, for two days.
# `waypost init --help` lists the configurations that send it on.
)",
           ""},

    Recipe{"smart-host", "Sends all mail through one smart host.", R"(
[[connector]]
name = "out"
domains = ["*"]
smart_hosts = [{host}]
# "verify" needs a valid certificate, and "implicit" is for port 465. A login goes only with those.
tls = {tls}
{unless_user}user = {user}
{unless_user}password_file = "password"
)",
           "Put the password in the file password"},

    Recipe{"microsoft365-certificate", "Relays through Microsoft 365, which knows this server by its certificate.", R"(
# In the Exchange admin center, add a connector from "Your organization's email server" that is
# identified by this certificate's name, which must be in one of your accepted domains.
# Limits: any sender in your domains, and no licence. Port 25 must be open outwards. There is no rate
# per mailbox, but the tenant's daily limit on external recipients applies; at it, the queue holds.
[[connector]]
name = "out"
domains = ["*"]
preset = "microsoft365-connector"
# Your domain's MX, such as example-com.mail.protection.outlook.com.
smart_hosts = [{host}]
certificate = "fullchain.pem"        # from a public authority; a renewed one is loaded by itself
key = "key.pem"
)",
           "Put the certificate in fullchain.pem and its key in key.pem"},

    Recipe{"microsoft365-ip", "Relays through Microsoft 365, which knows this server by its IP address.", R"(
# In the Exchange admin center, add a connector from "Your organization's email server" that is
# identified by this server's public address, which must be static and not shared. Add it to SPF too.
# Limits: senders only in your accepted domains, and no licence. Port 25 must be open outwards. There is
# no rate per mailbox, but the tenant's daily limit on external recipients applies; at it, the queue holds.
[[connector]]
name = "out"
domains = ["*"]
preset = "microsoft365-connector"
# Your domain's MX, such as example-com.mail.protection.outlook.com.
smart_hosts = [{host}]
# source_address = "192.0.2.25"      # if this machine has several
# dsn_sender = "postmaster@example.com"   # so that reports reach outsiders too
)",
           ""},

    Recipe{"microsoft365-oauth", "Sends as one mailbox of Microsoft 365, with OAuth.", R"(
# Register an application in Entra ID with the application permission SMTP.SendAsApp, add its service
# principal in Exchange Online, give that access to the mailbox, and turn on SMTP AUTH for the mailbox.
# Limits, which the preset keeps to: 3 connections, 30 messages a minute, 10,000 recipients a day.
[[connector]]
name = "out"
domains = ["*"]
preset = "microsoft365"
user = {user}

[connector.oauth]
provider = "microsoft"
tenant = {tenant}
client_id = {client_id}
client_secret_file = "password"      # without it, sign in once with `waypost oauth login out`

# The mailbox may send only as itself. The original sender goes into Reply-To.
[[rewrite]]
sender = "*"
to = {user}
connectors = ["out"]
)",
           "Put the application's secret in the file password"},

    Recipe{"google", "Sends as one Google account.", R"(
# Limit, which the preset keeps to: 2,000 recipients a day. For a free account, lower it to 500.
# Workspace's relay service allows 10,000 for each user, and any sender in your domains: for that, use the preset
# "google-relay" and remove the rewrite.
[[connector]]
name = "out"
domains = ["*"]
preset = "google"
user = {user}
password_file = "password"           # an app password
# recipient_rate = "500/1d"

# Or, instead of password_file, a service account with domain-wide delegation:
# [connector.oauth]
# provider = "google"
# service_account_file = "service-account.json"

# The account may send only as itself. The original sender goes into Reply-To.
[[rewrite]]
sender = "*"
to = {user}
connectors = ["out"]
)",
           "Put an app password in the file password"},

    Recipe{"ses", "Sends through Amazon SES.", R"(
# Senders must be verified in SES, and in its sandbox recipients too. Quotas differ by account:
# enter your daily one below. When SES throttles, for that or for its rate per second, the queue holds.
[[connector]]
name = "out"
domains = ["*"]
preset = "ses"
# Your region's endpoint, such as email-smtp.eu-west-1.amazonaws.com.
smart_hosts = [{host}]
# The SMTP credentials, which are not an access key's.
user = {user}
password_file = "password"
dsn_sender = {postmaster}
# recipient_rate = "50000/1d"
)",
           "Put the SMTP password in the file password"},

    Recipe{"gateway", "Takes a domain's mail from the Internet for a server behind it, and sends that server's by MX.",
           R"(
[[domain]]
name = {domain}
type = "external-relay"
# Asks that server about each recipient, so that unknown ones are refused and cause no NDR.
callout = {host}

[[connector]]
name = "inside"
domains = [{domain}]
smart_hosts = [{host}]

# The preset delivers to no private address.
[[connector]]
name = "internet"
domains = ["*"]
preset = "internet"
)",
           "",
           R"(# For all others: SPF, DKIM and DMARC are checked, so that no report goes to a forged sender.
verify_senders = true
)"},

    Recipe{"internet-mx", "A gateway that also signs its domain's mail, verifies senders and enforces TLS policies.",
           R"(
[[domain]]
name = {domain}
type = "external-relay"
# Asks that server about each recipient, so that unknown ones are refused and cause no NDR.
callout = {host}

[[connector]]
name = "inside"
domains = [{domain}]
smart_hosts = [{host}]

# The preset delivers to no private address.
[[connector]]
name = "internet"
domains = ["*"]
preset = "internet"

# With a resolver on this machine that checks DNSSEC, such as unbound, it follows DANE as well as MTA-STS.
# [dns]
# servers = ["127.0.0.1"]
# validating = true

# Signs the mail of relay_networks and of logins. `waypost doctor` prints the record to publish.
[[dkim]]
domain = {domain}
selector = "s1"
key = "dkim-s1.pem"

# Gives forwarded mail a sender in this domain, so that it passes SPF.
[srs]
domain = {domain}
secret_file = "srs-secret"

# Rules answer during the session, so no refusal causes an NDR. `waypost route --client IP ADDRESS` shows each answer.
[[rule]]
name = "postmaster"                  # so that a sender who is refused below can complain
recipient = ["postmaster@*", "abuse@*"]
accept = true

[[rule]]
name = "early-talker"
trusted = false
flaw = "early-talker"
reject = "554 5.5.0 Wait for each reply"

[[rule]]
name = "greeting"
trusted = false
flaw = ["no-greeting", "invalid-greeting", "unqualified-greeting", "own-greeting"]
reject = "550 5.7.1 Greet with your own full host name"

[[rule]]
name = "reverse-dns"
trusted = false
flaw = "no-reverse-name"
reject = "450 4.7.25 Your address has no name in DNS"

[[rule]]
name = "sender-syntax"
trusted = false
flaw = "unqualified-sender"
reject = "550 5.1.7 The sender needs a full domain"

[[rule]]
name = "sender-domain"
trusted = false
flaw = "unknown-sender-domain"
reject = "450 4.1.8 The sender's domain takes no mail"

# [[rule]]                           # once no outside service, such as a newsletter, sends in your name
# name = "forged"
# flaw = "own-sender-domain"
# reject = "550 5.7.1 That sender must log in"

# [[rule]]
# name = "block-lists"
# trusted = false
# listed = ["bl.example.net*2", "sender:dbl.example.net*2", "allow.example.org*-2"]
# score = 2
# reject = "554 5.7.1 You are on a block list"
)",
           "",
           R"(# For all others: SPF, DKIM and DMARC. Mail is refused if it fails and its domain asks for that.
verify_senders = true
enforce = ["dmarc"]
# greeting_delay = "3s"              # turns away those who talk before the greeting
)"},
};

}  // namespace

std::span<const Recipe> recipes() {
    return all_recipes;
}

}  // namespace waypost::cli
