// The server's health at one moment. `status`, the console, alerts and metrics are views of it, and judge nothing.
#pragma once

#include <map>

#include "lib/model/queue_record.hpp"
#include "monitor/problem.hpp"
#include "submission/pressure_monitor.hpp"

namespace waypost::monitor {

BOOST_DEFINE_ENUM_CLASS(Verdict, flowing, no_deliveries, stuck, refusing, stopped)

struct HealthSnapshot {
    bool running = false, accepting = false, has_delivered_lately = false;
    std::vector<Problem> problems;  // the critical ones first

    bool healthy() const { return std::ranges::none_of(problems, &Problem::is_critical); }
    bool has(std::string_view cause) const { return std::ranges::count(problems, cause, &Problem::cause) > 0; }
    const Problem* failure_of(const std::string& connector) const;  // or of a store; null if it takes mail
    Verdict verdict() const;
    std::string_view headline() const;

    // The rest are readings. Their number depends on the configuration, not on the volume of mail.

    // Submission, Unreachable, Poison, a store, or all queues of one connector.
    struct Group {
        QueueTotals totals;
        std::size_t active = 0;
        Time oldest = never;  // of the mail outside suspended queues
        std::string oldest_queue;
        bool is_transport = false;
    };
    std::map<std::string, Group> groups;
    QueueTotals totals;
    std::vector<std::pair<std::string_view, std::int64_t>> stages;

    std::map<std::string, Time> agents;  // the start of each agent's oldest job, or never
    Time oldest_suspension = never;      // of a queue or a message
    submission::PressureState pressure;

    // Only in a routing group of several servers.
    std::map<std::string, bool> members;              // whether each is connected
    std::map<std::string, std::int64_t> copies_held;  // by owner
    std::uint64_t without_copy = 0;

    struct Credential {
        std::string name;
        bool is_certificate = false;
        Time expires = never;
        std::string trouble;
    };
    std::vector<Credential> credentials;
};

}  // namespace waypost::monitor
