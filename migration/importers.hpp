// Each importer reads one kind of server. All throw InputError for input that they cannot read at all.
#pragma once

#include "migration/draft.hpp"

namespace waypost::migration {

struct InputFile {
    std::string name, text;  // in UTF-8
};

Draft import_postfix(const Path& folder, const Target& target);
Draft import_exchange(const std::vector<InputFile>& files, const Target& target);
Draft import_iis(const InputFile& metabase, const Target& target);

}  // namespace waypost::migration
