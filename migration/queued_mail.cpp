#include "migration/queued_mail.hpp"

#include <fmt/format.h>

#include "lib/mail/headers.hpp"
#include "lib/net/sha256.hpp"
#include "receive/file_mail.hpp"

namespace waypost::migration {
namespace {

void read_records(std::string_view records, QueuedMail& mail, bool& has_sender, bool& has_login) {
    for (const auto line : split(records, '\n')) {
        const auto [name, rest] = split_once(line, ':');
        const auto value = trim(rest);
        if (name == "sender") mail.sender = '<' + std::string(value) + '>';
        has_sender |= name == "sender";
        if (name == "recipient") mail.recipients.push_back('<' + std::string(value) + '>');
        if (name == "message_arrival_time" || name == "create_time") mail.identity += value;
        if (name != "named_attribute") continue;
        const auto [attribute, text] = split_once(value, '=');
        if (attribute == "log_client_address") mail.client = Ip::parse(text);
        has_login |= attribute == "sasl_username" && !text.empty();
    }
}

}  // namespace

// The message may contain lines like postcat's own, but postcat's come first and last.
Result<QueuedMail> QueuedMail::of_postcat(std::string_view output) {
    constexpr std::string_view first = "*** ENVELOPE RECORDS ";
    const auto heading = split_once(output, '\n').first;
    if (!heading.starts_with(first)) return Error{"it is not the output of postcat"};
    const auto name = heading.substr(first.size());
    const auto marker = [&](std::string_view part) { return fmt::format("\n*** {} {}\n", part, name); };
    const auto start = output.find(marker("MESSAGE CONTENTS")), end = output.rfind(marker("HEADER EXTRACTED"));
    if (start == std::string_view::npos || end == std::string_view::npos || end <= start ||
        !output.ends_with(marker("MESSAGE FILE END")))
        return Error{"postcat's output is cut short, or has several messages"};
    const auto path = name.substr(0, name.rfind(" ***"));
    QueuedMail mail{.identity = "postfix " + std::string(path.substr(path.rfind('/') + 1)),
                    .is_held = path.starts_with("hold/") || path.find("/hold/") != std::string_view::npos};
    bool has_sender = false, has_login = false;
    read_records(output.substr(0, start), mail, has_sender, has_login);
    read_records(output.substr(end), mail, has_sender, has_login);
    if (!has_sender) return Error{"it has no sender; run postcat without options"};
    if (has_login) mail.client.reset();
    const auto begin = start + marker("MESSAGE CONTENTS").size();
    mail.content = output.substr(begin, end + 1 - std::min(begin, end + 1));
    return mail;
}

Result<QueuedMail> QueuedMail::of_eml(const std::string& name, std::string_view bytes, bool trusts_headers) {
    const auto content = receive::content_of_saved(bytes);
    if (!content) return content.error();
    const auto headers = HeaderBlock::of(*content);
    const bool has_envelope = headers.count("X-Receiver") > 0;
    if (!has_envelope && !trusts_headers && begins_with_headers(*content))
        return Error{
            "it has no X-Receiver, so its recipients are not known; --from-headers sends it to To, Cc and Bcc"};
    smtp::Limits limits;
    limits.message_size = limits.recipients = limits.hops = UINT32_MAX;
    auto parsed = receive::MailFileParser{"localhost", limits}.saved(
        *content, has_envelope && headers.count("X-Sender") > 0 ? Source::replay : Source::pickup);
    if (!parsed) return parsed.error();
    QueuedMail mail{fmt::format("file {} {}", name, hex(net::Sha256::of(*content))),
                    receive::mail_from_argument(parsed->solution.message),
                    {},
                    std::move(parsed->content)};
    std::ranges::transform(parsed->solution.recipients, std::back_inserter(mail.recipients), receive::rcpt_to_argument);
    mail.client =
        parsed->solution.message.trusted ? Ip::parse(trim(headers.first("X-SourceIPAddress"))) : Ip::parse("0.0.0.0");
    return mail;
}

std::string QueuedMail::exported(bool is_trusted) const {
    auto text = fmt::format("X-Sender: {}\r\n", sender);
    for (const auto& each : recipients) text += fmt::format("X-Receiver: {}\r\n", each);
    return fmt::format("{}{}X-Waypost-Envelope-End: yes\r\n{}", text, is_trusted ? "" : "X-Waypost-Stranger: yes\r\n",
                       content);
}

}  // namespace waypost::migration
