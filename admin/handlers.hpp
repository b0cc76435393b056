// The handlers of the admin API's routes, grouped by source file. A handler fails by throwing ApiError.
#pragma once

#include "admin/overview.hpp"
#include "admin/search_text.hpp"
#include "storage/tracking/tracking_reader.hpp"

namespace waypost::admin {

// queues.cpp
void list_queues(ApiCall& call);
void show_queue(ApiCall& call);
void command_queues(ApiCall& call, queues::Verb verb);
void digest(ApiCall& call);
void select_queues(QueueOverview& overview, const storage::SearchRequest& search, const storage::RowSink& sink);

// messages.cpp
void list_messages(ApiCall& call);
void show_message(ApiCall& call);
void command_messages(ApiCall& call, queues::Verb verb);
void export_messages(ApiCall& call);
void show_headers(ApiCall& call);
// Selects solutions on the calling thread and sends them to the engine a page at a time, so that mail keeps flowing.
// Stops early if the client disconnects.
queues::MessageCounts apply_to_all(ApiCall& call, QueueOverview& overview, const storage::MessageScope& scope,
                                   const queues::OperatorCommand& command);

// sending.cpp
void send_message(ApiCall& call);
void import_message(ApiCall& call);

// history.cpp
void track(ApiCall& call);
void purge_tracking(ApiCall& call);
void list_audit(ApiCall& call);
void list_clients(ApiCall& call);
// Flushes the running server's tracker first, so that the search includes the latest events.
storage::TrackingReader read_tracking(const ApiCall& call);

// why.cpp, status.cpp, trace.cpp
void why(ApiCall& call);
SearchText search_text_of(const ApiCall& call);      // the argument `text`
void put_first(const SearchText& wanted, Row& row);  // among `recipients`, since a table shows only one
void status(ApiCall& call);
void trace(ApiCall& call);

// metrics.cpp, watching.cpp
void metrics(ApiCall& call);
void flow(ApiCall& call);
void list_alerts(ApiCall& call);
void list_fields(ApiCall& call);
void filter_for_text(ApiCall& call);
void count_matches(ApiCall& call);
void show_caller(ApiCall& call);

// dry_run.cpp, routes.cpp
void route(ApiCall& call);
void preview(ApiCall& call);
void look_up(ApiCall& call);
void probe(ApiCall& call);

// topology.cpp
void topology(ApiCall& call);
void ignore_in_topology(ApiCall& call);
void take_over(ApiCall& call);

// folders.cpp
void list_folders(ApiCall& call);
void show_folder(ApiCall& call);
void create_folder(ApiCall& call);
void rename_folder(ApiCall& call);
void move_folder(ApiCall& call);
void set_folder(ApiCall& call);
void remove_folder(ApiCall& call);
void add_replica(ApiCall& call);
void remove_replica(ApiCall& call);
void folder_status(ApiCall& call);
void sync_folders(ApiCall& call);

// folder_items.cpp
void list_items(ApiCall& call);
void show_item(ApiCall& call);
void post_item(ApiCall& call);
void replace_item(ApiCall& call);
void remove_items(ApiCall& call);
void restore_items(ApiCall& call);

// drain.cpp
void drain(ApiCall& call);
void cancel_drain(ApiCall& call);

// entries/
void list_devices(ApiCall& call);
void list_logins(ApiCall& call);
void list_aliases(ApiCall& call);
void add_entry(ApiCall& call, storage::EntryKind kind);
void set_entry(ApiCall& call, storage::EntryKind kind);
void remove_entry(ApiCall& call, storage::EntryKind kind);
void import_devices(ApiCall& call);
void list_changes(ApiCall& call);
void undo_change(ApiCall& call);
void export_entries(ApiCall& call);
void list_blocks(ApiCall& call);
void block(ApiCall& call);
void unblock(ApiCall& call);
void adopt_blocks(const storage::EntryFile& file, const std::vector<receive::ClientBlock>& in_force);  // at a start
void enforce_blocks(ServerControl& server);  // those of the managed entries that are not yet in force here

// reports.cpp, doctor/doctor.cpp
void show_report(ApiCall& call);
void doctor(ApiCall& call);

// maintenance.cpp
void reload(ApiCall& call);
void list_log_levels(ApiCall& call);
void set_log_level(ApiCall& call);

}  // namespace waypost::admin
