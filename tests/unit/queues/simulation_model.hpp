// A reference model of what may and must happen to each accepted recipient. It shares no code with the engine.
//
// Its inputs are the replies of hops and agents, operator commands, and the commits that reach the disk. It checks the
// work that the engine starts, the tracking events, the text of DSNs and the stored rows, and throws if the inputs do
// not justify one of them.
//
// Only a queued recipient may be tried. One that a hop has accepted is queued again in three cases, which are therefore
// the only sources of duplicates: the reply is lost, the result is not on disk at a crash, or an operator replays it.
#pragma once

#include <fmt/format.h>

#include <deque>
#include <map>
#include <set>

#include "lib/model/event.hpp"
#include "queues/engine.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {

template <class... Args>
void expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
    if (!holds) throw std::logic_error(fmt::format(otherwise, std::forward<Args>(args)...));
}

// The one group and its members; and the address that does not exist.
inline const std::string group = "team@home.example", nobody = "nobody@closed.example";
inline const Strings members{"one@home.example", "two@a.example", "three@b.example", nobody};

BOOST_DEFINE_ENUM_CLASS(Work, screening, lookup, delivery, rehearsal)

// How work ends for one recipient.
BOOST_DEFINE_ENUM_CLASS(Ending, taken, taken_unheard, rejected, deferred, host_failed, damaged, undecided)

class Model {
public:
    Model(Clock now, std::function<RetryPolicy(const std::string& queue)> policy_of)
        : now_(std::move(now)), policy_of_(std::move(policy_of)) {}

    void stored_new(const Solution& solution);
    void acknowledged(const std::string& id) const;

    void started(Work work, const Solution& solution);
    void ended(Work work, const Solution& solution, const std::vector<Ending>& endings);
    void tracked(const Event& event);

    // A message or queue has one command at a time. An unconfirmed command may or may not have taken effect.
    bool has_command(const std::string& id_or_queue) const { return commands_.contains(id_or_queue); }
    void commanded(const std::string& id, const queues::OperatorCommand& command);
    void answered(const std::string& id, bool confirmed);
    void commanded_queue(const std::string& queue, const queues::OperatorCommand& command);
    void answered_queue(const std::string& queue, bool confirmed, const std::vector<Solution>& its_rows);

    void commit_asked(const storage::ChangeSet& changes);
    void commit_stored();

    void restarted();  // all that was not stored is undone
    void clock_jumped();
    void allow_early_retry() { ++generation_; }  // something has happened that may end a wait
    void crashed_alone(const std::string& id);

    // For when the engine has had the time to store everything.
    void compare(const std::vector<Solution>& rows, const queues::EngineSnapshot& snapshot) const;
    void expect_all_ended() const;

    const Strings& ids() const { return ids_; }
    const std::map<std::string, std::size_t>& counts() const { return counts_; }

private:
    using Key = std::pair<std::string, std::string>;  // the message's id, and the address
    enum class State { queued, delivered, failed, removed };

    struct Reports {
        int ndrs_due = 0, delays_allowed = 1;
        bool success_allowed = false;
    };

    // State that a crash loses unless it was committed.
    struct RecipientStatus {
        State state = State::queued;
        Notify notify;
        Time since;  // acceptance or restore
        bool suspended = false, awaits_directory = false, damaged = false;
        bool removal_asked = false, removal_with_ndr = false;
        Reports reports;
    };
    using Statuses = std::map<Key, RecipientStatus>;

    // A retry wait of a recipient or a queue. It holds until the next allow_early_retry().
    struct Wait {
        Time until;
        std::size_t generation = 0;
    };

    // State that any restart loses.
    struct RecipientActivity {
        bool busy = false;
        int early_retries = 0;  // in a row
        Time tried, resumed;
        Wait wait;
    };
    struct QueueActivity {
        std::size_t deliveries = 0;
        Time failed, commanded;
        std::map<Key, Time> resumed;  // for the mail that it held then
        std::set<Key> stalled;        // by the failure of its last connection, with no other attempt since
        Wait wait;
    };

    static std::vector<Key> keys_of(const std::string& id, const Strings& addresses);
    static std::vector<Key> keys_of(const Solution& solution);
    std::vector<Key> keys_of(const std::string& id) const;
    RecipientStatus& change(const Key& key);
    bool is_commanded(const std::string& id, queues::Verb verb) const;
    bool holds(const Wait& wait) const;
    void end(const Key& key, State state, bool with_ndr);
    void tracked(const Event& event, const Key& key);
    void report_made(const Event& event);
    void reported(const Key& key, std::string_view action);
    void expire(const Key& key, const std::string& queue);
    void remove(const Key& key);
    void withdraw(const Key& key);
    void requeue(const Key& key, bool replayed);

    Clock now_;
    std::function<RetryPolicy(const std::string&)> policy_of_;

    Statuses statuses_, stored_;
    std::set<Key> changed_;
    std::deque<Statuses> commits_;  // asked for, and not yet stored

    std::map<Key, RecipientActivity> activities_;
    std::map<std::string, QueueActivity> queues_;
    std::map<std::string, queues::OperatorCommand> commands_;
    Time grace_start_;  // the last start or jump of the clock
    std::size_t generation_ = 0;

    Strings ids_;
    std::map<std::string, Address> senders_;
    std::map<std::string, std::string> reported_on_;  // by the id of a DSN
    std::set<std::string> restored_;
    std::set<Key> removal_confirmed_;
    std::set<Key> poisoned_;                       // since the last command for its message
    std::map<std::string, bool> queue_suspended_;  // where that is certain
    std::set<std::string> confirmed_, blocked_;    // crashed the server alone: ever; and not released since
    std::map<std::string, std::size_t> counts_;
};

}  // namespace waypost::test
