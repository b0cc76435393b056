// Lays the managed clients, logins and aliases over the settings of the file.
//
// Each entry goes through the reader of its section in the file, so the same checks apply. The file is not read again,
// so an unfinished edit of it stays out of force. An entry that fails a check or conflicts with the file is left out.
#pragma once

#include "config/config.hpp"

namespace waypost::config {

Config with_entries(Config config, std::shared_ptr<const storage::ManagedEntries> entries);  // replaces earlier ones
std::string digest_of_settings(const storage::ManagedEntries& entries);  // of those that with_entries() uses

// A [[client]] of the file that has any of these addresses.
const submission::NamedClient* file_client_sharing(const Config& config, const std::vector<IpNetwork>& networks);

std::string entry_name(const storage::EntryKey& key, const storage::ManagedEntry& entry);  // as it was written
std::string toml_of(const storage::ManagedEntries& entries);                               // without the tokens

std::string toml_value(const json::value& value);  // for a string, a number or a list of those

}  // namespace waypost::config
