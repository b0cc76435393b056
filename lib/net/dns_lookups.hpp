// Lets logic that needs many DNS answers be synchronous code, without a socket or a coroutine.
//
// ask() returns a failure for an answer that has not been fetched yet. The driver (lib/net/run_lookups.hpp) fetches the
// missing answers and runs the code again, until a run misses none. So the code must have no side effects.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "lib/net/dns_answer.hpp"

namespace waypost::net {

class DnsLookups {
public:
    using Question = std::pair<std::string, DnsType>;

    // More than SPF, eight DKIM signatures and the DMARC tree walks of four author domains need together.
    static constexpr std::size_t max_questions = 160;

    const DnsAnswer& ask(const std::string& name, DnsType type);

    // Prefetches an answer that is certain to be needed, so that the lookups run in parallel.
    void expect(const std::string& name, DnsType type);

    bool has_pending() const { return !pending_.empty(); }
    bool is_half_full() const { return answers_.size() > max_questions / 2; }

    // For the driver. Returns the questions to fetch; if there are none, this run was the last.
    std::set<Question> end_run();
    void put(const Question& question, DnsAnswer answer) { answers_.insert_or_assign(question, std::move(answer)); }

private:
    std::map<Question, DnsAnswer> answers_;
    std::set<Question> pending_;
    bool missed_answer_ = false;  // this run has missed an answer, so its later questions may be wrong
};

}  // namespace waypost::net
