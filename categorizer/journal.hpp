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

// `recipients` are the final ones. Returns nullopt after a lookup error, and for mail that goes only to the archives:
// that may be a report on its way back from a filter.
std::optional<JournalReport> make_journal_report(const Message& message, const std::vector<Recipient>& recipients,
                                                 const Resolution& resolution, const std::vector<Address>& archives,
                                                 MessageLookup& lookup);

}  // namespace waypost::categorizer
