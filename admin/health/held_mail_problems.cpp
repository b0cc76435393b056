// The problems of mail that has no next hop yet, or that is held or stopped on purpose.
#include "admin/health/checks.hpp"

namespace waypost::admin {
namespace {

constexpr Duration slow_job = 10s;

void add_example(HealthCheck& check, const std::string& queue, Filter filter, const std::string& lead) {
    check.overview.reader().list({.queue = queue, .filter = std::move(filter)}, {}, 1, [&](const Row& message) {
        const auto [text, advice] = explain_queued(check.call, check.overview, message);
        const auto cause = queue == unreachable_queue ? "no_route" : text_of(message, "cause");
        check.add(Severity::critical, cause,
                  {fmt::format("{} The oldest is {}. {}", lead, text_of(message, "id"), text), advice}, queue);
        return false;
    });
}

void check_sandbox(HealthCheck& check) {
    const auto& sandbox = check.call.settings().sandbox;
    if (!sandbox) return;
    std::vector<std::string> allowed;
    std::ranges::transform(sandbox->allow, std::back_inserter(allowed), &AddressPattern::text);
    check.add(Severity::warning, "sandbox",
              {fmt::format("The sandbox is on: {}{} is {}.", allowed.empty() ? "all mail" : "mail for anyone but ",
                           fmt::join(allowed, ", "),
                           sandbox->redirect_to ? "redirected to " + sandbox->redirect_to->text() : "discarded"),
               "To deliver to everyone, take [sandbox] out and run `waypost config reload`."});
}

void check_agents(HealthCheck& check) {
    std::map<std::string, std::pair<std::size_t, Time>> by_agent;
    for (const auto& [key, activity] : check.overview.snapshot().activities) {
        if (activity.agent.empty()) continue;
        auto& [jobs, since] = by_agent.try_emplace(activity.agent, 0, never).first->second;
        ++jobs;
        since = std::min(since, activity.since);
    }
    const auto& submission = check.overview.queue(std::string(submission_queue));
    const bool full =
        submission.active >= queues::categorizer_jobs && std::cmp_greater(submission.totals.count, submission.active);
    for (const auto& [agent, load] : by_agent) {
        const auto age = check.call.now() - load.second;
        const bool alerts = age > check.call.config().monitor.alerts.agent_time;
        if (!full && !alerts && age < slow_job) continue;
        check
            .add(critical_if(full && age >= slow_job, alerting_if(alerts)), name_of(Cause::agent_running),
                 {fmt::format("Agent {} holds {} of the {} categorizer jobs, the oldest for {}.", agent, load.first,
                              queues::categorizer_jobs, rough_duration(age)),
                  "`waypost queue show Submission` lists the jobs. Repair the agent, or take it out and run `waypost "
                  "config reload`."},
                 submission.id)
            .about = agent;
    }
}

void check_own_queues(HealthCheck& check) {
    for (const auto id : {unreachable_queue, poison_queue})
        if (const auto& queue = check.overview.queue(std::string(id)); queue.totals.count > 0 && !queue.suspension)
            add_example(check, queue.id, {}, fmt::format("{} holds {}.", id, pluralize(queue.totals.count, "message")));
    if (const auto count = check.held_in(submission_queue, QueueStatus::retry); count > 0)
        add_example(check, std::string(submission_queue), storage::message_view().where("status", "retry"),
                    fmt::format("Submission holds {}.", pluralize(count, "deferred message")));
}

void check_suspensions(HealthCheck& check) {
    const auto limit = check.call.config().monitor.alerts.suspension_age;
    for (const auto* queue : check.overview.listed()) {
        if (!queue->suspension) continue;
        auto explanation = explain_queue(check.call, *queue);
        explanation.text += fmt::format(" It holds {}.", pluralize(queue->totals.count, "message"));
        check
            .add(critical_if(queue->totals.count > 0 || queue->id == submission_queue,
                             alerting_if(check.is_older(queue->suspension->at, limit))),
                 name_of(Cause::queue_suspended), explanation, queue->id)
            .about = "queues";
    }
    std::int64_t suspended = 0, deferred = 0;
    for (const auto& [queue, status, count] : check.held) {
        if (queue != poison_queue && status == QueueStatus::suspended) suspended += count;
        if (is_next_hop(queue) && status == QueueStatus::retry) deferred += count;
    }
    const auto describe = [](std::int64_t count, std::string_view state, std::string_view status) -> Explanation {
        return {fmt::format("{} {} {}.", pluralize(count, "message"), count == 1 ? "is" : "are", state),
                fmt::format("`waypost message list --filter \"status -eq '{}'\"` shows which.", status)};
    };
    if (suspended > 0) {
        const Time oldest = check.overview.reader().oldest_suspension();
        const bool is_old = check.is_older(oldest, limit);
        const auto state =
            is_old ? "suspended, the oldest for " + rough_duration(check.call.now() - oldest) : "suspended";
        check.add(alerting_if(is_old), name_of(Cause::message_suspended), describe(suspended, state, "suspended"))
            .about = "messages";
    }
    if (deferred > 0)
        check.add(Severity::warning, name_of(Cause::remote_deferred),
                  describe(deferred, "waiting for a retry", "retry"));
}

void check_thresholds(HealthCheck& check) {
    const auto& limits = check.call.config().monitor.alerts;
    const auto* advice = "`waypost queue digest` shows why its mail waits.";
    for (const auto& [name, group] : check.health.groups) {
        if (name == poison_queue) continue;
        if (std::cmp_greater(group.totals.count, limits.queue_length))
            check
                .add(Severity::alerting, "queue_length",
                     {fmt::format("{} holds {}.", name, pluralize(group.totals.count, "message")), advice})
                .about = name;
        if (check.is_older(group.oldest, limits.queue_age))
            check
                .add(Severity::alerting, "queue_age",
                     {fmt::format("Mail has waited in queue {} for {}.", group.oldest_queue,
                                  rough_duration(check.call.now() - group.oldest)),
                      advice})
                .about = name;
    }
}

void check_blocks(HealthCheck& check) {
    const auto blocks = check.overview.blocks();
    if (blocks.empty()) return;
    check.add(Severity::warning, "blocked",
              {fmt::format("{} is blocked{}.", blocks[0].target,
                           blocks.size() > 1 ? fmt::format(", and {} more", blocks.size() - 1) : ""),
               "`waypost block` lists the blocks, and `waypost unblock` lifts one."});
}

}  // namespace

void check_held_mail(HealthCheck& check) {
    check_sandbox(check);
    check_agents(check);
    check_own_queues(check);
    check_suspensions(check);
    check_thresholds(check);
    check_blocks(check);
}

}  // namespace waypost::admin
