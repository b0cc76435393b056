// The commands that list, show and change queues.
#include <cmath>
#include <thread>

#include "cli/actions.hpp"
#include "cli/all_servers.hpp"
#include "cli/piped_ids.hpp"

namespace waypost::cli {
namespace {

const ApiRequest all_queues{"GET", "queues"};

std::string queue_error(const json::object& queue) {
    const auto held = suspension(queue);
    return held.empty() ? cause_first(queue, "last_error") : "suspended " + held;
}

// Averages the rates over the last few samples, to keep the estimated time to drain steady.
class RateEstimator {
public:
    void add_to(json::array& queues) {
        constexpr std::size_t max_samples = 5;
        Sample sample{Steady::now()};
        for (auto& each : queues) {
            auto& queue = each.as_object();
            const auto now = sample.counts[text(queue, "id")] = {number(queue, "entered"), number(queue, "left")};
            for (const auto* key : {"in_per_second", "out_per_second", "seconds_to_drain"}) queue[key] = nullptr;
            if (samples_.empty()) continue;
            auto then = samples_.front().counts.try_emplace(text(queue, "id"), now).first->second;
            if (then.first > now.first || then.second > now.second) then = {};  // the server has restarted
            const double seconds = std::chrono::duration<double>(sample.time - samples_.front().time).count();
            const double in = static_cast<double>(now.first - then.first) / seconds,
                         out = static_cast<double>(now.second - then.second) / seconds;
            queue["in_per_second"] = in;
            queue["out_per_second"] = out;
            const auto held = static_cast<double>(number(queue, "message_count"));
            if (held == 0 || out > in) queue["seconds_to_drain"] = held == 0 ? 0 : std::llround(held / (out - in));
        }
        samples_.push_back(std::move(sample));
        if (samples_.size() > max_samples) samples_.erase(samples_.begin());
    }

private:
    struct Sample {
        Steady::time_point time;
        std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> counts;
    };
    std::vector<Sample> samples_;
};

TextTable watch_table(const json::array& queues) {
    TextTable table({{"QUEUE"},
                     {"STATUS", Fit::status},
                     {"MESSAGES", Fit::number},
                     {"IN/S", Fit::number},
                     {"OUT/S", Fit::number},
                     {"TIME TO DRAIN"},
                     {"LAST ERROR", Fit::optional}});
    for (const auto& each : queues) {
        const auto& queue = each.as_object();
        const auto rate = [&](const char* key) {
            return queue.at(key).is_null() ? "" : fmt::format("{:.1f}", queue.at(key).as_double());
        };
        const bool idle = number(queue, "message_count") == 0 || queue.at("in_per_second").is_null();
        const auto drain = queue.at("seconds_to_drain").is_null()
                               ? "not draining"
                               : short_duration(std::chrono::seconds(number(queue, "seconds_to_drain")));
        table.add({text(queue, "id"), text(queue, "status"), text(queue, "message_count"), rate("in_per_second"),
                   rate("out_per_second"), idle ? "" : drain, queue_error(queue)});
    }
    return table;
}

int watch_queues(Invocation& call, Duration interval, std::uint64_t samples) {
    call.take("ids");
    for (RateEstimator rates;; std::this_thread::sleep_for(interval)) {
        auto queues = fetch_all(call, all_queues);
        rates.add_to(queues);
        if (call.as_json) {
            print_json(queues);
        } else {
            fmt::print("{}{}Z\n", terminal_width() ? "\x1b[H\x1b[2J" : "\n", rfc3339(wall_clock()).substr(0, 19));
            watch_table(queues).print("No queue matches.");
        }
        std::fflush(stdout);
        if (--samples == 0) return 0;
    }
}

}  // namespace

int list_queues(Invocation& call) {
    const auto interval = parse_duration(call.take("interval").value_or("2s"));
    const auto samples = parse_number<std::uint64_t>(call.take("count").value_or("0"));
    if (!interval || *interval < 100ms) throw UsageError("--interval must be a duration of at least 100ms, such as 5s");
    if (!samples) throw UsageError("--count must be a whole number");
    const bool everywhere = call.arguments.contains("all_servers");
    if (everywhere && call.arguments.contains("watch")) throw UsageError("--all-servers cannot go with --watch");
    if (call.take("watch")) return watch_queues(call, *interval, *samples);

    TextTable table({{"QUEUE"},
                     {"STATUS", Fit::status},
                     {"MESSAGES", Fit::number},
                     {"SIZE", Fit::number},
                     {"OLDEST", Fit::optional},
                     {"NEXT RETRY", Fit::optional},
                     {"NEXT HOP", Fit::optional},
                     {"LAST ERROR", Fit::cut}});
    const auto add = [&](const json::object& queue) {
        table.add({(everywhere ? text(queue, "server") + '\\' : "") + text(queue, "id"), text(queue, "status"),
                   text(queue, "message_count"), size(queue, "size"), relative(queue, "oldest"),
                   relative(queue, "next_retry"), text(queue, "next_hop"), queue_error(queue)});
    };
    const auto [as_text, code] = print_list_of_servers(call, all_queues, add);
    if (as_text) table.print("No queue matches.");
    return code;
}

int show_queue(Invocation& call) {
    const auto queue = fetch(call, {"GET", "queues/" + *call.take("id")});
    if (call.as_json) return answer_in_json(queue);
    const auto type = text(queue, "delivery_type");
    print_details({{"Queue", text(queue, "id")},
                   {"Kind", text(queue, "kind") + (type.empty() ? "" : ", " + type)},
                   {"Next hop", text(queue, "next_hop")},
                   {"Status", text(queue, "status")},
                   {"Suspended", suspension(queue)},
                   {"Messages", fmt::format("{} ({})", number(queue, "message_count"), size(queue, "size"))},
                   {"Oldest", timestamp(queue, "oldest")},
                   {"Failed attempts", number(queue, "retry_count") > 0 ? text(queue, "retry_count") : ""},
                   {"Last error", text(queue, "last_error")},
                   {"Last retry", timestamp(queue, "last_retry")},
                   {"Next retry", timestamp(queue, "next_retry")}});
    TextTable jobs({{"JOB"}, {"STAGE"}, {"AGENT"}, {"STARTED"}});
    for (const auto& job : rows(queue, "jobs"))
        jobs.add({text(job, "id"), text(job, "stage"), text(job, "agent"), relative(job, "since")});
    if (!queue.at("jobs").as_array().empty()) fmt::print("\n");
    jobs.print("");
    return 0;
}

void print_digest(const json::array& groups, std::string_view field) {
    std::string heading(field);
    std::ranges::transform(heading, heading.begin(), [](unsigned char c) { return std::toupper(c); });
    TextTable table({{printable(heading), field == "cause" ? Fit::status : Fit::cut},
                     {"MESSAGES", Fit::number},
                     {"SIZE", Fit::number},
                     {"OLDEST", Fit::optional},
                     {"QUEUES", Fit::optional},
                     {"LAST ERROR", Fit::cut}});
    for (const auto& each : groups) {
        const auto& group = each.as_object();
        const auto& queues = group.at("queues").as_array();
        table.add(
            {text(group, "value"), text(group, "message_count"), size(group, "size"), relative(group, "oldest"),
             std::string(queues.at(0).as_string()) + (queues.size() > 1 ? fmt::format(" +{}", queues.size() - 1) : ""),
             cause_first(group, "last_error")});
    }
    table.print("No mail is queued.");
}

int digest(Invocation& call) {
    json::array groups;
    if (print_list(call, {"GET", "digest"}, [&](const json::object& group) { groups.push_back(group); }))
        print_digest(groups, call.take("by").value_or("cause"));
    return 0;
}

int command_queues(Invocation& call) {
    const std::string verb(call.take("resubmit") ? "resubmit" : split_once(call.command.name, ' ').second);
    if (const auto given = take_ids(call)) call.arguments["ids"] = json_list(given->all());
    const auto result = fetch(call, {"POST", "queues/" + verb});
    if (call.as_json) return answer_in_json(result);
    const auto& queues = result.at("queues").as_array();
    fmt::print("{} {}, with {}.\n",
               call.arguments.contains("dry_run") ? "Would " + verb : std::string(past_tense(verb)),
               queues.size() == 1 ? "queue " + printable(queues[0].as_string()) : pluralize(queues.size(), "queue"),
               pluralize(number(result, "message_count"), "message"));
    if (const auto* empty = result.if_contains("empty"))
        for (const auto& id : empty->as_array()) fmt::print("Queue {} is empty.\n", printable(id.as_string()));
    return 0;
}

}  // namespace waypost::cli
