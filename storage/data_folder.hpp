// The layout of `data_dir`. No stored path is absolute, so a stopped server's folder can be moved.
#pragma once

#include "lib/base/file.hpp"

namespace waypost::storage {

struct DataFolder {
    Path root;

    Path database() const { return root / "queue.db"; }
    Path log() const { return root / "queue.db-wal"; }
    Path lost_log() const { return root / "queue.db-wal-lost"; }  // marks a lost log; see lib/sqlite/gathered_log.hpp
    Path salvaged() const { return root / "queue.db.salvaged"; }  // complete, and about to replace the database
    Path unfinished_backup() const { return root / "queue.db.unfinished"; }
    Path bodies() const { return root / "bodies"; }
    Path reserve() const { return root / "reserve"; }
    Path slots() const { return root / "slots"; }
    Path last_deliveries() const { return root / "delivered"; }
    Path last_crash() const { return root / "crashed"; }  // empty; written by the start that follows one
    Path tracking() const { return root / "tracking"; }
    Path audit() const { return root / "audit"; }
    Path callouts() const { return root / "callouts.db"; }
    Path clients() const { return root / "clients.db"; }
    Path public_folders() const { return root / "folders.db"; }
    Path oauth() const { return root / "oauth"; }
    Path graph_drafts() const { return root / "graph-drafts"; }
    Path directory_copies() const { return root / "directories"; }
    Path sts_policies() const { return root / "mta-sts"; }
    Path entries() const { return root / "entries.json"; }
    Path entries_lock() const { return root / "entries.lock"; }
    Path token_files() const { return root / "tokens"; }  // of format 1, which entries() takes over
    Path totals() const { return root / "totals.db"; }
    Path outbox() const { return root / "outbox.db"; }
    Path imported_mail() const { return root / "imported.db"; }
    Path idempotency_keys() const { return root / "idempotency.db"; }
    Path srs_senders() const { return root / "srs.db"; }
    Path drop() const { return root / "drop"; }
    Path drop_terms() const { return root / "drop.terms"; }
    Path flow_history() const { return root / "flow"; }
    Path topology() const { return root / "topology.json"; }
    Path instance() const { return root / "instance"; }  // identifies this queue to shadow copy holders
    Path admin_socket() const { return root / "admin.sock"; }
    Path viewer_socket() const { return root / "viewer.sock"; }

    // Creates the folder and locks it until the result is destroyed. Throws if another server holds the lock.
    [[nodiscard]] File claim() const;

    void finish_salvage() const;
};

}  // namespace waypost::storage
