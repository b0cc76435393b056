#include "monitor/health_snapshot.hpp"

namespace waypost::monitor {

const Problem* HealthSnapshot::failure_of(const std::string& connector) const {
    const auto found =
        std::ranges::find(problems, std::optional(AlertKey{AlertKind::connector, connector}), &Problem::alert);
    return found == problems.end() ? nullptr : &*found;
}

Verdict HealthSnapshot::verdict() const {
    if (!running) return Verdict::stopped;
    if (!accepting) return Verdict::refusing;
    if (!healthy()) return Verdict::stuck;
    return problems.empty() || has_delivered_lately ? Verdict::flowing : Verdict::no_deliveries;
}

std::string_view HealthSnapshot::headline() const {
    constexpr auto headlines =
        words("Mail is flowing.", "No mail has left lately, and there are warnings.", "Some mail is stuck or refused.",
              "New mail is being refused.", "The server is not running.");
    return headlines.at(static_cast<std::size_t>(verdict()));
}

}  // namespace waypost::monitor
