// The commands for moving from another server.
#include "cli/actions.hpp"

namespace waypost::cli {

std::vector<Command> migration_commands() {
    const auto of_import = [](const Option& source) {
        return std::vector<Option>{
            source,
            {"--data-dir", "DIR", "for the queue (/var/lib/waypost for root, and otherwise data)"},
            {"--force", "", "replace the file, and keep the old one beside it"},
            {"--all", "", "also list the settings that were converted or are not needed"}};
    };
    return {
        {"import postfix",
         "write the configuration from Postfix's",
         "Reads main.cf, master.cf and their tables, and reports on every setting. Files under /etc/postfix are looked "
         "for in the folder.",
         of_import({"folder", "DIR", "Postfix's configuration, or a copy of it", true}),
         {"import postfix /etc/postfix --force", "--config trial/waypost.toml import postfix old-server"},
         import_postfix},
        {"import exchange",
         "write the configuration from Exchange's",
         "Reads connectors, accepted domains and transport rules from Clixml or JSON. Export-ExchangeForWaypost.ps1 "
         "saves them with the relay permissions.",
         of_import({"files", "FILE...", "the exports", true}),
         {"import exchange exchange-EX01.xml --force"},
         import_exchange},
        {"import iis",
         "write the configuration from that of IIS's SMTP service",
         "",
         of_import({"file", "FILE", "MetaBase.xml", true}),
         {"import iis MetaBase.xml --force"},
         import_iis},
        {"import queue",
         "take over the mail in another server's queue",
         "Stop the old server first. Each message is taken once, however often this runs, and the old files stay as "
         "they are. Exits with 1 if one cannot be taken.",
         {{"paths", "PATH...", "Postfix's queue files or postcat's output, .eml files, or folders of these", true},
          {"--postcat", "PROGRAM", "that reads Postfix's queue files (postcat)"},
          {"--from-headers", "", "send an .eml file without X-Receiver to its To, Cc and Bcc"},
          {"--dry-run", "", "only read the files"}},
         {"import queue /var/spool/postfix", "import queue exported-mail"},
         import_queue},
        {"compare",
         "show what this configuration would do otherwise than the old server did",
         "Reads the logs of Postfix, Exchange or IIS, also gzipped, and sends nothing.",
         {{"logs", "LOG...", "files, folders, or - for standard input", true},
          {"--devices", "FILE", "save the devices that were seen, as CSV"},
          {"--all", "", "list every group, and not only the 20 largest of each kind"}},
         {"compare /var/log/mail.log*", "compare SmtpReceive --devices devices.csv"},
         compare},
    };
}

}  // namespace waypost::cli
