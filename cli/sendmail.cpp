// The sendmail command that cron, git and PHP call. It needs no running server, only permission to write a file.
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/actions.hpp"
#include "config/config.hpp"
#include "receive/file_mail.hpp"
#include "receive/mail_folder.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

using smtp::ServerSession;

struct SendmailFlags {
    receive::DroppedMail mail;
    char mode = 'm';
    bool dot_ends = true;
    std::string parameters;  // for MAIL FROM
};

// Accepts the flags of Sendmail, Postfix and Exim. Flags without a case below are ignored.
SendmailFlags parse_flags(const json::array& given) {
    std::vector<std::string> words{"sendmail"};
    for (const auto& word : given) words.emplace_back(word.as_string());
    std::vector<char*> argv;
    std::ranges::transform(words, std::back_inserter(argv), [](std::string& word) { return word.data(); });
    SendmailFlags flags;
    opterr = 0;
    const auto next = [&] {
        return ::getopt(static_cast<int>(argv.size()), argv.data(),
                        ":A:B:C:F:GIL:N:O:R:UV:X:b:cd::e:f:h:imno:p:q::r:stvx");
    };
    for (int flag = next(); flag != -1; flag = next()) {
        const std::string value(optarg != nullptr ? trim(optarg) : "");
        switch (flag) {
        case 'f':
        case 'r': flags.mail.sender = value.find('<') == std::string::npos ? '<' + value + '>' : value; break;
        case 'F': flags.mail.full_name = printable(value); break;
        case 't': flags.mail.recipients_in_headers = true; break;
        case 'i': flags.dot_ends = false; break;
        case 'o':
        case 'O':
            flags.dot_ends &= value != "i" && !istarts_with(value, "IgnoreDots");
            if (value.starts_with('M') && value.size() <= 3 && optind < std::ssize(argv))
                ++optind;  // Exim's -oMr VALUE
            break;
        case 'N': flags.mail.notify = value; break;
        case 'R': flags.parameters += " RET=" + value; break;
        case 'V': flags.parameters += " ENVID=" + encode_xtext(value); break;
        case 'b': flags.mode = value.size() == 1 ? value[0] : '?'; break;
        case 'I': flags.mode = 'i'; break;
        case 'q': flags.mode = 'q'; break;
        case ':': throw CommandError(fmt::format("-{:c} needs a value", optopt), EX_USAGE);
        case '?': throw CommandError(fmt::format("sendmail has no option -{:c}", optopt), EX_USAGE);
        default: break;
        }
    }
    flags.mail.recipients.assign(argv.begin() + optind, argv.end());
    if (!flags.parameters.empty())
        flags.mail.sender = flags.mail.sender.value_or('<' + user_name(::geteuid()) + '>') + flags.parameters;
    return flags;
}

storage::DataFolder find_data(const Path& config_file) {
    if (::access(config_file.c_str(), R_OK) == 0) return config::data_folder_of(config_file);
    std::error_code hidden;
    if (const auto link = config::link_to_data(config_file); exists(link, hidden)) return {link};
    if (config_file == config::default_config_file) return {config::default_data_dir};
    throw CommandError(fmt::format("cannot read {}, and there is no link {} to its data_dir", config_file.string(),
                                   config::link_to_data(config_file).string()),
                       EX_CONFIG);
}

class SendmailSubmitter {
public:
    explicit SendmailSubmitter(const Path& config_file) : config_file_(config_file), folder_(find_data(config_file)) {
        const auto terms = receive::DropLimits::of(folder_).value_or(receive::DropLimits{"localhost"});
        reader_ = {terms.hostname, terms.limits};
        if (const auto user = user_name(::geteuid()); !terms.users.permit(user))
            throw CommandError(fmt::format("the user {} may not send mail, as [sendmail] says", user), EX_NOPERM);
    }

    const receive::MailFileParser& reader() const { return reader_; }

    // Rejects now what the server would set aside later, so that the sender sees the error and still has the message.
    void post(const receive::DroppedMail& mail) const {
        if (const auto taken = reader_.dropped(mail, user_name(::geteuid())); !taken)
            throw CommandError("the message was not taken: " + taken.error().text, EX_DATAERR);
        try {
            ::umask(0077);
            if (!exists(folder_.drop())) make_folders_for_server();
            receive::drop(folder_, mail);
        } catch (const std::runtime_error& failure) {
            throw CommandError(fmt::format("the message was not taken: {}", failure.what()), EX_TEMPFAIL);
        }
    }

private:
    void make_folders_for_server() const {
        server::make_data_folder(config::ServerHome::of(config_file_));
        receive::open_drop_folder(folder_);
    }

    Path config_file_;
    storage::DataFolder folder_;
    receive::MailFileParser reader_;
};

// Appends the input that is available. Returns false at end of file.
bool read_input(std::string& input) {
    std::array<char, 64_KB> buffer{};
    ssize_t count = 0;
    while ((count = ::read(STDIN_FILENO, buffer.data(), buffer.size())) < 0)
        if (errno != EINTR) throw CommandError("standard input cannot be read", EX_IOERR);
    input.append(buffer.data(), static_cast<std::size_t>(count));
    return count > 0;
}

std::string read_message(bool dot_ends, std::uint64_t limit) {
    std::string text;
    for (std::size_t line = 0; text.size() <= limit;) {
        const bool more = read_input(text);
        for (; dot_ends && line < text.size(); ++line) {
            if (line > 0 && text[line - 1] != '\n') continue;
            const auto rest = std::string_view(text).substr(line);
            const bool undecided = rest == "." || rest == ".\r";
            if (rest.starts_with(".\n") || rest.starts_with(".\r\n") || (undecided && !more)) return text.erase(line);
            if (undecided) break;
        }
        if (!more) break;
    }
    return text;
}

receive::DroppedMail envelope_of(const ServerSession& session) {
    receive::DroppedMail mail{receive::mail_from_argument(session.message())};
    for (const auto& recipient : session.recipients()) {
        auto& written = mail.recipients.emplace_back(receive::rcpt_to_argument(recipient));
        if (!recipient.original.empty()) written += " ORCPT=" + recipient.original;
    }
    return mail;
}

Status commit(const SendmailSubmitter& submitter, const ServerSession& session, std::string_view content) {
    auto mail = envelope_of(session);
    mail.content = content;
    try {
        submitter.post(mail);
        return {250, "2.0.0", "Taken"};
    } catch (const CommandError& failure) {
        const auto text = printable(failure.what());
        return failure.code == EX_DATAERR ? Status{554, "5.6.0", text} : Status{451, "4.3.0", text};
    }
}

int run_smtp_session(const SendmailSubmitter& submitter) {
    ServerSession session(
        {.hostname = submitter.reader().hostname, .limits = submitter.reader().limits, .trusted = true});
    std::string input, content;
    for (std::string_view unread;;) {
        const auto action = session.next(unread);
        const bool closes = std::holds_alternative<ServerSession::Close>(action);
        if (closes || std::holds_alternative<ServerSession::ReadMore>(action)) {
            fmt::print("{}", std::exchange(session.output(), {}));
            std::fflush(stdout);
            input.erase(0, input.size() - unread.size());
            if (closes || !read_input(input)) return 0;
            unread = input;
        } else if (const auto* piece = std::get_if<ServerSession::Content>(&action)) {
            content += piece->bytes;
        } else if (std::holds_alternative<ServerSession::Commit>(action)) {
            session.answer(commit(submitter, session, content));
        } else if (std::holds_alternative<ServerSession::Discard>(action)) {
            content.clear();
        } else if (!std::holds_alternative<ServerSession::Refused>(action)) {
            session.answer({250, "2.1.0", "OK"});
        }
    }
}

}  // namespace

int sendmail(Invocation& call) {
    auto flags = parse_flags(call.arguments.at("words").as_array());
    call.arguments.clear();
    switch (flags.mode) {
    case 'm': break;
    case 's': return run_smtp_session(SendmailSubmitter(call.config_file));
    case 'p': return mailq(call);
    case 'i': return newaliases(call);
    case 'q':
        call.arguments["filter"] = "status -eq 'retry'";
        fetch(call, {"POST", "queues/retry"});
        return 0;
    default: throw CommandError("the modes are -bm, -bs, -bp and -bi; `waypost route` tests an address", EX_USAGE);
    }
    if (flags.mail.recipients.empty() && !flags.mail.recipients_in_headers)
        throw CommandError("name a recipient, or give -t to take them from the headers", EX_USAGE);
    const SendmailSubmitter submitter(call.config_file);
    const auto text = read_message(flags.dot_ends, submitter.reader().limits.message_size);
    flags.mail.content = text;
    submitter.post(flags.mail);
    return 0;
}

// Uses Postfix's format, which monitoring scripts parse.
int mailq(Invocation& call) {
    std::uint64_t count = 0, bytes = 0;
    const auto begin_entry = [&](std::uint64_t size) {
        if (count++ == 0) fmt::print("-Queue ID---------- --Size-- ----Arrival Time---- -Sender/Recipient-------\n");
        bytes += size;
    };
    const auto print = [&](const json::object& row) {
        begin_entry(number(row, "size"));
        const auto status = text(row, "status"), error = text(row, "last_error"), from = text(row, "from");
        const std::time_t received = parse_time(text(row, "received")).value_or(Time{}).time_since_epoch() / 1s;
        fmt::print("{}{} {:>8} {:%a %b %e %H:%M:%S}  {}\n", text(row, "id"),
                   status == "active"      ? '*'
                   : status == "suspended" ? '!'
                                           : ' ',
                   number(row, "size"), fmt::localtime(received), from.empty() ? "MAILER-DAEMON" : from);
        if (!error.empty()) fmt::print("{:>76}\n", '(' + error + ')');
        for (const auto& each : rows(row, "recipients")) fmt::print("{:50}{}\n", "", text(each, "address"));
        fmt::print("\n");
    };
    if (::access(call.config_file.c_str(), R_OK) != 0 && errno == EACCES)
        throw CommandError("permission denied: run this as the server's user, or as a member of the [admin] group",
                           EX_NOPERM);
    if (!print_list(call, {"GET", "messages"}, print)) return 0;
    std::vector<Path> dropped;
    if (!call.server) dropped = receive::accepted_files(find_data(call.config_file).drop(), Source::sendmail);
    for (const auto& file : dropped) {
        std::error_code taken;
        const auto size = file_size(file, taken);
        if (taken) continue;
        begin_entry(size);
        fmt::print("{:19} {:>8} (from sendmail; {})\n\n", printable(split_once(file.filename().native(), '.').first),
                   size,
                   file.extension() == receive::dropped_extension ? "the server has not taken it yet"
                                                                  : "not yet queued, see `waypost status`");
    }
    if (count == 0) fmt::print("Mail queue is empty\n");
    if (count > 0) fmt::print("-- {} Kbytes in {}.\n", bytes / 1_KB, pluralize(count, "Request"));
    return 0;
}

}  // namespace waypost::cli
