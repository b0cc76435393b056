// Replaces aliases, forwarding addresses and groups with the final recipients behind them, each once.
#pragma once

#include "categorizer/directory.hpp"
#include "model/event.hpp"

namespace waypost::categorizer {

struct Resolution {
    struct Step {
        EventKind kind;
        std::vector<std::string> recipients;  // the address, and then what it led to
        std::string detail;
    };

    std::vector<Recipient> recipients;
    std::vector<Recipient> failed;    // each with the reason in `last`
    std::vector<Recipient> expanded;  // asked to hear of success, and became several (RFC 3461 section 5.2.7.3)
    std::vector<Step> steps;
};

Resolution resolve(const Directory& directory, const std::vector<Recipient>& recipients);

}  // namespace waypost::categorizer
