// Reads a Postfix access table (access(5)) for a list that says "file:PATH ACTION".
#pragma once

#include "config/list_file.hpp"

namespace waypost::config {

struct AccessLine {
    std::size_t number = 0;
    std::string key;
    bool has_action = false;  // the wanted one. REJECT includes 5xx replies, and DEFER 4xx replies.
};

std::vector<AccessLine> access_lines(const ListFile& file, std::string_view action, std::vector<std::string>& warnings);

}  // namespace waypost::config
