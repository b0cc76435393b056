// Decides where each recipient of a message goes: rewrites and resolves it, applies the rules, routes it, and
// partitions the recipients by next hop. It changes no state, so it can be repeated or used for a dry run.
#pragma once

#include "categorizer/journal.hpp"
#include "categorizer/rewriting.hpp"
#include "categorizer/rules.hpp"
#include "routing/table.hpp"

namespace waypost::categorizer {

struct Partition {
    // In Unreachable, each recipient's `last` has the reason. A part that a rule holds stays in Submission.
    struct Part : RuleBranch {
        std::string queue;
    };

    std::vector<Part> parts;
    std::vector<Recipient> failed, rejected, discarded;  // each with the reason in `last`; the last two by a rule
    std::vector<Recipient> expanded;                     // as in Resolution
    std::vector<TrackingStep> steps;
    const Rule* rejects_all = nullptr;
    Status refusal;  // its reply

    std::vector<std::shared_ptr<NewBody>> new_bodies;  // of the parts
    std::optional<JournalReport> journal;
};

using Categorized = Result<Partition, LookupError>;

struct Categorizer {
    std::shared_ptr<const Directory> directory;
    routing::RoutingTable table;
    std::string handover;  // while the server drains: the connector that takes all mail not bound for a Maildir
    Rewrites rewrites;
    std::vector<Rule> rules;
    DeviceNames devices;  // set if a notice needs them

    // Never blocks: returns LookupError::Kind::would_block instead.
    Categorized partition(const Solution& solution) const;
    // May block. `steps` gets a sentence on every decision.
    Categorized partition_blocking(const Solution& solution, const storage::DataFolder& folder,
                                   std::vector<std::string>* steps = nullptr, std::stop_token cancelled = {}) const;

    // `can_defer` is for the answer to the client: a rule's 4xx then rejects instead of holding, and no body is
    // written.
    Categorized partition(const Solution& solution, MessageLookup& lookup, std::vector<std::string>* steps,
                          bool can_defer = false) const;

    // Whether categorizing the solution again would certainly leave it in its queue, with the same recipients.
    bool is_in_place(const Solution& solution) const;

    // Adds the transit metadata and the destinations that the next server of the organisation needs.
    void prepare_for_peer(Solution& solution, Time now) const;

private:
    void add_parts(RuleBranch branch, const Solution& solution, Partition& result,
                   std::vector<std::string>* steps) const;
    routing::Route route(const Recipient& recipient, const RuleBranch& branch, const Solution& solution,
                         std::vector<std::string>* steps) const;
    std::string_view destination_of(const Recipient& recipient) const;  // as in Recipient::bound_for
};

bool is_maildir_name(const Address& mailbox);

}  // namespace waypost::categorizer
