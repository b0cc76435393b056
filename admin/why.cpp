// `waypost why`: finds out what became of a message. The queue is searched first, because a crash can lose the last
// second of tracking. Tracking then supplies the recipients that are no longer queued, and refusals.

#include "admin/audit_log.hpp"
#include "admin/explanations.hpp"
#include "admin/handlers.hpp"
#include "admin/queued_mail_search.hpp"
#include "admin/refusal_advice.hpp"
#include "admin/remote.hpp"
#include "admin/reply_advice.hpp"
#include "admin/search_text.hpp"
#include "lib/base/partition.hpp"
#include "lib/model/ids.hpp"
#include "storage/queue/copy_records.hpp"
#include "storage/repair/salvage.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t default_limit = 20, max_events = 2000, max_steps = 30;

std::vector<std::string> addresses_in(const Row& row) {
    std::vector<std::string> addresses;
    for (const auto& each : row.at("recipients").as_array())
        addresses.push_back(each.is_object() ? text_of(each.get_object(), "address") : std::string(each.as_string()));
    return addresses;
}

bool is_step(const Row& event) {
    using enum EventKind;
    constexpr std::array kinds{resolve, expand, redirect, rule, rewrite, filter};
    return std::ranges::count(kinds, named<EventKind>(text_of(event, "event"))) > 0;
}

// Takes a message's steps, newest first. Returns those that produced or affected a finding's recipients, oldest first.
json::array steps_for(const Row& finding, const std::vector<Row>& steps) {
    std::set<std::string> concerned;
    for (const auto& address : addresses_in(finding)) concerned.insert(fold_case(address));
    std::vector<std::string> details;
    for (const auto& step : steps) {
        const auto addresses = addresses_in(step);
        const auto kind = *named<EventKind>(text_of(step, "event"));
        const auto is_concerned = [&](const std::string& address) { return concerned.contains(fold_case(address)); };
        if (addresses.empty() || (kind != EventKind::filter && std::ranges::none_of(addresses, is_concerned))) continue;
        concerned.insert(fold_case(addresses.front()));  // the first address is the one that produced the others
        if (auto detail = printable(text_of(step, "detail"));
            details.size() < max_steps && std::ranges::count(details, detail) == 0)
            details.push_back(std::move(detail));
    }
    std::ranges::reverse(details);
    return json_list(details);
}

// Adds --server to the commands in another server's advice, so that they can be run on this one.
std::string for_server(std::string advice, const std::string& server) {
    for (const auto* command :
         {"queue", "message", "probe", "dns", "route", "status", "trace", "unblock", "folder", "config reload"}) {
        const auto start = fmt::format("`waypost {}", command);
        for (auto at = advice.find(start); at != std::string::npos; at = advice.find(start, at + 1))
            advice.insert(std::min(advice.find('`', at + 1), advice.size()), " --server " + server);
    }
    return advice;
}

class WhyReport {
public:
    WhyReport(const ApiCall& call, const SearchText& wanted) : call_(call), wanted_(wanted), overview_(call) {}

    std::vector<Row> search(std::size_t limit) {
        QueuedMailSearch queued(call_, overview_, wanted_, limit);
        std::set<std::string> tracked, past, refusals;
        std::vector<Row> history;  // the last event of each message, and of each kind of refusal
        const auto& events = storage::event_view();
        const auto tracking = read_tracking(call_);
        tracking.search({wanted_.filter(events), events.descending("time"), max_events}, [&](Row event) {
            const auto id = text_of(event, "id");
            if (!id.empty()) tracked.insert(id);
            auto& seen = id.empty() ? refusals : past;
            const auto name = id.empty() ? text_of(event, "client_ip") + text_of(event, "detail") : id;
            if (seen.size() < limit && !queued.ids().contains(id) && seen.insert(name).second)
                history.push_back(std::move(event));
            return true;
        });
        queued.look_among({tracked.begin(), tracked.end()});
        if (queued.ids().empty() && history.empty()) queued.complete();  // "nothing" must be certain

        // Queued messages come first, and then the rest, newest first.
        for (const auto& id : queued.ids()) explain_message(id);
        for (const auto& event : history) {
            if (text_of(event, "event") == "REJECT") {
                add(event, Cause::refused, addresses_in(event), explain_refusal(call_, overview_, event));
            } else if (message_count_ < limit && !queued.ids().contains(text_of(event, "id"))) {
                explain_message(text_of(event, "id"));
            }
        }
        if (wanted_.id.empty()) set_reports_apart();
        if (wanted_.id.empty() && message_count_ >= limit && !findings_.empty())
            findings_.back()["steps"].as_array().emplace_back(
                fmt::format("the list ends at {}, with queued mail first; a higher --limit shows any others",
                            pluralize(limit, "message")));
        if (const auto omission = queued.omission(); !omission.empty() && !findings_.empty())
            findings_.back()["steps"].as_array().emplace_back(omission);
        explain_held_copies(queued.scope(), limit);
        return std::move(findings_);
    }

private:
    void explain_held_copies(storage::MessageScope scope, std::size_t limit) {
        scope.finished_too = false;
        for (const auto& [owner, queue] : overview_.copy_queues()) {
            scope.queue = queue->id;
            overview_.reader().list(scope, {}, limit, [&](const Row& copy) {
                const auto id = text_of(copy, "id");
                if (std::ranges::any_of(findings_, [&](const Row& each) {
                        return text_of(each, "id") == id && !each.at("cause").is_null();
                    }))
                    return true;
                add(copy, Cause::shadow_copy, addresses_in(copy),
                    {fmt::format("It is queued on {}. This server holds its shadow copy.", owner),
                     fmt::format("`waypost why {0} --server {1}` tells why it waits. If that server is gone, `waypost "
                                 "takeover {1} --server {2}` delivers it from the copy.",
                                 id, owner, topology_.server)});
                findings_.back()["server"] = topology_.server;
                return true;
            });
        }
    }

    // Empty if shadow copies are disabled or the server is stopped.
    std::string shadow_copy_state(const std::string& id) const {
        const auto& settings = call_.config().organization;
        if (!settings.shadow.enabled || call_.control() == nullptr) return {};
        const auto reliable = call_.control()->cluster_state().reliable_holders(settings, call_.now());
        std::string text = "it has no shadow copy yet";
        for (const auto& copy : storage::CopyRecords(call_.config().folder).of(id)) {
            if (copy.first == 0) continue;
            if (reliable.contains(copy.holder)) return copy.holder + " holds its shadow copy";
            text = fmt::format("its shadow copy is on {}, which drains or is silent", copy.holder);
        }
        return text;
    }

    void explain_message(const std::string& id) {
        ++message_count_;
        const auto first = std::ssize(findings_);
        std::set<std::string> explained;
        std::vector<Row> kept;
        overview_.reader().list({.finished_too = true, .ids = {id}}, {}, SIZE_MAX, [&](Row row) {
            if (!named<QueueStatus>(text_of(row, "status"))) {
                kept.push_back(std::move(row));
                return true;
            }
            for (const auto& address : addresses_in(row)) explained.insert(address);
            add(row, named<Cause>(text_of(row, "cause")), addresses_in(row), explain_queued(call_, overview_, row));
            return true;
        });
        const bool is_queued = first < std::ssize(findings_);
        const auto unexplained = [&](const Row& row) {
            auto addresses = addresses_in(row);
            std::erase_if(addresses, [&](const auto& address) { return !explained.insert(address).second; });
            return addresses;
        };
        const auto& events = storage::event_view();
        std::optional<Row> last_event;
        std::vector<Row> steps;
        const auto tracking = read_tracking(call_);  // after the queue, so that it has a departure that came between
        tracking.search({events.where("id", id), events.descending("time")}, [&](const Row& event) {
            if (!last_event) last_event = event;
            if (const auto detail = text_of(event, "detail"); text_of(event, "event") == name_of(EventKind::receive) &&
                                                              detail.find(" report about ") != std::string::npos)
                reports_[id] = detail;
            if (is_step(event)) steps.push_back(event);
            // If a group was expanded after a restore, its earlier failure no longer applies.
            if (text_of(event, "event") == name_of(EventKind::resubmit))
                for (const auto& step : steps)
                    if (text_of(step, "event") == name_of(EventKind::expand) && !addresses_in(step).empty())
                        explained.insert(addresses_in(step).front());

            const auto cause = final_cause(event);
            if (auto addresses = cause ? unexplained(event) : std::vector<std::string>{}; !addresses.empty())
                add(event, cause, addresses, explain_outcome(event, *cause, addresses, kept));
            return true;
        });
        for (const auto& row : kept) {
            const auto cause = *named<Cause>(text_of(row, "cause"));
            if (auto addresses = unexplained(row); !addresses.empty())
                add(row, cause, addresses, explain_outcome(row, cause, addresses, kept));
        }
        if (first == std::ssize(findings_) && last_event) explain_absence(id, *last_event);
        narrow_to_recipient(first);
        for (auto& finding : std::span(findings_).subspan(static_cast<std::size_t>(first)))
            finding["steps"] = steps_for(finding, steps);
        if (const auto copy = is_queued ? shadow_copy_state(id) : ""; !copy.empty())
            findings_.at(static_cast<std::size_t>(first))["steps"].as_array().emplace_back(copy);
        if (!topology_.is_alone()) follow_to_other_servers(first);
    }

    void follow_to_other_servers(std::ptrdiff_t first) {
        std::vector<Row> own(findings_.begin() + first, findings_.end());
        findings_.resize(static_cast<std::size_t>(first));
        for (auto& finding : own) {
            const auto onward = next_server_in(call_, text_of(finding, "explanation"));
            auto there = onward ? rows_from(call_, *onward, "why", "text") : Error{};
            if (onward && !there) {
                finding["cause"] = nullptr;
                finding["explanation"] = fmt::format("It was passed to {} as {}.", onward->server, onward->id);
                finding["advice"] =
                    printable(fmt::format("Only {} can tell the rest: {}", onward->server, there.error().text));
            }
            if (!there) {
                finding["server"] = topology_.server;
                findings_.push_back(std::move(finding));
                continue;
            }
            auto steps = finding.at("steps").as_array();
            steps.emplace_back(
                text_of(finding, "explanation").find("taken over as") != std::string::npos
                    ? fmt::format("{} took it over from {}", onward->server, topology_.server)
                    : fmt::format("{} passed it to {} as {}", topology_.server, onward->server, onward->id));
            for (auto& later : *there) {
                if (text_of(later, "server") == onward->server)
                    later["advice"] = for_server(text_of(later, "advice"), onward->server);
                auto& all = later["steps"].as_array();
                all.insert(all.begin(), steps.begin(), steps.end());
                findings_.push_back(std::move(later));
            }
        }
        narrow_to_recipient(first);
    }

    void explain_absence(const std::string& id, const Row& last_event) {
        bool lost = false;
        const AuditLog audit(call_.config().folder.audit());
        audit.search(call_.now() - call_.config().audit_keep, {}, [&](const Row& entry) {
            const auto detail = text_of(entry, "detail");
            lost = detail.starts_with(storage::lost_ids_prefix) && detail.find(id) != std::string::npos;
            return !lost;
        });
        if (lost)
            return add(last_event, Cause::failed, addresses_in(last_event),
                       {"It was lost when the database was damaged, as `waypost storage salvage` found.",
                        "No NDR was sent, so ask the sender to send it again."});
        add(last_event, std::nullopt, addresses_in(last_event),
            {"It is no longer in the queue, and tracking has no record of how it left.",
             "The server's log has a line for each result. If it has none, look for a restore or salvage in "
             "`waypost audit`."});
    }

    static std::optional<Cause> final_cause(const Row& event) {
        if (holds_finished_mail(text_of(event, "queue"))) return std::nullopt;  // only the retained copy was erased
        const auto kind = named<EventKind>(text_of(event, "event"));
        if (kind == EventKind::send || kind == EventKind::deliver) return Cause::delivered;
        if (kind == EventKind::fail) return Cause::failed;
        return kind == EventKind::remove ? std::optional(Cause::removed) : std::nullopt;
    }

    // `source` is an event, or else a kept message.
    Explanation explain_outcome(const Row& source, Cause cause, const std::vector<std::string>& recipients,
                                const std::vector<Row>& kept) const {
        const bool is_event = source.contains("event");
        const auto when = is_event ? " " + ago(call_, time_of(source, "time")) : "";
        const auto detail = text_of(source, is_event ? "detail" : "last_error");
        if (cause == Cause::delivered && detail.starts_with("handed over"))
            return {fmt::format("It was {}{}.", detail, when),
                    "That is not yet a delivery. The message trace of Exchange Online has the rest, and its NDRs go to "
                    "that mailbox's Inbox."};
        if (cause == Cause::delivered)
            return {
                fmt::format("It was delivered{}: {}", when, detail),
                detail.starts_with("posted in public folder")
                    ? "If it is not seen at another site, `waypost folder status` shows what that replica lacks."
                    : "If it has not been seen, look in the recipient's spam folder, or give this reply to the next "
                      "hop's administrator."};
        if (detail.starts_with("withdrawn, "))
            return {fmt::format("This report was not sent{}: {}", when, detail), "Nothing needs to be done."};
        const auto remedy = cause != Cause::failed         ? ""
                            : detail.starts_with("5.1.1 ") ? advice_on_unknown(call_, recipients.front())
                                                           : advice_on(call_, text_of(source, "queue"), detail, "");
        return {fmt::format("It {}{}: {}", cause == Cause::failed ? "failed" : "was removed", when, detail),
                remedy + (remedy.empty() ? "" : " ") + way_back(text_of(source, "id"), recipients, kept)};
    }

    std::string way_back(const std::string& id, std::vector<std::string> recipients,
                         const std::vector<Row>& kept) const {
        constexpr std::size_t max_named = 20;
        if (std::ranges::any_of(recipients, std::bind_front(&WhyReport::is_wanted, this)))
            std::erase_if(recipients, [this](const auto& address) { return !is_wanted(address); });
        Time expires = never;
        bool has_others = false;
        for (const auto& row : kept) {
            for (const auto& address :
                 text_of(row, "status") != "delivered" ? addresses_in(row) : std::vector<std::string>()) {
                const bool is_own = std::ranges::count(recipients, address) > 0;
                has_others |= !is_own;
                if (is_own) expires = std::min(expires, time_of(row, "expires"));
            }
        }
        if (expires == never) return "It is no longer kept, so the sender must send it again.";
        std::string only;
        if (has_others && recipients.size() <= max_named)
            for (const auto& address : recipients) only += " --recipient " + shell_word(address);
        return fmt::format("For another {}, `waypost message restore {}{}` queues it again{}.",
                           rough_duration(expires - call_.now()), id, only,
                           has_others && only.empty() ? ", for all recipients that did not get it" : "");
    }

    bool is_wanted(const std::string& address) const {
        return std::ranges::count(wanted_.addresses, fold_case(address)) > 0;
    }

    // Drops the findings about a message's other recipients, unless only its sender was asked for.
    void narrow_to_recipient(std::ptrdiff_t first) {
        const auto begin = findings_.begin() + first;
        if (begin == findings_.end()) return;
        const auto sender = fold_case(text_of(*begin, "from"));
        const auto lacks = [&](const Row& finding) {
            return std::ranges::none_of(addresses_in(finding),
                                        [&](auto& each) { return is_wanted(each) && fold_case(each) != sender; });
        };
        if (!std::all_of(begin, findings_.end(), lacks))
            findings_.erase(std::remove_if(begin, findings_.end(), lacks), findings_.end());
    }

    // An NDR that has reached the sender must not read as the delivery of the mail that it is about.
    void set_reports_apart() {
        for (auto finding = findings_.begin(); finding != findings_.end();) {
            if (!text_of(*finding, "from").empty() || text_of(*finding, "cause") != name_of(Cause::delivered)) {
                ++finding;
                continue;
            }
            const auto id = text_of(*finding, "id");
            const auto& origin = reports_[id];  // "failed report about ID"
            auto original = std::ranges::find_if(findings_, [&](const Row& each) {
                return text_of(each, "cause") != name_of(Cause::delivered) &&
                       origin.ends_with(" " + text_of(each, "id"));
            });
            if (original != findings_.end()) {
                (*original)["steps"].as_array().emplace_back(fmt::format("{} was told by the {} report {}",
                                                                         printable(addresses_in(*finding).front()),
                                                                         split_once(origin, ' ').first, id));
                finding = findings_.erase(finding);
                continue;
            }
            (*finding)["cause"] = name_of(Cause::report);
            (*finding)["explanation"] = fmt::format(
                "This is {}. {}", origin.empty() ? "a bounce or another report about earlier mail" : "the " + origin,
                text_of(*finding, "explanation"));
            ++finding;
        }
    }

    void add(const Row& source, std::optional<Cause> cause, const std::vector<std::string>& recipients,
             const Explanation& explanation) {
        findings_.push_back({{"id", source.at("id")},
                             {"queue", source.at("queue")},
                             {"cause", text_or_null(cause ? name_of(*cause) : "")},
                             {"explanation", printable(explanation.text)},
                             {"advice", printable(explanation.advice)},
                             {"from", source.at("from")},
                             {"recipients", json_list(recipients)},
                             {"subject", source.at("subject")},
                             {"steps", json::array()}});
    }

    const ApiCall& call_;
    const SearchText& wanted_;
    const routing::LocalTopology& topology_ = call_.config().organization.topology;
    QueueOverview overview_;
    std::vector<Row> findings_;
    std::map<std::string, std::string> reports_;  // how each DSN of this server arose
    std::size_t message_count_ = 0;
};

// A finding that several servers report, because one has followed the message to another, counts once.
std::map<std::string, std::string> add_other_servers(const ApiCall& call, std::vector<Row>& findings) {
    const auto key_of = [](const Row& finding) {
        auto addresses = addresses_in(finding);
        std::ranges::sort(addresses);
        return fmt::format("{} {} {} {} {}", text_of(finding, "server"), text_of(finding, "id"),
                           text_of(finding, "cause"), text_of(finding, "queue"), fmt::join(addresses, " "));
    };
    std::set<std::string> seen;
    for (const auto& finding : findings) seen.insert(key_of(finding));
    std::map<std::string, std::string> silent;
    for (auto& [server, rows] : search_other_servers(call, "why")) {
        if (!rows) silent[server] = rows.error().text;
        for (auto& finding : rows ? std::span(*rows) : std::span<Row>()) {
            finding.emplace("server", server);
            if (text_of(finding, "server") == server)
                finding["advice"] = for_server(text_of(finding, "advice"), server);
            if (seen.insert(key_of(finding)).second || text_of(finding, "id").empty())
                findings.push_back(std::move(finding));
        }
    }
    return silent;
}

// When the server last started after a crash, if that is within the time that tracking covers.
std::optional<Time> recent_crash(const ApiCall& call, Time tracked_since) {
    const auto time = time_of_file(call.config().folder.last_crash());
    return time > tracked_since ? time : std::nullopt;
}

std::string nothing_found(const ApiCall& call, const SearchText& wanted,
                          const std::map<std::string, std::string>& silent) {
    const auto& tracking = call.config().tracking;
    const auto since = read_tracking(call).complete_since();
    const auto period = rough_duration(call.now() - since);
    const auto crash = recent_crash(call, since);
    auto text = fmt::format("{} of '{}': no such mail is queued, and ", nothing_known, wanted.text);
    if (!tracking.enabled) {
        text += "tracking is off, so mail that has left or was refused cannot be found.";
    } else if (crash) {
        text += fmt::format(
            "tracking has none from the last {}. It can lack the second before a crash, and the server started after "
            "one {}. For mail of that moment, search the log.",
            period, ago(call, *crash));
    } else {
        text += fmt::format("none was received or refused in the last {}.", period);
    }
    if (tracking.enabled && since > call.now() - tracking.keep)
        text += " Tracking lacks some events from before that, so search the log for older mail.";
    for (const auto& [server, error] : silent)
        text += fmt::format(" {} could not be asked: {}.", server, printable(error));
    if (tracking.enabled && silent.empty())
        text += fmt::format(
            " If it was sent{}, it has not reached {}, or its client was refused before it said so much: ask for the "
            "sender or the client.",
            crash ? " at another moment of that time" : " in that time",
            call.config().organization.topology.is_alone() || call.find("server") ? "this server" : "the organisation");
    return text +
           " Give an id, a Message-ID, addresses, @DOMAIN, a client's name or IP address, or words of the subject.";
}

// A finding about the search itself.
Row remark(const std::string& server, const std::string& explanation, std::string_view advice) {
    Row row{{"id", nullptr},
            {"queue", nullptr},
            {"cause", nullptr},
            {"explanation", printable(explanation)},
            {"advice", advice},
            {"from", ""},
            {"recipients", json::array()},
            {"subject", nullptr},
            {"steps", json::array()}};
    if (!server.empty()) row["server"] = server;
    return row;
}

}  // namespace

SearchText search_text_of(const ApiCall& call) {
    const auto text = call.text("text");
    if (text.size() > SearchText::max_size)
        throw ApiError(400, fmt::format("the text to search for has more than {} characters", SearchText::max_size));
    SearchText wanted(text, call.config().submission.policies.clients.all());
    if (wanted.text.empty()) throw ApiError(400, "there is no text to search for");
    return wanted;
}

void put_first(const SearchText& wanted, Row& row) {
    auto& recipients = row["recipients"].as_array();
    move_to_front(recipients, [&](const json::value& each) {
        return std::ranges::count(wanted.addresses, fold_case(each.as_string())) > 0;
    });
}

void why(ApiCall& call) {
    const auto wanted = search_text_of(call);
    const auto& [topology, tracking] = std::tie(call.config().organization.topology, call.config().tracking);
    auto findings = WhyReport(call, wanted).search(call.find("limit") ? call.search({}).limit : default_limit);
    // A refusal at MAIL has no recipient.
    for (const auto& address :
         wanted.addresses.size() > 1 && findings.empty() ? wanted.addresses : std::vector<std::string>())
        for (auto& finding : WhyReport(call, SearchText(address, {})).search(default_limit))
            if (text_of(finding, "id").empty() && addresses_in(finding).empty()) findings.push_back(std::move(finding));
    if (!topology.is_alone())
        for (auto& finding : findings) finding.emplace("server", topology.server);
    const auto silent = wanted.id.empty() || findings.empty() ? add_other_servers(call, findings)
                                                              : std::map<std::string, std::string>();
    if (findings.empty()) throw ApiError(404, nothing_found(call, wanted, silent));
    if (!tracking.enabled && wanted.id.empty())
        findings.front()["steps"].as_array().emplace_back("tracking is off, so other mail that has left is not shown");
    for (auto& finding : findings) {
        put_first(wanted, finding);
        call.emit(finding);
    }
    for (const auto& [server, error] : silent)
        call.emit(remark(server, fmt::format("{} could not be asked, so there may be more: {}", server, error),
                         "`waypost topology` shows each server."));
}

}  // namespace waypost::admin
