// Logins against an LDAP directory. A name must match exactly one enabled entry. Calls block, and return LDAP errors.
#pragma once

#include "receive/identity.hpp"
#include "receive/settings.hpp"

namespace waypost::receive {

// Returns nullopt for a wrong name or password.
Result<std::optional<LoginIdentity>> log_in_by_directory(const AuthSettings& settings, std::string_view login,
                                                         const std::string& password);

// Returns the logins of the entries that have this name, which may be one of their addresses.
Result<std::vector<std::string>> logins_named(const AuthSettings& settings, std::string_view name);

// Whether `filter` still finds the login's entry, and the entry is enabled.
Result<bool> is_still_in_directory(const AuthSettings& settings, const LoginIdentity& identity);

Result<bool> is_in_group(const AuthSettings& settings, const LoginIdentity& identity, const std::string& group_dn);

}  // namespace waypost::receive
