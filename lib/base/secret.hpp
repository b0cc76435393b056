// A password or other secret, from the configuration or from a file. The file is read at each use, to allow rotation.
#pragma once

#include "lib/base/file.hpp"

namespace waypost {

struct Secret {
    std::string text;
    Path file;

    explicit operator bool() const { return !text.empty() || !file.empty(); }
    std::string read() const { return file.empty() ? text : read_secret(file); }  // throws std::runtime_error
};

std::string random_bytes(std::size_t count);

// For a remote server's error text, which may quote the secret that it was sent.
std::string with_secret_hidden(std::string text, std::string_view secret);

}  // namespace waypost
