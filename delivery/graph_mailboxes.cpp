#include "delivery/graph_mailboxes.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "delivery/graph_headers.hpp"
#include "lib/base/log.hpp"
#include "lib/http/url.hpp"

namespace waypost::delivery {
namespace {

using GraphResult = Result<Done, graph::ApiError>;

constexpr Duration cleanup_interval = 10min, urgent_cleanup_interval = 5s, unusable_for = 15min;
constexpr std::size_t max_purged_at_once = 2000;

std::string mark_in(const JsonFields& item) {
    for (const auto& header : item.list("internetMessageHeaders"))
        if (iequals(JsonFields(header).text("name"), graph_mark_header))
            return std::string(trim(JsonFields(header).text("value")));
    return {};
}

// The ids are collected first, since removing an item moves the later pages.
Result<std::size_t, graph::ApiError> remove_marked(graph::Api& api, const Address& mailbox, std::string_view folder,
                                                   std::string_view filter,
                                                   const std::function<bool(const std::string&)>& is_wanted) {
    std::vector<std::string> ids;
    const auto listed =
        api.list(fmt::format("{}/mailFolders/{}/messages?$select=id,internetMessageHeaders&$top=100{}{}",
                             graph_path_of(mailbox), folder, filter.empty() ? "" : "&$filter=", url_escaped(filter)),
                 [&](const JsonFields& item) {
                     if (is_wanted(mark_in(item))) ids.push_back(item.text("id"));
                     return ids.size() < max_purged_at_once;
                 });
    if (!listed) return listed.error();
    for (const auto& id : ids) {
        const auto removed =
            api.call("POST", fmt::format("{}/messages/{}/permanentDelete", graph_path_of(mailbox), url_escaped(id)));
        if (!removed && removed.error().status != 404) return removed.error();
    }
    return ids.size();
}

}  // namespace

std::string graph_path_of(const Address& mailbox) {
    return "/users/" + url_escaped(mailbox.ascii().value_or(mailbox.text()));
}

bool is_in_sent_items(graph::Api& api, const Address& mailbox, const std::string& mark) {
    const auto filter = url_escaped("sentDateTime ge " + rfc3339(wall_clock() - 15min));
    bool is_found = false;
    std::ignore =
        api.list(fmt::format("{}/mailFolders/sentitems/messages?$select=id,internetMessageHeaders&$top=100&$filter={}",
                             graph_path_of(mailbox), filter),
                 [&](const JsonFields& item) {
                     is_found = mark_in(item) == mark;
                     return !is_found;
                 });
    return is_found;
}

DraftRecord::DraftRecord(const GraphConnector& connector, const Address& mailbox, const std::string& mark)
    : mailbox_(mailbox), mark_(mark) {
    make_folders(connector.drafts);
    file_ = File(connector.drafts / (mark + ".draft"), O_WRONLY | O_CREAT | O_EXCL);
    if (::flock(file_.descriptor(), LOCK_EX) != 0) throw_file_error("lock", file_.path());
    file_.write(mailbox.text() + '\n');
    file_.sync();
    sync_folder(connector.drafts);
}

std::optional<DraftRecord> DraftRecord::abandoned(const Path& path) {
    DraftRecord record;
    record.file_ = File::adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
    if (!record.file_ || ::flock(record.file_.descriptor(), LOCK_EX | LOCK_NB) != 0 || !exists(path))
        return std::nullopt;
    const auto text = read_file(path);
    const auto [mailbox, rest] = split_once(text, '\n');
    if (text.find('\n') == std::string::npos || !Address::parse(mailbox)) return std::nullopt;
    record.mailbox_ = *Address::parse(mailbox);
    record.mark_ = path.stem();
    if (rest.ends_with('\n')) record.id_ = trim(rest);
    return record;
}

void DraftRecord::set_id(const std::string& id) {
    id_ = id;
    file_.write(id + '\n');
}

void DraftRecord::forget() {
    remove(file_.path());
    sync_folder(file_.path().parent_path());
}

// Without the id, the answer to the draft's creation was lost.
GraphResult DraftRecord::remove_draft(graph::Api& api) {
    if (id_.empty()) {
        const auto removed =
            remove_marked(api, mailbox_, "drafts", "", [this](const std::string& mark) { return mark == mark_; });
        if (!removed) return removed.error();
    } else if (const auto removed = api.call(
                   "POST", fmt::format("{}/messages/{}/permanentDelete", graph_path_of(mailbox_), url_escaped(id_)));
               !removed && removed.error().status != 404) {
        return removed.error();
    }
    forget();
    return Done{};
}

std::shared_ptr<graph::MailboxLimits> GraphMailboxes::limits_of(const Address& mailbox) {
    const std::lock_guard lock(mutex_);
    auto limits = limits_.find(mailbox.mailbox_key(), wall_clock()).value_or(nullptr);
    if (!limits) limits = std::make_shared<graph::MailboxLimits>();
    limits_.put(mailbox.mailbox_key(), limits, wall_clock(), 24h);
    return limits;
}

bool GraphMailboxes::is_unusable(const std::string& connector, const Address& mailbox) const {
    return unusable_.find(connector + ' ' + mailbox.mailbox_key(), wall_clock()).has_value();
}

void GraphMailboxes::set_unusable(const std::string& connector, const Address& mailbox) {
    unusable_.put(connector + ' ' + mailbox.mailbox_key(), true, wall_clock(), unusable_for);
}

// A person's Sent Items may be large, so only the last month is searched for what an earlier run has left.
void GraphMailboxes::set_used(const std::string& connector, const Address& mailbox) {
    const std::lock_guard lock(mutex_);
    cleanups_[connector].purged_until.try_emplace(mailbox.mailbox_key(), wall_clock() - std::chrono::days(30));
}

void GraphMailboxes::hasten_cleanup(const std::string& name) {
    const std::lock_guard lock(mutex_);
    cleanups_[name].is_urgent = true;
}

bool GraphMailboxes::claim_cleanup(const std::string& name, const GraphConnector& connector) {
    const std::lock_guard lock(mutex_);
    auto& cleanup = cleanups_[name];
    const auto interval = std::min(cleanup.is_urgent ? urgent_cleanup_interval : cleanup_interval,
                                   connector.keep_sent.value_or(cleanup_interval));
    if (cleanup.is_running || (cleanup.last != Steady::time_point{} && Steady::now() < cleanup.last + interval))
        return false;
    cleanup.purged_until.try_emplace(connector.user.mailbox_key());
    cleanup.is_urgent = false;
    return cleanup.is_running = true;
}

void GraphMailboxes::clean_up(const std::string& name, const GraphConnector& connector,
                              const std::stop_token& cancelled) {
    std::string error;
    try {
        for (const auto& path : files_in(connector.drafts, ".draft")) {
            auto record = DraftRecord::abandoned(path);
            if (!record || cancelled.stop_requested()) continue;
            const auto limits = limits_of(record->mailbox());
            graph::Api api(connector.endpoint, cancelled, limits.get());
            if (const auto removed = record->remove_draft(api); !removed) error = removed.error().text;
        }
    } catch (const std::system_error& failure) {
        error = failure.what();
    }
    std::unique_lock lock(mutex_);
    const auto mailboxes = connector.keep_sent ? cleanups_[name].purged_until : std::map<std::string, Time>();
    lock.unlock();
    for (const auto& [key, since] : mailboxes)
        if (const auto mailbox = Address::parse(key); mailbox && !cancelled.stop_requested())
            if (const auto purged = purge_sent_items(name, connector, *mailbox, since, cancelled); !purged)
                error = purged.error().text;
    lock.lock();
    auto& cleanup = cleanups_[name];
    if (std::exchange(cleanup.error, error) != error && !error.empty() && !cancelled.stop_requested())
        log::warning(log::delivery, "connector {} cannot remove its drafts or sent items: {}", name, error);
    cleanup.last = Steady::now();
    cleanup.is_running = false;
}

// Only items with the mark are removed, so a person's own mail is safe.
GraphResult GraphMailboxes::purge_sent_items(const std::string& name, const GraphConnector& connector,
                                             const Address& mailbox, Time since, const std::stop_token& cancelled) {
    const auto limits = limits_of(mailbox);
    graph::Api api(connector.endpoint, cancelled, limits.get());
    const Time cutoff = wall_clock() - *connector.keep_sent;
    const auto filter = fmt::format("sentDateTime ge {} and sentDateTime lt {}", rfc3339(since), rfc3339(cutoff));
    const auto removed =
        remove_marked(api, mailbox, "sentitems", filter, [](const std::string& mark) { return !mark.empty(); });
    if (!removed) return removed.error();
    const std::lock_guard lock(mutex_);
    if (*removed == max_purged_at_once) cleanups_[name].is_urgent = true;
    if (*removed < max_purged_at_once)
        cleanups_[name].purged_until[mailbox.mailbox_key()] = cutoff - 24h;  // items may arrive late
    return Done{};
}

}  // namespace waypost::delivery
