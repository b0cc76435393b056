// Turns Postfix's address classes and their tables into domains, mailboxes and groups.
#pragma once

#include "migration/postfix/routes.hpp"

namespace waypost::migration::postfix {

struct OwnDomains {
    std::vector<std::string> all;            // the patterns of the domains that anyone may send to
    std::vector<std::string> with_aliases;   // the same, and their addresses that may lead elsewhere
    std::vector<std::string> of_bare_names;  // where a table's key without a domain applies
};

OwnDomains convert_recipients(const Parameters& main, Routes& routes);

struct DirectoryUse {
    bool has_aliases = false;  // its answers are other addresses
    std::string store;
    std::vector<std::string> domains;
};

// Adds the [[directory]] for an LDAP or socketmap table. Returns false, with a report, if it cannot be converted.
bool add_directory(const Parameters& main, const Table& table, const Origin& origin, const DirectoryUse& use);

}  // namespace waypost::migration::postfix
