#include "cli/commands.hpp"

#include "cli/actions.hpp"
#include "config/config.hpp"

namespace waypost::cli {
namespace {

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

constexpr Option filter_option{"--filter", "EXPR", "only those that match, written FIELD -eq 'VALUE'"};
constexpr Option sort_option{"--sort", "[-]FIELD", "order by these fields, with commas between; a minus reverses"};
constexpr Option limit_option{"--limit", "N", "at most this many"};
constexpr Option only_ids{"--ids", "", "print only the ids, one a line, for the next command in a pipe"};
constexpr Option in_queue{"--queue", "QUEUE", "only the mail in this queue"};
constexpr Option only_recipient{"--recipient", "ADDRESS...", "only for these recipients"};
constexpr Option dry_run{"--dry-run", "", "count what would be affected, and change nothing"};
constexpr Option reason_option{"--reason", "TEXT", "why, for whoever finds it later"};
constexpr Option all_servers{"--all-servers", "", "ask every [[server]]; exits with 1 if one does not answer"};
constexpr Option on_server{"--server", "NAME", "run it on that server of the organisation"};

constexpr Option search_text(bool required) {
    return {"text", "TEXT...", "an id, a Message-ID, addresses, a client's name or IP address, or words of the subject",
            required};
}

std::vector<Command> server_commands() {
    return {
        {"serve",
         "run the server in the foreground",
         "SIGTERM stops it cleanly within 10 seconds, and SIGHUP reloads the configuration.",
         {},
         {"--config /etc/waypost/waypost.toml serve"},
         serve},
        {"status",
         "show whether mail is flowing, and if not, why",
         "Exits with 1 while there is a critical problem, so that monitoring can call it.",
         {all_servers},
         {"status", "status --json"},
         status},
        {"why",
         "explain what has become of a message",
         "Gives the cause, the evidence and the command that puts it right, for mail that is queued, finished or was "
         "refused.",
         {search_text(true),
          {"--limit", "N", "at most this many messages (20)"},
          {"--all-servers", "", "exit with 1 if a server of the organisation does not answer"}},
         {"why bob@example.org", "why ann@example.com to bob@example.org", "why '<4711@example.com>'",
          "why 192.0.2.40"},
         why},
    };
}

std::vector<Command> setup_commands() {
    const Option login{"name", "NAME", "the login, in any letter case", true};
    return {
        {"init",
         "write a commented configuration",
         "The kinds are smart-host, microsoft365, which asks questions and chooses a way, microsoft365-certificate, "
         "microsoft365-ip, microsoft365-oauth, google, ses, "
         "gateway, internet-mx, and local, which sends nothing on. Each says which options it needs. With --pair it "
         "writes a folder for each of three machines, with certificates and etcd.",
         {{"kind", "KIND", "what the server is for", true},
          {"--host", "HOST[:PORT]", "the smart host, or the server behind a gateway or Internet MX"},
          {"--user", "NAME", "the login at the provider"},
          {"--domain", "DOMAIN", "your mail domain"},
          {"--tenant", "ID", "of Microsoft 365"},
          {"--client-id", "ID", "of the application that is registered there"},
          {"--networks", "LIST", "whose clients may send anywhere, with commas between; without it, only this machine"},
          {"--devices", "LIST",
           "microsoft365: named clients as NAME=ADDRESS,ADDRESS,NAME=ADDRESS; they may send only to your domain"},
          {"--alerts", "ADDRESS", "microsoft365: who is told when mail is stuck"},
          {"--way", "WAY", "microsoft365: graph, connector, smtp, hve or azure; without it, the next three choose"},
          {"--port-25", "", "microsoft365: this server has a static address, and may connect to port 25"},
          {"--internal-only", "", "microsoft365: all mail is for your own domain"},
          {"--high-volume", "", "microsoft365: there are over 10,000 recipients a day, or over 30 messages a minute"},
          {"--outside-limit", "N",
           "microsoft365: this server's share of the tenant's daily limit on outside recipients (2000)"},
          {"--hostname", "NAME", "this server's name in mail (the machine's)"},
          {"--listen", "ADDRESS:PORT", "where it takes mail (port 25 for root, and otherwise 2525)"},
          {"--data-dir", "DIR", "for the queue (/var/lib/waypost for root, and otherwise data)"},
          {"--pair", "NAME=IP,NAME=IP", "two servers that hold copies of each other's mail"},
          {"--witness", "NAME=IP", "the third machine of a pair, which runs only etcd"},
          {"--dir", "FOLDER", "for the files of a pair (pair)"},
          {"--force", "", "replace the file, and keep the old one beside it"}},
         {"init microsoft365-ip --host example-com.mail.protection.outlook.com --networks 10.0.0.0/8 --force",
          "init microsoft365", "init google --user relay@example.com",
          "init gateway --domain example.com --host 10.0.0.5",
          "init internet-mx --hostname mx.example.com --domain example.com --host 10.0.0.5 --networks 10.0.0.5",
          "init smart-host --host smtp.example.net --pair a.lan=10.0.0.11,b.lan=10.0.0.12 --witness c.lan=10.0.0.13"},
         init},
        {"doctor",
         "check permissions, certificates, connectors, other servers, DNS records, and whether the server is an open "
         "relay",
         "It logs in at each smart host and sends no mail. Run by root, it checks as the server's user. Exits with 1 "
         "if a check fails. For each domain it checks MX, PTR, SPF, DKIM, DMARC and MTA-STS, and prints the records "
         "to publish.",
         {{"domains", "DOMAIN...",
           "without any, those of [[dkim]] and [srs], and with verify_senders the accepted ones"}},
         {"doctor", "doctor example.com"},
         doctor},
        {"dkim generate",
         "make a DKIM key, and print the DNS record to publish",
         "It needs no server, and replaces no file. Run by root, it gives the key to the server's user.",
         {{"domain", "DOMAIN", "whose mail the key will sign", true},
          {"--selector", "NAME", "which tells this key from the domain's others", true},
          {"--key", "FILE", "for the private key", true},
          {"--type", "TYPE", "rsa, or ed25519, which many receivers cannot verify yet (rsa)"},
          {"--bits", "N", "of an RSA key (2048)"}},
         {"dkim generate example.com --selector s1 --key /etc/waypost/s1.pem"},
         generate_dkim_key},
        {"spf",
         "check whether SPF lets a host send as a sender",
         "It asks the configured DNS servers, and needs no running server. Exits with 1 unless the result is pass.",
         {{"sender", "SENDER", "an address or a domain; without it, the null sender"},
          {"--ip", "IP", "of the sending host", true},
          {"--helo", "NAME", "with which it greets"}},
         {"spf bob@example.org --ip 192.0.2.25"},
         test_spf},
        {"user add",
         "add a login, or change its password",
         "The password comes from the terminal or from standard input, and works at once. The login goes into "
         "users_file. If there is none, or with any option, it becomes a managed entry, which holds on every server.",
         {login,
          {"--managed", "", "keep it out of users_file"},
          {"--recipients", "SCOPE", "any, or internal for the own domains only"},
          {"--senders", "ADDRESS...", "the only senders that it may use"}},
         {"user add printer"},
         add_user},
        {"user remove", "remove a login", "", {login}, {"user remove printer"}, remove_user},
        {"user list", "list the logins in users_file and the managed ones", "", {}, {"user list"}, list_users},
        {"token create",
         "make a token for the console, the API and metrics",
         "It is printed once, and works at once. A viewer changes nothing and reads no body, the help desk also "
         "manages devices, and a sender only sends mail.",
         {{"name", "NAME", "under which its actions are audited", true},
          {"--role", "ROLE", "viewer, helpdesk, operator or sender", true},
          {"--expires", "DURATION", "such as 90d; without it, never"}},
         {"token create ann --role operator", "token create prometheus --role viewer"},
         create_token},
        {"token remove",
         "end a token at once",
         "",
         {{"name", "NAME", "the token's", true}},
         {"token remove ann"},
         remove_token},
        {"token list", "list the tokens", "", {}, {"token list"}, list_tokens},
        {"oauth certificate",
         "make a key and a certificate with which an application logs in at Entra ID",
         "It needs no server, and replaces no file. Run by root, it gives the key to the server's user.",
         {{"--key", "FILE",
           "for the key with its certificate; the certificate alone goes beside it, as .cer (oauth.pem beside the "
           "configuration)"},
          {"--valid", "DURATION", "how long it lasts (3650d)"}},
         {"oauth certificate"},
         make_oauth_certificate},
        {"oauth login",
         "sign in at a connector's provider, and store its refresh token",
         "It prints an address to open in a browser, and reads the one at which the browser ends.",
         {{"connector", "CONNECTOR", "its name", true}},
         {"oauth login out"},
         oauth_login},
        {"sendmail",
         "take a message from standard input, as Sendmail does",
         "It works for any user, even while the server is stopped, and when the program is called sendmail. Other "
         "usual flags are accepted. The exit codes are those of sysexits.h.",
         {{"recipients", "RECIPIENT...", "addresses, or names on this host"},
          {"-t", "", "send to those in To, Cc and Bcc too"},
          {"-f", "ADDRESS", "the envelope sender (the user, at this host)"},
          {"-F", "NAME", "the name in a From header that is missing"},
          {"-i", "", "a line with only a dot does not end the message; also -oi"},
          {"-bs", "", "speak SMTP on standard input and output"},
          {"-bp", "", "list the queue, as mailq does"}},
         {"sendmail -t -i < message.eml"},
         sendmail},
        {"mailq", "list queued mail in the form of Postfix's mailq", "", {}, {"mailq"}, mailq},
    };
}

std::vector<Command> queue_commands() {
    const Options chosen{{"ids", "QUEUE...", "the queues; or - to read them from a pipe"}, filter_option, dry_run};
    return {
        {"queue list",
         "list the queues",
         "",
         {filter_option,
          sort_option,
          limit_option,
          only_ids,
          all_servers,
          {"--watch", "", "keep showing them, with rates in and out and the time to drain"},
          {"--interval", "TIME", "between two looks of --watch (2s)"},
          {"--count", "N", "end --watch after this many looks"}},
         {"queue list --sort=-message_count --limit 10", "queue list --filter \"status -eq 'retry'\"",
          "queue list --watch"},
         list_queues},
        {"queue show",
         "show one queue, with what it is working on",
         "",
         {{"id", "QUEUE", "its id, such as Submission, out or internet/example.org", true}},
         {"queue show Submission"},
         show_queue},
        {"queue digest",
         "group queued mail by cause, or by any field",
         "Besides the fields of `message list` there are recipient_domain, from_domain, and origin, which is the login "
         "or else the client's address.",
         {{"--by", "FIELD", "the field to group by (cause)"}, in_queue, filter_option, limit_option},
         {"queue digest", "queue digest --by client_ip --limit 5"},
         digest},
        {"queue suspend",
         "hold a queue's mail",
         "It still takes mail in, nothing in it expires, and it stays suspended across restarts. It need not hold mail "
         "yet.",
         chosen + Options{reason_option},
         {"queue suspend out --reason 'moving to the new smart host'"},
         command_queues},
        {"queue resume", "let a suspended queue go", "", chosen, {"queue resume out"}, command_queues},
        {"queue retry",
         "end the waits of a queue and of its messages",
         "",
         chosen +
             Options{{"--resubmit", "", "send its mail through the categorizer again, even if the queue is suspended"}},
         {"queue retry out", "queue retry Unreachable --resubmit", "queue retry --filter \"status -eq 'retry'\""},
         command_queues},
    };
}

std::vector<Command> message_commands() {
    const Options chosen{
        {"ids", "ID...", "the messages; or - to read them from a pipe"}, filter_option, in_queue, dry_run};
    return {
        {"message list",
         "list queued mail",
         "A message has one line for each queue that it is in. The queues Removed and Delivered hold what can be "
         "restored or replayed.",
         {in_queue,
          filter_option,
          sort_option,
          limit_option,
          only_ids,
          all_servers,
          {"--recipients", "", "show each message in full, with its recipients"}},
         {"message list --queue out", "message list --filter \"received -lt '2h ago'\" --sort=-size",
          "message list --queue Removed"},
         list_messages},
        {"message show",
         "show one message, with each recipient's last error",
         "",
         {{"id", "ID", "the last word of its 250 reply", true}},
         {"message show 1JBQ2K8ZXW41T6F0MA"},
         show_message},
        {"message suspend",
         "hold messages",
         "They do not expire meanwhile, even from quarantine. For one in delivery, it takes effect if that attempt "
         "fails.",
         chosen + Options{reason_option},
         {"message suspend --filter \"from -eq 'cron@example.com'\" --reason 'runaway job'"},
         command_messages},
        {"message resume",
         "let suspended or poisoned messages go",
         "",
         chosen,
         {"message resume 1JBQ2K8ZXW41T6F0MA"},
         command_messages},
        {"message retry",
         "end messages' waits, and try them now",
         "",
         chosen,
         {"message retry --queue Submission"},
         command_messages},
        {"message resubmit",
         "send messages through the categorizer again",
         "This also ends a redirect.",
         chosen,
         {"message resubmit --queue out"},
         command_messages},
        {"message redirect",
         "send messages through another connector",
         "The connector's `domains` are ignored.",
         chosen + Options{{"--connector", "NAME", "the connector", true}},
         {"message redirect --queue out --connector backup"},
         command_messages},
        {"message remove",
         "take messages out of the queue",
         "They can be restored for two days, unless [undo] says otherwise; if they cannot, it says so first, and on a "
         "terminal asks. A delivery in progress is ended, unless "
         "the next hop may already have the message.",
         chosen + Options{{"--ndr", "", "tell each sender"},
                          {"--purge", "", "erase them at once, beyond restoring"},
                          reason_option},
         {"message remove --filter \"client_ip -eq '192.0.2.66'\" --dry-run",
          "message list --filter \"size -gt 20MB\" | waypost message remove --ndr"},
         command_messages},
        {"message restore",
         "queue removed, failed or expired messages again",
         "They are routed afresh, and their time to expiry starts again. NDRs about them that have not left are "
         "withdrawn. Mail that was suspended when it was removed is suspended again.",
         chosen + Options{only_recipient, {"--hold", "", "bring them back suspended"}},
         {"message restore 1JBQ2K8ZXW41T6F0MA", "message restore --filter \"from -eq 'scanner@example.com'\""},
         command_messages},
        {"message replay",
         "send delivered messages again",
         "For when a mail store has lost its last hours. It needs `keep_delivered` under [undo].",
         chosen + Options{only_recipient},
         {"message replay --queue imap --filter \"received -gt '6h ago'\""},
         command_messages},
        {"message export",
         "write messages to files",
         "Each becomes DIR/ID.eml, with its envelope in X-Sender and X-Receiver headers.",
         chosen + Options{{"--path", "DIR", "the folder, which is created if need be", true}},
         {"message export 1JBQ2K8ZXW41T6F0MA --path /tmp/mail"},
         export_messages},
    };
}

std::vector<Command> diagnosis_commands() {
    return {
        {"track",
         "search the history of messages",
         "Events come oldest first. A search by text covers the whole organisation.",
         {search_text(false),
          {"--id", "ID", "only those of this message"},
          filter_option,
          sort_option,
          limit_option,
          only_ids},
         {"track --id 1JBQ2K8ZXW41T6F0MA", "track --filter \"event -eq 'FAIL' -and time -gt '1d ago'\"",
          "track --sort=-time --limit 20"},
         track},
        {"track purge",
         "erase a person from tracking",
         "Their events go, and their address is taken out of events that concern others too.",
         {{"address", "ADDRESS", "their address", true}},
         {"track purge ann@example.com"},
         purge_tracking},
        {"trace",
         "show SMTP conversations as they happen",
         "Runs until it is interrupted, and never shows content or a password. The fields are direction, listener, "
         "client_ip, connector, queue, host, from and recipient.",
         {filter_option, {"--limit", "N", "end after this many lines"}},
         {"trace --filter \"client_ip -eq '192.0.2.40'\"", "trace --filter \"recipient -like '*@example.org'\""},
         trace},
        {"route",
         "show each step that an address or a saved message would take",
         "Nothing is sent, and agents and milters are not run. A saved message's envelope comes from its X-Sender and "
         "X-Receiver headers, or else from From, To, Cc and Bcc.",
         {{"address", "ADDRESS", "the recipient"},
          {"--message", "FILE", "a saved message, or - for standard input"},
          {"--from", "ADDRESS", "the envelope sender"},
          {"--client", "IP", "that sends it; without this, a trusted one"},
          {"--listener", "NAME", "at which it arrives; without this, the first"},
          {"--greeting", "NAME", "the name in its EHLO (its address in brackets)"},
          {"--login", "NAME", "the name that it logs in with"},
          {"--size", "SIZE", "of the message, such as 20MB"},
          {"--output", "FILE", "write the message as it would leave; further versions go to FILE-2 and so on"}},
         {"route bob@example.org --size 20MB", "route --message invoice.eml --client 203.0.113.9"},
         route},
        {"dns",
         "show each DNS query on the way to a domain's mail hosts",
         "Exits with 1 if there is no host to try.",
         {{"domain", "DOMAIN", "the domain", true}},
         {"dns example.org"},
         look_up},
        {"probe",
         "try DNS, connect, banner, EHLO, TLS and the login, and send no mail",
         "Exits with 1 if no host would take mail.",
         {{"target", "TARGET", "a connector, an LMTP store, a queue, a domain, a directory or a milter", true}},
         {"probe out", "probe example.org"},
         probe},
        {"clients",
         "list every device and application that has sent mail or been refused",
         "There is one line for each address and login, latest first. The fields are client_ip, user, name, kind, "
         "listener, greeting, tls, first_seen, last_seen, message_count, recipient_count, size, refusal_count, "
         "last_refusal and sender. Each of the three switches lists named clients instead, as `client list` does.",
         {filter_option,
          sort_option,
          limit_option,
          {"--unseen", "", "the named clients that have never sent"},
          {"--silent", "", "those that have sent, but not lately"},
          {"--without-tls", "", "those whose last message came without TLS"},
          {"--csv", "", "print such a list as CSV"}},
         {"clients --sort=-message_count", "clients --filter \"kind -eq 'trusted' -and tls -ne 'TLSv1.3'\"",
          "clients --filter \"refusal_count -gt 0\""},
         list_clients},
        {"audit",
         "show who changed, exported or traced what",
         "The fields are time, user, action, detail and result.",
         {filter_option, sort_option, limit_option},
         {"audit --filter \"time -gt '1d ago'\""},
         list_audit},
    };
}

std::vector<Command> organization_commands() {
    const Option folder{"--dir", "FOLDER", "of the authority", true};
    return {
        {"topology",
         "show the routing groups, their members and their connectors",
         "A lone server is one group. A connector's state is the published one, which follows what is seen after "
         "`state_change_delay`.",
         {{"--graphviz", "", "as a graph for dot"}},
         {"topology", "topology --graphviz | dot -Tsvg > topology.svg"},
         topology},
        {"topology ignore",
         "stop waiting for a group that has not been heard from, or for a member that has been retired",
         "The mail that waited then leaves by the connectors that are known. It holds on this server, and for a group "
         "until that is heard from.",
         {{"name", "NAME", "the group or server, as `status` names it", true}},
         {"topology ignore paris"},
         ignore_in_topology},
        {"takeover",
         "deliver the mail of a member that is gone, from the shadow copies here",
         "It needs no etcd, and is refused while that member answers. If it is only cut off, its mail may arrive "
         "twice.",
         {{"name", "SERVER", "the member", true}},
         {"takeover lon1"},
         take_over},
        {"ca create",
         "create the organisation's certificate authority",
         "Writes ca.pem, which every server needs, and ca.key, which none does.",
         {folder, {"--valid", "DURATION", "for how long (7300d)"}},
         {"ca create --dir pki"},
         create_authority},
        {"ca issue",
         "issue or renew the certificate of a server or an etcd member",
         "Writes NAME.pem and NAME.key beside the authority. Whoever has that key can run every command on every "
         "server that lists the name.",
         {{"names", "NAME...", "its hostname, and for etcd any other names and addresses", true},
          folder,
          {"--valid", "DURATION", "for how long (730d)"}},
         {"ca issue lon1.example.com --dir pki", "ca issue etcd1.example.com 192.0.2.11 --dir pki"},
         issue_certificate},
    };
}

// The other commands work on local files and need no server.
bool uses_admin_api(const Command& command) {
    constexpr auto groups = words("status", "why", "queue", "message", "track", "trace", "route", "dns", "probe",
                                  "clients", "audit", "topology", "takeover", "block", "unblock", "drain", "log",
                                  "folder", "mailq", "client", "alias", "user", "change", "report");
    return command.name == "config reload" || command.name == "config show" ||
           std::ranges::count(groups, split_once(command.name, ' ').first) > 0;
}

std::vector<Command> maintenance_commands() {
    return {
        {"config check",
         "check the configuration file",
         "Run as root, it reads the files that the configuration names as the server's user.",
         {},
         {"--config draft.toml config check"},
         check_config},
        {"config show",
         "show the configuration file with all defaults filled in",
         "",
         {},
         {"config show"},
         show_config},
        {"config reload",
         "make the server read its configuration again",
         "No session is dropped. If the file has a mistake, the old configuration stays.",
         {all_servers},
         {"config reload"},
         reload},
        {"config preview",
         "show which queued mail another configuration would move",
         "",
         {{"file", "FILE", "the other configuration", true}},
         {"config preview draft.toml"},
         preview},
        {"block",
         "refuse a client or login, close its sessions and suspend its mail",
         "Without a target, lists the blocks. They last across restarts.",
         {{"target", "TARGET", "an IP address, a network or a login"}, reason_option, dry_run},
         {"block 192.0.2.66 --reason 'sending spam'", "block"},
         block},
        {"unblock",
         "lift a block",
         "Its mail stays suspended until you resume or remove it.",
         {{"target", "TARGET", "as it was blocked", true}},
         {"unblock 192.0.2.66"},
         unblock},
        {"drain",
         "stop taking mail, and empty the queues",
         "In an organisation it also withdraws the server's routes, and has the shadow copies that it holds made "
         "elsewhere. Exits with 0 only when it is safe to stop. The server takes no mail until --cancel or a restart.",
         {{"--to", "HOST[:PORT]", "hand all mail, except that for a Maildir, to this host"},
          {"--timeout", "TIME", "how long to wait (5m)"},
          {"--cancel", "", "take mail again, and end a handover"}},
         {"drain --to relay2.example.com --timeout 10m", "drain --cancel"},
         drain},
        {"storage check",
         "read all of the queue, and report any damage",
         "It changes nothing, and the server may be running. Exits with 1 if anything is damaged.",
         {{"dir", "DIR", "a backup or another data folder, instead of the server's"}},
         {"storage check", "storage check /srv/backup/waypost"},
         check_storage},
        {"storage backup",
         "copy the queue, tracking and the audit log",
         "The server may be running. The copy is a data folder with the queue as it was at one moment, and is checked "
         "at once.",
         {{"dir", "DIR", "a new or empty folder; with --with-config, a new file", true},
          {"--with-config", "", "write one tar file that also has the configuration, users and keys"}},
         {"storage backup /srv/backup/waypost", "storage backup --with-config /srv/backup/relay.tar"},
         back_up_storage},
        {"storage restore",
         "rebuild a server from a backup that was made --with-config",
         "Each file goes to the path that it came from, and one that is there already is kept as NAME.~1~. The data "
         "folder must be missing or empty.",
         {{"file", "FILE", "the backup", true}, {"--root", "DIR", "put all paths under this folder, for a trial"}},
         {"storage restore /srv/backup/relay.tar"},
         restore_server},
        {"storage salvage",
         "rebuild a damaged queue database",
         "The server must be stopped. It names each message that is damaged or lost, and keeps the old files.",
         {},
         {"storage salvage"},
         salvage_storage},
        {"log level",
         "show or change log levels, until the next reload",
         "The components are server, receive, categorizer, queues, delivery, dns, storage, admin, folders, "
         "folders_incoming, folders_outgoing, folders_backfill, folders_ndr and folders_errors.",
         {{"component", "COMPONENT", "one component; without it, all"},
          {"level", "LEVEL", "debug, info, warning, error or off"}},
         {"log level delivery debug", "log level info"},
         log_level},
        {"completion",
         "print the script for bash completion",
         "",
         {{"shell", "SHELL", "bash"}},
         {"completion > ~/.local/share/bash-completion/completions/waypost"},
         print_completion},
        {"manual",
         "print the manual page",
         "",
         {{"--markdown", "", "as Markdown"}},
         {"manual | man -l -"},
         print_manual},
    };
}

}  // namespace

std::string Option::key() const {
    std::string name(flag.substr(flag.find_first_not_of('-')));
    std::ranges::replace(name, '-', '_');
    return name;
}

std::optional<std::string> Invocation::take(std::string_view key) {
    const auto* value = arguments.if_contains(key);
    if (value == nullptr) return std::nullopt;
    std::string text = value->is_string() ? std::string(value->get_string()) : serialize(*value);
    arguments.erase(key);
    return text;
}

Path config_file(std::string_view given) {
    if (!given.empty()) return given;
    const char* named = std::getenv("WAYPOST_CONFIG");
    return named != nullptr && *named != '\0' ? named : config::default_config_file;
}

const std::vector<Command>& commands() {
    static const auto all = [] {
        std::vector<Command> list;
        for (const auto& group : {server_commands(), setup_commands(), entry_commands(), migration_commands(),
                                  queue_commands(), message_commands(), diagnosis_commands(), organization_commands(),
                                  folder_commands(), folder_item_commands(), maintenance_commands()})
            list.insert(list.end(), group.begin(), group.end());
        for (auto& command : list)
            if (uses_admin_api(command)) command.options.push_back(on_server);
        return list;
    }();
    return all;
}

}  // namespace waypost::cli
