// The only connection that writes and checkpoints the queue database. Its calls block, and throw on failure.
#pragma once

#include "storage/data_folder.hpp"
#include "storage/queue/schema.hpp"

namespace waypost::storage {

class QueueDatabase {
public:
    explicit QueueDatabase(DataFolder folder);

    StoredState state() { return read_state(database_); }
    LoadResult load(const LoadRequest& request);

    void begin() { database_.run("BEGIN IMMEDIATE"); }
    // Returns "", or for a duplicate, which is not stored, the id of the first message.
    std::string add(const Solution& accepted, const AcceptRecords& records = {});
    void apply(const ChangeSet& changes);
    void recount();  // recomputes each queue's totals from its rows

    // Returns after the sync, with the body files that are no longer needed.
    std::vector<Path> commit();

    // Moves the whole log into the database file, syncs it and truncates the log. Returns false if a reader blocks it.
    [[nodiscard]] bool checkpoint();

    // Checkpoints as far as readers allow, without waiting for them or truncating the log.
    void checkpoint_passive() { database_.execute("PRAGMA wal_checkpoint(PASSIVE)"); }

    // Detects a deleted or replaced file, which SQLite would keep writing to. For the log, this checkpoints its content
    // and returns false; the database must then be reopened. Throws if mail may be lost.
    [[nodiscard]] bool confirm_files();

    // For idle periods: throws, as the next commit would, if the log has been truncated.
    void probe_log();

    void verify();  // reads every page

    // Returns a few free pages to the file system. The result says whether there are more.
    bool shrink();

private:
    void add(const Body& body);
    void add(const CopyRecord& copy);
    void release(const ChangeSet::BodyUse& use);
    std::string record_transfer(const std::string& key, const Message& message);

    DataFolder folder_;
    Database database_;
    std::map<std::string, QueueTotals> totals_;
    std::vector<Path> unused_files_;
    bool erasing_ = false;
    ino_t database_inode_ = 0, log_inode_ = 0;
    off_t log_size_ = 0;  // at the last confirm_files()
};

// These throw where SQLite would silently continue with an empty queue, or without the last commits.
void require_database(const DataFolder& folder);
void require_intact_log(const DataFolder& folder);
void require_no_lost_log(const DataFolder& folder);  // checks for the marker file DataFolder::lost_log()

}  // namespace waypost::storage
