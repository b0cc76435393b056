// What became of each setting of the old server.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

#include "lib/base/names.hpp"

namespace waypost::migration {

// The input cannot be read at all. The message names the file and the cause.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// In rising order of the attention that they need.
BOOST_DEFINE_ENUM_CLASS(Outcome, not_needed, converted, needs_file, unsupported)

struct Origin {
    std::string file;
    std::uint64_t line = 0;  // 0 for a default, and in JSON
    std::string name;

    bool operator==(const Origin&) const = default;
    auto operator<=>(const Origin&) const = default;
};

class Report {
public:
    struct Finding {
        Outcome outcome = Outcome::not_needed;
        std::string note;
    };

    // A setting may have several effects. It keeps the worst outcome, and the notes of that outcome.
    void add(const Origin& origin, Outcome outcome, const std::string& note);
    void converted(const Origin& origin, const std::string& note) { add(origin, Outcome::converted, note); }
    void not_needed(const Origin& origin, const std::string& note) { add(origin, Outcome::not_needed, note); }
    void needs_file(const Origin& origin, const std::string& note) { add(origin, Outcome::needs_file, note); }
    void unsupported(const Origin& origin, const std::string& note) { add(origin, Outcome::unsupported, note); }

    const std::map<Origin, Finding>& findings() const { return findings_; }

private:
    std::map<Origin, Finding> findings_;
};

}  // namespace waypost::migration
