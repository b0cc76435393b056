#include "storage/repair/backup.hpp"

#include <fcntl.h>

#include "lib/sqlite/read_only.hpp"
#include "storage/entries.hpp"
#include "storage/queue/bodies.hpp"
#include "storage/queue/body_file_reaper.hpp"
#include "storage/queue/database.hpp"
#include "storage/tracking/gap.hpp"
#include "storage/tracking/segment.hpp"

namespace waypost::storage {
namespace {

// A missing file is skipped here, and reported by the check of the copy.
void copy_if_exists(const Path& from, const Path& to) {
    if (!exists(from)) return;
    std::filesystem::copy_file(from, to);
    File(to, O_RDONLY).sync();
}

void copy_queue(const DataFolder& folder, const DataFolder& copy, const Path& database_copy) {
    const auto lock = lock_body_files(folder);
    open_to_read(folder.database()).copy_to(database_copy);
    Database copied(database_copy, Database::Access::write);
    if (stored_format(copied, folder.database(), queue_format) == 0) return;
    for (auto row = copied.query("SELECT key FROM body WHERE in_file"); row.step();) {
        const auto key = row.number();
        copy_if_exists(file_of(folder, key), file_of(copy, key));
    }
}

// Skips a missing or damaged file: tracking, the callout cache and the client list delete old or damaged files anyway.
void copy_if_intact(const Path& from, const Path& to) {
    try {
        open_to_read(from).copy_to(to);
    } catch (const DatabaseError& failure) {
        if (exists(from) && !failure.damaged) throw;
        std::filesystem::remove(to);
    }
}

}  // namespace

void back_up(const DataFolder& folder, const DataFolder& copy) {
    require_database(folder);
    if (!exists(folder.database())) throw std::runtime_error("there is no queue in " + folder.root.string());
    require_intact_log(folder);
    if (const auto inside = relative(copy.root, folder.root); !inside.empty() && *inside.begin() != "..")
        throw std::runtime_error(copy.root.string() + " is inside the data folder, and would be lost with it");
    if (exists(copy.root) && !(is_directory(copy.root) && is_empty(copy.root)))
        throw std::runtime_error(copy.root.string() + " exists, and is no empty folder");

    const std::array folders{copy.bodies(), copy.tracking(), copy.audit(), copy.sts_policies()};
    for (const auto& each : folders) make_folders(each);
    copy_queue(folder, copy, copy.unfinished_backup());
    for (const auto& path : tracking_segments(folder.tracking()))
        copy_if_intact(path, copy.tracking() / path.filename());
    extend_gap(copy.tracking(), end_of_gap(folder.tracking()));
    for (const auto& path : {folder.callouts(), folder.clients(), folder.outbox(), folder.idempotency_keys(),
                             folder.imported_mail(), folder.srs_senders(), folder.totals()})
        copy_if_intact(path, copy.root / path.filename());
    replace_file(copy.last_deliveries(), "");  // a restore resends that mail, even over the folder of a crashed server
    replace_file(copy.entries(), EntryFile(folder).read()->text());
    for (const auto& path : files_in(folder.sts_policies(), ".txt"))
        copy_if_exists(path, copy.sts_policies() / path.filename());
    if (exists(folder.public_folders())) open_to_read(folder.public_folders()).copy_to(copy.public_folders());
    for (const auto& path : files_in(folder.audit(), ".jsonl")) copy_if_exists(path, copy.audit() / path.filename());
    for (const auto& each : folders) sync_folder(each);
    rename(copy.unfinished_backup(), copy.database());
    sync_folder(copy.root);
}

}  // namespace waypost::storage
