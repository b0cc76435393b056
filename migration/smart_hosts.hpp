// What every importer does with a smart host's login.
#pragma once

#include "migration/draft.hpp"

namespace waypost::migration {

struct OldLogin {
    std::string user;
    std::optional<std::string> password;  // unset if the export does not have it
    bool had_tls = true;
};

// Writes the password into a file of its own. The connector must have its `smart_hosts`, and its old `tls` if any.
// The login gets verified TLS wherever the host can have a valid certificate, and a provider gets its preset.
void add_login(Draft& draft, Block& connector, const OldLogin& login, const Origin& origin);

}  // namespace waypost::migration
