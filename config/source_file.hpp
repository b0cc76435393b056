// A file that the configuration was read from, so that `status` can tell an edit that has not been reloaded.
#pragma once

#include "lib/base/file.hpp"

namespace waypost::config {

// Only the file name may have wildcards. They match no hidden file, such as an editor's swap file.
std::vector<Path> files_matching(const Path& wanted);

class SourceFile {
public:
    SourceFile(Path path, std::string_view text);
    SourceFile(Path pattern, const std::vector<Path>& matches);  // changes when a file comes or goes

    const Path& path() const { return path_; }
    bool has_changed() const;  // reads it again

private:
    Path path_;
    bool is_pattern_ = false;
    std::size_t hash_;
};

}  // namespace waypost::config
