// Explains a cause to the operator: what happened, the evidence, and the command that fixes it.
#pragma once

#include "admin/overview.hpp"

namespace waypost::admin {

struct Explanation {
    std::string text, advice;
};

// For a row of `message list`.
Explanation explain_queued(const ApiCall& call, QueueOverview& overview, const Row& message);

// For a queue that is suspended, or has a cause.
Explanation explain_queue(const ApiCall& call, const QueueRecord& queue);
Explanation explain_account_refusal(const ApiCall& call, std::string_view queue, const std::string& reply);

std::string sentence(std::string text);  // with a full stop
std::string held_by(const ApiCall& call, const Suspension& suspension, std::string_view how = "suspended");
std::string ago(const ApiCall& call, Time time);  // "5 minutes ago (2026-01-31T14:00:00Z)"
Time time_of(const Row& row, std::string_view key);

}  // namespace waypost::admin
