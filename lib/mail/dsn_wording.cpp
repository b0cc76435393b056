#include "lib/mail/dsn_wording.hpp"

#include "lib/base/text.hpp"
#include "lib/mail/reply_kind.hpp"

namespace waypost {
namespace {

constexpr std::string_view tell_reporting_server =
    "Forward this report to the administrator of the mail server that sent it. The recipient's address is not at "
    "fault.";

// The reason for an expiry quotes the last reply.
ReplyKind kind_of(const DsnRecipient& recipient) {
    return recipient.remote_host.empty() ? kind_of_error(recipient.status.text) : waypost::kind_of(recipient.status);
}

// Empty unless the fault lies with the sending side.
std::string_view explain_kind(ReplyKind kind) {
    using enum ReplyKind;
    switch (kind) {
    case sender_denied: return "The next mail server does not allow your own address as the sender.";
    case sender_unproven: return "The next mail server could not confirm that the message comes from your domain.";
    case account_blocked: return "The mail provider has blocked the account that the message was sent through.";
    case server_blocked: return "The mail server that sent the message is on a block list.";
    case account_limit: return "The account that the message was sent through has reached its provider's limit.";
    case server_unknown:
    case login_disabled:
    case no_account_mailbox:
    case wrong_host: return "The connection to the next mail server is not set up correctly.";
    case other: break;
    }
    return {};
}

// Explains an enhanced status code (RFC 3463).
FailureExplanation explain_status(std::string_view enhanced) {
    constexpr std::string_view check_address = "Check the address for typing mistakes, then send the message again.";
    constexpr std::string_view tell_administrator = "Forward this report to your mail administrator.";
    constexpr std::string_view shrink = "Send smaller attachments, or a link to them.";
    constexpr std::string_view other_way = "Reach the recipient in another way, and tell them of this report.";
    // Keyed by the code's subject and detail. A subject alone matches all its other details.
    const std::initializer_list<std::pair<std::string_view, FailureExplanation>> meanings{
        {"1.1", {"The address does not exist.", check_address}},
        {"1.2", {"The part of the address after the @ does not exist, or has no mail server.", check_address}},
        {"1.6", {"The recipient has moved.", "Ask the recipient for their new address."}},
        {"1.7", {"The recipient's server did not accept your own address.", tell_administrator}},
        {"1.8", {"The recipient's server did not accept your own address.", tell_administrator}},
        {"1.10", {"The recipient's domain says that it accepts no mail.", check_address}},
        {"1", {"The address was not accepted.", check_address}},
        {"2.2", {"The recipient's mailbox is full.", "Try again later, or ask the recipient to make room."}},
        {"2.3", {"The message is too large for the recipient's mailbox.", shrink}},
        {"2", {"The recipient's mailbox does not accept mail at present.", other_way}},
        {"3.4", {"The message is too large.", shrink}},
        {"4.1", {"The recipient's server does not know the address.", check_address}},
        {"4.6",
         {"The message was going round in a circle, because of a mistake in mail settings.", tell_administrator}},
        {"4.7",
         {"The message could not be delivered in the time allowed, and is no longer being tried.",
          "Check the address and send the message again later. If that fails too, forward this report to your "
          "mail administrator."}},
        {"4", {"No way to the recipient's mail server was found.", tell_administrator}},
        {"6.7",
         {"An address has international characters, which the next mail server cannot handle.",
          "Use addresses that have only the letters a to z before the @."}},
        {"6.3",
         {"The message has special characters in a form that the next mail server cannot handle.", tell_administrator}},
        {"6", {"The message's content was not accepted.", "Send it again without attachments, or as plain text."}},
        {"7.2",
         {"The address is a group that takes mail only from certain senders.",
          "Ask the group's owner to pass the message on."}},
        {"7", {"The message was refused by a security rule or a spam filter.", tell_administrator}},
    };
    const auto detail = split_once(enhanced, '.').second;
    for (const auto& [code, meaning] : meanings)
        if (code == detail || code == split_once(detail, '.').first) return meaning;
    return {"The message was refused, for the reason below.",
            "Check the address. If it is right, forward this report to your mail administrator."};
}

}  // namespace

FailureExplanation explain_failure(const DsnRecipient& recipient) {
    if (const auto problem = explain_kind(kind_of(recipient)); !problem.empty())
        return {problem, tell_reporting_server};
    const auto& enhanced = recipient.status.enhanced;
    const bool is_own = recipient.remote_host.empty();
    if (is_own && enhanced == "5.3.2")
        return {"An administrator took the message out of the queue.",
                "Ask the administrator of the mail server that sent this report before you send it again."};
    const auto& text = recipient.status.text;
    if (is_own && enhanced == "4.4.7" && text.find(" 4.2.2 ") != std::string::npos) return explain_status("5.2.2");
    if (is_own && enhanced == "4.4.7" && recipient.has_fixed_route)
        return {"The mail server could not pass the message on in the time allowed, and has stopped trying.",
                "Forward this report to the administrator of the mail server that sent it."};
    return explain_status(enhanced);
}

std::string_view explain_delay(const DsnRecipient& recipient) {
    if (const auto problem = explain_kind(kind_of(recipient)); !problem.empty()) return problem;
    const auto& enhanced = recipient.status.enhanced;
    if (enhanced == "4.2.2") return "The recipient's mailbox is full.";
    if (!recipient.remote_host.empty()) return "The next mail server has asked for it to be tried again later.";
    if (enhanced == "4.4.1" || enhanced == "4.4.3") return "The next mail server cannot be reached at present.";
    if (enhanced == "4.4.4")
        return "No way to the recipient's mail server is set up. Your mail administrator can help.";
    return "It is held up on its way through this mail server.";
}

}  // namespace waypost
