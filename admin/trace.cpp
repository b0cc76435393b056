// Streams live SMTP conversations. A filter on sender or recipient can match only after MAIL or RCPT, so each
// conversation's lines are buffered, and sent once it matches.
#include "admin/handlers.hpp"

namespace waypost::admin {
namespace {

using Line = smtp::ProtocolTrace::Line;

constexpr std::size_t max_buffered_lines = 200, max_conversations = 20'000;

std::span<const FilterField> trace_fields() {
    using enum FilterField::Type;
    static const std::vector<FilterField> fields{{"direction", text, "", {"in", "out"}},
                                                 {"listener"},
                                                 {"client_ip", text, "SourceIP"},
                                                 {"connector"},
                                                 {"queue"},
                                                 {"host"},
                                                 {"from", text, "FromAddress Sender"},
                                                 {"recipient", list, "Recipients"}};
    return fields;
}

Row conversation_row(const smtp::Conversation& conversation) {
    return {{"conversation", conversation.number},
            {"direction", conversation.listener.empty() ? "out" : "in"},
            {"listener", text_or_null(conversation.listener)},
            {"client_ip", text_or_null(conversation.client_ip)},
            {"connector", text_or_null(conversation.connector)},
            {"queue", text_or_null(conversation.queue)},
            {"host", text_or_null(conversation.host)}};
}

std::string_view address_in(std::string_view command) {
    const auto argument = trim(split_once(command, ':').second);
    return argument.starts_with('<') ? split_once(argument.substr(1), '>').first : split_once(argument, ' ').first;
}

class TraceFollower {
public:
    explicit TraceFollower(ApiCall& call)
        : call_(call), search_(call.search(trace_fields())), left_(search_.limit), scratch_(trace_fields()) {}

    bool wants_more() const { return left_ > 0; }

    void add_line(const Line& line) {
        if (tracked_.size() > max_conversations) tracked_.clear();
        const auto [at, is_new] = tracked_.try_emplace(line.conversation->number);
        Tracked& tracked = at->second;
        if (is_new) tracked.row = conversation_row(*line.conversation);
        const bool by_client =
            line.direction == (line.conversation->listener.empty() ? smtp::Direction::sent : smtp::Direction::received);
        const bool mail = by_client && istarts_with(line.text, "MAIL "),
                   rcpt = by_client && istarts_with(line.text, "RCPT ");
        if (mail && tracked.row.contains("from"))
            tracked.held.clear();  // these lines belong to the previous transaction
        if (mail) tracked.row["from"] = address_in(line.text);
        if (mail || is_new) tracked.row["recipient"].emplace_array();
        if (rcpt) tracked.row["recipient"] = json::array({json::value(address_in(line.text))});
        if (is_new || mail || (rcpt && !tracked.matches)) tracked.matches = matches(tracked.row);

        if (tracked.held.size() < max_buffered_lines) tracked.held.push_back(line);
        if (tracked.matches)
            for (const auto& held : std::exchange(tracked.held, {})) show(held);
        if (line.direction == smtp::Direction::note && (line.text == "closed" || line.text.starts_with("failed ")))
            tracked_.erase(at);
    }

private:
    struct Tracked {
        Row row;
        bool matches = false;
        std::vector<Line> held;
    };

    bool matches(const Row& row) {
        bool found = false;
        scratch_.clear();
        scratch_.add(row);
        scratch_.select({search_.filter}, [&](const Row&) { return found = true; });
        return found;
    }

    void show(const Line& line) {
        if (left_ == 0) return;
        auto row = conversation_row(*line.conversation);
        row["time"] = rfc3339(line.time);
        row["mark"] = std::string(1, static_cast<char>(line.direction));
        row["text"] = line.text;
        left_ = call_.emit(std::move(row)) ? left_ - 1 : 0;
    }

    ApiCall& call_;
    storage::SearchRequest search_;
    std::size_t left_;
    storage::TempTable scratch_;
    std::map<std::uint64_t, Tracked> tracked_;
};

}  // namespace

void trace(ApiCall& call) {
    call.audit_start();
    TraceFollower follower(call);
    smtp::ProtocolTrace::Trace subscription(call.server().protocol_trace());
    const auto notice = [&](const std::string& text) {
        call.emit({{"time", rfc3339(wall_clock())}, {"mark", "*"}, {"text", text}});
    };
    notice("tracing");
    for (call.flush(); follower.wants_more() && !call.abandoned(); call.flush()) {
        const auto [lines, missed] = subscription.take(200ms);
        for (const auto& line : lines) follower.add_line(line);
        if (missed > 0) notice(pluralize(missed, "line") + " missed, because they came too fast");
    }
}

}  // namespace waypost::admin
