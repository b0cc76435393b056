#include "receive/file_mail.hpp"

#include <fmt/format.h>

#include "lib/mail/address_list.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/smtp/content_check.hpp"
#include "lib/smtp/content_reader.hpp"
#include "lib/smtp/envelope.hpp"

namespace waypost::receive {
namespace {

using Names = std::span<const std::string_view>;

constexpr auto stranger_header = "X-Waypost-Stranger";
constexpr auto last_envelope_header = "X-Waypost-Envelope-End";  // for a message that may itself begin with X-Receiver
// Exchange adds the headers from X-CreatedBy through X-SourceIPAddress to the files that it exports.
constexpr auto envelope_headers =
    words("X-Sender", "X-Receiver", "X-CreatedBy", "X-EndOfInjectedXHeaders", "X-ExtendedMessageProps", "X-HeloDomain",
          "X-Source", "X-SourceIPAddress", stranger_header, last_envelope_header);

bool is_among(std::string_view name, Names names) {
    return std::ranges::any_of(names, std::bind_front(iequals, name));
}

void remove_headers(std::string& content, Names names) {
    const auto block = HeaderBlock::of(content);
    std::string kept;
    for (const auto& [name, value] : block.headers)
        if (!is_among(name, names)) kept.append(name.begin(), value.end());
    content.replace(0, block.size, kept);
}

// If the file begins with envelope headers, only those count: any later ones were written by the message's sender.
std::string take_envelope(std::string& content) {
    const auto block = HeaderBlock::of(content);
    const auto is_envelope = [](const Header& header) { return is_among(header.name, envelope_headers); };
    auto first_own = std::ranges::find_if_not(block.headers, is_envelope);
    if (const auto last = std::ranges::find(block.headers.begin(), first_own, last_envelope_header, &Header::name);
        last != first_own)
        first_own = last + 1;
    const bool leads = first_own != block.headers.begin();
    std::string envelope;
    for (const auto& header : std::span(block.headers.begin(), leads ? first_own : block.headers.end()))
        if (is_envelope(header)) envelope.append(header.name.begin(), header.value.end());
    if (leads) content.erase(0, envelope.size());
    if (!leads) remove_headers(content, envelope_headers);
    return envelope;
}

std::vector<std::string> values_in(std::string_view headers, Names names) {
    std::vector<std::string> values;
    for (const auto& [name, value] : HeaderBlock::of(headers).headers)
        if (is_among(name, names) && !trim(value).empty()) values.push_back(unfold(value));
    return values;
}

// Builds the envelope from MAIL FROM: and RCPT TO: arguments, or from headers. Keeps only the first error.
class EnvelopeBuilder {
public:
    EnvelopeBuilder(const MailFileParser& reader, std::string content)
        : reader_(reader), content_(std::move(content)) {}

    void set_sender(const std::string& written) {
        const auto read = [&](std::string_view more) {
            return smtp::parse_mail(fmt::format("FROM:{}{}", written, more), reader_.hostname);
        };
        auto command = read("");
        if (!command) command = read(" SMTPUTF8");
        if (!command) return fail(fmt::format("the sender {} is not valid", printable(written, 200)));
        solution_.message = std::move(command->message);
    }

    void set_sender_from_headers() {
        auto authors = addresses_in(words("From"));
        if (authors.size() != 1) authors = addresses_in(words("Sender"));  // RFC 5322 section 3.6.2
        if (authors.empty()) return fail("it names no sender: it needs X-Sender, or From with one address");
        solution_.message.sender = authors.front();
    }

    void add_recipient(const std::string& written) {
        if (auto recipient = smtp::parse_rcpt("TO:" + written, reader_.hostname, true))
            return solution_.recipients.push_back(std::move(*recipient));
        if (addresses_in_header(written, reader_.hostname).empty()) fail_recipient(written);
        add_listed(written);
    }

    void add_recipients_from_headers() {
        auto lists = values_in(content_, words("Resent-To", "Resent-Cc", "Resent-Bcc"));  // RFC 5322 section 3.6.6
        if (lists.empty()) lists = values_in(content_, words("To", "Cc", "Bcc"));
        for (const auto& list : lists) add_listed(list);
    }

    void set_notify(const std::string& written) {
        const auto notify = Notify::parse(written);
        if (!notify) return fail("-N must be never, or any of success, failure and delay");
        for (auto& recipient : solution_.recipients) recipient.notify = *notify;
    }

    void add_author(const std::string& full_name) {
        if (!begins_with_headers(content_)) content_.insert(0, "\r\n");
        if (full_name.empty() || solution_.message.sender.is_null() || HeaderBlock::of(content_).count("From") > 0)
            return;
        auto name = printable(full_name, 200);
        std::erase_if(name, [](char c) { return c == '"' || c == '\\'; });
        content_.insert(0, fmt::format("From: {} <{}>\r\n", is_ascii(name) ? '"' + name + '"' : encode_header(name),
                                       solution_.message.sender.text()));
    }

    void remove(Names names) { remove_headers(content_, names); }

    Result<FileMail> finish(Source source, std::string user) {
        const auto& limits = reader_.limits;
        Message& message = solution_.message;
        if (!begins_with_headers(content_)) content_.insert(0, "\r\n");
        smtp::ContentCheck check;
        check.add(content_, limits);
        if (const auto refusal = check.conclude(message, limits)) fail(refusal->text);
        if (solution_.recipients.empty()) fail("it names no recipient");
        if (solution_.recipients.size() > limits.recipients)
            fail(fmt::format("it has more than {}", pluralize(limits.recipients, "recipient")));
        if (!error_.empty()) return Error{error_};
        message.source = source;
        message.user = std::move(user);
        message.trusted = true;
        return FileMail{std::move(solution_), std::move(content_)};
    }

private:
    std::vector<Address> addresses_in(Names names) const {
        std::vector<Address> addresses;
        for (const auto& value : values_in(content_, names))
            std::ranges::move(listed_in(value), std::back_inserter(addresses));
        return addresses;
    }

    std::vector<Address> listed_in(std::string_view list) const {
        auto addresses = addresses_in_header(list, reader_.hostname);
        std::ranges::move(encoded_addresses_in(list), std::back_inserter(addresses));
        return addresses;
    }

    void add_listed(std::string_view list) {
        if (const auto mistyped = mistyped_address_in(list); !mistyped.empty()) fail_recipient(mistyped);
        for (auto& address : listed_in(list)) solution_.recipients.push_back({std::move(address)});
    }

    void fail_recipient(std::string_view written) {
        fail(fmt::format("the recipient {} is not valid", printable(written, 200)));
    }

    void fail(std::string error) {
        if (error_.empty()) error_ = std::move(error);
    }

    const MailFileParser& reader_;
    std::string content_, error_;
    Solution solution_;
};

std::string without_doubled_dots(std::string_view rest) {
    std::string content;
    if (rest.ends_with("\r\n.\r\n")) rest.remove_suffix(3);
    for (auto at = rest.find("\n.."); at != std::string_view::npos; at = rest.find("\n..")) {
        content += rest.substr(0, at + 2);
        rest.remove_prefix(at + 3);
    }
    return content += rest;
}

std::string_view without_preamble(std::string_view text) {
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    if (text.starts_with("From ") && begins_with_headers(split_once(text, '\n').second))
        return split_once(text, '\n').second;
    return text;
}

}  // namespace

std::string with_crlf(std::string_view text) {
    std::string content;
    content.reserve(text.size() + (text.size() / 16));
    smtp::ContentReader reader;
    reader.join_doubled_crs();
    reader.read_chunk(text, true, content);
    return content;
}

Result<std::string> content_of_saved(std::string_view bytes) {
    if (bytes.starts_with("\xD0\xCF\x11\xE0")) return Error{"it is an Outlook .msg file; save it as .eml"};
    std::optional<std::string> converted;
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {  // as Windows PowerShell writes by default
        converted = from_utf16(bytes);
        if (!converted) return Error{"it begins as UTF-16, but is not; save it in UTF-8"};
        const auto head = lower(converted->substr(0, converted->find("\n\r\n")));
        for (const std::string_view label : {"charset=utf-16", "charset=\"utf-16"})
            if (const auto at = head.find(label); at != std::string::npos)
                converted->replace(at + label.size() - 2, 2, "8");
        bytes = *converted;
    }
    if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);  // from `copy a + b`
    return with_crlf(without_preamble(bytes));
}

std::string mail_from_argument(const Message& message) {
    auto written = '<' + message.sender.text() + '>';
    if (message.dsn_return != DsnReturn::unspecified) written += fmt::format(" RET={}", name_of(message.dsn_return));
    if (!message.envelope_id.empty()) written += " ENVID=" + message.envelope_id;
    return written;
}

std::string rcpt_to_argument(const Recipient& recipient) {
    return '<' + recipient.address.text() + '>' + (recipient.notify.given ? " NOTIFY=" + recipient.notify.text() : "");
}

std::string exported_envelope(const Message& message, const std::vector<Recipient>& recipients) {
    auto headers = fmt::format("X-Sender: {}\r\n", mail_from_argument(message));
    for (const auto& recipient : recipients) headers += fmt::format("X-Receiver: {}\r\n", rcpt_to_argument(recipient));
    return message.trusted ? headers : fmt::format("{}{}: yes\r\n", headers, stranger_header);
}

Result<FileMail> MailFileParser::saved(std::string_view bytes, Source source) const {
    auto content = content_of_saved(bytes);
    if (!content) return content.error();
    content->erase(0, content->find_first_not_of(" \t\r\n"));  // a script's here-string often begins with a line break
    if (content->empty()) return Error{"it is empty"};
    if (!begins_with_headers(*content))
        return Error{"it does not begin with mail headers, in UTF-8 or in UTF-16 with a byte-order mark"};

    if (doubled_dots) *content = without_doubled_dots(*content);
    const auto given = take_envelope(*content);
    const auto senders = values_in(given, words("X-Sender")), recipients = values_in(given, words("X-Receiver"));
    EnvelopeBuilder envelope(*this, std::move(*content));
    if (source == Source::replay && (senders.empty() || recipients.empty()))
        return Error{"a file to replay needs X-Sender and X-Receiver; other files go in the pickup folder"};
    if (senders.empty()) envelope.set_sender_from_headers();
    if (!senders.empty()) envelope.set_sender(senders.front());
    if (recipients.empty()) envelope.add_recipients_from_headers();
    for (const auto& recipient : recipients) envelope.add_recipient(recipient);
    if (source != Source::replay) envelope.remove(bcc_headers);
    auto mail = envelope.finish(source, "");
    if (mail) mail->solution.message.trusted = HeaderBlock::of(given).count(stranger_header) == 0;
    return mail;
}

Result<FileMail> MailFileParser::dropped(const DroppedMail& mail, const std::string& owner) const {
    EnvelopeBuilder envelope(*this, with_crlf(without_preamble(mail.content)));
    envelope.set_sender(mail.sender.value_or('<' + owner + '>'));
    for (const auto& recipient : mail.recipients) envelope.add_recipient(recipient);
    if (mail.recipients_in_headers) envelope.add_recipients_from_headers();
    if (!mail.notify.empty()) envelope.set_notify(mail.notify);
    envelope.add_author(mail.full_name);
    envelope.remove(bcc_headers);
    return envelope.finish(Source::sendmail, owner);
}

}  // namespace waypost::receive
