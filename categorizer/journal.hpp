// Journal reports in the form of Exchange's envelope journaling ([MS-XJRNL]): the envelope as text, then the message.
#pragma once

#include "categorizer/new_body.hpp"
#include "categorizer/resolve.hpp"
#include "lib/model/solution.hpp"

namespace waypost::categorizer {

struct JournalReport {
    Solution solution;
    std::shared_ptr<NewBody> body;
};

struct JournalRecipients {
    const std::vector<Recipient>& given;
    std::vector<Recipient> final;
    const Resolution& resolution;  // of the former
};

// Returns nullopt after a lookup error, and for mail that goes only to the archives: that may be a report on its way
// back from a filter.
std::optional<JournalReport> make_journal_report(const Message& message, const JournalRecipients& recipients,
                                                 const std::vector<Address>& archives, MessageLookup& lookup);

}  // namespace waypost::categorizer
