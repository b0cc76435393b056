#include "admin/queued_mail_search.hpp"

namespace waypost::admin {
namespace {

constexpr std::int64_t longest_read_whole = 100'000, newest_of_a_long_queue = 20'000;

}  // namespace

QueuedMailSearch::QueuedMailSearch(const ApiCall& call, QueueOverview& overview, const SearchText& wanted,
                                   std::size_t limit)
    : reader_(overview.reader()), wanted_(wanted), limit_(limit) {
    const bool is_tracked = call.config().tracking.enabled;
    scope_ = {.finished_too = !is_tracked, .filter = wanted.filter(storage::message_view())};
    if (!wanted.id.empty()) scope_ = {.finished_too = true, .ids = {wanted.id}};
    std::int64_t stored = 0;  // with finished mail and copies, whose rows lie among the rest
    for (const auto& queue : overview.snapshot().queues) stored += queue.totals.count;
    is_partial_ = is_tracked && wanted.id.empty() && stored > longest_read_whole;

    auto part = scope_;
    if (is_partial_) part.newest = newest_of_a_long_queue;
    add_matches(part);
    for (const auto& address : wanted.addresses) {
        const auto suffix = '/' + address.substr(address.rfind('@') + 1);
        for (const auto& queue : overview.snapshot().queues) {
            if (!may_lack_some() || !queue.id.ends_with(suffix)) continue;
            part.queue = queue.id;
            add_matches(part);
        }
    }
}

void QueuedMailSearch::look_among(std::vector<std::string> tracked_ids) {
    if (may_lack_some() && !tracked_ids.empty()) add_matches({.ids = std::move(tracked_ids), .filter = scope_.filter});
}

void QueuedMailSearch::complete() {
    if (std::exchange(is_partial_, false)) add_matches(scope_);
}

void QueuedMailSearch::add_matches(const storage::MessageScope& scope) {
    reader_.list(scope, storage::message_view().descending("id"), limit_, [&](const Row& row) {
        ids_.insert(text_of(row, "id"));
        return ids_.size() < limit_;
    });
}

std::string QueuedMailSearch::omission() const {
    if (!may_lack_some()) return {};
    return fmt::format(
        "there may be more such mail, since not all of a long queue was read; `waypost message list --filter {}` reads "
        "all of it",
        shell_word(wanted_.filter_text()));
}

}  // namespace waypost::admin
