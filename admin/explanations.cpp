#include "admin/explanations.hpp"

#include "admin/reply_advice.hpp"
#include "submission/repair.hpp"

namespace waypost::admin {
namespace {

std::string next_attempt(const ApiCall& call, Time time) {
    if (call.control() == nullptr) return "It is tried again when the server is started.";
    return time == never || time <= call.now()
               ? "It is being tried again now."
               : fmt::format("The next attempt is in {}.", rough_duration(time - call.now()));
}

std::string first_recipient(const Row& message) {
    const auto& recipients = message.at("recipients").as_array();
    return shell_word(recipients.empty() ? "ADDRESS" : text_of(recipients[0].as_object(), "address"));
}

Explanation explain_backlog(const ApiCall& call, QueueOverview& overview, const QueueOverview::QueueState& queue) {
    const auto& snapshot = overview.snapshot();
    if (call.control() == nullptr)
        return {fmt::format("It is ready in queue {}, but the server is not running.", queue.id),
                "Start the server: `waypost serve`."};
    if (!snapshot.storage_error.empty())
        return {"Deliveries wait, because their results cannot be stored: " + sentence(snapshot.storage_error),
                "Free some disk space or repair the disk; the server recovers by itself."};
    if (!snapshot.awaited.empty())
        return {fmt::format("The server has just started, and waits for {}.", *snapshot.awaited.begin()),
                "That ends after `return_wait` at the latest. `waypost topology` shows who does not answer."};
    if (!snapshot.suspects.empty())
        return {"After a crash, the messages that were in hand are being tried one at a time, and all others wait.",
                "Wait; `waypost status` shows how many are left."};
    if (!queue.site_throttle_reason.empty())
        return {sentence(fmt::format("It is waiting in queue {}, whose {}", queue.id, queue.site_throttle_reason)),
                "Wait: a back-off ends as the site takes mail again. A rate is the connector's `site_rate`, or the "
                "`message_rate` of a [[connector.site]]."};
    std::set<std::string> agents;
    for (const auto& [key, activity] : snapshot.activities)
        if (activity.queue == queue.id && !activity.agent.empty()) agents.insert(activity.agent);
    return {
        fmt::format("It is waiting for its turn in queue {}, which holds {}{}.", queue.id,
                    pluralize(queue.totals.count, "message"),
                    agents.empty() ? "" : fmt::format(" and whose jobs are busy in agent {}", fmt::join(agents, ", "))),
        fmt::format("`waypost queue show {}` shows what is being worked on, and `waypost queue list --watch` how fast "
                    "it drains.",
                    shell_word(queue.id))};
}

}  // namespace

std::string sentence(std::string text) {
    return text.ends_with('.') ? text : text + '.';
}

std::string held_by(const ApiCall& call, const Suspension& suspension, std::string_view how) {
    return fmt::format("was {} by {} {}{}", how, suspension.by, ago(call, suspension.at),
                       suspension.reason.empty() ? "" : ": " + suspension.reason);
}

Time time_of(const Row& row, std::string_view key) {
    return parse_time(text_of(row, key)).value_or(never);
}

std::string ago(const ApiCall& call, Time time) {
    const auto age = call.now() - time;
    return fmt::format("{} ({}Z)", age < 1s ? "just now" : rough_duration(age) + " ago", rfc3339(time).substr(0, 19));
}

Explanation explain_queue(const ApiCall& call, const QueueRecord& queue) {
    const auto id = shell_word(queue.id);
    if (queue.suspension)
        return {sentence(fmt::format("Queue {} {}", queue.id, held_by(call, *queue.suspension))),
                fmt::format("`waypost queue resume {}` lets its mail go.", id)};

    if (queue.is_paced())
        return {fmt::format("Queue {} is being paced: {}. Sending resumes in {} ({}Z).", queue.id, queue.last_error,
                            rough_duration(std::max(queue.next_retry - call.now(), Duration(1s))),
                            rfc3339(queue.next_retry).substr(0, 19)),
                queue.last_error.find("Graph answered") != std::string::npos
                    ? "Wait. Microsoft has asked for this pause, and a retry does not shorten it."
                    : "Wait. If the provider allows more, raise the rate and run `waypost config reload`."};

    if (queue.cause == Cause::stalled && queue.last_error.ends_with(without_final_reply))
        return {fmt::format("Queue {} has stalled: {}.", queue.id, queue.last_error),
                "Repair that host: its content filter or its disk is the likely cause, and a probe tests neither. "
                "It may yet deliver what it has got, so those attempts end only with its reply, when it hangs up, or "
                "after `data_end` under [timeouts]."};
    if (queue.cause == Cause::stalled)
        return {
            fmt::format("Queue {} has stalled: {}.", queue.id, queue.last_error),
            fmt::format("`waypost probe {0}` shows where its next hop stops answering. Repair that host; then `waypost "
                        "queue retry {0}` starts the hanging deliveries afresh.",
                        id)};
    if (queue.failures == 0)
        return {sentence(fmt::format("The next hop of queue {} defers its mail: {}", queue.id, queue.last_error)),
                fmt::format("{} Then `waypost queue retry {}` ends the wait.",
                            advice_on(call, queue.id, queue.last_error,
                                      "If that does not pass, put right what it complains of."),
                            id)};

    const auto hop = call.settings().categorizer.table.hop_of(queue.id);
    const auto probe = fmt::format("`waypost probe {}` tries each step", id);
    const auto mentions = [&](std::string_view text) { return queue.last_error.find(text) != std::string::npos; };
    std::string problem = "cannot reach its next hop",
                advice = "Check that the host is up and that no firewall is in the way; " + probe;
    if (hop && hop->transport->is_on_disk()) {
        problem = hop->transport->type == DeliveryType::drop ? "cannot write to its drop folder"
                                                             : "cannot write to its Maildir";
        advice = "Check the folder's owner, permissions and free space";
    } else if (hop && hop->transport->type == DeliveryType::command) {
        problem = "cannot start its command";
        advice = "Check that the program exists, and that the server's user may run it";
    } else if (hop && hop->transport->type == DeliveryType::graph) {
        problem = "cannot send through Microsoft Graph";
        advice = "Check that this server reaches login.microsoftonline.com and graph.microsoft.com by HTTPS; " + probe;
    } else if (hop && hop->transport->type == DeliveryType::http) {
        problem = "cannot post to its HTTP address";
        advice = "Check that the service is up, and the store's `url`, secret and `ca_file`";
    } else if (queue.cause == Cause::dns_failed && mentions("`private_addresses`")) {
        problem = "has no public address to deliver to";
        advice = "If the domain is meant to be on a private network, give it a connector of its own";
    } else if (queue.cause == Cause::tls_failed && (mentions("MTA-STS") || mentions("DANE"))) {
        problem = "cannot meet the TLS policy that its domain has published, and so sends nothing";
        advice = fmt::format(
            "Either the domain's servers and its {} disagree, which its postmaster must mend, or someone is tampering "
            "with the connection. To send all the same, give the domain a connector without `mta_sts` and `dane`; {}",
            mentions("DANE") ? "TLSA records" : "policy", probe);
    } else if (queue.cause == Cause::dns_failed) {
        problem = "cannot find its next hop in DNS";
        advice = hop && !hop->domain.empty()
                     ? fmt::format("Check the DNS servers; `waypost dns {}` shows each query", shell_word(hop->domain))
                     : "Check the host's name in the configuration, and the DNS servers; " + probe;
    } else if (queue.cause == Cause::tls_failed) {
        problem = "cannot set up TLS with its next hop";
        advice = "Check the host's certificate and the connector's `tls` and `ca_file`; " + probe;
    } else if (queue.cause == Cause::auth_failed && hop &&
               call.config().delivery.account_of(*hop->transport) != nullptr) {
        problem = "cannot log in at its next hop";
        advice =
            "Check the connector's `user` and its password or OAuth settings, and that the account may use SMTP; " +
            probe;
    } else if (queue.cause == Cause::auth_failed) {
        problem = "is asked for a login by its next hop, or is not known there";
        advice = "Give the connector a `user`, or have that host trust this server's address or certificate";
    } else if (queue.cause == Cause::remote_deferred) {
        problem = "is held by a reply that is about the account or this server, and not about one message";
        advice = "Put right what it complains of; if that is a limit, wait for it to pass, or have it raised";
    }
    return {fmt::format("Queue {} {}: {} {} {}. {}", queue.id, problem, sentence(queue.last_error),
                        queue.failures == 1 ? "That was" : pluralize(queue.failures, "attempt") + " failed, the last",
                        ago(call, queue.last_retry), next_attempt(call, queue.next_retry)),
            fmt::format("{} Then `waypost queue retry {}` ends the wait.",
                        advice_on(call, queue.id, queue.last_error, advice + '.'), id)};
}

Explanation explain_account_refusal(const ApiCall& call, std::string_view queue, const std::string& reply) {
    return {fmt::format("The smart host of queue {} refuses one message after another, so they wait: {}", queue,
                        sentence(reply)),
            fmt::format("{1} Then `waypost message restore --queue {0}` takes back what has failed, with its NDRs, "
                        "and `waypost queue retry {0}` tries what waits.",
                        shell_word(queue),
                        advice_on(call, queue, reply, "Put right what it complains of, which is likely the account."))};
}

Explanation explain_queued(const ApiCall& call, QueueOverview& overview, const Row& message) {
    const auto id = text_of(message, "id"), error = sentence(text_of(message, "last_error"));
    const auto& queue = overview.queue(text_of(message, "queue"));
    const auto waits = fmt::format("{}{}", next_attempt(call, time_of(message, "next_retry")),
                                   queue.failures > 0 ? " " + explain_queue(call, queue).text : "");
    const auto running_for = [&] { return rough_duration(call.now() - time_of(message, "active_since")); };
    switch (*named<Cause>(text_of(message, "cause"))) {
    case Cause::backlog:
        if (text_of(message, "stage") == "lookup")
            return {
                fmt::format("Its recipients or attachments have been looked up for {}.", running_for()),
                "`waypost status` shows whether the directory answers, and `waypost queue show Submission` all jobs."};
        return explain_backlog(call, overview, queue);
    case Cause::in_delivery:
        if (queue.cause == Cause::stalled) {
            const auto [text, advice] = explain_queue(call, queue);
            return {fmt::format("Its delivery began {} ago. {}", running_for(), text), advice};
        }
        return {fmt::format("Queue {} has been delivering it for {}.{}", queue.id, running_for(),
                            error == "." ? "" : " The last attempt failed: " + error),
                fmt::format("If that takes long, `waypost trace --filter \"queue -eq '{}'\"` shows the conversation.",
                            queue.id)};
    case Cause::agent_running:
        return {fmt::format("Agent {} has been working on it for {}.", text_of(message, "agent"), running_for()),
                "It is deferred when the agent's `timeout` passes. `waypost queue show Submission` shows all jobs; if "
                "they hang, repair the agent, or "
                "take it out and run `waypost config reload`."};
    case Cause::agent_deferred:
        return {fmt::format("It waits in Submission, because {} {}", error, waits),
                fmt::format("Repair the agent; then `waypost message retry {}` ends its wait, and `waypost queue retry "
                            "Submission` that of all.",
                            id)};
    case Cause::directory_unavailable:
        return {fmt::format("It waits in Submission, because {} {}", error, waits),
                fmt::format("Repair the directory. Meanwhile the message does not expire, and it moves as soon as a "
                            "directory that was down answers; `waypost message retry {}` tries at once.",
                            id)};
    case Cause::message_suspended: {
        for (const auto& [key, activity] : overview.snapshot().activities)
            if (key.id == id && activity.queue == queue.id && !activity.removal.empty())
                return {fmt::format("It is {}. That happens when its attempt ends, unless the next hop takes it.",
                                    activity.removal),
                        fmt::format("`waypost message restore {}` cancels the removal.", id)};
        const auto* held = message.at("suspension").if_object();
        const auto suspension = held != nullptr
                                    ? Suspension{text_of(*held, "by"), time_of(*held, "at"), text_of(*held, "reason")}
                                    : Suspension{};
        const auto text = sentence("The message " + held_by(call, suspension));
        if (suspension.by == flood_brake)
            return {text, fmt::format(
                              "Look at the flood with `waypost queue digest --by subject --filter {0}`. Then `waypost "
                              "message resume --filter {0}` lets it go, or `waypost message remove` ends it.",
                              "\"suspension -like 'the flood brake*'\"")};
        const Solution like{.status = QueueStatus::suspended, .suspension = suspension};
        if (const auto left = time_of(message, "expires") - call.now(); like.is_quarantined() && left > 0s)
            return {fmt::format("{} It is removed in {}.", text, rough_duration(left)),
                    fmt::format("`waypost message resume {0}` lets it go, and `waypost message suspend {0}` keeps it.",
                                id)};
        return {text, fmt::format("`waypost message resume {}` lets it go.", id)};
    }
    case Cause::poison:
        return {"It is in Poison, because " + error,
                fmt::format("Look at it with `waypost message export {0} --path DIR`. Then `waypost message resume "
                            "{0}` tries it again, and "
                            "`waypost message remove {0} --ndr` returns it.",
                            id)};
    case Cause::no_route:
        if (error.starts_with("this server has not yet heard") || error.ends_with("when a route is up"))
            return {"It waits in Unreachable, because " + error,
                    "It moves by itself. `waypost status` and `waypost topology` show what is awaited, and how to end "
                    "the wait."};
        return {"It waits in Unreachable, because " + error,
                fmt::format("Change the configuration and run `waypost config reload`; the message then moves by "
                            "itself. `waypost route {}` shows how "
                            "each connector was judged.",
                            first_recipient(message))};
    case Cause::remote_deferred:
        if (text_of(message, "status") == "ready" && !queue.site_throttle_reason.empty())
            return explain_backlog(call, overview, queue);
        break;
    default: break;
    }
    if (queue.suspension || (text_of(message, "status") != "retry" && queue.cause != Cause::backlog))
        return explain_queue(call, queue);
    const auto refusal = overview.account_refusal(queue.id);
    const auto hop = call.settings().categorizer.table.hop_of(queue.id);
    const auto* otherwise = hop && hop->transport->type == DeliveryType::maildir
                                ? "This seldom passes by itself. Repair what it names."
                                : "This often passes by itself.";
    return {fmt::format("It was deferred for {}: {} {}", first_recipient(message), error, waits),
            !refusal.empty() ? explain_account_refusal(call, queue.id, refusal).advice
                             : fmt::format("{} `waypost message retry {}` tries at once.",
                                           advice_on(call, queue.id, error, otherwise), id)};
}

}  // namespace waypost::admin
