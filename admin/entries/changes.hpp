// Carries out a change to the managed entries: all of it, or nothing.
#pragma once

#include "admin/call.hpp"

namespace waypost::admin {

struct EntryEdit {
    storage::EntryKey key;
    json::object value;  // empty for a removal
    std::string place;   // such as "line 3: ", before an error
};

// `plan` gets the latest entries, which nobody else can change until this returns. Checks the caller's role and the
// resulting configuration, stores the change, puts it in force, and sets the outcome for the audit log.
// With the argument `dry_run`, only checks. Returns the answer for the caller. Throws ApiError.
json::object change_entries(ApiCall& call,
                            const std::function<std::vector<EntryEdit>(const storage::ManagedEntries&)>& plan);

[[noreturn]] void refuse_change(const std::vector<std::string>& errors);

// "added the client printer (addresses 10.0.0.5)", without a password's hash.
std::string describe_change(const storage::EntryKey& key, const storage::ManagedEntry& entry);

}  // namespace waypost::admin
