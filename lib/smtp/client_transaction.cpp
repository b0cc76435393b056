#include "lib/smtp/client_transaction.hpp"

#include <fmt/format.h>

#include "lib/mail/reply_pattern.hpp"

namespace waypost::smtp {
namespace {

// With more unanswered commands than this, both sides could block in a write (RFC 2920 section 3.1).
constexpr std::size_t max_pipelined_commands = 102;

std::optional<std::string> wire_address(const Address& address, bool utf8) {
    return utf8 ? address.text() : address.ascii();
}

std::string mail_command(const Message& message, std::string_view sender, const EhloCapabilities& capabilities,
                         bool utf8) {
    auto command = fmt::format("MAIL FROM:<{}>", sender);
    if (capabilities.size) command += fmt::format(" SIZE={}", message.size());
    if (capabilities.eight_bit && message.eight_bit) command += " BODY=8BITMIME";
    if (utf8) command += " SMTPUTF8";
    // The sender's DSN parameters are passed on (RFC 3461 section 5.2.1).
    if (capabilities.dsn && message.dsn_return != DsnReturn::unspecified)
        command += message.dsn_return == DsnReturn::full ? " RET=FULL" : " RET=HDRS";
    if (capabilities.dsn && !message.envelope_id.empty()) command += " ENVID=" + message.envelope_id;
    if (capabilities.peer && !message.transit.empty()) command += " X-PASSAGE=" + base64(message.transit);
    return command + "\r\n";
}

std::string rcpt_command(const Message& message, const Recipient& recipient, std::string_view address,
                         const EhloCapabilities& capabilities, bool utf8) {
    auto command = fmt::format("RCPT TO:<{}>", address);
    // A forged sender did not make the DSN request (RFC 3461 section 5.2.1), and must not get the next hop's reports.
    if (capabilities.dsn && !capabilities.peer && message.sender_proof == SenderProof::forged)
        command += " NOTIFY=NEVER";
    else if (capabilities.dsn && recipient.notify.given)
        command += " NOTIFY=" + recipient.notify.text();
    if (capabilities.dsn && !recipient.original.empty() && (utf8 || is_ascii(recipient.original)))
        command += " ORCPT=" + recipient.original;
    if (capabilities.peer && !recipient.bound_for.empty()) command += " X-FOR=" + base64(recipient.bound_for);
    if (capabilities.peer && !recipient.mailbox.empty()) command += " X-MAILBOX=" + base64(recipient.mailbox);
    if (capabilities.peer && !recipient.marks.empty()) command += " X-MARKS=" + base64(recipient.marks);
    return command + "\r\n";
}

// Not every server uses 421 for its limit of messages per connection, and some allow only one message.
bool is_about_connection(const Status& status) {
    const auto text = lower(status.text);
    return status.code == 503 || std::ranges::any_of(words("connection", "session", "too many"),
                                                     [&](auto word) { return text.find(word) != std::string::npos; });
}

// Returns a cause if the refusal is about this server or its account, and not about the message.
std::optional<Cause> host_refusal_cause(const Status& status, const Transport& transport) {
    if (status.code == 530) return is_listed(status, {"starttls"}) ? Cause::tls_failed : Cause::auth_failed;
    if (status.code < 400 || !is_listed(status, transport.defer_on) || is_listed(status, transport.sender_limits))
        return std::nullopt;
    // Providers send these replies for an unknown server, but also for an unknown sender.
    const bool unknown = is_listed(status, {"5.7.64", "5.7.68", "Invalid credentials for relay", "Mail relay denied",
                                            "not authorized to perform"});
    return unknown ? Cause::auth_failed : Cause::remote_deferred;
}

}  // namespace

ClientTransaction::ClientTransaction(const Message& message, std::span<const Recipient* const> recipients,
                                     const EhloCapabilities& capabilities, const Transport& transport)
    : transport_(transport),
      batch_size_(capabilities.pipelining ? max_pipelined_commands : 1),
      verdicts_(recipients.size()) {
    const bool utf8 =
        capabilities.utf8 && (message.utf8 || !message.sender.ascii() ||
                              std::ranges::any_of(recipients, [](auto* r) { return !r->address.ascii(); }));
    const auto sender = wire_address(message.sender, utf8);
    commands_.push_back(mail_command(message, sender.value_or(""), capabilities, utf8));
    for (std::size_t i = 0; i < recipients.size(); ++i) {
        const auto address = wire_address(recipients[i]->address, utf8);
        if (sender && address) {
            commands_.push_back(rcpt_command(message, *recipients[i], *address, capabilities, utf8));
            rcpt_recipients_.push_back(i);
        } else {  // RFC 6531 section 3.2
            const auto& non_ascii = sender ? recipients[i]->address : message.sender;
            verdicts_[i].emplace().outcome = {
                {553, "5.6.7",
                 fmt::format("the address {} needs SMTPUTF8, which the next hop does not offer", non_ascii.text())}};
        }
    }
    commands_.emplace_back("DATA\r\n");
}

ClientTransaction::Step ClientTransaction::start() {
    if (rcpt_recipients_.empty()) return Finished{};
    return send_more();
}

ClientTransaction::Step ClientTransaction::on_reply(const Reply& reply) {
    const auto status = reply.status();
    if (stage_ == Stage::reset) {
        reusable_ = status.ok();
        return Finished{};
    }
    if (status.code == 421) return fail_host(Cause::connect_failed, status);
    if (const auto cause = host_refusal_cause(status, transport_)) {
        if (awaited_command() != "RCPT") {
            began_ |= cause == Cause::auth_failed && status.code != 530;
            return fail_host(*cause, status);
        }
        if (began_) host_refusal_ = {*cause, status};
    }
    if (status.code >= 400 && connection_reused_ && answered_ == 0 && is_about_connection(status))
        return fail_host(Cause::connect_failed, status);
    // Only DATA may get a 3xx, and a 250 to DATA must not count as a delivery.
    if (status.code < 400 && (status.code / 100 == 3) != (awaited_command() == "DATA"))
        return fail_host(Cause::connect_failed, "gave a reply that makes no sense there: " + status.line());
    return stage_ == Stage::envelope ? on_envelope_reply(status) : on_content_reply(status);
}

bool ClientTransaction::at_rcpt_stage() const {
    return began_ && answered_ + (too_many_ ? 0 : 1) < commands_.size();
}

void ClientTransaction::on_no_reply(std::string_view reason) {
    reusable_ = false;
    if (stage_ != Stage::reset) fail_host(Cause::connect_failed, reason);
}

ClientTransaction::Step ClientTransaction::on_envelope_reply(const Status& status) {
    const std::size_t command = answered_++;
    if (command == 0) {
        began_ = status.ok();
        if (!began_) set_verdicts(rcpt_recipients_, status);
    } else if (answered_ < commands_.size()) {
        if (began_) on_rcpt_reply(rcpt_recipients_[command - 1], status);
        if (host_refusal_ && accepted_.empty() && answered_ + 1 == commands_.size()) return fail_host_at_rcpt();
    } else if (status.code >= 400) {
        set_verdicts(accepted_, status);
        return end();
    } else if (accepted_.empty()) {
        stage_ = Stage::reset;  // RFC 2920 section 3.1: send the dot after 354, even without recipients
        return Send{".\r\n"};
    } else {
        stage_ = Stage::content;
        return SendContent{};
    }
    if (answered_ < sent_) return Send{};
    const bool only_data_left = sent_ + 1 == commands_.size();
    if (!began_ || (only_data_left && accepted_.empty())) return end();
    return send_more();
}

void ClientTransaction::on_rcpt_reply(std::size_t recipient, const Status& status) {
    if (status.ok()) return accepted_.push_back(recipient);
    if (host_refusal_cause(status, transport_)) {
        verdicts_[recipient] = RecipientVerdict{.outcome = {status, host_}, .at_rcpt = true, .waits = true};
        return;
    }
    // RFC 5321 section 4.5.3.1.10: 452, or wrongly 552, may mean "too many". A full mailbox has the same codes.
    const bool about_mailbox = status.enhanced.starts_with("4.2.") || status.enhanced.starts_with("5.2.");
    const bool about_number = status.enhanced == "4.5.3" || status.enhanced == "5.5.3" ||
                              lower(status.text).find("too many recipients") != std::string::npos;
    if ((status.code == 452 || status.code == 552 || about_number) && !about_mailbox && !accepted_.empty()) {
        too_many_ = true;
        return;
    }
    const bool too_many = status.code == 552 && status.enhanced == "5.5.3";
    set_verdicts({&recipient, 1}, too_many ? Status{452, "4.5.3", status.text} : status);
    verdicts_[recipient]->at_rcpt = true;
}

// If no recipient was accepted, a `host_refusal_` is a host failure, and another host may be tried.
ClientTransaction::Step ClientTransaction::fail_host_at_rcpt() {
    for (auto& verdict : verdicts_)
        if (verdict && verdict->waits) verdict.reset();
    --answered_;  // so that the failure text names RCPT
    return fail_host(host_refusal_->first, host_refusal_->second);
}

ClientTransaction::Step ClientTransaction::on_content_reply(const Status& status) {
    const std::size_t count = transport_.type == DeliveryType::lmtp ? 1 : accepted_.size();
    set_verdicts(std::span(accepted_).subspan(final_replies_, count), status);
    final_replies_ += count;
    if (final_replies_ < accepted_.size()) return Send{};
    return Finished{};
}

ClientTransaction::Step ClientTransaction::send_more() {
    Send send;
    for (const auto last = std::min(sent_ + batch_size_, commands_.size()); sent_ < last; ++sent_)
        send.commands += commands_[sent_];
    return send;
}

ClientTransaction::Step ClientTransaction::end() {
    if (!began_) return Finished{};
    stage_ = Stage::reset;
    return Send{"RSET\r\n"};
}

ClientTransaction::Step ClientTransaction::fail_host(Cause cause, std::string_view what) {
    reusable_ = false;
    host_failure_ = HostFailure{cause, fmt::format("at {}: {}", awaited_command(), what)};
    return Finished{};
}

ClientTransaction::Step ClientTransaction::fail_host(Cause cause, const Status& reply) {
    auto step = fail_host(cause, "said " + reply.line());
    host_failure_->reply = reply;
    return step;
}

void ClientTransaction::set_verdicts(std::span<const std::size_t> recipients, const Status& status) {
    const bool waits = status.permanent() && is_listed(status, transport_.sender_limits);
    for (const auto recipient : recipients)
        verdicts_[recipient] = RecipientVerdict{.outcome = {status, host_}, .waits = waits};
}

std::string_view ClientTransaction::awaited_command() const {
    if (stage_ == Stage::content) return "the end of data";
    return std::string_view(commands_[answered_]).substr(0, 4);
}

}  // namespace waypost::smtp
