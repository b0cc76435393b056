#include "migration/report.hpp"

#include "lib/base/text.hpp"

namespace waypost::migration {

void Report::add(const Origin& origin, Outcome outcome, const std::string& note) {
    constexpr std::size_t max_note = 2000;
    auto& finding = findings_[origin];
    if (outcome < finding.outcome) return;
    if (outcome > finding.outcome) finding = {outcome};
    const auto text = printable(note, max_note);
    if (finding.note.size() < max_note && finding.note.find(text) == std::string::npos)
        finding.note += (finding.note.empty() ? "" : "; ") + text;
}

}  // namespace waypost::migration
