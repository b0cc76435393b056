// A connector's `preset`: the defaults for a provider.
#pragma once

#include "config/parts.hpp"

namespace waypost::config {

// Call first, since it only sets defaults. Returns whether the provider delivers only within the organisation.
bool read_preset(Section& section, Transport& transport, routing::Connector& connector);

}  // namespace waypost::config
