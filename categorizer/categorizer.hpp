// Decides where each recipient of a message goes: resolves it, routes it, and partitions by next hop.
#pragma once

#include <map>

#include "categorizer/resolve.hpp"
#include "model/solution.hpp"
#include "routing/table.hpp"

namespace waypost::categorizer {

struct Partition {
    std::map<std::string, std::vector<Recipient>> by_queue;  // those in Unreachable have the reason in `last`
    Resolution resolution;                                   // whose recipients have moved to `by_queue` or `failed`
};

struct Categorizer {
    std::shared_ptr<const Directory> directory;
    routing::Table table;
    std::string handover;  // while the server drains: the connector that takes all mail not bound for a Maildir

    Partition partition(const Solution& solution, std::vector<std::string>* steps = nullptr) const;

    // Whether categorizing it again would leave it in its queue, with the same recipients.
    bool is_in_place(const Solution& solution) const;

private:
    routing::Route route(const Recipient& recipient, const Solution& solution, std::vector<std::string>* steps) const;
};

}  // namespace waypost::categorizer
