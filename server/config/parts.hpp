// The parts of the configuration file, in the order in which they are read.
#pragma once

#include "server/config/config.hpp"
#include "server/config/section.hpp"

namespace waypost::server {

void read_receiving(Section& top, Config& config, Keys keys);  // listeners, their certificate and limits
void read_routing(Section& top, Config& config, Keys keys);    // retry, DNS, stores and connectors
void read_directory(Section& top, Config& config);             // domains, mailboxes and groups
void read_operations(Section& top, Config& config);            // agents, logs, tracking, undo and administration

// Reads `name`, which must differ from those in `taken`, and adds it there.
std::string unique_name(Section& section, std::vector<std::string>& taken);

}  // namespace waypost::server
