#include "lib/mail/dsn.hpp"

#include <fmt/format.h>
#include <glib.h>

#include "lib/base/text.hpp"
#include "lib/mail/dsn_wording.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mail/headers.hpp"

namespace waypost {
namespace {

constexpr std::size_t line_width = 76;

std::string paragraph(std::string_view text, std::string_view indent = "") {
    std::string result;
    for (const auto& line : wrap(printable(text), line_width - indent.size()))
        result += fmt::format("{}{}\r\n", indent, line);
    return result;
}

std::string folded_field(std::string_view name, std::string_view value) {
    return fmt::format("{}\r\n", fmt::join(wrap(fmt::format("{}: {}", name, value), line_width), "\r\n "));
}

std::string ascii_only(std::string text) {
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
    return text;
}

std::string enhanced_code(const Status& status) {
    return status.enhanced.empty() ? fmt::format("{}.0.0", status.code / 100) : status.enhanced;
}

DsnAction action_of(const Dsn& dsn) {
    return dsn.recipients.front().action;
}

std::string opening(const Dsn& dsn) {
    const auto message = dsn.subject.empty() ? "Your message" : fmt::format("Your message \"{}\"", dsn.subject);
    const auto* whom = dsn.recipients.size() == 1 ? "this recipient" : "these recipients";
    switch (action_of(dsn)) {
    case DsnAction::failed: return fmt::format("{} could not be delivered to {}:", message, whom);
    case DsnAction::delayed:
        return fmt::format(
            "{} has not yet reached {}. You do not need to send it again: delivery will be tried until {}, and you "
            "will be told if it fails.",
            message, whom, rfc5322(dsn.expires));
    case DsnAction::delivered: return fmt::format("{} was delivered to {}:", message, whom);
    case DsnAction::expanded:
        return fmt::format("{} was passed on to the members or forwarding addresses of {}:", message, whom);
    case DsnAction::relayed: break;
    }
    return fmt::format("{} was passed on for {}, to a mail server that does not confirm delivery:", message, whom);
}

std::string human_readable_part(const Dsn& dsn) {
    std::string text = paragraph(opening(dsn)) + "\r\n";
    for (const auto& recipient : dsn.recipients) {
        text += paragraph(recipient.address.text(), "  ");
        if (recipient.action == DsnAction::failed) {
            const auto [problem, advice] = explain_failure(recipient);
            text += paragraph(problem, "    ") + paragraph(fmt::format("What you can do: {}", advice), "    ");
        }
        if (recipient.action == DsnAction::delayed) text += paragraph(explain_delay(recipient), "    ");
        if (!recipient.remote_host.empty()) {
            text += paragraph(fmt::format("{} said: {}", recipient.remote_host, recipient.status.line()), "    ");
        } else if (!recipient.status.ok()) {
            text +=
                paragraph(fmt::format("Details: {} ({})", recipient.status.text, recipient.status.enhanced), "    ");
        }
        text += "\r\n";
    }
    if (action_of(dsn) == DsnAction::failed && !dsn.whole && dsn.wanted != DsnReturn::headers)
        text += paragraph("Only the message's headers are returned with this report, so keep your own copy.") + "\r\n";
    return text + paragraph(fmt::format("This report comes from the mail server {}. Its administrator can look the "
                                        "message up as {}.",
                                        dsn.hostname, dsn.original_id));
}

// Escapes non-ASCII characters (RFC 6533 section 3), so that the report can stay a plain message/delivery-status.
std::string escaped(std::string_view address, std::string_view also = "") {
    std::string text;
    for (const char* at = address.begin(); at < address.end(); at = g_utf8_next_char(at)) {
        const gunichar code = g_utf8_get_char(at);
        const bool plain = code < 0x80 && also.find(*at) == std::string_view::npos;
        text += plain ? std::string(1, *at) : fmt::format("\\x{{{:X}}}", code);
    }
    return text;
}

std::string typed_address(const Address& address) {
    if (const auto ascii = address.ascii()) return "rfc822; " + *ascii;
    return "utf-8; " + escaped(address.text(), " +=\\");
}

std::string delivery_status_part(const Dsn& dsn) {
    std::string text = fmt::format("Reporting-MTA: dns; {}\r\n", dsn.hostname);
    if (const auto id = decode_xtext(dsn.envelope_id); id && !id->empty())
        text += fmt::format("Original-Envelope-Id: {}\r\n", ascii_only(*id));
    text += fmt::format("Arrival-Date: {}\r\n", rfc5322(dsn.arrived));
    for (const auto& recipient : dsn.recipients) {
        text += "\r\n";
        if (const auto original = decode_xtext(recipient.original); original && !original->empty())
            text += fmt::format("Original-Recipient: {}\r\n", escaped(*original));
        text += fmt::format("Final-Recipient: {}\r\nAction: {}\r\nStatus: {}\r\n", typed_address(recipient.address),
                            name_of(recipient.action), enhanced_code(recipient.status));
        if (!recipient.remote_host.empty()) {
            text += fmt::format("Remote-MTA: dns; {}\r\n", recipient.remote_host);
            text += folded_field("Diagnostic-Code", "smtp; " + ascii_only(recipient.status.line()));
        } else if (!recipient.status.ok()) {
            text += folded_field("Diagnostic-Code", "X-Waypost; " + ascii_only(recipient.status.text));
        }
        if (recipient.action == DsnAction::delayed)
            text += fmt::format("Will-Retry-Until: {}\r\n", rfc5322(dsn.expires));
    }
    return text;
}

struct ReportPart {
    std::string_view type;
    std::string text;
};

// RFC 3461 section 4.3: only a failure returns the whole message, and section 6.2 lets a large one be left out.
ReportPart returned_part(const Dsn& dsn) {
    const auto headers = std::string_view(dsn.text).substr(0, HeaderBlock::of(dsn.text).size);
    const bool global = !is_ascii(headers) && is_utf8(headers);
    if (dsn.whole && action_of(dsn) == DsnAction::failed && dsn.wanted != DsnReturn::headers)
        return {global ? "message/global" : "message/rfc822", dsn.text};
    return {global ? "message/global-headers" : "text/rfc822-headers", std::string(headers)};
}

}  // namespace

std::string subject_of(const Dsn& dsn) {
    switch (action_of(dsn)) {
    case DsnAction::failed: return "Undeliverable: " + dsn.subject;
    case DsnAction::delayed: return "Delivery delayed: " + dsn.subject;
    case DsnAction::delivered: return "Delivered: " + dsn.subject;
    default: return "Relayed: " + dsn.subject;
    }
}

std::string message_id_of(const Dsn& dsn) {
    return fmt::format("<{}@{}>", dsn.id, dsn.hostname);
}

std::string compose(const Dsn& dsn) {
    const std::array parts{ReportPart{"text/plain; charset=utf-8", human_readable_part(dsn)},
                           ReportPart{"message/delivery-status", delivery_status_part(dsn)}, returned_part(dsn)};
    auto boundary = "report-" + dsn.id;
    while (std::ranges::any_of(parts, [&](auto& part) { return part.text.find(boundary) != std::string::npos; }))
        boundary += std::to_string(std::hash<std::string>{}(dsn.text + boundary) % 1000);

    std::string text = fmt::format(
        "From: Mail Delivery System <MAILER-DAEMON@{}>\r\nTo: <{}>\r\nSubject: {}\r\nDate: {}\r\nMessage-ID: {}\r\n",
        dsn.hostname, dsn.to.ascii().value_or(dsn.to.text()), encode_header(subject_of(dsn)), rfc5322(dsn.now),
        message_id_of(dsn));
    if (dsn.message_id.starts_with('<') && dsn.message_id.ends_with('>') && is_ascii(dsn.message_id))
        text += fmt::format("In-Reply-To: {0}\r\nReferences: {0}\r\n", dsn.message_id);
    text += fmt::format(
        "Auto-Submitted: auto-replied\r\nMIME-Version: 1.0\r\n"
        "Content-Type: multipart/report; report-type=delivery-status;\r\n boundary=\"{}\"\r\n",
        boundary);
    const auto encoding = [](bool ascii) { return ascii ? "" : "Content-Transfer-Encoding: 8bit\r\n"; };
    text += encoding(std::ranges::all_of(parts, is_ascii, &ReportPart::text));
    for (const auto& part : parts) {
        text += fmt::format("\r\n--{}\r\nContent-Type: {}\r\n{}\r\n{}", boundary, part.type,
                            encoding(is_ascii(part.text)), part.text);
    }
    return text + fmt::format("\r\n--{}--\r\n", boundary);
}

}  // namespace waypost
