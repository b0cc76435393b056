// The problems of smart hosts, stores and MX domains, judged by whether they take mail.
#include "admin/health/checks.hpp"
#include "admin/reply_advice.hpp"
#include "categorizer/rules.hpp"
#include "lib/base/partition.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t max_named = 10, min_refusal_streak = 10, min_failing_domains = 3;

class NextHopCheck {
public:
    explicit NextHopCheck(HealthCheck& check) : check_(check), call_(check.call), overview_(check.overview) {}

    void run() {
        auto listed = overview_.listed();
        std::erase_if(listed, [](const auto* queue) { return !is_next_hop(queue->id) || queue->suspension; });
        std::ranges::sort(listed, {}, [](const auto* queue) { return std::pair(-queue->totals.count, queue->id); });
        find_cut_off_connectors(listed);
        move_to_front(listed, [this](const auto* queue) { return cut_off_.contains(queue); });
        for (const auto* queue : listed) {
            check_queue(*queue);
            check_senders(*queue);
        }
        if (domains_ > max_named)
            check_.add(Severity::warning, "more_queues",
                       {fmt::format("{} more domains cannot be reached, or are paced.", domains_ - max_named),
                        "`waypost queue list --filter 'cause -ne $null'` lists them."});
        for (const auto& [name, progress] : overview_.snapshot().mx_connectors) check_failures(name, progress.refusals);
        check_blind_copies();
        check_journal();
        if (call_.control() != nullptr) check_links();
    }

private:
    using QueueState = QueueOverview::QueueState;

    static std::string connector_of(const QueueState& queue) { return std::string(split_once(queue.id, '/').first); }
    static bool is_by_mx(const QueueState& queue) { return queue.id.find('/') != std::string::npos; }
    bool is_recent(Time time) const { return !check_.is_older(time, recent_period); }

    // An MX connector takes no mail if its latest domains all fail, or if one does because no DNS server answers.
    // Domains that were failing before its last delivery prove nothing: mistyped ones stay queued for days.
    void find_cut_off_connectors(const std::vector<const QueueState*>& listed) {
        std::map<std::string, std::vector<const QueueState*>> failing;
        const auto& connectors = overview_.snapshot().mx_connectors;
        for (const auto* queue : listed) {
            if (!is_by_mx(*queue) || queue->cause == Cause::backlog || queue->is_paced()) continue;
            const auto found = connectors.find(connector_of(*queue));
            const Time last_taken = found != connectors.end() ? found->second.last_taken : Time{};
            const bool is_new = queue->progress.stalled_since > last_taken &&
                                (last_taken != Time{} || std::cmp_greater_equal(queue->entered, queue->totals.count));
            if (is_new || (lacks_dns(*queue) && queue->last_retry > last_taken))
                failing[connector_of(*queue)].push_back(queue);
        }
        for (const auto& [name, queues] : failing) {
            const auto has_stalled = [this](const auto* queue) { return overview_.has_stalled(*queue); };
            if ((queues.size() >= min_failing_domains ||
                 std::ranges::any_of(queues, [](auto* each) { return lacks_dns(*each); })) &&
                std::ranges::any_of(queues, has_stalled))
                cut_off_.insert(queues.begin(), queues.end());
        }
    }

    static bool lacks_dns(const QueueState& queue) {
        return queue.cause == Cause::dns_failed &&
               std::ranges::any_of(words("did not answer", "cannot be reached", "recursion"),
                                   [&](auto text) { return queue.last_error.find(text) != std::string::npos; });
    }

    void check_queue(const QueueState& queue) {
        const auto& [last_taken, stalled_since, refusals, senders] = queue.progress;
        const bool has_mail = queue.totals.count > check_.held_in(queue.id, QueueStatus::suspended);
        const bool blames_sender = queue.progress.refuses_alone(refusals.sender) && !refusals.has_several_senders;
        const auto account_refusal = has_mail && !blames_sender ? overview_.account_refusal(queue.id) : "";
        const bool is_run = refusals.count >= min_refusal_streak && !blames_sender;
        const auto if_down = critical_if(!is_by_mx(queue) || cut_off_.contains(&queue));
        if (queue.failures == 0 && !account_refusal.empty()) {
            add(if_down, Cause::remote_deferred, queue, explain_account_refusal(call_, queue.id, account_refusal));
        } else if (queue.is_paced() && queue.totals.count > 0) {
            add(Severity::warning, Cause::paced, queue);
        } else if (queue.failures > 0) {
            add(if_down, queue.cause, queue);
        } else if (!queue.site_throttle_reason.empty() && has_mail) {
            add(critical_if(cut_off_.contains(&queue)),
                cut_off_.contains(&queue) ? Cause::remote_deferred : Cause::paced, queue,
                Explanation{fmt::format("Queue {} is being paced: {}.", queue.id, queue.site_throttle_reason),
                            "Wait: a back-off ends as the site takes mail again."});
        } else if (has_mail && queue.cause != Cause::backlog) {
            const bool is_down = is_run || overview_.has_stalled(queue) || cut_off_.contains(&queue);
            add(is_down ? if_down : Severity::warning, queue.cause, queue);
        } else if (is_run && refusals.bounced && is_recent(refusals.last)) {
            add(if_down, Cause::failed, queue, explain_run("The next hop of queue " + queue.id, queue.id, refusals));
        }
    }

    void add(Severity severity, Cause cause, const QueueState& queue, std::optional<Explanation> special = {}) {
        if (is_by_mx(queue) && ++domains_ > max_named) return;
        auto explanation = special ? std::move(*special) : explain_queue(call_, queue);
        explanation.text += fmt::format(" It holds {}.", pluralize(queue.totals.count, "message"));
        check_.add(severity, name_of(cause), explanation, queue.id);
    }

    Explanation explain_run(const std::string& subject, const std::string& queue,
                            const queues::RefusalStreak& run) const {
        const auto selection = call_.settings().categorizer.table.hop_of(queue)
                                   ? "--queue " + shell_word(queue)
                                   : fmt::format("--filter \"queue -like '{}/*'\"", queue);
        return {fmt::format("{} has refused the last {}: {}.", subject, pluralize(run.count, "message"),
                            run.outcome.text()),
                fmt::format("{} Then `waypost message restore {}` sends what has failed.",
                            advice_on(call_, queue, run.outcome.text(), "Put right what it complains of."), selection)};
    }

    void check_failures(const std::string& connector, const queues::RefusalStreak& run) {
        if (run.count < min_refusal_streak || !is_recent(run.last)) return;
        check_
            .add(Severity::alerting, name_of(Cause::failed),
                 explain_run("One host after another of connector " + connector, connector, run))
            .about = connector;
    }

    void check_senders(const QueueState& queue) {
        const bool has_deferred = check_.held_in(queue.id, QueueStatus::retry) > 0;
        for (const auto& [sender, run] : queue.progress.senders) {
            const bool is_current = is_recent(run.last) || (has_deferred && !run.bounced);
            if (!run.is_refused_alone || !is_current || ++senders_ > max_named) continue;
            const auto* remedy = sender.empty()
                                     ? "Give the connector a `dsn_sender` that the host accepts."
                                     : "Have that host accept this sender, or replace the sender by a [[rewrite]].";
            const auto filter = shell_word(fmt::format("from -eq {}", quoted_for_filter(sender)));
            check_
                .add(Severity::alerting, "sender_refused",
                     {fmt::format("The next hop of queue {} refuses {}: {}.", queue.id,
                                  sender.empty() ? "reports, whose sender is empty" : "mail from " + sender,
                                  run.outcome.text()),
                      fmt::format("{0} Then `waypost message restore --filter {1}` takes back what has failed, with "
                                  "its NDRs, and "
                                  "`waypost message retry --filter {1}` tries what waits.",
                                  sender.empty() ? remedy : advice_on(call_, queue.id, run.outcome.text(), remedy),
                                  filter)},
                     queue.id)
                .about = sender.empty() ? "<>" : sender;
        }
    }

    void check_journal() {
        const auto& refused = overview_.records().refused_reports.all();
        if (refused.empty()) return;
        const auto& [key, error] = *refused.rbegin();
        check_
            .add(Severity::alerting, "journal_refused",
                 {fmt::format("The archive has not taken {}{}, such as {}: {}.", refused.size() > 1 ? "at least " : "",
                              pluralize(refused.size(), "journal report"), split_once(key, ' ').first, error),
                  "Reports wait without end. Put right what the reply complains of; `waypost message retry --filter "
                  "\"source -eq 'journal'\"` then sends them at once."})
            .about = "archive";
    }

    void check_blind_copies() {
        for (const auto& [address, copy] : overview_.records().refused_copies.all()) {
            const auto* rule = categorizer::rule_copying_to(call_.settings().categorizer.rules, address);
            if (rule == nullptr || (copy.taken_since && check_.is_older(copy.time, queues::RefusedCopy::shown_for)))
                continue;
            check_
                .add(
                    Severity::alerting, "copy_refused",
                    {fmt::format("A blind copy of rule {} for {} failed {}, and no sender is told of that: {}.",
                                 rule->name, address, ago(call_, copy.time), copy.error),
                     fmt::format("Put right what the reply complains of. Then `waypost message restore --queue Removed "
                                 "--recipient {}` sends the copies that are still kept.",
                                 shell_word(address))})
                .about = rule->name;
        }
    }

    // An emptied queue loses its failure count, but the link monitor keeps probing.
    void check_links() {
        const auto state = call_.server().cluster_state();
        for (const auto& connector : call_.settings().categorizer.table.connectors) {
            const auto& name = connector.transport->name;
            const auto* link = state.link_monitor.find(name);
            if (link == nullptr || link->up() || check_.health.failure_of(name) != nullptr ||
                overview_.queue(name).progress.last_taken > link->last_failure)
                continue;
            check_.add(Severity::alerting, "connector_down",
                       {fmt::format("Connector {} takes no mail: {}.", name, link->error),
                        fmt::format("`waypost probe {}` tries each step.", name)},
                       name);
        }
    }

    HealthCheck& check_;
    const ApiCall& call_;
    QueueOverview& overview_;
    std::set<const QueueState*> cut_off_;
    std::size_t domains_ = 0, senders_ = 0;
};

}  // namespace

void check_next_hops(HealthCheck& check) {
    NextHopCheck(check).run();
}

}  // namespace waypost::admin
