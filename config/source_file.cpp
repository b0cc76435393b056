#include "config/source_file.hpp"

#include <fnmatch.h>

#include "lib/base/text.hpp"

namespace waypost::config {
namespace {

std::size_t hash_of(std::string_view text) {
    return std::hash<std::string_view>{}(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
}

std::size_t hash_of(const std::vector<Path>& files) {
    std::string names;
    for (const auto& file : files) names += file.string() + '\n';
    return hash_of(names);
}

}  // namespace

std::vector<Path> files_matching(const Path& wanted) {
    const auto name = wanted.filename().string();
    if (name.find_first_of("*?[") == std::string::npos) return {wanted};
    std::vector<Path> files;
    if (!exists(wanted.parent_path())) return files;
    for (const auto& entry : std::filesystem::directory_iterator(wanted.parent_path()))
        if (!entry.is_directory() && ::fnmatch(name.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
            files.push_back(entry.path());
    std::ranges::sort(files);
    return files;
}

SourceFile::SourceFile(Path path, std::string_view text) : path_(std::move(path)), hash_(hash_of(text)) {}

SourceFile::SourceFile(Path pattern, const std::vector<Path>& matches)
    : path_(std::move(pattern)), is_pattern_(true), hash_(hash_of(matches)) {}

bool SourceFile::has_changed() const {
    try {
        return hash_ != (is_pattern_ ? hash_of(files_matching(path_)) : hash_of(read_file(path_)));
    } catch (const std::system_error& failure) {
        return failure.code() != std::errc::permission_denied;  // root may have read it before it became the user
    }
}

}  // namespace waypost::config
