// Selects the user that the server runs as, and prepares its data folder. Failures throw std::runtime_error.
#pragma once

#include "config/config.hpp"

namespace waypost::server {

// Returns the user that `run_as` names, or else the owner of the data folder. Returns nullopt if that is root.
std::optional<SystemUser> service_user(const config::ServerHome& home);

// Creates the data folder and gives it to `run_as`. Does nothing unless called by root.
void make_data_folder(const config::ServerHome& home);

// Drops root, keeping only the capability to listen on ports below 1024. Call it before any thread starts.
void become(const SystemUser& user);

// Loads the configuration as a start would: the main file with the caller's rights, and all else as the server's user.
// It drops root for good.
config::Config check_config_as_user(const Path& config_file);

void link_data_folder(const config::ServerHome& home, const Path& config_file);  // see config::link_to_data()

}  // namespace waypost::server
