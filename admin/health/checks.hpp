// The checks that make up a HealthSnapshot. Each adds its problems, and may use the readings, which are taken first.
#pragma once

#include "admin/explanations.hpp"
#include "monitor/health_snapshot.hpp"

namespace waypost::admin {

using monitor::Severity;

inline constexpr Duration recent_period = 15min;

struct HealthCheck {
    const ApiCall& call;
    QueueOverview& overview;
    monitor::HealthSnapshot& health;
    const std::vector<storage::QueueReader::Held> held = overview.reader().held();

    monitor::Problem& add(Severity severity, std::string_view cause, const Explanation& explanation,
                          const std::string& queue = {});
    std::int64_t held_in(std::string_view queue, QueueStatus status) const;
    bool is_older(Time time, Duration limit) const { return time != never && call.now() - time > limit; }
};

constexpr Severity critical_if(bool is_critical, Severity otherwise = Severity::warning) {
    return is_critical ? Severity::critical : otherwise;
}

constexpr Severity alerting_if(bool alerts) {
    return alerts ? Severity::alerting : Severity::warning;
}

void check_server(HealthCheck& check);  // these two need a running server
void check_cluster(HealthCheck& check);
void check_next_hops(HealthCheck& check);
void check_held_mail(HealthCheck& check);

}  // namespace waypost::admin
