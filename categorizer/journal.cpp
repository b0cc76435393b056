#include "categorizer/journal.hpp"

#include <fmt/ranges.h>

#include "lib/mail/encoded_words.hpp"
#include "lib/mail/notices.hpp"
#include "lib/model/ids.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {
namespace {

std::unordered_set<std::string> keys_in_header(const MessageHeaders& headers, std::string_view name,
                                               std::string_view hostname) {
    std::unordered_set<std::string> keys;
    for (const auto& value : headers.all(name))
        for (const auto& address : addresses_in_header(value, hostname)) keys.insert(address.mailbox_key());
    return keys;
}

std::string envelope_text(const Message& message, const std::vector<Recipient>& recipients,
                          const Resolution& resolution, std::string_view hostname) {
    const MessageHeaders headers(message);
    const auto first = [&](std::string_view name) {
        return headers.all(name).empty() ? "" : headers.all(name).front();
    };
    const auto authors = addresses_in_header(first("From"), hostname);
    const Address& sender = message.sender.is_null() && !authors.empty() ? authors.front() : message.sender;
    auto text = fmt::format("Sender: {}\nSubject: {}\nMessage-Id: {}\n", sender.is_null() ? "<>" : sender.text(),
                            decode_header(first("Subject")), printable(first("Message-ID")));
    if (!authors.empty() && authors.front().mailbox_key() != sender.mailbox_key())
        text += "On-Behalf-Of: " + authors.front().text() + '\n';

    std::vector<std::string> groups;
    for (const auto& step : resolution.steps)
        if (const auto from = step.kind == EventKind::expand ? Address::parse(step.recipients.front()) : std::nullopt)
            groups.push_back(from->mailbox_key());
    const auto members = resolution.reached_through(std::move(groups));
    const auto to = keys_in_header(headers, "To", hostname), cc = keys_in_header(headers, "Cc", hostname);
    for (const auto& recipient : recipients) {
        const Address& given = recipient.given.is_null() ? recipient.address : recipient.given;
        const auto key = given.mailbox_key(), own = recipient.address.mailbox_key();
        text += fmt::format("{}: {}",
                            to.contains(key)   ? "To"
                            : cc.contains(key) ? "Cc"
                            : to.contains(own) ? "To"
                            : cc.contains(own) ? "Cc"
                                               : "Bcc",
                            recipient.address.text());
        if (own != key && recipient.tagged_address().mailbox_key() != key)
            text += fmt::format(", {}: {}", members.contains(own) ? "Expanded" : "Forwarded", given.text());
        text += '\n';
    }
    return text;
}

}  // namespace

std::optional<JournalReport> make_journal_report(const Message& message, const std::vector<Recipient>& recipients,
                                                 const Resolution& resolution, const std::vector<Address>& archives,
                                                 MessageLookup& lookup) {
    JournalReport report;
    std::vector<std::string> names;
    for (const auto& address : archives) {
        report.solution.recipients.push_back({.address = address, .notify = Notify::never()});
        names.push_back(address.ascii().value_or(address.text()));
    }
    const auto targets = resolve(lookup, report.solution.recipients, nullptr).recipients;
    const auto is_archive = [&](const Recipient& each) {
        return std::ranges::count(targets, each.address, &Recipient::address) > 0;
    };
    if (std::ranges::all_of(recipients, is_archive)) return std::nullopt;

    const auto& hostname = lookup.directory().hostname;
    const auto id = new_message_id(), message_id = fmt::format("<{}@{}>", id, hostname);
    const Time now = wall_clock();
    const auto wrapping = wrapping_with(
        fmt::format("From: Journal <postmaster@{}>\r\nTo: {}\r\nSubject: {}\r\nDate: {}\r\nMessage-ID: {}\r\n"
                    "X-MS-Journal-Report:\r\nAuto-Submitted: auto-generated\r\n",
                    hostname, fmt::join(names, ",\r\n "), encode_header(message.subject), rfc5322(now), message_id),
        envelope_text(message, recipients, resolution, hostname), message.eight_bit);
    Message content = message;
    report.body = NewBody::write(content, lookup, [&](const ContentSource& original, const ContentSink& out) {
        out(wrapping.before);
        original(out);
        out(wrapping.after);
    });
    if (!report.body) return std::nullopt;
    report.solution.message = {.id = id,
                               .received = now,
                               .source = Source::journal,
                               .trusted = true,
                               .eight_bit = message.eight_bit,
                               .utf8 = !std::ranges::all_of(names, is_ascii),
                               .subject = message.subject,
                               .message_id = message_id,
                               .body = content.body};
    report.solution.screened = true;  // an agent must not keep the record of a message from the archive
    return report;
}

}  // namespace waypost::categorizer
