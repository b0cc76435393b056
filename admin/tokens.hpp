// The console's tokens. Each is a managed entry under the hash of its secret, which is not stored.
//
// A secret has 192 random bits, so a fast hash is as safe as a slow one, and a wrong guess costs the server nothing.
#pragma once

#include "storage/entries.hpp"

namespace waypost::admin {

using waypost::names_of;

enum class Role { viewer, helpdesk, operator_, sender };
constexpr auto names_of(Role) {
    return words("viewer", "helpdesk", "operator", "sender");
}

struct Token {
    std::string name;
    Role role = Role::viewer;
    Time created, expires = never;
};

std::string new_secret();
std::string hash_of_secret(std::string_view secret);

std::vector<Token> tokens_in(const storage::ManagedEntries& entries);  // by name
std::optional<Token> find_token(const storage::ManagedEntries& entries,
                                std::string_view secret);  // also an expired one

// Returns the secret, or nullopt if the name is taken.
std::optional<std::string> create_token(const storage::EntryFile& file, const Token& token, const std::string& user);
bool remove_token(const storage::EntryFile& file, const std::string& name, const std::string& user);

}  // namespace waypost::admin
