#include "lib/smtp/server_session.hpp"

#include <fmt/format.h>

#include "lib/smtp/envelope.hpp"

namespace waypost::smtp {
namespace {

// Limits per accepted message, so that an untrusted client cannot hold a session for ever.
constexpr std::size_t max_other_commands = 200, max_extra_recipients = 10'000;
constexpr std::size_t max_failed_logins = 3;  // the minimum in RFC 4954 section 9

// Up to this much content beyond `message_size` is read and dropped, so that the refusal can follow the final dot.
constexpr std::uint64_t max_excess_content = 512_MB;

constexpr std::uint64_t max_payload_size = 128_MB;  // the admin API's longest request, plus its encoding

std::optional<PeerVerb> peer_verb(std::string_view verb) {
    for (const auto name : names_of(PeerVerb{}))
        if (iequals(name, verb)) return named<PeerVerb>(name);
    return std::nullopt;
}

// Firmware sends the terminating NUL of a C string, and a .NET StreamWriter begins with a byte-order mark.
std::string_view without_padding(std::string_view line) {
    using namespace std::string_view_literals;
    constexpr auto padding = " \t\r\0"sv;
    if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    line.remove_prefix(std::min(line.find_first_not_of(padding), line.size()));
    return line.substr(0, line.find_last_not_of(padding) + 1);
}

// Any EHLO name is accepted, so it must be sanitised before it goes into a header.
std::string greeting_name(std::string_view name) {
    std::string clean(split_once(name, ' ').first.substr(0, 255));
    std::ranges::replace_if(
        clean,
        [](char c) { return c <= ' ' || c > '~' || std::string_view("()<>;\\\"").find(c) != std::string_view::npos; },
        '?');
    return clean;
}

}  // namespace

ServerSession::ServerSession(SessionSettings settings, Transcript transcript)
    : settings_(std::move(settings)), transcript_(std::move(transcript)) {
    write_line(fmt::format("220 {} ESMTP Waypost", settings_.hostname));
}

ServerSession::Action ServerSession::next(std::string_view& input) {
    for (;;) {
        if (std::exchange(discard_, false)) return Discard{};
        if (!std::holds_alternative<ReadMore>(pending_)) return std::exchange(pending_, ReadMore{});
        std::optional<Action> action;
        switch (state_) {
        case State::command:
        case State::long_line: action = read_command(input); break;
        case State::data: action = read_data(input); break;
        case State::chunk: action = read_chunk(input); break;
        case State::payload: action = read_payload(input); break;
        case State::complete: conclude(); break;
        case State::closed: return Close{};
        default: throw std::logic_error("the session is waiting for an answer");
        }
        if (!action) continue;
        if (std::holds_alternative<ReadMore>(*action)) std::string().swap(content_);  // free memory while idle
        return std::move(*action);
    }
}

void ServerSession::answer(const Status& status, std::string refused_by) {
    const State asked = std::exchange(state_, State::command);
    if (asked == State::commit && status.ok()) {
        reply(status);
        counts_ = {};
        reset();
    } else if (status.ok() || asked == State::request) {
        reply(status);
    } else if (asked == State::login) {
        refuse(status);
        if (++failed_logins_ >= max_failed_logins && state_ != State::closed)
            close({421, "4.7.0", "Too many failed logins"});
    } else if (asked == State::recipient) {
        auto address = transaction_->recipients.back().address.text();
        transaction_->recipients.pop_back();
        refuse(status, {std::move(address)});
    } else {
        refuse_message(status);
    }
    if (auto* refused = std::get_if<Refused>(&pending_)) refused->by = std::move(refused_by);
    if (status.code == 421) state_ = State::closed;
}

// State from before TLS must be discarded (RFC 3207 section 4.2).
void ServerSession::secured(std::string description) {
    tls_ = std::move(description);
    greeting_.clear();
    reset();
}

void ServerSession::close(const Status& status) {
    reply(status);
    reset();
    state_ = State::closed;
}

void ServerSession::time_out() {
    if (!transaction_ || !in_content()) return close({421, "4.4.2", "Timed out waiting for the client"});
    refuse_message({421, "4.4.2",
                    state_ == State::data ? "Timed out waiting for the end of the message, which is <CR><LF>.<CR><LF>"
                                          : "Timed out waiting for the rest of the chunk"});
    state_ = State::closed;
}

std::optional<ServerSession::Action> ServerSession::read_command(std::string_view& input) {
    const auto end = input.find('\n');
    const auto line = input.substr(0, end);
    if (state_ == State::command && line.size() > longest_command) {
        state_ = State::long_line;
        login_.reset();
        error({500, "5.5.2", fmt::format("Line is longer than {} bytes", longest_command)});
        return std::nullopt;
    }
    if (end == std::string_view::npos) {
        if (state_ == State::long_line) input = {};
        return ReadMore{};
    }
    input.remove_prefix(end + 1);
    if (std::exchange(state_, State::command) == State::long_line) return std::nullopt;
    crlf_ = line.ends_with('\r');
    if (transaction_) transaction_->saw_crlf |= crlf_;
    talked_early_ |= !input.empty() && (istarts_with(line, "EHLO") || istarts_with(line, "HELO"));
    execute(without_padding(line));
    return std::nullopt;
}

// A trusted client may keep a pooled connection alive with NOOP. BDAT is bounded by `transfer_timeout` instead.
bool ServerSession::exceeds_command_limit(std::string_view verb) {
    if (settings_.trusted || verb == "quit" || (verb == "bdat" && transaction_)) return false;
    if (verb == "rcpt") return ++counts_.recipients > settings_.limits.recipients + max_extra_recipients;
    return ++counts_.other_commands > max_other_commands;
}

void ServerSession::execute(std::string_view line) {
    if (login_) {
        if (transcript_) transcript_(Direction::received, "(hidden)");
        return on_login_step(login_->respond(line));
    }
    static constexpr auto known = words("mail", "rcpt", "data", "bdat", "ehlo", "helo", "quit", "rset", "noop",
                                        "starttls", "vrfy", "help", "expn", "etrn");
    const auto verb = lower(line.substr(0, line.find_first_of(" \t")));
    const auto arguments = trim(line.substr(verb.size()));
    const auto request = settings_.peer.empty() ? std::nullopt : peer_verb(verb);
    const bool is_known = request || std::ranges::find(known, verb) != known.end();
    // An unknown command is not logged: it may be a password or a stray part of a message.
    if (transcript_)
        transcript_(Direction::received, is_known ? line : verb == "auth" ? "AUTH (hidden)" : "(no command)");

    if (exceeds_command_limit(verb)) return close({421, "4.7.0", "Too many commands without a message"});
    if (verb == "mail") return mail(arguments);
    if (verb == "rcpt") return rcpt(arguments);
    if (verb == "starttls") return starttls(arguments);
    if (verb == "auth") return auth(arguments);
    if (verb == "data") return data();
    if (request) return begin_request(*request, arguments);
    if (verb == "bdat") return bdat(arguments);
    if (verb == "ehlo" || verb == "helo") return hello(arguments, verb == "ehlo");
    if (verb == "quit") return close({221, "2.0.0", "Bye"});
    if (verb == "rset") reset();
    if (verb == "rset" || verb == "noop") return reply({250, "2.0.0", "OK"});
    if (verb == "vrfy")
        return reply({252, "2.5.0", "Addresses are not verified; send the message and it will be tried"});
    if (verb == "help")
        return reply({214, "2.0.0", "Commands: EHLO HELO STARTTLS AUTH MAIL RCPT DATA BDAT RSET NOOP VRFY QUIT"});
    if (is_known) return error({502, "5.5.1", "Command not implemented"});
    if (arguments.ends_with(" HTTP/1.1") || arguments.ends_with(" HTTP/1.0"))
        return close({421, "4.7.0", "This is an SMTP server"});  // else a web page could send mail as a trusted client
    error({500, "5.5.2", "Command not recognised"});
}

void ServerSession::hello(std::string_view name, bool extended) {
    reset();
    greeting_ = greeting_name(name);
    extended_ = extended;
    if (!extended) return write_line("250 " + settings_.hostname);
    write_line("250-" + settings_.hostname);
    if (offers("SIZE")) write_line(fmt::format("250-SIZE {}", settings_.limits.message_size));
    if (settings_.tls != ListenerTls::none && tls_.empty() && settings_.user.empty()) write_line("250-STARTTLS");
    if (offers_auth()) {
        write_line("250-AUTH PLAIN LOGIN");
        write_line("250-AUTH=PLAIN LOGIN");  // the spelling from before RFC 2554, which old Windows programs look for
    }
    for (const auto* extension : {"PIPELINING", "8BITMIME", "SMTPUTF8", "CHUNKING", "DSN"})
        if (offers(extension)) write_line(std::string("250-") + extension);
    if (!settings_.peer.empty())
        for (const auto verb : names_of(PeerVerb{})) write_line(fmt::format("250-{}", verb));
    write_line("250 ENHANCEDSTATUSCODES");
}

void ServerSession::starttls(std::string_view arguments) {
    if (settings_.tls == ListenerTls::none) return error({502, "5.5.1", "TLS is not offered here"});
    if (!tls_.empty()) return error({503, "5.5.1", "TLS is already on"});
    if (!settings_.user.empty()) return error({503, "5.5.1", "STARTTLS comes before AUTH"});
    if (!arguments.empty()) return error({501, "5.5.4", "Syntax: STARTTLS"});
    reply({220, "2.0.0", "Ready to start TLS"});
    pending_ = StartTls{};
}

bool ServerSession::offers(std::string_view extension) const {
    return std::ranges::count(settings_.disabled_extensions, extension) == 0;
}

bool ServerSession::offers_auth() const {
    return settings_.auth != ListenerAuth::none && (!tls_.empty() || settings_.auth_without_tls);
}

void ServerSession::auth(std::string_view arguments) {
    if (settings_.auth == ListenerAuth::none) return refuse({502, "5.5.1", "Logins are not offered here"});
    if (!offers_auth())  // RFC 4954 section 6
        return refuse({538, "5.7.11", "A login needs TLS; issue STARTTLS first"});
    if (transaction_) return error({503, "5.5.1", "AUTH comes before MAIL"});
    if (!settings_.user.empty()) return error({503, "5.5.1", "Already logged in"});
    on_login_step(login_.emplace().begin(arguments));
}

void ServerSession::on_login_step(LoginExchange::Step step) {
    if (const auto* challenge = std::get_if<LoginExchange::Challenge>(&step))
        return write_line(fmt::format("334 {}", challenge->text));
    login_.reset();
    if (const auto* refusal = std::get_if<Status>(&step)) return refuse(*refusal);
    state_ = State::login;
    pending_ = CheckLogin{std::get<Credentials>(std::move(step))};
}

void ServerSession::mail(std::string_view arguments) {
    if (transaction_) return error({503, "5.5.1", "A sender is already given; RSET starts again"});
    auto command = parse_mail(arguments, settings_.hostname, !settings_.peer.empty());
    if (!command) return refuse(command.error());
    if ((command->message.utf8 && !offers("SMTPUTF8")) ||
        (command->message.dsn_return != DsnReturn::unspecified && !offers("DSN")))
        return refuse({555, "5.5.4", "That extension is not offered here"});  // RFC 5321 section 4.1.1.11
    transaction_ = Transaction{.message = std::move(command->message), .saw_crlf = crlf_};
    transaction_->sender_lacked_domain = split_once(arguments, '>').first.find('@') == std::string_view::npos;
    transaction_->message.listener = settings_.listener;
    transaction_->message.client_ip = settings_.client.text();
    transaction_->message.trusted = settings_.trusted;
    transaction_->message.user = settings_.user;
    if (settings_.trusted) transaction_->reader.join_doubled_crs();
    if (settings_.tls == ListenerTls::required && tls_.empty())
        return refuse_message({530, "5.7.0", "Must issue a STARTTLS command first"});  // RFC 3207 section 4
    if (settings_.auth == ListenerAuth::required && !settings_.trusted)
        return refuse_message({530, "5.7.0", "Authentication required"});  // RFC 4954 section 6
    if (command->size > settings_.limits.message_size) return refuse_message(too_large(settings_.limits));
    state_ = State::sender;
    pending_ = CheckSender{};
}

void ServerSession::rcpt(std::string_view arguments) {
    if (!transaction_) return error({503, "5.5.1", "Need MAIL first"});
    if (transaction_->chunked) return error({503, "5.5.1", "Recipients come before BDAT"});
    auto recipient = parse_rcpt(arguments, settings_.hostname, transaction_->message.utf8, !settings_.peer.empty());
    if (!recipient) return refuse(recipient.error());
    // Not counted as an error: the client sends the rest in another transaction (RFC 5321 section 4.5.3.1.10).
    if (transaction_->recipients.size() >= settings_.limits.recipients)
        return reply({452, "4.5.3", fmt::format("Too many recipients; the limit is {}", settings_.limits.recipients)});
    transaction_->recipient_lacked_domain = split_once(arguments, '>').first.find('@') == std::string_view::npos;
    if (!offers("DSN") && recipient->notify.given) return refuse({555, "5.5.4", "NOTIFY is not offered here"});
    state_ = State::recipient;
    pending_ = CheckRecipient{&transaction_->recipients.emplace_back(std::move(*recipient)).address};
}

void ServerSession::data() {
    if (!transaction_) return error({503, "5.5.1", "Need MAIL first"});
    if (transaction_->chunked) return error({503, "5.5.1", "DATA cannot follow BDAT"});
    if (transaction_->recipients.empty()) return error({554, "5.5.1", "No valid recipients"});
    // RFC 5321 section 4.1.1.4 forbids LF.LF as the end, but a shell script would then hang. No mail server sends
    // commands without CR, so this client is not relaying a smuggled dot.
    if (settings_.trusted && !transaction_->saw_crlf) transaction_->reader.end_lines_at_lf();
    write_line("354 End data with <CR><LF>.<CR><LF>");
    state_ = State::data;
}

void ServerSession::bdat(std::string_view arguments) {
    const auto [digits, rest] = split_once(arguments, ' ');
    const auto size = parse_number<std::uint64_t>(digits);
    const bool last = iequals(trim(rest), "LAST");
    const bool is_number = !digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_number && size.value_or(UINT64_MAX) > settings_.limits.message_size + max_excess_content)
        return refuse_excess_content();
    if (!size || (!rest.empty() && !last)) {
        reset();  // a chunk is missing, so no later one may complete the message
        return error({501, "5.5.4", "Syntax: BDAT size [LAST]"});
    }
    if (!offers("CHUNKING"))
        return close({502, "5.5.1", "BDAT is not offered here"});  // or the chunk would be read as commands
    chunk_ = {*size, *size, last};
    state_ = State::chunk;
}

// A refusal closes the session, or the payload would be read as commands.
void ServerSession::begin_request(PeerVerb verb, std::string_view size) {
    const auto bytes = parse_number<std::uint64_t>(size);
    if (transaction_) return close({503, "5.5.1", "Not within a transaction"});
    if (!bytes || *bytes > max_payload_size)
        return close(
            {501, "5.5.4", fmt::format("Syntax: {} size, of at most {}", name_of(verb), rough_size(max_payload_size))});
    request_ = {verb};
    chunk_ = {*bytes, *bytes};
    state_ = State::payload;
}

std::optional<ServerSession::Action> ServerSession::read_payload(std::string_view& input) {
    const auto bytes = input.substr(0, chunk_.left);
    input.remove_prefix(bytes.size());
    request_.payload += bytes;
    chunk_.left -= bytes.size();
    if (chunk_.left > 0) return ReadMore{};
    state_ = State::request;
    return std::exchange(request_, {});
}

std::optional<ServerSession::Action> ServerSession::read_data(std::string_view& input) {
    if (input.empty()) return ReadMore{};
    content_.clear();
    if (transaction_->reader.read_data(input, content_)) state_ = State::complete;
    return take_content();
}

// Even a chunk that will be refused is read to its end, or it would be read as commands (RFC 3030 section 2).
std::optional<ServerSession::Action> ServerSession::read_chunk(std::string_view& input) {
    if (input.empty() && chunk_.left > 0) return ReadMore{};
    const auto bytes = input.substr(0, chunk_.left);
    input.remove_prefix(bytes.size());
    chunk_.left -= bytes.size();
    const bool ended = chunk_.left == 0;
    if (ended) state_ = State::command;
    if (!transaction_ || transaction_->recipients.empty()) {
        if (ended)
            error(transaction_ ? Status{554, "5.5.1", "No valid recipients"} : Status{503, "5.5.1", "Need MAIL first"});
        if (ended) reset();
        return std::nullopt;
    }
    transaction_->chunked = true;
    content_.clear();
    transaction_->reader.read_chunk(bytes, ended && chunk_.last, content_);
    auto action = take_content();
    if (state_ == State::closed) return action;
    if (ended && (chunk_.last || !action)) {
        state_ = State::complete;
    } else if (ended) {
        reply({250, "2.0.0", fmt::format("{} received", pluralize(chunk_.size, "byte"))});
    }
    return action;
}

// The rest of an oversized message is read, but not stored.
std::optional<ServerSession::Action> ServerSession::take_content() {
    if (transaction_->check.add(content_, settings_.limits)) return Content{content_};
    if (!std::exchange(transaction_->dropped, true)) discard_ = true;
    if (transaction_->check.size() > settings_.limits.message_size + max_excess_content) refuse_excess_content();
    return std::nullopt;
}

// The 552 stops a real sender from retrying, and the 421 announces the disconnect (RFC 5321 section 3.8).
void ServerSession::refuse_excess_content() {
    if (transaction_) refuse_message(too_large(settings_.limits));
    if (state_ != State::closed) close({421, "4.3.4", "Too much content to read to its end"});
}

void ServerSession::conclude() {
    state_ = State::command;
    if (const auto refusal = transaction_->check.conclude(transaction_->message, settings_.limits))
        return refuse_message(*refusal);
    state_ = State::commit;
    pending_ = Commit{};
}

Solution ServerSession::submission(std::string id, Time now) const {
    Solution solution{.message = transaction_->message, .recipients = transaction_->recipients};
    Message& message = solution.message;
    message.id = std::move(id);
    message.received = now;
    message.added_headers = received_header(message) + (transaction_->check.lacks_headers() ? "\r\n" : "");
    return solution;
}

// RFC 5321 section 4.4, with the protocol names of RFC 3848 and RFC 6531 section 4.3.
std::string ServerSession::received_header(const Message& message) const {
    const auto literal = settings_.client.literal();
    const bool secure = !tls_.empty(), logged_in = !settings_.user.empty();
    const auto* protocol = message.utf8 ? "UTF8SMTP" : extended_ || secure || logged_in ? "ESMTP" : "SMTP";
    // Naming one of several recipients could reveal a Bcc recipient to the others (section 7.2).
    const auto& recipients = transaction_->recipients;
    const auto only = recipients.size() == 1 ? recipients[0].address.ascii() : std::nullopt;
    return fmt::format("Received: from {} ({}{}{})\r\n\tby {} (Waypost) with {}{}{}{} id {}{};\r\n\t{}\r\n",
                       greeting_.empty() ? literal : greeting_, settings_.client_name,
                       settings_.client_name.empty() ? "" : " ", literal, settings_.hostname, protocol,
                       secure ? "S" : "", logged_in ? "A" : "", secure ? fmt::format(" ({})\r\n\t", tls_) : "",
                       message.id, only ? fmt::format("\r\n\tfor <{}>", *only) : "", rfc5322(message.received));
}

void ServerSession::write_line(std::string_view line) {
    if (transcript_) transcript_(Direction::sent, line);
    output_.append(line).append("\r\n");
}

void ServerSession::error(const Status& status) {
    if (++counts_.errors > settings_.limits.errors) return close({421, "4.7.0", "Too many errors"});
    reply(status);
}

// Permanent refusals count as errors for an untrusted client, which limits address guessing. They do not for a trusted
// client: an application with a stale list must still reach the valid addresses on it.
void ServerSession::refuse(const Status& status, std::vector<std::string> recipients) {
    pending_ = Refused{transaction_ ? transaction_->message : Message{}, std::move(recipients), status};
    if (status.permanent() && !settings_.trusted) return error(status);
    reply(status);
}

void ServerSession::refuse_message(const Status& status) {
    std::vector<std::string> recipients;
    for (const auto& recipient : transaction_->recipients) recipients.push_back(recipient.address.text());
    refuse(status, std::move(recipients));
    reset();
}

void ServerSession::reset() {
    if (transaction_) discard_ = true;
    transaction_.reset();
}

}  // namespace waypost::smtp
