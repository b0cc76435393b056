// Reads Postfix's lookup tables from their source files.
#pragma once

#include <functional>
#include <unordered_map>

#include "lib/base/file.hpp"
#include "migration/report.hpp"

namespace waypost::migration::postfix {

struct Table {
    enum class Kind {
        keys,         // hash, lmdb, texthash, inline and the like; the keys are in lower case
        expressions,  // regexp and pcre; the keys are Waypost's /expressions/
        networks,     // cidr
        constant,     // static; one entry
        passwd,       // one entry for each Unix user
        ldap,         // the entries are those of its .cf file
        socketmap,    // the key is the address, and the value the map's name
        unreadable,   // missing or unsupported, which has been reported
    };
    struct Entry {
        std::string key, value;
        Origin origin;
        bool is_negated = false;
    };

    std::string name;
    Kind kind = Kind::unreadable;
    std::vector<Entry> entries;
    bool is_whole = true;  // no line was left out
    std::unordered_map<std::string, std::size_t> index;

    bool is_readable() const { return kind != Kind::unreadable; }
    const Entry* find(const std::string& key) const;  // as Postfix would look it up
    std::string value_of(const std::string& key) const;
};

using FileReader = std::function<std::optional<std::string>(const Path&)>;

// `name` is TYPE:NAME. Lines that cannot be converted are reported, and a table that cannot be is reported at `user`.
Table read_table(const std::string& name, const Origin& user, Report& report, const FileReader& read);

}  // namespace waypost::migration::postfix
