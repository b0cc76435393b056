#include "cli/microsoft365.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <iostream>

#include "cli/output.hpp"
#include "cli/secret_files.hpp"
#include "config/entries.hpp"
#include "lib/mail/address.hpp"

namespace waypost::cli {
namespace {

constexpr std::string_view registration =
    "In the Entra admin center, open App registrations > New registration. Name it Waypost, for this organisation "
    "only.";

std::string in_quotes(std::string_view value) {
    return config::toml_value(json::string(value));
}

std::string for_powershell(std::string_view value) {
    std::string text = "'";
    for (const char c : printable(value)) text.append(c == '\'' ? 2 : 1, c);
    return text + '\'';
}

std::string flag_of(std::string_view option) {
    auto flag = "--" + std::string(option);
    std::ranges::replace(flag, '_', '-');
    return flag;
}

}  // namespace

std::string Microsoft365Setup::value_of(std::string_view option, std::string_view question, bool is_required) {
    auto value = call_.take(option);
    while (!value && asks_) {
        fmt::print(stderr, "{} ", question);
        std::string line;
        if (!std::getline(std::cin, line)) throw CommandError("nothing was written");
        if (!trim(line).empty() || !is_required) value = line;
    }
    if (!value && is_required) missing_.push_back(flag_of(option));
    return std::string(trim(value.value_or("")));
}

bool Microsoft365Setup::answer_to(std::string_view option, std::string_view question) {
    return call_.take(option) || istarts_with(value_of(option, fmt::format("{} [y/N]", question), false), "y");
}

// A connector needs no licence, no rewriting and has no rate for a mailbox, so it comes first where it is possible.
void Microsoft365Setup::choose_way() {
    if (const auto given = call_.take("way")) {
        const auto way = named<Way>(lower(*given));
        if (!way) throw UsageError(fmt::format("--way must be one of {}", fmt::join(names_of(Way{}), ", ")));
        way_ = *way;
        is_internal_only_ = call_.take("internal_only") || way_ == Way::hve;
        return;
    }
    is_internal_only_ = answer_to("internal_only", "Is all mail for people in your own domain?");
    if (answer_to("port_25", "Has this server a static public address of its own, and may it connect to port 25?")) {
        way_ = Way::connector;
    } else if (answer_to("high_volume", "Are there over 10,000 recipients a day, or over 30 messages a minute?")) {
        way_ = is_internal_only_ ? Way::hve : Way::azure;
    }
}

Microsoft365Setup::Microsoft365Setup(Invocation& call)
    : call_(call), asks_(::isatty(STDIN_FILENO) != 0 && !call.as_json) {
    domain_ = value_of("domain", "Your mail domain, such as example.com:");
    choose_way();
    if (way_ == Way::connector)
        host_ = value_of("host", "Your domain's MX at Microsoft, such as example-com.mail.protection.outlook.com:");
    if (way_ == Way::azure) user_ = value_of("user", "The SMTP user name of the Communication Services resource:");
    if (uses_oauth()) {
        user_ = value_of("user", "The address to send from, such as relay@example.com:");
        if (asks_ && !call.arguments.contains("client_id")) fmt::print(stderr, "{}\n", registration);
        client_id_ = value_of("client_id", "Its Application (client) ID:");
        tenant_ = call.take("tenant").value_or(domain_);
    }
    devices_ = value_of(
        "devices",
        "Devices that write only to your domain, such as printers=10.0.1.0/24,nas=10.0.0.7 (Enter for none):", false);
    alerts_ = value_of("alerts", "Who is told when mail is stuck (Enter for the postmaster):", false);
    if (!missing_.empty())
        throw UsageError(fmt::format(
            "microsoft365 by {} needs {}{}", name_of(way_), fmt::join(missing_, ", "),
            client_id_.empty() && uses_oauth() ? fmt::format(". For the client ID: {}", registration) : ""));
    if (alerts_.empty()) alerts_ = "postmaster@" + domain_;
    check_values();
    outside_limit_ = parse_number<std::uint64_t>(call.take("outside_limit").value_or("2000")).value_or(0);
    if (outside_limit_ == 0) throw UsageError("--outside-limit must be a number above zero");
    if (!devices_.empty()) call.arguments.emplace("listen", ::geteuid() == 0 ? "0.0.0.0:25" : "0.0.0.0:2525");

    const auto domain = in_quotes(domain_);
    auto text = fmt::format("\n[[domain]]\nname = {}\ntype = \"external-relay\"\n{}", domain, clients_text());
    // Reports to a sender elsewhere skip the rule below, and need a way out.
    const bool shares_mailbox = way_ == Way::smtp && !is_internal_only_ && outside_limit_ < 10'000;
    text += connector_text("inside", is_internal_only_ && way_ != Way::hve ? "\"*\"" : domain,
                           shares_mailbox ? fmt::format("recipient_rate = \"{}/1d\"\n", 10'000 - outside_limit_) : "");
    if (is_internal_only_) {
        text += fmt::format(
            "\n[[rule]]\nname = \"internal-only\"\nnot_recipient = {}\nreject = \"This relay sends only within the "
            "organisation\"\n",
            domain);
    } else {
        text +=
            "\n# Microsoft accepts mail beyond the tenant's daily limit on outside recipients, and then bounces it. So "
            "this connector\n"
            "# counts, and its mail waits at the rate below. Your people's own mail needs the rest of the limit.";
        text += connector_text("outside", "\"*\"",
                               way_ == Way::azure ? "" : fmt::format("recipient_rate = \"{}/1d\"\n", outside_limit_));
        if (way_ == Way::graph)
            text += fmt::format(
                "\n# Graph has no envelope, so mail for both sides stays whole, and \"reply to all\" "
                "works.\n[[rule]]\nname = \"mixed\"\n"
                "not_all_recipients = {}\nconnector = \"outside\"\n",
                domain);
    }
    if (way_ == Way::smtp || way_ == Way::hve || way_ == Way::azure)
        text += fmt::format(
            "\n# The account may send only as itself. The original sender goes into Reply-To.\n[[rewrite]]\nsender = "
            "\"*\"\nto = {}\n",
            in_quotes(way_ == Way::azure ? "DoNotReply@" + domain_ : user_));
    text += fmt::format(
        "\n# Holds the mail of a source that runs wild, before it uses up the day's limit.\n[rate_limits]\nflood_rate "
        "= \"200/10m\"\n"
        "\n# Mail about a stuck connector may be stuck too, so add a `command` or a [[webhook]].\n[alerts]\nmail = "
        "[{}]\nfrom = {}\n",
        in_quotes(alerts_), in_quotes(uses_oauth() ? user_ : "postmaster@" + domain_));
    for (const char c : text) text_.append(c == '{' || c == '}' ? 2 : 1, c);
    purpose_ = fmt::format("Relays for devices through Microsoft 365 (--way {}).", name_of(way_));
}

void Microsoft365Setup::check_values() const {
    const auto require = [](bool holds, std::string_view complaint) {
        if (!holds) throw UsageError(std::string(complaint));
    };
    const auto alerts = Address::parse(alerts_);
    require(canonical_domain(domain_).has_value(), "--domain must be one domain, such as example.com");
    require(alerts.has_value(), "--alerts must be a mail address");
    require(!is_internal_only_ || alerts->domain() == canonical_domain(domain_),
            "--alerts must be in your domain, since no other mail is sent");
    require(!uses_oauth() || Address::parse(user_), "--user must be a mail address");
    require(!uses_oauth() || RE2::FullMatch(client_id_, "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"),
            "--client-id must be the Application (client) ID, such as 00000000-0000-0000-0000-000000000000");
    for (const auto entry : split(devices_, ','))
        require(!IpNetwork::covering(trim(entry.substr(entry.find('=') + 1))).empty(),
                fmt::format("--devices has {}, but takes NAME=ADDRESS with an IP address, a network or a range",
                            printable(entry)));
    for (const auto option : words("tenant", "client_id", "host", "user"))
        require(!call_.arguments.contains(option),
                fmt::format("{} has no use with the way {}", flag_of(option), name_of(way_)));
}

std::string Microsoft365Setup::clients_text() const {
    std::vector<std::pair<std::string, json::array>> clients;
    for (const auto entry : split(devices_, ',')) {
        const auto [name, address] = split_once(entry, '=');
        const bool is_named = entry.find('=') != std::string_view::npos;
        if (is_named || clients.empty()) clients.emplace_back(is_named ? trim(name) : "devices", json::array());
        clients.back().second.emplace_back(trim(is_named ? address : entry));
    }
    std::string text;
    for (const auto& [name, addresses] : clients)
        text += fmt::format("\n[[client]]\nname = {}\naddresses = {}\nrecipients = \"internal\"\n", in_quotes(name),
                            config::toml_value(addresses));
    return text;
}

std::string Microsoft365Setup::connector_text(std::string_view name, const std::string& domains,
                                              std::string_view more) const {
    constexpr auto presets = words("microsoft365-graph", "microsoft365-connector", "microsoft365", "microsoft365-hve",
                                   "azure-communication");
    auto text = fmt::format("\n[[connector]]\nname = \"{}\"\ndomains = [{}]\npreset = \"{}\"\n{}", name, domains,
                            presets.at(static_cast<std::size_t>(way_)), more);
    if (way_ == Way::connector)
        return text + fmt::format("smart_hosts = [{}]\ndsn_sender = {}\n", in_quotes(host_),
                                  in_quotes("postmaster@" + domain_));
    text += fmt::format("user = {}\n", in_quotes(user_));
    if (way_ == Way::azure)
        return text +
               fmt::format("password_file = \"password\"\ndsn_sender = {}\n{}", in_quotes("DoNotReply@" + domain_),
                           is_internal_only_ ? "" : "message_rate = \"50/1h\"   # two connectors share the resource\n");
    if (way_ == Way::graph)
        text += fmt::format("# send_as = [{}]   # these use their own mailboxes, if the application may\n",
                            in_quotes("scan-*@" + domain_));
    if (way_ == Way::smtp && !is_internal_only_)
        text += "message_rate = \"15/1m\"   # two connectors share the mailbox\nmax_connections = 1\n";
    return text + fmt::format(
                      "\n[connector.oauth]\nprovider = \"microsoft\"\ntenant = {}\nclient_id = {}\ncertificate = "
                      "\"oauth.pem\"\n",
                      in_quotes(tenant_), in_quotes(client_id_));
}

Recipe Microsoft365Setup::recipe() const {
    return {kind, purpose_, text_, way_ == Way::azure ? "Put the application's secret in the file password" : ""};
}

void Microsoft365Setup::make_files(const Path& config_file, const std::string& hostname) const {
    const auto key = config_file.parent_path() / "oauth.pem";
    if (uses_oauth() && !exists(key))
        write_oauth_certificate(key, hostname, wall_clock() + std::chrono::days(3650), config_file);
}

std::string Microsoft365Setup::steps(const Path& folder) const {
    std::vector<std::string> all;
    const auto user = for_powershell(user_), application = for_powershell(client_id_);
    const auto in_exchange = [&](std::string_view commands) {
        all.push_back(
            fmt::format("In Exchange Online PowerShell, with the Object ID from Enterprise applications > Waypost:\n"
                        "     $id = 'OBJECT-ID'\n{}",
                        commands));
    };
    const auto principal =
        fmt::format("     New-ServicePrincipal -AppId {} -ObjectId $id -DisplayName Waypost\n", application);
    const auto permit = [&](std::string_view permission) {
        all.push_back(
            fmt::format("Under API permissions, add Office 365 Exchange Online > Application > {}, and grant consent.",
                        permission));
    };
    if (uses_oauth())
        all.push_back(fmt::format("In the application's registration, under Certificates & secrets, upload {}.",
                                  printable((folder / "oauth.cer").string())));
    switch (way_) {
    case Way::graph:
        all.emplace_back(
            "Grant nothing under API permissions: that would open every mailbox. The next step opens only one.");
        in_exchange(fmt::format(
            "     New-Mailbox -Shared -Name Waypost -PrimarySmtpAddress {0}    # unless it exists\n{1}"
            "     New-ManagementScope -Name Waypost -RecipientRestrictionFilter {2}\n"
            "     New-ManagementRoleAssignment -App $id -Role 'Application Mail.Send' -CustomResourceScope Waypost\n"
            "     New-ManagementRoleAssignment -App $id -Role 'Application Mail.ReadWrite' -CustomResourceScope "
            "Waypost\n"
            "   Mail.ReadWrite is for mail over 3 MB, and for emptying Sent Items. They can take two hours to apply.",
            user, principal, for_powershell("PrimarySmtpAddress -eq " + user)));
        break;
    case Way::smtp:
        permit("SMTP.SendAsApp");
        in_exchange(
            fmt::format("{1}     Add-MailboxPermission -Identity {0} -User $id -AccessRights FullAccess\n"
                        "     Set-CASMailbox -Identity {0} -SmtpClientAuthenticationDisabled $false",
                        user, principal));
        break;
    case Way::hve:
        permit("Mail.Send");
        all.push_back(
            fmt::format("In the Exchange admin center, under Mail flow > High Volume Email, add the account {} with a "
                        "billing policy.",
                        printable(user_)));
        break;
    case Way::connector:
        all.push_back(
            "In Exchange Online PowerShell, with this server's public address:\n"
            "     New-InboundConnector -Name Waypost -ConnectorType OnPremises -SenderDomains * -SenderIPAddresses "
            "PUBLIC-IP");
        all.push_back(
            fmt::format("Add that address to the SPF record of {}. Devices must send from addresses in that domain.",
                        printable(domain_)));
        break;
    case Way::azure:
        all.push_back(fmt::format("In Azure, connect the verified domain {} to the Communication Services resource.",
                                  printable(domain_)));
        all.emplace_back(
            "Give an application the role Communication and Email Service Owner there, and add its SMTP user name.");
        all.emplace_back(
            "A new resource takes 100 messages an hour. Ask for more, and then raise each connector's `message_rate`.");
        break;
    }
    std::string text = fmt::format("\nMail goes by the way \"{}\". At Microsoft:\n", name_of(way_));
    for (std::size_t i = 0; i < all.size(); ++i) text += fmt::format("{}. {}\n", i + 1, all[i]);
    return text + '\n';
}

}  // namespace waypost::cli
