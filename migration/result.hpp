// Turns a draft into a file that passes `config check`.
#pragma once

#include "migration/draft.hpp"

namespace waypost::migration {

struct Imported {
    std::string text;
    std::map<std::string, SideFile> files;  // by name, to go beside it
    Report report;
    std::vector<std::string> warnings;
};

// A value that the configuration's own parser refuses is commented out, and reported as unsupported with the parser's
// reason. If it limited who may relay, nobody may.
Imported finish(Draft draft);

}  // namespace waypost::migration
