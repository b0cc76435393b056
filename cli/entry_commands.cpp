// The commands for managed entries and reports, as part of the command table.
#include "cli/actions.hpp"

namespace waypost::cli {

std::vector<Command> entry_commands() {
    constexpr Option client{"name", "NAME", "in any script; in quotes if it has a space", true};
    constexpr Option alias{"name", "ADDRESS", "the alias", true};
    constexpr Option description{"--description", "TEXT", "what and where it is"},
        owner{"--owner", "TEXT", "whom to ask about it"};
    constexpr Option scope{"--recipients", "SCOPE", "any, or internal for the own domains only"};
    constexpr Option senders{"--senders", "ADDRESS...", "the only senders that it may use"};
    constexpr Option largest{"--message-size", "SIZE", "its largest message, if below that of [limits]"};
    constexpr Option trial{"--dry-run", "", "show what would change, and change nothing"};
    constexpr Option rename{"--rename", "NAME", "its new name"}, most{"--limit", "N", "at most this many"};
    constexpr Option search{"text", "TEXT", "a part of a name, an owner or a description, or an address"};
    return {
        {"client add",
         "let a device send mail, without an edit of the configuration file",
         "It applies at once, on every server. Without --recipients internal, the device may send anywhere.",
         {client,
          {"addresses", "ADDRESS...", "IP addresses, networks or ranges", true},
          scope,
          senders,
          largest,
          description,
          owner,
          trial},
         {"client add 'Printer 2nd floor' 10.0.2.15 --recipients internal --owner Facilities",
          "client add scanners 10.0.3.10-10.0.3.40"},
         change_entry},
        {"client set",
         "change a device",
         "Only what is given changes. An empty value, '', takes a setting away.",
         {client,
          {"--addresses", "ADDRESS...", "instead of its present ones"},
          scope,
          senders,
          largest,
          description,
          owner,
          rename,
          trial},
         {"client set scanners --recipients any"},
         change_entry},
        {"client remove", "remove a device", "", {client, trial}, {"client remove scanners"}, change_entry},
        {"client list",
         "list the named clients, and when each last sent",
         "The fields are name, description, owner, addresses, recipients, state, last_sent, tls, source, changed and "
         "changed_by.",
         {search,
          {"--filter", "EXPR", "only those that match, written FIELD -eq 'VALUE'"},
          {"--sort", "[-]FIELD", "order by these fields"},
          {"--csv", "", "print CSV"},
          most},
         {"client list", "client list 10.0.2.15"},
         list_devices},
        {"client import",
         "add or change the devices in a list, as Excel or PowerShell saves it",
         "It applies all of the list or nothing, and removes no device. The columns are name and IP address, and if "
         "wanted description, owner, recipients and senders.",
         {{"file", "FILE", "a CSV file, or - for standard input", true},
          {"--recipients", "SCOPE", "any or internal, for new devices whose row does not say (any)"},
          trial},
         {"client import devices.csv --dry-run", "client import devices.csv --recipients internal"},
         import_devices},
        {"alias add",
         "send an address's mail to other addresses",
         "It applies at once, on every server.",
         {alias, {"forward_to", "TARGET...", "where its mail goes", true}, trial},
         {"alias add scans@example.com ann@example.com bob@example.com"},
         change_entry},
        {"alias set",
         "change where an alias leads",
         "",
         {alias, {"forward_to", "TARGET...", "instead of its present ones"}, rename, trial},
         {"alias set scans@example.com ann@example.com"},
         change_entry},
        {"alias remove", "remove an alias", "", {alias, trial}, {"alias remove scans@example.com"}, change_entry},
        {"alias list",
         "list the aliases, forwards and groups",
         "",
         {{"text", "TEXT", "a part of an address"}, most},
         {"alias list"},
         list_aliases},
        {"change list",
         "list the changes to clients, logins, aliases and blocks that can be undone",
         "Only the latest change of each entry can be undone. `audit` has all of them.",
         {most},
         {"change list --limit 10"},
         list_changes},
        {"change undo",
         "take a change back",
         "An entry that has been changed again since stays as it is.",
         {{"change", "ID", "as the change printed it", true}, trial},
         {"change undo 5c1f0a9e77b2"},
         undo_change},
        {"config export",
         "print the managed clients, logins, aliases and blocks as TOML",
         "",
         {},
         {"config export"},
         export_entries},
        {"report",
         "sum up the mail of a period, the busiest first",
         "It covers the whole organisation, and any period in the last 13 months. Both ends count, and days are the "
         "server's.",
         {{"--by", "WHAT", "client, login, sender, domain, connector or day (client)"},
          {"--since", "DAY", "such as 2026-11-05, 2026-11 or '30d ago' (the first of the month)"},
          {"--until", "DAY", "likewise (today)"},
          {"--csv", "", "print CSV"},
          most},
         {"report --by client", "report --by domain --since 2026-11 --until 2026-11 --csv"},
         show_report},
    };
}

}  // namespace waypost::cli
