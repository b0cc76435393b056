// Reads a message that was left in the old server's queue, and gives it the form of `message export`.
#pragma once

#include "lib/base/ip.hpp"
#include "lib/base/result.hpp"

namespace waypost::migration {

struct QueuedMail {
    std::string identity;  // the same whenever this message is read
    std::string sender;
    std::vector<std::string> recipients;  // that are still to be delivered
    std::string content;
    std::optional<Ip> client;  // unless it was local or had logged in
    bool is_held = false;

    // The output of `postcat` for one queue file, without options.
    static Result<QueuedMail> of_postcat(std::string_view output);

    // With `trusts_headers`, a file without X-Receiver goes to To, Cc and Bcc.
    static Result<QueuedMail> of_eml(const std::string& name, std::string_view bytes, bool trusts_headers);

    std::string exported(bool is_trusted) const;
};

}  // namespace waypost::migration
