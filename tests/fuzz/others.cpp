// The small parsers. The input's first line names one.
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "admin/arguments.hpp"
#include "admin/search_text.hpp"
#include "categorizer/entra_copy.hpp"
#include "categorizer/policy_protocol.hpp"
#include "categorizer/socketmap_directory.hpp"
#include "cli/cmdlets.hpp"
#include "cli/piped_ids.hpp"
#include "cluster/primary_status.hpp"
#include "config/config.hpp"
#include "config/lists.hpp"
#include "config/syntax_hints.hpp"
#include "delivery/graph_headers.hpp"
#include "lib/auth/dovecot.hpp"
#include "lib/auth/users_file.hpp"
#include "lib/base/json.hpp"
#include "lib/graph/api.hpp"
#include "lib/mail/body_text.hpp"
#include "lib/mail/detached_files.hpp"
#include "lib/mail/headers.hpp"
#include "lib/mail/reply_kind.hpp"
#include "lib/mail/reply_pattern.hpp"
#include "lib/model/ids.hpp"
#include "lib/model/message_headers.hpp"
#include "lib/net/dns_query.hpp"
#include "lib/net/proxy_header.hpp"
#include "monitor/alerts.hpp"
#include "monitor/counters.hpp"
#include "public_folders/hierarchy.hpp"
#include "public_folders/replication_message.hpp"
#include "queues/quota_share.hpp"
#include "receive/file_mail.hpp"
#include "routing/transit_metadata.hpp"
#include "storage/queue/bodies.hpp"
#include "storage/queue/reader.hpp"
#include "storage/queue/schema.hpp"
#include "tests/fuzz/inputs.hpp"
#include "tests/fuzz/rules.hpp"
#include "tests/fuzz/targets.hpp"

namespace waypost::fuzz {
namespace {

void dns(std::string_view response) {
    using net::DnsType;
    auto query = *net::dns_query("example.org", DnsType::mx);
    if (response.size() >= 2) query.replace(0, 2, response.substr(0, 2));  // its id
    if (net::responds_to(query, response) && !net::server_failure_in(response))
        require(istarts_with(response.substr(13), "example\3org"), "an answer repeats its question");
    for (const auto type :
         {DnsType::a, DnsType::aaaa, DnsType::mx, DnsType::txt, DnsType::ptr, DnsType::tlsa, DnsType::cname}) {
        const auto answer = net::parse_dns_response(response, "example.org", type);
        require_printable(answer.text(), "a DNS answer");
        require(answer.ttl >= 0s && answer.ttl <= 1h, "a DNS answer is kept for an hour at most");
        require(answer.aliases.size() <= 16, "a chain of CNAMEs is bounded");
        require(type == DnsType::mx ? answer.addresses.empty() : answer.mail_hosts.empty(), "only what was asked for");
        require((answer.kind == net::DnsAnswer::Kind::failed) != answer.error.empty(), "only a failure has an error");
        for (const auto& record : answer.mail_hosts) require_same(record.host, lower(record.host), "lower-case hosts");
    }
}

void monitoring(std::string_view text) {
    const auto alerts = monitor::AlertTracker::parse(text).text();
    require_same(monitor::AlertTracker::parse(alerts).text(), alerts, "alerts are read back");
    const auto flow = monitor::FlowHistory::parse(text).text();
    require(monitor::FlowHistory::parse(flow).text().size() <= flow.size(), "the history of the flow does not grow");
    require(kind_of_error(text) == ReplyKind::other || text.find("said") != std::string_view::npos,
            "only a reply has a kind");
}

void pasted(std::string_view text) {
    const admin::SearchText wanted(text.substr(0, 300), {});
    const auto filter = wanted.filter_text();
    require(parse_filter(filter, storage::message_view().fields(), Time{}).has_value(),
            "pasted text gives a valid filter", filter);
}

void quantity(std::string_view text) {
    if (const auto size = parse_size(text))
        require(parse_size(exact_size(*size)) == size, "a size is read back", exact_size(*size));
    if (const auto duration = parse_duration(text)) {
        require(*duration >= 0s && *duration <= std::chrono::years(100), "a duration is at most 100 years");
        require(parse_duration(exact_duration(*duration)) == duration, "a duration is read back",
                exact_duration(*duration));
    }
    if (const auto time = parse_time(text))
        require(parse_time(rfc3339(*time)) == time, "a time is read back", rfc3339(*time));
}

void rate(std::string_view text) {
    if (const auto rate = Rate::parse(text))
        require(Rate::parse(rate->text()) == rate, "a rate is read back", rate->text());
    const auto stored = RollingCount::parse(text).text();
    require(RollingCount::parse(stored).text().size() == stored.size(), "a count is read back", stored);
    const auto lent = queues::QuotaShare::parse(text).text();
    require_same(queues::QuotaShare::parse(lent).text(), lent, "loans are read back");
}

void defer_on(std::string_view lines) {
    const auto [pattern, words] = split_once(lines, '\n');
    const Status reply{550, "5.7.650", printable(words)};
    require(is_listed(reply, {std::string(pattern), "550 5.7.600-699"}), "any pattern of a list may match");
    require(!is_listed(reply, {"451", "5.7.65", "5.7.606-649"}), "a code is not sought in the text", reply.text);
}

void range(std::string_view text) {
    const auto blocks = IpNetwork::covering(text);
    require(blocks.size() <= 256, "a range has at most two blocks of each size");
    for (const auto end : {split_once(text, '-').first, split_once(text, '-').second})
        if (const auto ip = Ip::parse(trim(end)); ip && !blocks.empty())
            require(any_contains(blocks, *ip), "a range has its ends");
}

void proxy(std::string_view input) {
    std::size_t read = 0;
    auto header = net::parse_proxy_header("");
    while (header && header->missing > 0 && (read += header->missing) <= input.size())
        header = net::parse_proxy_header(input.substr(0, read));
    require(read <= 5_KB, "a PROXY header is bounded");
    require(!header || !header->client || header->missing == 0, "only a whole header names a client");
}

void users(std::string_view content) {
    try {
        for (const auto& [login, hash] : parse_users(content)) {
            require_printable(login, "a login");
            require(hash.starts_with('$'), "no password stands in the clear", hash);
        }
    } catch (const std::runtime_error& error) {
        require_printable(error.what(), "the complaint about the file of users");
    }
}

void mail_file(std::string_view bytes) {
    const receive::MailFileParser reader{std::string(hostname)};
    const auto dropped = receive::DroppedMail::parse(bytes);
    const auto mail = dropped ? reader.dropped(*dropped, "ann") : reader.saved(bytes, Source::pickup);
    if (!mail) return require_printable(mail.error().text, "the complaint about a file");
    require(!mail->solution.recipients.empty(), "a message has a recipient");
    require_lines(mail->content, "the content of a file");
    require(HeaderBlock::of(mail->content).count("Bcc") == 0, "blind copies stay hidden");
}

void text(std::string_view bytes) {
    const auto clean = printable(bytes);
    const std::size_t limit = 1 + bytes.size() / 2;
    require_printable(clean, "what printable() gives");
    require_same(printable(clean), clean, "printable text stays as it is");
    const auto start = printable(bytes, limit), cut = cut_to_width(clean, limit);
    require(start.size() <= limit && clean.starts_with(start) && is_utf8(start), "text is cut between characters");
    require(display_width(cut) <= limit && is_utf8(cut), "cut text fits its width", cut);
    require_same(fmt::to_string(fmt::join(wrap(clean, 20), " ")), fmt::to_string(fmt::join(split(clean, ' '), " ")),
                 "wrapping keeps every word");
    require_same(from_base64(base64(bytes)), bytes, "base64 is read back");
    require(from_base64(bytes).size() <= bytes.size(), "decoding base64 makes nothing longer");
}

void piped_ids(std::string_view listing) {
    try {
        const auto ids = cli::parse_ids(listing).all();
        require(ids.size() <= listing.size(), "there are no more ids than bytes");
        // A command would otherwise act on mail that nobody named. JSON has escapes.
        if (listing.find_first_of("[{") != std::string_view::npos) return;
        for (const auto& id : ids) require(listing.find(id) != std::string_view::npos, "each id was listed", id);
    } catch (const cli::UsageError& error) {
        require_printable(error.what(), "the complaint about a listing");
    }
}

// One word on each line. No argument of a program has a NUL.
void cmdlet(std::string_view lines) {
    const auto parts = split(split_once(lines, '\0').first, '\n');
    const std::vector<std::string> given(parts.begin(), parts.end());
    try {
        const auto command = cli::from_exchange(given);
        if (command == given) return;
        require(command.size() >= 2 && (command[0] == "queue" || command[0] == "message"),
                "a cmdlet becomes a queue or message command");
        require(cli::from_exchange(command) == command, "a translated command stays as it is");
    } catch (const cli::UsageError& error) {
        require(*error.what() != '\0', "a refusal says why");
    }
}

void stored_recipients(std::string_view stored) {
    const auto recipients = storage::parse_recipients(stored);
    if (!recipients) return;
    require(!recipients->empty(), "a solution has a recipient");
    for (const auto& each : *recipients)
        require(Address::parse(each.address.text()) == each.address, "a stored recipient has an address");
}

void group_record(std::string_view text) {
    const auto record = routing::parse_record(JsonFields::parse(text));
    if (!record) return;
    require_printable(record->name, "a group's name");
    require(routing::parse_record(to_json(*record)) == record, "a record is read back");
    require(!record->replaces(*record), "a record is no news to itself");
}

void transit(std::string_view text) {
    const auto parsed = routing::TransitMetadata::parse(text);
    if (!parsed) return;
    require_printable(parsed->client_ip + parsed->user, "a message's origin");
    require(!parsed->copy || is_message_id(parsed->copy->id), "a copy has an id");
    require(routing::TransitMetadata::parse(parsed->text()).has_value(), "transit metadata is read back");
}

void status(std::string_view text) {
    const auto told = JsonFields::parse(text);
    const auto parsed = cluster::parse_primary_status(told);
    require(told.is_null() || !parsed || !parsed->finished, "only silence means that a message is finished");
    if (parsed && parsed->suspension)
        require_printable(parsed->suspension->by + parsed->suspension->reason, "a suspension");
}

void update(std::string_view text) {
    const auto parsed = public_folders::ReplicationMessage::parse(text);
    if (!parsed) return;
    require(public_folders::ReplicationMessage::parse(parsed->encode()) == parsed, "a letter is read back");
    std::vector<public_folders::FolderChange> changes;
    for (const auto& piece : parsed->chunks) changes.push_back(piece.change);
    if (parsed->scope != public_folders::hierarchy_scope) {
        for (const auto& change : changes)
            require(change.key.find('/') == std::string::npos && change.key[0] != '.', "an item stays in its Maildir");
        return;
    }
    const public_folders::Hierarchy hierarchy(std::move(changes));
    for (const auto* folder : hierarchy.by_path()) {
        require_printable(folder->path, "a folder's path");
        require(folder->path.find("/.") == std::string::npos, "a folder stays in its tree", folder->path);
    }
}

// Gives what `read` makes of a file with that content, or nothing if it is refused.
template <class Read>
std::optional<std::string> read_list(std::string_view content, Read read) {
    const auto file = file_in_memory(content);
    std::string entries;
    try {
        config::Section::read_document(fmt::format("file = '{}'", file.path().string()), "/waypost.toml", "file",
                                       [&](config::Section& section) { entries = read(section); });
    } catch (const config::ConfigError& error) {
        require_printable(error.what(), "the complaint about a file");
        return std::nullopt;
    }
    return entries;
}

template <class Read>
void check_list(std::string_view content, Read read) {
    const auto entries = read_list(content, read);
    if (content.find('\r') != std::string_view::npos || content.starts_with("\uFEFF")) return;
    std::string from_windows = "\uFEFF";
    for (const char c : content) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
    require_same(read_list(from_windows, read).value_or("refused"), entries.value_or("refused"),
                 "CRLF and a byte-order mark change nothing");
}

void aliases(std::string_view content) {
    check_list(content, [](config::Section& section) {
        categorizer::Directory directory;
        directory.hostname = hostname;
        config::read_aliases_file(section, "file", directory);
        std::string entries;
        for (const auto& entry : directory.entries()) {
            require(directory.find_exactly(entry.address) == &entry, "an alias can be found", entry.address.text());
            require(!entry.targets.empty() || entry.keeps_mail() || entry.is_group, "an alias leads somewhere",
                    entry.address.text());
            entries += '\n' + entry.address.text();
            for (const auto& target : entry.targets) entries += ' ' + target.text();
        }
        return entries;
    });
}

void recipients(std::string_view content) {
    check_list(content, [](config::Section& section) {
        const auto keys = config::read_recipients_file(section, "file");
        require(!keys.empty(), "a list of recipients is never empty");
        for (const auto& key : keys) require_printable(key, "a listed recipient");
        return fmt::to_string(fmt::join(keys, "\n"));
    });
}

// A value in the configuration, where ${NAME} stands for a variable and $$ for a dollar sign.
void setting(std::string_view written) {
    require_printable(config::syntax_hint(written), "the hint about a line");
    if (printable(written) != written || written.find('\'') != std::string_view::npos) return;
    const auto value_of = [](std::string_view text) {
        std::string value;
        config::Section::read_document(fmt::format("key = '{}'", text), "/waypost.toml", "key",
                                       [&](auto& section) { value = section.require("key", config::values::text()); });
        return value;
    };
    std::string escaped;
    for (const char c : written) escaped.append(c == '$' ? 2 : 1, c);
    require_same(value_of(escaped), written, "$$ is a dollar sign");
    try {
        value_of(written);
    } catch (const config::ConfigError& error) {
        require(written.find("${") != std::string_view::npos, "only a variable can be wrong", error.what());
        require_printable(error.what(), "the complaint about a variable");
    }
}

void policy_reply(std::string_view reply) {
    const auto answer = categorizer::PolicyAnswer::parse(reply);
    require_printable(answer.status.text + answer.text, "what a policy service says");
    if (answer.kind == categorizer::PolicyAnswer::Kind::refuse)
        require(answer.status.code / 100 == 4 || answer.status.code / 100 == 5, "a refusal has a code that refuses");
}

void socketmap(std::string_view reply) {
    const auto asked = *Address::parse("ann@example.com");
    const auto entry =
        categorizer::SocketmapDirectory::entry_in(reply, asked, {.content = categorizer::MapContent::aliases});
    if (!entry) return require_printable(entry.error().text, "the complaint about a socketmap");
    require(!*entry || (*entry)->keeps_mail() || !(*entry)->targets.empty(), "an alias leads somewhere");
}

void dovecot(std::string_view line) {
    const auto answer = parse_dovecot_answer(line, "ann");
    if (!answer || !*answer) return;
    require(trim(line).starts_with("OK\t"), "only OK is a login", line);
    require_printable(**answer, "a login");
}

void words_in_body(std::string_view message) {
    const auto text = body_text_of([message](const ContentSink& sink) { sink(message); });
    require(!text || is_utf8(*text), "the text of a body is UTF-8");
}

void graph_answer(std::string_view text) {
    const auto [retry_after, body] = split_once(text, '\n');
    const auto error = graph::ApiError::in({429, std::string(body), "", std::string(retry_after)}, Time{});
    require_printable(error.text, "an error of Graph");
    require(error.retry_after > 0ms && error.retry_after <= 24h, "a throttled request waits, but not for ever");
    categorizer::EntraCopy copy;
    const auto item = JsonFields::parse(body);
    copy.collections[categorizer::EntraCopy::groups].apply(JsonFields(item));
    require(categorizer::EntraCopy::parse(copy.text())->text() == copy.text(), "a copy of Entra ID is read back");
}

void graph_message(std::string_view bytes) {
    const Message given{.body = storage::small_body(receive::with_crlf(bytes))};
    const std::vector wanted{*Address::parse("ann@example.com"), *Address::parse("bob@example.org")};
    const auto message = delivery::addressed_for_graph(given, wanted, *Address::parse("relay@example.com"), "mark");
    const MessageHeaders headers(message);
    std::multiset<std::string> reached;
    for (const auto* name : {"To", "Cc", "Bcc"})
        for (const auto& value : headers.all(name))
            for (const auto& address : addresses_in_header(value, "")) reached.insert(address.mailbox_key());
    require(reached == std::multiset<std::string>{"ann@example.com", "bob@example.org"},
            "just the envelope's recipients get it", bytes);

    const auto whole = message.start();
    const auto detached = detach_files([&](const ContentSink& sink) { sink(whole); });
    if (!detached) return;
    const auto rest = ContentEditor(detached->removal).add(whole);
    require(rest.size() <= whole.size() && rest.find(delivery::graph_mark_header) != std::string::npos,
            "a draft keeps its headers", bytes);
}

}  // namespace

void hosts(std::string_view text) {
    const auto addresses = net::addresses_in_hosts(text, "mail.example.org");
    require(addresses.size() < 2 || (addresses.size() == 2 && !addresses[0].is_v4() && addresses[1].is_v4()),
            "there is one address of each family at most");
    require(addresses.empty() || lower(text).find("mail.example.org") != std::string::npos, "the name is in the file");
}

void request(std::string_view body) {
    const auto arguments = admin::parse_arguments(body);
    boost::json::error_code error;
    const auto tree = boost::json::parse(body, error);
    require(!arguments || body.empty() || tree.is_object(), "only a JSON object has arguments", body);
    if (!arguments || body.empty()) return;
    require(arguments->size() == tree.get_object().size(), "each key is an argument", body);
    for (const auto& [name, value] : tree.get_object()) {
        const auto items = arguments->at(name).items();
        require(items.size() == (value.is_array() ? value.get_array().size() : 1), "each item is read", body);
        if (value.is_string()) require_same(items.front(), value.get_string(), "a text is read as JSON has it");
    }
}

void others(std::string_view input) {
    static constexpr std::array parsers{Target{"dns", dns},
                                        Target{"quantity", quantity},
                                        Target{"text", text},
                                        Target{"ids", piped_ids},
                                        Target{"cmdlet", cmdlet},
                                        Target{"stored", stored_recipients},
                                        Target{"aliases", aliases},
                                        Target{"recipients", recipients},
                                        Target{"setting", setting},
                                        Target{"rate", rate},
                                        Target{"range", range},
                                        Target{"proxy", proxy},
                                        Target{"users", users},
                                        Target{"file", mail_file},
                                        Target{"record", group_record},
                                        Target{"transit", transit},
                                        Target{"replication", update},
                                        Target{"monitoring", monitoring},
                                        Target{"hosts", hosts},
                                        Target{"defer_on", defer_on},
                                        Target{"request", request},
                                        Target{"status", status},
                                        Target{"pasted", pasted},
                                        Target{"policy", policy_reply},
                                        Target{"socketmap", socketmap},
                                        Target{"dovecot", dovecot},
                                        Target{"body", words_in_body},
                                        Target{"graph", graph_answer},
                                        Target{"draft", graph_message}};
    const auto [name, rest] = split_once(input, '\n');
    for (const auto& parser : parsers)
        if (parser.name == name) parser.run(rest);
}

}  // namespace waypost::fuzz
