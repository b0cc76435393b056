// `waypost status`, and the console's overview.
#include "admin/handlers.hpp"
#include "admin/health/health.hpp"
#include "lib/base/version.hpp"

namespace waypost::admin {
namespace {

json::value sandbox_of(const queues::Settings& settings) {
    if (!settings.sandbox) return nullptr;
    std::vector<std::string> allowed;
    std::ranges::transform(settings.sandbox->allow, std::back_inserter(allowed), &AddressPattern::text);
    return {{"allow", json_list(allowed)},
            {"redirect_to", text_or_null(settings.sandbox->redirect_to.value_or(Address{}).text())}};
}

json::value problem_to_json(const monitor::Problem& problem) {
    const auto alert = problem.alert();
    return {{"critical", problem.is_critical()},
            {"cause", problem.cause},
            {"queue", text_or_null(problem.queue)},
            {"explanation", problem.explanation},
            {"advice", problem.advice},
            {"alert", alert ? json::value{{"kind", name_of(alert->first)}, {"about", alert->second}} : json::value()}};
}

}  // namespace

void status(ApiCall& call) {
    QueueOverview overview(call);
    const auto health = health_of(call, overview);
    ServerControl* const control = call.control();
    json::array problems;
    std::ranges::transform(health.problems, std::back_inserter(problems), problem_to_json);
    Row stages;
    for (const auto& [stage, count] : health.stages) stages[stage] = count;
    call.answer({{"healthy", health.healthy()},
                 {"verdict", name_of(health.verdict())},
                 {"headline", health.headline()},
                 {"running", health.running},
                 {"accepting", health.accepting},
                 {"hostname", call.config().hostname},
                 {"version", version()},
                 {"started", storage::to_json(control != nullptr ? control->started() : never)},
                 {"sessions", control != nullptr ? control->sessions().sessions() : 0},
                 {"message_count", health.totals.count},
                 {"size", health.totals.bytes},
                 {"stages", std::move(stages)},
                 {"back_pressure",
                  {{"level", name_of(health.pressure.level)}, {"reason", text_or_null(health.pressure.reason)}}},
                 {"sandbox", sandbox_of(call.settings())},
                 {"suspects", json_list(overview.snapshot().suspects)},
                 {"problems", std::move(problems)}});
}

}  // namespace waypost::admin
