#include "storage/queue/database.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/log.hpp"
#include "lib/model/ids.hpp"
#include "storage/queue/bodies.hpp"
#include "storage/queue/loading.hpp"
#include "storage/repair/raw_log.hpp"

namespace waypost::storage {
namespace {

Database open(const DataFolder& folder) {
    require_database(folder);
    return {folder.database(), Database::Access::write_synced};
}

// All zero if the file does not exist, and nullopt after any other error.
std::optional<struct stat> status_of_file(const Path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 || errno == ENOENT ? std::optional(status) : std::nullopt;
}

}  // namespace

QueueDatabase::QueueDatabase(DataFolder folder) : folder_(std::move(folder)), database_(open(folder_)) {
    if (const auto format = stored_format(database_, folder_.database(), queue_format);
        format > 0 && format < queue_format)
        log::info(log::storage, "converting the queue from format {} to {}", format, queue_format);
    prepare_schema(database_, folder_.database());
    sync_folder(folder_.root);
    continue_serials_after(database_.number("SELECT max(key) FROM body").value_or(0));
    const auto database = status_of_file(folder_.database()), log = status_of_file(folder_.log());
    if (!database || !log) throw_file_error("examine", folder_.database());
    database_inode_ = database->st_ino;
    log_inode_ = log->st_ino;
}

LoadResult QueueDatabase::load(const LoadRequest& request) {
    database_.run("BEGIN");  // one lock for all its statements
    auto loaded = load_slice(database_, request);
    database_.run("ROLLBACK");
    return loaded;
}

void QueueDatabase::add(const Body& body) {
    database_.run("INSERT OR REPLACE INTO body VALUES (?, ?, ?)", body.key, body.in_file, Blob{*body.text});
}

void QueueDatabase::add(const CopyRecord& copy) {
    database_.run(
        "INSERT INTO copy VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET (first, confirmed) = (?3, ?4) WHERE ?3 > 0",
        copy.id, copy.holder, copy.first, copy.confirmed);
}

// Each new key deletes up to two expired ones, so that no separate cleanup is needed.
std::string QueueDatabase::record_transfer(const std::string& key, const Message& message) {
    constexpr Duration retention = std::chrono::days(3);  // longer than the usual message expiry
    if (auto row = database_.query("SELECT id FROM transfer WHERE key = ?"); row.bind(key).step())
        return std::string(row.text());
    database_.run("INSERT INTO transfer VALUES (?, ?, ?)", key, message.received, message.id);
    database_.run("DELETE FROM transfer WHERE key IN (SELECT key FROM transfer WHERE taken < ? LIMIT 2)",
                  message.received - retention);
    return {};
}

std::string QueueDatabase::add(const Solution& accepted, const AcceptRecords& records) {
    const Message& message = accepted.message;
    if (records.copy) add(*records.copy);
    if (auto first = records.transfer.empty() ? "" : record_transfer(records.transfer, message); !first.empty()) {
        if (message.body.in_file) unused_files_.push_back(file_of(folder_, message.body.key));
        return first;
    }
    add(message.body);
    write_solution(database_, accepted);
    totals_[accepted.queue] += {1, static_cast<std::int64_t>(message.size())};
    return {};
}

// A file is removed even if it has no row: its message may have been refused by a failed commit.
void QueueDatabase::release(const ChangeSet::BodyUse& use) {
    database_.run(
        "DELETE FROM body WHERE key = ?2 AND NOT in_file AND NOT EXISTS (SELECT 1 FROM solution WHERE id = ?1 AND body "
        "= ?2)",
        use.id, use.body);
    if (database_.changed_rows() > 0 ||
        database_.number("SELECT 1 FROM solution WHERE id = ? AND body = ?", use.id, use.body))
        return;
    database_.run("DELETE FROM body WHERE key = ?", use.body);
    unused_files_.push_back(file_of(folder_, use.body));
}

void QueueDatabase::apply(const ChangeSet& changes) {
    if (changes.erase && !std::exchange(erasing_, true)) database_.execute("PRAGMA secure_delete = ON");
    for (const auto& body : changes.bodies) add(body);
    for (const auto& [id, part] : changes.dropped)  // first, so that a full page has room for the part that follows
        database_.run("DELETE FROM solution WHERE id = ? AND part = ?", id, part);
    std::vector<std::int64_t> in_use;
    for (const auto& solution : changes.saved) {
        write_solution(database_, solution);
        if (!changes.released.empty()) in_use.push_back(solution.message.body.key);
    }
    std::ranges::sort(in_use);
    for (const auto& use : changes.released)
        if (!std::ranges::binary_search(in_use, use.body)) release(use);
    for (const auto& copy : changes.copies) add(copy);
    for (const auto& copy : changes.forgotten_copies)
        database_.run("DELETE FROM copy WHERE (id, holder, confirmed) = (?, ?, ?)", copy.id, copy.holder,
                      copy.confirmed);
    for (const auto& [key, id] : changes.refused_transfers)
        database_.run("DELETE FROM transfer WHERE key = ? AND id = ?", key, id);
    for (const auto& [queue, totals] : changes.totals) totals_[queue] += totals;
    for (const auto& queue : changes.queues) {
        write_queue(database_, queue);
        totals_.try_emplace(queue.id);
    }
    for (const auto& [name, text] : changes.notes) {
        if (text.empty()) {
            database_.run("DELETE FROM note WHERE name = ?", name);
        } else {
            database_.run("INSERT OR REPLACE INTO note VALUES (?, ?)", name, text);
        }
    }
}

void QueueDatabase::recount() {
    database_.execute("UPDATE queue SET count = 0, bytes = 0");
    totals_.clear();
    for (auto row = database_.query(
             fmt::format("SELECT queue, count(*), sum({}) FROM solution NOT INDEXED GROUP BY queue", size_in_sql));
         row.step();) {
        const std::string queue(row.text());
        totals_[queue] = {row.number(), row.number()};
    }
}

std::vector<Path> QueueDatabase::commit() {
    for (const auto& [queue, totals] : std::exchange(totals_, {})) {
        if (totals != QueueTotals{})
            database_.run(
                "INSERT INTO queue (id, count, bytes) VALUES (?1, ?2, ?3) "
                "ON CONFLICT DO UPDATE SET count = count + ?2, bytes = bytes + ?3",
                queue, totals.count, totals.bytes);
        if (totals.count <= 0)
            database_.run("DELETE FROM queue WHERE id = ? AND count = 0 AND suspended_at IS NULL", queue);
    }
    database_.run("COMMIT");
    if (std::exchange(erasing_, false))
        database_.execute("PRAGMA secure_delete = OFF; PRAGMA wal_checkpoint(TRUNCATE)");
    return std::exchange(unused_files_, {});
}

bool QueueDatabase::confirm_files() {
    const auto database = status_of_file(folder_.database()), log = status_of_file(folder_.log());
    if (!database || !log) return true;
    log_size_ = log->st_size;
    if (database->st_ino == database_inode_ && log->st_ino == log_inode_) return true;
    bool is_saved = false;
    for (int attempt = 0; attempt < 5 && !is_saved; ++attempt) is_saved = checkpoint();
    if (!is_saved || database->st_ino != database_inode_) {
        const File mark(folder_.lost_log(), O_WRONLY | O_CREAT);
        sync_folder(folder_.root);
        require_no_lost_log(folder_);
    }
    log::warning(log::storage, "{} was deleted or replaced under the running server, which has saved all that it held",
                 folder_.log().string());
    return false;
}

void QueueDatabase::probe_log() {
    if (const auto log = status_of_file(folder_.log()); log && log->st_size < log_size_ && log->st_ino == log_inode_)
        database_.execute(fmt::format("PRAGMA user_version = {}", queue_format));
}

bool QueueDatabase::checkpoint() {
    log_size_ = 0;
    return database_.number("PRAGMA wal_checkpoint(TRUNCATE)") == 0;
}

void QueueDatabase::verify() {
    auto row = database_.query("PRAGMA integrity_check(1)");
    if (row.step() && row.text() == "ok") return;
    throw DatabaseError(fmt::format("{} is damaged{}", folder_.database().string(), salvage_advice), true);
}

bool QueueDatabase::shrink() {
    constexpr std::int64_t spare_pages = 4096;  // kept for new mail
    constexpr std::int64_t few_pages = 8192, searched_per_step = 32'000'000;
    const auto unused = *database_.number("PRAGMA freelist_count");
    if (unused <= spare_pages) return false;
    // SQLite searches the whole free list for each page that it releases. With few pages in use, VACUUM is faster.
    if (unused > 2 * few_pages && *database_.number("PRAGMA page_count") - unused <= few_pages) {
        database_.execute("VACUUM");
    } else {
        database_.execute(fmt::format("PRAGMA incremental_vacuum({})",
                                      std::clamp<std::int64_t>(searched_per_step / unused, 16, 1024)));
    }
    if (database_.number("PRAGMA freelist_count") > spare_pages) return true;
    checkpoint_passive();  // the file shrinks only at a checkpoint
    return false;
}

void require_database(const DataFolder& folder) {
    const auto has_content = [](const Path& path) { return exists(path) && !is_empty(path); };
    if (has_content(folder.database())) return;
    if (exists(folder.unfinished_backup()))
        throw DatabaseError(folder.root.string() + " is a backup that was never finished");
    if (has_content(folder.log()) || has_content(folder.bodies()))
        throw DatabaseError(fmt::format("{} is missing or empty, though the folder has held mail{}",
                                        folder.database().string(), salvage_advice),
                            true);
}

void require_no_lost_log(const DataFolder& folder) {
    if (std::error_code unknown; !exists(folder.lost_log(), unknown)) return;
    throw DatabaseError(
        fmt::format("{} or its log was emptied or removed under the running server, so mail may be lost{}",
                    folder.database().string(), salvage_advice),
        true);
}

void require_intact_log(const DataFolder& folder) {
    require_no_lost_log(folder);
    // A running server can overwrite the log during one read and make it look damaged, so try several times.
    for (int attempt = 0; attempt < 3; ++attempt)
        if (!RawLog::of(open_if_exists(folder.log())).damaged) return;
    throw DatabaseError(fmt::format("{} is damaged{}", folder.log().string(), salvage_advice), true);
}

}  // namespace waypost::storage
