// One tar file that rebuilds a server: a copy of the data folder, the configuration, and every file that it names.
//
// It holds backup.json, the copy under data/, and the files under their absolute paths. Failures throw
// std::runtime_error.
#pragma once

#include "config/config.hpp"

namespace waypost::cli {

// `staging` has the copy of the data folder in data/. Returns the files that were taken in.
std::vector<std::string> write_server_archive(const config::Config& config, const Path& staging, const Path& archive);

struct RestoredServer {
    Path config_file, data_dir;
    std::vector<std::string> files;
};
RestoredServer restore_server_archive(const Path& archive, const Path& root);

}  // namespace waypost::cli
