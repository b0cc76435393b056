// The one connection that writes and checkpoints the queue database. Its calls block, and throw on failure.
#pragma once

#include "storage/data_folder.hpp"
#include "storage/sqlite.hpp"
#include "storage/store.hpp"

namespace waypost::storage {

class QueueDatabase {
public:
    explicit QueueDatabase(DataFolder folder);

    StoredState state();
    Loaded load(const Selection& selection);

    void begin();
    void add(const Solution& accepted);
    void apply(const Changes& changes);
    void recount();  // each queue's tally, from its rows

    // Returns once it is synced, with the body files that are no longer needed.
    std::vector<Path> commit();

    // Moves all of the log into the database file, and syncs that.
    void checkpoint();

    // Gives a few free pages back to the file system; returns whether there are more.
    bool shrink();

private:
    void add(const Body& body);

    DataFolder folder_;
    Database database_;
    std::map<std::string, Tally> tallies_;
    std::vector<Path> unused_files_;
    bool erasing_ = false;
};

// Removes body files that a crash left without a row. Files with keys from `first_key` on may still get theirs.
void remove_orphans(const DataFolder& folder, std::int64_t first_key);

}  // namespace waypost::storage
