#include "tests/unit/queues/simulation_model.hpp"

#include <fmt/ranges.h>

namespace waypost::test {

using queues::Verb;

std::vector<Model::Key> Model::keys_of(const std::string& id, const Strings& addresses) {
    std::vector<Key> keys;
    for (const auto& address : addresses)
        for (const auto& each : address == group ? members : Strings{address}) keys.emplace_back(id, each);
    return keys;
}

std::vector<Model::Key> Model::keys_of(const Solution& solution) {
    return keys_of(solution.message.id, addresses_of(solution.recipients));
}

std::vector<Model::Key> Model::keys_of(const std::string& id) const {
    std::vector<Key> keys;
    for (auto at = statuses_.lower_bound({id, ""}); at != statuses_.end() && at->first.first == id; ++at)
        keys.push_back(at->first);
    return keys;
}

Model::RecipientStatus& Model::change(const Key& key) {
    expect(statuses_.contains(key), "{} was never accepted", key);
    changed_.insert(key);
    return statuses_.at(key);
}

bool Model::is_commanded(const std::string& id, Verb verb) const {
    return has_command(id) && commands_.at(id).verb == verb && !commands_.at(id).dry_run;
}

bool Model::holds(const Wait& wait) const {
    return now_() < wait.until && wait.generation == generation_ && commands_.empty();
}

void Model::stored_new(const Solution& solution) {
    const Message& message = solution.message;
    ids_.push_back(message.id);
    senders_[message.id] = message.sender;
    for (const auto& recipient : solution.recipients) {
        for (const auto& key : keys_of(message.id, {recipient.address.text()})) {
            stored_[key] = statuses_[key] = {.notify = recipient.notify, .since = message.received};
            ++counts_["recipients accepted"];
        }
    }
}

void Model::acknowledged(const std::string& id) const {
    expect(senders_.contains(id), "{} got its 250 before it was stored", id);
}

void Model::started(Work work, const Solution& solution) {
    const auto& id = solution.message.id;
    QueueActivity& queue = queues_[solution.queue];
    const auto stalled = std::exchange(queue.stalled, {});
    if (work == Work::delivery) ++queue.deliveries;
    if (const auto known = queue_suspended_.find(solution.queue); known != queue_suspended_.end() && known->second)
        expect(work == Work::rehearsal || work == Work::lookup, "{} is tried in a suspended queue", id);
    expect(!blocked_.contains(id), "{} is tried though it has crashed the server alone", id);
    for (const auto& key : keys_of(solution)) {
        expect(statuses_.contains(key), "{} is tried but was never accepted", key);
        expect(statuses_.at(key).state == State::queued, "{} is tried though it has ended", key);
        expect(!statuses_.at(key).suspended, "{} is tried while it is suspended", key);
        expect(!removal_confirmed_.contains(key), "{} is tried after its removal", key);
        RecipientActivity& activity = activities_[key];
        expect(!std::exchange(activity.busy, true), "{} is in two attempts at once", key);
        // A postponed command or review may end a wait long after its cause, but not repeatedly.
        const bool early = holds(activity.wait) || (stalled.contains(key) && holds(queue.wait));
        activity.early_retries = early ? activity.early_retries + 1 : 0;
        expect(activity.early_retries <= 3, "{} is retried in a busy loop", key);
    }
}

void Model::ended(Work work, const Solution& solution, const std::vector<Ending>& endings) {
    const RetryPolicy policy = policy_of_(solution.queue);
    QueueActivity& queue = queues_[solution.queue];
    if (work == Work::delivery) --queue.deliveries;
    for (std::size_t i = 0; i < endings.size(); ++i) {
        for (const auto& key : keys_of(solution.message.id, {solution.recipients[i].address.text()})) {
            RecipientActivity& activity = activities_.at(key);
            activity.busy = false;
            if (work != Work::rehearsal) activity.tried = now_();
            const Wait shortest{now_() + std::min(policy.glitch_interval, policy.message_interval), generation_};
            switch (endings[i]) {
            case Ending::taken: end(key, State::delivered, false); break;
            case Ending::rejected: end(key, State::failed, true); break;
            case Ending::damaged: change(key).damaged = true; break;
            case Ending::deferred: activity.wait = shortest; break;
            case Ending::undecided: break;
            case Ending::taken_unheard: ++counts_["final replies lost"]; [[fallthrough]];
            case Ending::host_failed:
                queue.failed = now_();
                queue.wait = shortest;
                if (queue.deliveries == 0) queue.stalled.insert(key);
            }
        }
    }
}

void Model::end(const Key& key, State state, bool with_ndr) {
    RecipientStatus& status = change(key);
    expect(status.state == State::queued, "{} ends twice", key);
    const bool allowed = status.notify.failure && !senders_.at(key.first).is_null();
    status = {.state = state, .notify = status.notify, .since = status.since, .reports = status.reports};
    if (with_ndr && allowed) ++status.reports.ndrs_due;
    if (state == State::delivered) status.reports.success_allowed = status.notify.success;
    ++counts_[state == State::delivered ? "delivered" : state == State::failed ? "failed" : "removed"];
}

void Model::tracked(const Event& event) {
    if (event.kind == EventKind::receive && event.detail.find(" report about ") != std::string::npos)
        return report_made(event);
    if (event.kind == EventKind::expand || event.kind == EventKind::dsn) return;
    for (const auto& key : keys_of(event.id, event.recipients)) tracked(event, key);
}

void Model::tracked(const Event& event, const Key& key) {
    const auto& id = key.first;
    RecipientStatus& status = change(key);
    switch (event.kind) {
    case EventKind::fail:
        if (event.detail.starts_with("4.4.7")) return expire(key, event.queue);
        if (event.detail.starts_with("5.1.1") && key.second == nobody) return end(key, State::failed, true);
        return expect(status.state == State::failed, "{} fails though nobody rejected it", key);
    case EventKind::send:
    case EventKind::deliver: return expect(status.state == State::delivered, "{} is sent though no hop took it", key);
    case EventKind::defer: status.awaits_directory = event.detail.starts_with("directory"); return;
    case EventKind::remove: return event.detail.starts_with("withdrawn") ? withdraw(key) : remove(key);
    case EventKind::suspend:
        expect(is_commanded(id, Verb::suspend) || status.removal_asked ||
                   (is_commanded(id, Verb::restore) && event.detail.starts_with("suspended as before")),
               "{} is suspended unasked", key);
        status.suspended = true;
        return;
    case EventKind::resume:
        expect(is_commanded(id, Verb::resume) || (is_commanded(id, Verb::restore) && status.removal_asked),
               "{} is resumed unasked", key);
        status.suspended = false;
        activities_[key].resumed = now_();
        blocked_.erase(id);
        return;
    case EventKind::poison:
        expect(std::exchange(status.damaged, false) || confirmed_.contains(id), "{} is a bystander in Poison", key);
        status.suspended = true;
        poisoned_.insert(key);
        ++counts_["put in Poison"];
        return;
    case EventKind::resubmit:
        status.awaits_directory = false;
        if (event.detail.starts_with("restored") || event.detail.starts_with("replayed"))
            requeue(key, event.detail.starts_with("replayed"));
        return;
    default: return;
    }
}

// A DSN is one more message that must be accounted for.
void Model::report_made(const Event& event) {
    const Address sender = senders_.at(event.detail.substr(event.detail.rfind(' ') + 1));
    expect(!sender.is_null(), "there is a {}, which has no sender", event.detail);
    ids_.push_back(event.id);
    senders_[event.id] = {};
    reported_on_[event.id] = event.detail.substr(event.detail.rfind(' ') + 1);
    changed_.insert(statuses_.try_emplace({event.id, sender.text()}, RecipientStatus{.since = now_()}).first->first);
}

void Model::expire(const Key& key, const std::string& queue) {
    const RecipientStatus& status = statuses_.at(key);
    const RecipientActivity& activity = activities_[key];
    expect(now_() >= status.since + policy_of_(queue).expiry, "{} expires early", key);
    expect(!activity.busy, "{} expires during an attempt", key);
    expect(!status.suspended && !(queue_suspended_.contains(queue) && queue_suspended_.at(queue)),
           "{} expires while it is suspended", key);
    expect(!status.awaits_directory || queue != submission_queue, "{} expires while it waits for the directory", key);
    const Time free_since = std::max({grace_start_, queues_[queue].resumed[key], activity.resumed});
    expect(std::max({status.since, activity.tried, queues_[queue].failed}) >= free_since || queue == unreachable_queue,
           "{} expires untried", key);
    end(key, State::failed, true);
    ++counts_["expired"];
}

void Model::remove(const Key& key) {
    const RecipientStatus& status = statuses_.at(key);
    if (status.state != State::queued)
        return expect(is_commanded(key.first, Verb::remove) && commands_.at(key.first).purge, "{} is purged unasked",
                      key);
    expect(status.removal_asked, "{} is removed unasked", key);
    expect(!activities_[key].busy, "{} is removed during an attempt", key);
    end(key, State::removed, status.removal_with_ndr);
}

void Model::withdraw(const Key& key) {
    expect(restored_.contains(reported_on_.at(key.first)), "{} is withdrawn though its message was not restored", key);
    expect(!activities_[key].busy, "{} is withdrawn during an attempt", key);
    if (statuses_.at(key).state == State::queued) end(key, State::removed, false);
}

void Model::requeue(const Key& key, bool replayed) {
    RecipientStatus& status = change(key);
    expect(is_commanded(key.first, replayed ? Verb::replay : Verb::restore), "{} comes back unasked", key);
    expect(status.state != State::queued && replayed == (status.state == State::delivered),
           "{} comes back from where it has not been", key);
    status = {.notify = status.notify, .since = now_(), .reports = status.reports};
    ++status.reports.delays_allowed;
    removal_confirmed_.erase(key);
    blocked_.erase(key.first);
    if (!replayed) restored_.insert(key.first);
    ++counts_[replayed ? "replayed" : "restored"];
}

void Model::commanded(const std::string& id, const queues::OperatorCommand& command) {
    commands_[id] = command;
    for (const auto& key : keys_of(id)) poisoned_.erase(key);
    if (is_commanded(id, Verb::restore))
        for (const auto& key : keys_of(id)) removal_confirmed_.erase(key);
    if (!is_commanded(id, Verb::remove)) return;
    for (const auto& key : keys_of(id)) {
        change(key).removal_asked = true;
        change(key).removal_with_ndr = command.ndr;
    }
}

void Model::answered(const std::string& id, bool confirmed) {
    for (const auto& key : confirmed ? keys_of(id) : std::vector<Key>{}) {
        if (is_commanded(id, Verb::remove)) removal_confirmed_.insert(key);
        if (!stored_.contains(key) || stored_.at(key).state != State::queued) continue;
        const bool suspended = stored_.at(key).suspended;
        if (is_commanded(id, Verb::suspend) || is_commanded(id, Verb::remove))
            expect(suspended, "{} is free to go after a confirmed order to stop it", key);
        if (is_commanded(id, Verb::resume) && !stored_.at(key).removal_asked && !poisoned_.contains(key))
            expect(!suspended, "{} is still held after a confirmed resume", key);
    }
    commands_.erase(id);
    allow_early_retry();
}

void Model::commanded_queue(const std::string& queue, const queues::OperatorCommand& command) {
    commands_[queue] = command;
    queues_[queue].commanded = now_();
    if (is_commanded(queue, Verb::suspend) || is_commanded(queue, Verb::resume)) queue_suspended_.erase(queue);
}

void Model::answered_queue(const std::string& queue, bool confirmed, const std::vector<Solution>& its_rows) {
    if (confirmed && is_commanded(queue, Verb::suspend)) queue_suspended_[queue] = true;
    if (confirmed && is_commanded(queue, Verb::resume)) {
        queue_suspended_[queue] = false;
        for (const auto& row : its_rows)
            for (const auto& key : keys_of(row)) queues_[queue].resumed[key] = queues_[queue].commanded;
    }
    commands_.erase(queue);
    allow_early_retry();
}

void Model::commit_asked(const storage::ChangeSet& changes) {
    for (const auto& body : changes.bodies) {
        std::string about, address;
        for (const auto& line : split(*body.text, '\n')) {
            const auto [name, value] = split_once(split_once(line, '\r').first, ' ');
            if (name == "Original-Envelope-Id:") about = value;
            if (name == "Final-Recipient:") address = split_once(value, ' ').second;
            if (name != "Action:") continue;
            for (const auto& key : keys_of(about, {address})) reported(key, value);
        }
    }
    auto& commit = commits_.emplace_back();
    for (const auto& key : std::exchange(changed_, {})) {
        expect(statuses_.at(key).reports.ndrs_due == 0, "the failure of {} is committed without its NDR", key);
        commit[key] = statuses_.at(key);
    }
}

void Model::reported(const Key& key, std::string_view action) {
    RecipientStatus& status = change(key);
    if (action == "failed") {
        expect(status.reports.ndrs_due-- > 0, "{} gets an NDR that is not due", key);
        ++counts_["named in an NDR"];
    } else if (action == "delayed") {
        expect(status.notify.delay && status.reports.delays_allowed-- > 0, "{} gets a needless delay notice", key);
    } else {
        expect(action == "expanded" ? status.notify.success : status.reports.success_allowed,
               "{} gets a needless report of success", key);
    }
}

void Model::commit_stored() {
    for (const auto& [key, status] : commits_.front()) stored_[key] = status;
    commits_.pop_front();
}

void Model::restarted() {
    for (const auto& [key, status] : stored_)
        if (status.state == State::queued && statuses_.at(key).state == State::delivered)
            ++counts_["deliveries undone by a crash"];
    statuses_ = stored_;
    changed_.clear();
    commits_.clear();
    activities_.clear();
    queues_.clear();
    commands_.clear();
    grace_start_ = now_();
}

void Model::clock_jumped() {
    grace_start_ = now_();
    for (auto& [key, activity] : activities_) activity.resumed = {};
    for (auto& [id, queue] : queues_) {
        queue.commanded = {};
        queue.resumed.clear();
    }
    allow_early_retry();
}

void Model::crashed_alone(const std::string& id) {
    confirmed_.insert(id);
    blocked_.insert(id);
}

void Model::compare(const std::vector<Solution>& rows, const queues::EngineSnapshot& snapshot) const {
    expect(commands_.empty(), "an order got no answer");
    std::set<Key> seen;
    for (const auto& row : rows) {
        for (const auto& key : keys_of(row)) {
            expect(statuses_.contains(key) && seen.insert(key).second, "{} has a row too many", key);
            const RecipientStatus& status = statuses_.at(key);
            expect((status.state == State::queued) != holds_finished_mail(row.queue) &&
                       (status.state == State::delivered) == (row.queue == delivered_queue),
                   "{} does not belong in {}", key, row.queue);
            expect(status.suspended == (row.status == QueueStatus::suspended), "{} is wrongly {}", key,
                   name_of(row.status));
            if (status.state == State::queued && removal_confirmed_.contains(key))
                expect(snapshot.activities.contains(row.key()), "{} is still there after its removal", key);
        }
    }
    for (const auto& [key, status] : statuses_) {
        expect(status.state != State::queued || seen.contains(key), "{} is lost", key);
        expect(status.reports.ndrs_due == 0, "{} has no NDR", key);
    }
    for (const auto& [id, suspended] : queue_suspended_) {
        const auto found = std::ranges::find(snapshot.queues, id, &QueueRecord::id);
        expect(suspended == (found != snapshot.queues.end() && found->suspension), "{} has forgotten an order", id);
    }
}

void Model::expect_all_ended() const {
    for (const auto& [key, status] : statuses_) expect(status.state != State::queued, "{} never ends", key);
}

}  // namespace waypost::test
