// One object of Exchange or IIS, with properties as text. Asking for a property and saying what became of it are one
// step, so that the report has them all.
#pragma once

#include "migration/draft.hpp"

namespace waypost::migration {

class Record {
public:
    struct Property {
        std::string name;
        std::uint64_t line = 0;
        std::vector<std::string> values;  // none for null, and one unless it is a list
    };

    void add(Property property);

    bool has(std::string_view name) const { return find(name) != nullptr; }
    std::vector<std::string> list(std::string_view name) const;
    std::string text(std::string_view name) const;  // a list is joined by commas
    bool flag(std::string_view name) const;
    bool includes(std::string_view name, std::string_view word) const;  // in a set such as "Tls, BasicAuth"
    std::optional<std::uint64_t> number(std::string_view name) const;   // also of "36 MB (37,748,736 bytes)"

    Origin origin_of(std::string_view name) const;  // "OBJECT: PROPERTY"
    void settle(Report& report, std::string_view names, Outcome outcome,
                const std::string& note) const;  // those it has

    // Reports the properties that have a value and no finding yet. `harmless` is an expression for NAME=VALUE.
    void report_rest(Report& report, const char* harmless, const std::string& advice) const;

    const std::map<std::string, Property>& properties() const { return properties_; }

    Origin origin;

private:
    const Property* find(std::string_view name) const;

    std::map<std::string, Property> properties_;  // by name in lower case
};

// Adds the [[domain]], unless its pattern would let anyone send to much of the Internet.
Block* add_accepted_domain(Draft& draft, const std::string& pattern, const Origin& origin);

}  // namespace waypost::migration
