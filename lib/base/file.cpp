#include "lib/base/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "lib/base/text.hpp"

namespace waypost {
namespace {

// Syncs the folder's entry in its parent, in case a process was killed between mkdir and that sync. A folder whose
// parent is not writable, such as the top of a volume, was not created by Waypost and is skipped.
void sync_parent_of(const Path& folder) {
    const Path parent = folder / "..";
    if (::faccessat(AT_FDCWD, parent.c_str(), R_OK | W_OK, AT_EACCESS) == 0) sync_folder(parent);
}

}  // namespace

void throw_file_error(std::string_view action, const Path& path) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(), fmt::format("cannot {} {}", action, path.string()));
}

File::File(Path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
    if (descriptor_ < 0) throw_file_error("open", path_);
}

File File::adopt(int descriptor, Path name) {
    if (descriptor < 0) throw_file_error("open", name);
    File file;
    file.path_ = std::move(name);
    file.descriptor_ = descriptor;
    return file;
}

File& File::operator=(File&& other) noexcept {
    std::swap(path_, other.path_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
}

File::~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

void File::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const auto written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) throw_file_error("write", path_);
        if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
}

std::size_t File::read(std::span<char> buffer) const {
    std::size_t filled = 0;
    while (filled < buffer.size()) {
        const auto count = ::read(descriptor_, buffer.data() + filled, buffer.size() - filled);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) throw_file_error("read", path_);
        if (count > 0) filled += static_cast<std::size_t>(count);
    }
    return filled;
}

void File::rewind() const {
    if (::lseek(descriptor_, 0, SEEK_SET) != 0) throw_file_error("read", path_);
}

void File::sync() const {
    if (::fsync(descriptor_) != 0) throw_file_error("sync", path_);
}

std::uint64_t File::size() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) throw_file_error("examine", path_);
    return static_cast<std::uint64_t>(status.st_size);
}

void sync_folder(const Path& folder) {
    File(folder, O_RDONLY | O_DIRECTORY).sync();
}

void make_folders(const Path& folder) {
    std::error_code ignored;
    if (is_directory(folder, ignored)) return;
    const Path parent = absolute(folder).parent_path();
    if (is_directory(parent, ignored)) {
        sync_parent_of(parent);
    } else {
        make_folders(parent);
    }
    if (::mkdir(folder.c_str(), 0700) != 0 && (errno != EEXIST || !is_directory(folder, ignored)))
        throw_file_error("create", folder);
    try {
        sync_folder(parent);
    } catch (const std::system_error&) {
        ::rmdir(folder.c_str());  // or the next call would assume that it is durable
        throw;
    }
}

void chown_to_folder_owner(const Path& folder, const Path& path) {
    struct stat owner{};
    if (::geteuid() == 0 && ::stat(folder.c_str(), &owner) == 0 &&
        ::lchown(path.c_str(), owner.st_uid, owner.st_gid) != 0)
        throw_file_error("change the owner of", path);
}

std::string read_text_file(const Path& path) {
    auto text = read_file(path);
    if (!is_utf8(text) || text.find('\0') != std::string::npos)
        throw std::runtime_error(path.string() + " is not in UTF-8; save it in that encoding");
    if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
    return text;
}

std::string read_secret(const Path& path) {
    const auto text = read_text_file(path);
    auto line = split_once(text, '\n').first;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) throw std::runtime_error(fmt::format("the first line of {} is empty", path.string()));
    return std::string(line);
}

void replace_file(const Path& path, std::string_view text, mode_t mode) {
    const Path folder = absolute(path).parent_path(), temporary = path.string() + ".new";
    ::unlink(temporary.c_str());
    const File file(temporary, O_WRONLY | O_CREAT | O_EXCL);
    struct stat old{};
    const bool existed = ::stat(path.c_str(), &old) == 0;
    if (!existed) chown_to_folder_owner(folder, temporary);
    if ((existed && ::fchown(file.descriptor(), old.st_uid, old.st_gid) != 0) ||
        ::fchmod(file.descriptor(), existed ? old.st_mode & 0777U : mode) != 0)
        throw_file_error("keep the owner and mode of", path);
    file.write(text);
    file.sync();
    rename(temporary, path);
    sync_folder(folder);
}

std::string file_fingerprint(const Path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return "";
    return fmt::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::optional<Time> time_of_file(const Path& path) {
    std::error_code missing;
    const auto written = last_write_time(path, missing);
    if (missing) return std::nullopt;
    return floor<Duration>(std::chrono::file_clock::to_sys(written));
}

std::vector<Path> files_in(const Path& folder, std::string_view extension) {
    std::vector<Path> paths;
    if (!exists(folder)) return paths;
    for (const auto& file : std::filesystem::directory_iterator(folder))
        if (file.path().extension() == extension) paths.push_back(file.path());
    std::ranges::sort(paths);
    return paths;
}

std::string read_file(const Path& path) {
    const File file(path, O_RDONLY);
    std::string text;
    std::array<char, 16384> buffer{};
    while (const auto count = file.read(buffer)) text.append(buffer.data(), count);
    return text;
}

std::string_view network_file_system(const Path& folder) {
    struct statfs system{};
    if (::statfs(folder.c_str(), &system) != 0)
        return folder.has_relative_path() ? network_file_system(folder.parent_path()) : "";
    switch (static_cast<std::uint32_t>(system.f_type)) {
    case NFS_SUPER_MAGIC: return "NFS";
    case SMB_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC: return "SMB";
    default: return "";
    }
}

}  // namespace waypost
