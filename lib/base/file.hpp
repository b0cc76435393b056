// File I/O with explicit syncing, for data that must survive a crash. Failures throw std::system_error naming the path.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/time.hpp"

namespace waypost {

using Path = std::filesystem::path;

class File {
public:
    File() = default;
    File(Path path, int flags, mode_t mode = 0600);  // always with O_CLOEXEC
    static File adopt(int descriptor, Path name);
    File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
    File& operator=(File&& other) noexcept;
    ~File();

    explicit operator bool() const { return descriptor_ >= 0; }
    int descriptor() const { return descriptor_; }
    const Path& path() const { return path_; }

    void write(std::string_view bytes) const;
    std::size_t read(std::span<char> buffer) const;  // fills the buffer unless the file ends
    void rewind() const;
    void sync() const;
    std::uint64_t size() const;

private:
    Path path_;
    int descriptor_ = -1;
};

[[noreturn]] void throw_file_error(std::string_view action, const Path& path);

// A new directory entry survives a power cut only once its folder is synced.
void sync_folder(const Path& folder);

// Creates the folder and its missing parents with mode 0700, and syncs each new directory entry.
void make_folders(const Path& folder);

// When run as root, gives `path` the owner of `folder`: the server's user must be able to write all of the data folder.
void chown_to_folder_owner(const Path& folder, const Path& path);

std::string read_file(const Path& path);
// Requires UTF-8, and removes a byte-order mark. Throws std::runtime_error for any other encoding.
std::string read_text_file(const Path& path);

// Returns the first line without its LF or CRLF, such as a password. Throws std::runtime_error if that line is empty.
std::string read_secret(const Path& path);

// Atomic and synced. An existing file keeps its owner and mode; a new one gets its folder's owner.
void replace_file(const Path& path, std::string_view text, mode_t mode = 0600);

// A fingerprint that changes whenever the file, or the target of a link to it, changes. Empty if the file is missing.
std::string file_fingerprint(const Path& path);

std::optional<Time> time_of_file(const Path& path);  // of its last change; empty if the file is missing

// The files with that extension, sorted by name; none if the folder is missing.
std::vector<Path> files_in(const Path& folder, std::string_view extension);

// Returns "NFS" or "SMB", on which SQLite's WAL and the folder's lock are unreliable, or else an empty string.
std::string_view network_file_system(const Path& folder);

}  // namespace waypost
