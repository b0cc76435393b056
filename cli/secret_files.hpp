// Writes a key file that only the server's user can read. Run by root, it takes that user from `config_file`, if any.
#pragma once

#include "lib/base/file.hpp"
#include "lib/base/time.hpp"

namespace waypost::cli {

void write_secret_file(const Path& file, std::string_view text, const Path& config_file);

// Writes the key with its certificate, and beside it the certificate alone. Returns the path of that.
Path write_oauth_certificate(const Path& file, const std::string& hostname, Time expires, const Path& config_file);

}  // namespace waypost::cli
