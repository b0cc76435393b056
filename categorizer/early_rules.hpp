// Finds the answer that the rules give before the content has arrived: at connect, MAIL or RCPT.
//
// Rules are read in order, and a refusal is given as soon as no earlier rule could still accept the recipient. So the
// answer is always the one that the whole message would get, only sooner.
#pragma once

#include "categorizer/conditions.hpp"
#include "categorizer/policy_protocol.hpp"

namespace waypost::categorizer {

struct EarlyAnswer {
    std::optional<Status> refusal;
    std::string by;              // the rule, and what it found
    bool is_accepted = false;    // by a rule, which ends the checks
    const Rule* asks = nullptr;  // its policy service must answer first
};

using PolicyAnswers = std::map<const Rule*, PolicyAnswer>;

bool affects_answer(const Rule& rule);

// `resolution` is of the one recipient, and null before RCPT. A recipient is refused only if all that it leads to are.
EarlyAnswer answer_early(std::span<const Rule* const> rules, Facts& facts, const Resolution* resolution,
                         const PolicyAnswers& answers);

}  // namespace waypost::categorizer
