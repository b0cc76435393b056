// Withdraws the NDRs about restored mail that have not left yet.
//
// An NDR that also names recipients who stay failed is replaced, in the same commit, by one about those alone.
#pragma once

#include "queues/attempts.hpp"

namespace waypost::queues {

class ReportWithdrawal {
public:
    ReportWithdrawal(const EngineContext& context, EntryCache& cache, Transitions& transitions, AttemptRunner& attempts)
        : context_(context), cache_(cache), transitions_(transitions), attempts_(attempts) {}

    // Call before the first `restored` recipients of the solution are restored.
    void add(const Solution& solution, std::size_t restored);
    bool contains(const std::string& id) const { return whole_.contains(id); }

    // `done` runs when all that were added are dealt with. It must keep this object alive.
    void run(const std::function<void()>& done);
    std::size_t count() const { return count_; }

private:
    bool withdraw(const std::string& report, bool is_whole);
    void report_again(const std::string& id, const std::string& report);

    const EngineContext& context_;
    EntryCache& cache_;
    Transitions& transitions_;
    AttemptRunner& attempts_;
    std::set<std::string> whole_;
    std::map<std::string, std::string> partial_;  // each with the id of the message that it is about
    std::size_t count_ = 0;
};

}  // namespace waypost::queues
