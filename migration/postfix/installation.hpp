// A Postfix installation as its programs see it: main.cf with its defaults, master.cf, and the files that they name.
#pragma once

#include "lib/base/time.hpp"
#include "migration/draft.hpp"
#include "migration/postfix/tables.hpp"

namespace waypost::migration::postfix {

struct Setting {
    Origin origin;
    std::string value;  // not yet expanded
};
using Settings = std::map<std::string, Setting, std::less<>>;

struct Service {
    Origin origin;
    std::string name, type, command;
    bool is_chrooted = false;
    std::string process_limit;
    Settings overrides;                  // from -o
    std::vector<std::string> arguments;  // the others
};

// These report the lines that they cannot read, and those that a later line overrides.
Settings parse_main_cf(std::string_view text, Report& report);
std::vector<Service> parse_master_cf(std::string_view text, Report& report);

class Installation {
public:
    Installation(Path folder, Draft& draft);

    // The copy in the folder, or else the file of that path on this machine, unless that is another Postfix's.
    std::optional<Path> locate(const Path& named) const;
    // Reports at `user` if the file is missing.
    std::optional<std::string> read(const Path& named, const Origin& user);
    const Table& table(const std::string& name, const Origin& user);

    const Service* service(std::string_view name, std::string_view type) const;
    bool is_this_machine() const;

    Draft& draft;
    Report& report;
    Path folder;
    Settings main;
    std::vector<Service> services;
    std::map<std::string, std::string, std::less<>> derived;  // defaults that Postfix computes, such as mydomain
    std::set<Origin> referenced;                              // as $name in another value
    std::set<Origin> unreadable;                              // values that could not be expanded

private:
    std::map<std::string, Table> tables_;
};

// The parameters that one service has, or with no service those of main.cf.
class Parameters {
public:
    explicit Parameters(Installation& installation, const Service* service = nullptr)
        : site(installation), service_(service) {}

    std::string get(std::string_view name) const;  // expanded, or else its default
    std::vector<std::string> list(std::string_view name) const;
    bool flag(std::string_view name) const;
    std::uint64_t number(std::string_view name) const;
    Duration duration(std::string_view name, char default_unit = 's') const;
    std::vector<const Table*> tables(std::string_view name) const;

    bool is_set(std::string_view name) const { return find(name) != nullptr; }
    Origin origin(std::string_view name) const;

    // These two say nothing about a default.
    void converted(std::string_view names, const std::string& note) const;  // with spaces between the names
    void not_needed(std::string_view names, const std::string& note) const;
    void unsupported(std::string_view name, const std::string& note) const;

    // "inet:HOST:PORT" or "unix:PATH" as Waypost writes it. A relative path is in the queue directory.
    std::string service_address(std::string_view written, bool is_chrooted = false) const;

    Installation& site;

private:
    const Setting* find(std::string_view name) const;
    std::string written(std::string_view name) const;

    const Service* service_;
};

// The clients in a list such as mynetworks. What cannot be told for certain is reported, and left out.
Networks networks_in(const Parameters& parameters, std::string_view name);

// The domain patterns in a list such as relay_domains.
std::vector<std::string> domains_in(const Parameters& parameters, std::string_view name);

bool matches_subdomains(const Parameters& parameters, std::string_view feature);
std::optional<std::uint16_t> port_named(std::string_view service);

}  // namespace waypost::migration::postfix
