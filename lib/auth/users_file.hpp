// The users file: one NAME:HASH per line, as htpasswd writes it, with an Argon2 or crypt(5) hash. Failures throw
// std::runtime_error, and never quote a line, which may hold a password.
#pragma once

#include <map>

#include "lib/base/file.hpp"

namespace waypost {

using PasswordHashes = std::map<std::string, std::string>;  // by login

// The form in which logins are compared and shown.
std::string canonical_login(std::string_view name);
std::string_view without_domain(std::string_view login);  // DOMAIN\name becomes name

// For a new login: each throws std::invalid_argument with the rule that is broken.
std::string checked_login(std::string_view name);  // returns the canonical form
void check_password(std::string_view password);

PasswordHashes parse_users(std::string_view text);
PasswordHashes read_users(const Path& file);  // empty if the file is missing

// Replaces that user's line, or removes it if `hash` is empty. Returns whether the user existed.
bool set_user(const Path& file, const std::string& login, const std::string& hash);

// Both take tens of milliseconds, by design.
std::string hash_password(std::string_view password);
bool matches_hash(const std::string& password, const std::string& hash);

}  // namespace waypost
