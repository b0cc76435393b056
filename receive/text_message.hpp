// Composes a plain text message, for the API, alerts and reports.
#pragma once

#include <map>

#include "lib/mail/address.hpp"

namespace waypost::receive {

struct TextMessage {
    Address from;
    std::vector<Address> to;
    std::string subject, text;
    std::string more_headers;                      // whole lines
    std::map<std::string, std::string> csv_files;  // attachments, by an ASCII name

    std::string content() const;
};

}  // namespace waypost::receive
