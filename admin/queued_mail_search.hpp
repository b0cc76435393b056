// Finds the queued mail that `why` is asked about.
//
// The queue has no index of addresses, and reading millions of rows takes minutes. So a long queue is searched where a
// match is likely: in its newest mail, in the queues of the address's domain, and among the ids that tracking has.
#pragma once

#include "admin/overview.hpp"
#include "admin/search_text.hpp"

namespace waypost::admin {

class QueuedMailSearch {
public:
    QueuedMailSearch(const ApiCall& call, QueueOverview& overview, const SearchText& wanted, std::size_t limit);

    void look_among(std::vector<std::string> tracked_ids);
    void complete();  // reads whatever has been left out

    const storage::MessageScope& scope() const { return scope_; }
    const std::set<std::string, std::greater<>>& ids() const { return ids_; }  // newest first
    std::string omission() const;  // says what was not searched; empty if nothing is missing

private:
    void add_matches(const storage::MessageScope& scope);
    bool may_lack_some() const { return is_partial_ && ids_.size() < limit_; }

    storage::QueueReader& reader_;
    const SearchText& wanted_;
    std::size_t limit_;
    storage::MessageScope scope_;
    bool is_partial_ = false;
    std::set<std::string, std::greater<>> ids_;
};

}  // namespace waypost::admin
