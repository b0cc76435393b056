// Writes a draft as commented TOML. Long lists, and many mailboxes, go into files of their own.
#pragma once

#include "migration/draft.hpp"

namespace waypost::migration {

struct WrittenDraft {
    struct Place {
        Block* block = nullptr;
        std::string key;  // empty for the heading
    };

    std::map<std::string, SideFile> files;                        // the main file among them
    std::map<std::pair<std::string, std::size_t>, Place> places;  // by file and first line
};

// Each file that it adds is named after the main file, so that two configurations can share a folder.
WrittenDraft write_toml(Draft& draft);

}  // namespace waypost::migration
