// A configuration that an importer is writing, with the files beside it and the report.
#pragma once

#include <boost/json/object.hpp>

#include <deque>
#include <set>

#include "lib/base/file.hpp"
#include "lib/base/json.hpp"
#include "migration/networks.hpp"
#include "migration/report.hpp"

namespace waypost::migration {

// The machine that the configuration is for.
struct Target {
    Path file;
    std::string data_dir, hostname;  // the latter applies if the old configuration has none
    std::string run_as;              // empty if the server stays the user who starts it
};

// One section of the file.
struct Block {
    struct Key {
        std::string name;
        json::value value;
        std::string comment;
        std::optional<Origin> origin;  // if set, the section is of use without this key
    };

    std::string kind;  // "listener"; empty for the top level
    bool is_entry = false;
    Origin origin;
    std::string comment;
    std::vector<Key> keys;
    bool limits_relaying = false;  // without it, a trusted client could do more than before
    bool is_off = false;           // written as a comment

    Block& set(std::string_view name, json::value value, std::string remark = "", std::optional<Origin> own = {});
    Block& set(std::string_view name, const std::vector<std::string>& list, std::string remark = "");  // unless empty
    Block& set_all(const json::object& values);
    Key* find(std::string_view name);
};

struct SideFile {
    std::string text;
    bool is_secret = false;
    bool is_placeholder = false;  // the operator fills it in, so it never replaces a file
};

class Draft {
public:
    Draft(Target machine, std::string origin_text);

    Block& table(std::string_view kind);  // the only one of its kind
    Block& add(std::string_view kind, const Origin& origin, std::string comment = "");
    // Adds an entry with a name that is valid, unique and close to `wish`. Returns it with `name` set.
    Block& add_named(std::string_view kind, std::string_view wish, const Origin& origin, std::string comment = "");
    static std::string name_of(const Block& block);

    std::string add_file(std::string_view wish, SideFile file);  // returns its name

    // A certificate that the server can start with, until the operator supplies the real one.
    void add_self_signed_certificate(const std::string& hostname, const std::string& comment);

    // Returns `networks` without those that would make an open relay, which it reports.
    Networks safe_to_trust(Networks networks, const Origin& origin);

    Target target;
    std::string source;  // such as "Postfix in /etc/postfix"
    Report report;
    std::deque<Block> blocks;
    std::map<std::string, SideFile> files;

private:
    std::string unique_name(std::string_view scope, std::string_view wish);

    std::map<std::string, std::size_t> uses_;  // by scope and name
};

}  // namespace waypost::migration
