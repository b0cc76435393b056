// Each target gives arbitrary bytes to a family of parsers, and throws if one of them breaks a rule.
//
// libFuzzer drives them (scripts/fuzz), and so do the unit tests. Inputs to start from are in seeds/NAME/.
#pragma once

#include <array>
#include <string_view>

namespace waypost::fuzz {

void commands(std::string_view input);
void data(std::string_view input);
void replies(std::string_view input);
void addresses(std::string_view input);
void headers(std::string_view input);
void mime(std::string_view input);
void filters(std::string_view input);
void milter(std::string_view input);
void raw_storage(std::string_view input);
void senders(std::string_view input);
void old_servers(std::string_view input);
void entries(std::string_view input);
void others(std::string_view input);

struct Target {
    std::string_view name;
    void (*run)(std::string_view input);
};

inline constexpr std::array targets{Target{"commands", commands},
                                    Target{"data", data},
                                    Target{"replies", replies},
                                    Target{"addresses", addresses},
                                    Target{"headers", headers},
                                    Target{"mime", mime},
                                    Target{"filters", filters},
                                    Target{"milter", milter},
                                    Target{"raw_storage", raw_storage},
                                    Target{"senders", senders},
                                    Target{"old_servers", old_servers},
                                    Target{"entries", entries},
                                    Target{"others", others}};

}  // namespace waypost::fuzz
