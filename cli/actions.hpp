// The functions that carry out the commands. Each returns the exit code.
#pragma once

#include "cli/output.hpp"
#include "storage/data_folder.hpp"

namespace waypost::cli {

// queue_actions.cpp
int list_queues(Invocation& call);
int show_queue(Invocation& call);
int digest(Invocation& call);
int command_queues(Invocation& call);

// message_actions.cpp
int list_messages(Invocation& call);
int show_message(Invocation& call);
int command_messages(Invocation& call);
int export_messages(Invocation& call);
std::string_view past_tense(std::string_view verb);  // of a queue or message command

// diagnosis_actions.cpp
int status(Invocation& call);
int why(Invocation& call);
int track(Invocation& call);
int purge_tracking(Invocation& call);
int trace(Invocation& call);
int route(Invocation& call);
int look_up(Invocation& call);
int probe(Invocation& call);
int list_audit(Invocation& call);
int list_clients(Invocation& call);

// server_actions.cpp
int serve(Invocation& call);
int check_config(Invocation& call);
int show_config(Invocation& call);
int reload(Invocation& call);
int newaliases(Invocation& call);
int preview(Invocation& call);
int block(Invocation& call);
int unblock(Invocation& call);
int drain(Invocation& call);
int log_level(Invocation& call);

// organization_actions.cpp
int topology(Invocation& call);
int ignore_in_topology(Invocation& call);
int take_over(Invocation& call);
int create_authority(Invocation& call);
int issue_certificate(Invocation& call);

// folder_actions.cpp
int list_folders(Invocation& call);
int show_folder(Invocation& call);
int change_folder(Invocation& call);
int folder_status(Invocation& call);
int sync_folders(Invocation& call);
int list_items(Invocation& call);
int show_item(Invocation& call);
int change_items(Invocation& call);

// storage_actions.cpp
int check_storage(Invocation& call);
int back_up_storage(Invocation& call);
int restore_server(Invocation& call);
int salvage_storage(Invocation& call);

// login_actions.cpp
int add_user(Invocation& call);
int remove_user(Invocation& call);
int list_users(Invocation& call);
int oauth_login(Invocation& call);
int make_oauth_certificate(Invocation& call);

// entry_actions.cpp
int change_entry(Invocation& call);
int import_devices(Invocation& call);
int list_devices(Invocation& call);
int list_aliases(Invocation& call);
int list_changes(Invocation& call);
int undo_change(Invocation& call);
int export_entries(Invocation& call);
int show_report(Invocation& call);
json::object send_change(const Invocation& call, const ApiRequest& request);
int print_change(const Invocation& call, const json::object& result);
void print_reach(const json::object& result);  // its warnings, and the servers that do not have it yet

// token_actions.cpp
int create_token(Invocation& call);
int remove_token(Invocation& call);
int list_tokens(Invocation& call);

// sender_actions.cpp
int generate_dkim_key(Invocation& call);
int test_spf(Invocation& call);
std::string domain_argument(std::string_view written);  // returns the canonical form; throws UsageError

// sendmail.cpp, init.cpp, doctor.cpp
int sendmail(Invocation& call);  // its unparsed arguments are in `words`
int mailq(Invocation& call);
int init(Invocation& call);
int doctor(Invocation& call);

// import.cpp, import_queue.cpp, compare.cpp
int import_postfix(Invocation& call);
int import_exchange(Invocation& call);
int import_iis(Invocation& call);
int import_queue(Invocation& call);
int compare(Invocation& call);
std::vector<Path> files_named(const Invocation& call, std::string_view argument);  // a folder stands for its files

// manual.cpp
int print_completion(Invocation& call);
int print_manual(Invocation& call);

// Prints the table of `queue digest`.
void print_digest(const json::array& groups, std::string_view field);

std::string own_login();  // as the audit log names it

// Writes the audit entry of a command that does not go through the admin API.
void audit(const Invocation& call, const storage::DataFolder& folder, std::string_view detail, std::string_view result);

}  // namespace waypost::cli
