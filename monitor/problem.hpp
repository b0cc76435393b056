// One thing that is wrong. `status`, the console, alerts and metrics all show the same list of these.
#pragma once

#include "monitor/settings.hpp"

namespace waypost::monitor {

using AlertKey = std::pair<AlertKind, std::string>;  // the kind, and the name of its subject

// `alerting` is a warning that raises an alert. A critical problem always raises one.
enum class Severity { warning, alerting, critical };

struct Problem {
    Severity severity = Severity::warning;
    std::string cause, queue;
    std::string explanation, advice;
    std::string about;  // the subject of its alert; by default the queue's connector, or else the cause

    bool is_critical() const { return severity == Severity::critical; }
    std::optional<AlertKey> alert() const;
};

AlertKind alert_kind_of(std::string_view cause);

}  // namespace waypost::monitor
