// Recognises the refusals that providers commonly give, so that advice and NDRs name the party that can mend them.
// The enhanced status alone misleads: Microsoft 365 refuses a sender with 5.2.0, which RFC 3463 gives to the recipient.
#pragma once

#include <string_view>

#include "lib/mail/status.hpp"

namespace waypost {

enum class ReplyKind {
    other,
    sender_denied,    // the account may not use this sender's address
    sender_unproven,  // SPF, DKIM, DMARC or reverse DNS
    account_blocked,
    server_blocked,  // this server's IP address is on a block list
    account_limit,
    server_unknown,  // the host does not relay for this server
    login_disabled,
    no_account_mailbox,
    wrong_host,
};

ReplyKind kind_of(const Status& reply);
ReplyKind kind_of_error(std::string_view error);  // of the reply that an error text quotes, as in "HOST said: 550 ..."

// Whether a reply to RCPT is about that one address or mailbox.
bool is_about_recipient(const Status& reply);

}  // namespace waypost
