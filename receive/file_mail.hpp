// Parses a file into a message and its envelope. An error says in plain words what is wrong with the file.
#pragma once

#include "lib/model/solution.hpp"
#include "receive/drop_folder.hpp"

namespace waypost::receive {

std::string with_crlf(std::string_view text);

// Converts a saved message to wire form: CRLF, UTF-8 instead of UTF-16, and no byte-order mark or mbox separator.
Result<std::string> content_of_saved(std::string_view bytes);

// The envelope headers that `message export` prepends to a message, and that replay reads.
std::string exported_envelope(const Message& message, const std::vector<Recipient>& recipients);

// The arguments of MAIL FROM: and RCPT TO:, including the DSN parameters.
std::string mail_from_argument(const Message& message);
std::string rcpt_to_argument(const Recipient& recipient);

struct FileMail {
    Solution solution;    // has no id, Received header or body yet
    std::string content;  // without the envelope headers and, except for replay, Bcc
};

struct MailFileParser {
    std::string hostname;
    smtp::Limits limits;
    bool doubled_dots = false;  // saved files are dot-stuffed, as IIS expects them

    // The envelope comes from X-Sender and X-Receiver. Except for replay, From, To, Cc and Bcc are the fallback.
    Result<FileMail> saved(std::string_view bytes, Source source) const;
    Result<FileMail> dropped(const DroppedMail& mail, const std::string& owner) const;
};

}  // namespace waypost::receive
