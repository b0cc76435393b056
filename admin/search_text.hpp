// Turns what people paste into `why` or the console into a search of messages and events.
#pragma once

#include "storage/search.hpp"
#include "submission/sender_policy.hpp"

namespace waypost::admin {

class SearchText {
public:
    static constexpr std::size_t max_size = 4000;

    SearchText(std::string_view pasted, std::span<const submission::NamedClient> clients);

    Filter filter(const storage::SqlView& view) const;
    std::string filter_text() const;  // the same in the filter language

    std::string text;                    // without its wrapping
    std::string id;                      // set if it is the id of a message
    std::vector<std::string> addresses;  // that it names, case-folded

private:
    struct Test {
        std::string_view field;
        std::string value;
        Comparison comparison = Comparison::eq;
    };

    void add_subject();
    void add_party(const std::string& address);
    void add_parties(const std::string& whole);

    std::vector<std::vector<Test>> alternatives_;  // all tests of any one must hold
};

}  // namespace waypost::admin
