#include "storage/queue/group_commit.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/log.hpp"
#include "lib/base/memory_budget.hpp"
#include "lib/model/ids.hpp"
#include "lib/sqlite/read_only.hpp"
#include "storage/queue/bodies.hpp"
#include "storage/queue/reader.hpp"

namespace waypost::storage {
namespace {

// The reserve file is deleted when the disk is full. That leaves room to record deliveries, which frees more.
constexpr off_t reserve_size = 32_MB;

constexpr Duration verify_interval = 3s;

// One batch of a bulk command writes pages all over a large database. Several such batches in one checkpoint would
// delay new mail noticeably, so each gets its own checkpoint.
bool is_bulk(const ChangeSet& changes) {
    return changes.saved.size() >= LoadRequest{}.limit;
}

void keep_reserve(const Path& path) {
    std::error_code ignored;
    if (exists(path, ignored) || space(path.parent_path(), ignored).available < 4 * reserve_size) return;
    const File file(path, O_WRONLY | O_CREAT);
    if (::posix_fallocate(file.descriptor(), 0, reserve_size) != 0) ::unlink(path.c_str());
}

bool is_in_current_format(const Path& path) {
    auto database = open_to_read(path);
    return stored_format(database, path, queue_format) == queue_format;
}

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
    if (to.empty()) return to.swap(from);
    std::ranges::move(from, std::back_inserter(to));
    from.clear();
}

}  // namespace

GroupCommit::GroupCommit(const DataFolder& folder, Callbacks callbacks)
    : folder_(folder), callbacks_(std::move(callbacks)) {
    require_intact_log(folder_);
    // Even opening the database needs some free space.
    if (std::error_code unknown; space(folder_.root, unknown).available < reserve_size)
        ::unlink(folder_.reserve().c_str());
    try {
        state_at_start_ = database_.emplace(folder_).state();
    } catch (const DatabaseError& failure) {
        // On a full disk the server still starts, so that it can report the problem and resume once there is space.
        if (failure.damaged || !is_full(folder_.root) || !is_in_current_format(folder_.database())) throw;
        database_.reset();
        state_at_start_ = QueueReader(folder_).state();
    }
    try {
        if (database_)
            std::ignore = database_->checkpoint();  // the last server may have died between a write and its sync
        keep_reserve(folder_.reserve());
        reaper_.remove_orphans(next_serial());
    } catch (const std::runtime_error&) {
        database_.reset();  // the writer thread retries, and reports the error
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

template <class Request>
void GroupCommit::enqueue(std::vector<Request> Batch::* list, Request request) {
    {
        const std::lock_guard lock(mutex_);
        (requests_.*list).push_back(std::move(request));
    }
    requested_.notify_one();
}

void GroupCommit::accept(Solution solution, AcceptRecords records,
                         std::function<void(Solution, const std::string&)> done) {
    enqueue(&Batch::acceptances, {std::move(solution), std::move(records), std::move(done)});
}

void GroupCommit::commit(ChangeSet changes, std::function<void()> synced) {
    enqueue(&Batch::commits, {std::move(changes), std::move(synced)});
}

void GroupCommit::load(LoadRequest request, std::function<void(LoadResult)> done) {
    enqueue(&Batch::loads, {std::move(request), std::move(done)});
}

void GroupCommit::run(const std::stop_token& stop) {
    name_this_thread("queue-writer");
    Batch batch;  // commits stay in it, and loads wait, until a write succeeds
    for (bool last_round = false; !last_round;) {
        last_round = stop.stop_requested();
        take_requests(batch, stop);
        const bool idle = batch.empty() && database_;
        if (idle) watch_files();
        if (idle && database_ && can_shrink_ && !stop.stop_requested()) compact();
        const bool bulk = std::ranges::any_of(batch.commits, is_bulk, &Commit::changes);
        if (idle || !write(batch)) continue;
        read(batch);
        if (bulk && database_) checkpoint();  // while the engine works on what was read
    }
    reaper_.stop();
    database_.reset();
}

void GroupCommit::take_requests(Batch& batch, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!database_) {
        requested_.wait_for(lock, stop, 500ms, [] { return false; });  // back off from a failing disk
    } else {
        requested_.wait_for(lock, stop, 1s, [&] { return !requests_.empty(); });
    }
    move_to_end(requests_.acceptances, batch.acceptances);
    move_to_end(requests_.commits, batch.commits);
    move_to_end(requests_.loads, batch.loads);
}

bool GroupCommit::write(Batch& batch) {
    const bool recovering = !database_;
    if (!recovering && !batch.writes()) return true;
    if (damaged_ && Steady::now() < next_verify_) {
        refuse(batch, false);
        return false;
    }
    std::vector<Path> unused_files;
    bool committed = false;
    try {
        if (recovering) reopen();
        database_->begin();
        for (const auto& commit : batch.commits) database_->apply(commit.changes);
        if (recovering) database_->apply(undo_);  // first, or a refused transfer's retry would be a duplicate
        for (auto& each : batch.acceptances) each.duplicate_of = database_->add(each.solution, each.records);
        if (recovering) database_->recount();  // if the failed commit was stored, its totals were added twice
        unused_files = database_->commit();
        committed = true;
        if (!database_->confirm_files()) reopen();
    } catch (const std::runtime_error& failure) {
        close_on_error(failure);
        const auto* database_error = dynamic_cast<const DatabaseError*>(&failure);
        refuse(batch, committed || (database_error != nullptr && database_error->may_be_stored));
        return false;
    }
    log::debug(log::storage, "synced: new messages {}, sets of changes {}", batch.acceptances.size(),
               batch.commits.size());
    undo_ = {};
    can_shrink_ = true;
    set_health("");
    callbacks_.post(
        [commits = std::exchange(batch.commits, {}), acceptances = std::exchange(batch.acceptances, {})]() mutable {
            for (auto& [solution, records, done, duplicate_of] : acceptances)
                done(std::move(solution), duplicate_of.empty() ? "" : std::string(duplicate_prefix) + duplicate_of);
            for (const auto& commit : commits) commit.synced();
        });
    reaper_.remove(std::move(unused_files));
    return true;
}

void GroupCommit::reopen() {
    database_.reset();
    require_no_lost_log(folder_);
    database_.emplace(folder_);
    if (damaged_) database_->verify();  // SQLite also reports a temporary read error as damage
    damaged_ = false;
    // After a failed sync, the page cache may hold data that never reached the disk. A checkpoint writes it again.
    if (!database_->checkpoint()) throw DatabaseError("a reader is holding up recovery");
}

// Further writes to a damaged database would spread the damage.
void GroupCommit::close_on_error(const std::runtime_error& failure) {
    const auto* database_error = dynamic_cast<const DatabaseError*>(&failure);
    damaged_ |= database_error != nullptr && database_error->damaged;
    next_verify_ = Steady::now() + verify_interval;
    database_.reset();
    ::unlink(folder_.reserve().c_str());
    try {
        require_no_lost_log(folder_);
        set_health(failure.what());
    } catch (const DatabaseError& loss) {
        set_health(loss.what());  // SQLite reports this only as an I/O error
    }
}

// If the commit may have been stored, body files stay until `undo_` is stored: a crash could leave rows that need them.
void GroupCommit::refuse(Batch& batch, bool may_be_stored) {
    std::vector<Path> files;
    for (const auto& [solution, records, done, duplicate_of] : batch.acceptances) {
        if (!records.transfer.empty()) undo_.refused_transfers.emplace_back(records.transfer, solution.message.id);
        const Body& body = solution.message.body;
        undo_.dropped.push_back(solution.key());
        undo_.released.push_back({solution.message.id, body.key});
        if (body.in_file && !may_be_stored) files.push_back(file_of(folder_, body.key));
    }
    reaper_.remove(std::move(files));
    callbacks_.post([acceptances = std::exchange(batch.acceptances, {}), error = error_]() mutable {
        for (auto& acceptance : acceptances) acceptance.done(std::move(acceptance.solution), error);
    });
}

void GroupCommit::read(Batch& batch) {
    for (auto& [request, done] : std::exchange(batch.loads, {})) {
        LoadResult loaded;
        try {
            if (database_) loaded = database_->load(request);
        } catch (const DatabaseError& failure) {
            close_on_error(failure);
        }
        loaded.error = error_;
        callbacks_.post([answer = std::move(done), slice = std::move(loaded)]() mutable { answer(std::move(slice)); });
    }
}

void GroupCommit::checkpoint() {
    try {
        database_->checkpoint_passive();
    } catch (const DatabaseError& failure) {
        close_on_error(failure);
    }
}

void GroupCommit::watch_files() {
    try {
        database_->probe_log();
        if (!database_->confirm_files()) reopen();
    } catch (const std::runtime_error& failure) {
        close_on_error(failure);
    }
}

// Runs only while the writer is idle, in small steps.
void GroupCommit::compact() {
    const auto is_idle = [&] {
        const std::lock_guard lock(mutex_);
        return requests_.empty();
    };
    try {
        keep_reserve(folder_.reserve());
        for (int step = 0; step < 100 && can_shrink_ && is_idle(); ++step) can_shrink_ = database_->shrink();
        if (!can_shrink_) release_free_memory();
    } catch (const std::runtime_error& failure) {
        can_shrink_ = false;
        close_on_error(failure);
    }
}

void GroupCommit::set_health(const std::string& error) {
    if (std::exchange(error_, error) == error) return;
    if (error.empty()) {
        log::info(log::storage, "the queue can be written again");
    } else {
        log::error(log::storage, "the queue cannot be written, so new mail is refused and deliveries wait: {}", error);
    }
    callbacks_.post([this, error] { callbacks_.on_health(error); });
}

}  // namespace waypost::storage
