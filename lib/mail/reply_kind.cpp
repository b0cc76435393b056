#include "lib/mail/reply_kind.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "lib/mail/reply_pattern.hpp"

namespace waypost {

// The first match decides, since some replies share a status with a more common one.
ReplyKind kind_of(const Status& reply) {
    using enum ReplyKind;
    static const std::vector<std::pair<ReplyKind, std::vector<std::string>>> known{
        {account_blocked,
         {"bad outbound sender", "5.7.501-503", "5.7.705", "5.7.750", "Sending paused", "banned sender",
          "your account is blocked", "your account has been", "sending account is blocked", "account is locked"}},
        {server_blocked,
         {"5.7.511", "5.7.606-649", "5.7.708", "banned sending IP", "blocked using", "Spamhaus", "on our block list"}},
        {account_limit,
         {"SubmissionQuotaExceeded", "Submission.Exception:QuotaExceeded", "5.1.90", "5.7.232-233",
          "Throttling failure", "Sender throttled", "sending quota exceeded", "sending limit exceeded",
          "relay limit exceeded", "concurrent connections limit exceeded"}},
        {sender_denied,
         {"SendAsDenied", "5.7.60", "5.2.252", "5.1.7", "5.1.8", "4.1.8", "to send as", "Sender address rejected",
          "Email address is not verified"}},
        {no_account_mailbox, {"mailbox logon failure"}},
        {wrong_host, {"4.4.62"}},
        {login_disabled,
         {"5.7.30", "SmtpClientAuthentication is disabled", "basic authentication is disabled", "security defaults",
          "Application-specific password required"}},
        {server_unknown,
         {"5.7.54", "5.7.57", "5.7.64", "5.7.68", "Invalid credentials for relay", "relay denied", "relaying denied",
          "Relay access denied", "Unable to relay", "relay not permitted", "not authorized to perform"}},
        {sender_unproven, {"5.7.23-27", "4.7.23-27", "5.7.509", "5.7.515"}},
    };
    const auto found = std::ranges::find_if(known, [&](const auto& each) { return is_listed(reply, each.second); });
    return found == known.end() ? other : found->first;
}

ReplyKind kind_of_error(std::string_view error) {
    static const RE2 quoted(R"(said:? (\d{3}) (?:(\d\.\d+\.\d+) )?(.*))");
    Status reply;
    return RE2::PartialMatch({error.data(), error.size()}, quoted, &reply.code, &reply.enhanced, &reply.text)
               ? kind_of(reply)
               : ReplyKind::other;
}

// RFC 3463 section 3. Microsoft answers an unknown recipient with 5.4.1, and many hosts give no status at all.
bool is_about_recipient(const Status& reply) {
    return is_listed(reply, {"5.1.0-4", "5.1.6", "5.2.1-2", "4.2.1-2", "5.4.1", "5.7.2", "unknown", "unbekannt",
                             "inconnu", "no such ", "not exist", "not found", "mailbox", "invalid recipient",
                             "invalid address", "unrouteable"}) ||
           (!reply.enhanced.starts_with("5.7.") && is_listed(reply, {"recipient", "address rejected"}));
}

}  // namespace waypost
