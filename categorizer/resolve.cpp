#include "categorizer/resolve.hpp"

#include <fmt/format.h>

#include "categorizer/remote_directory.hpp"
#include "lib/base/text.hpp"

namespace waypost::categorizer {
namespace {

// Depth first, with an explicit stack, since groups that contain each other can nest as deep as there are groups.
class RecipientResolver {
public:
    RecipientResolver(MessageLookup& lookup, const Message* message)
        : lookup_(lookup), directory_(lookup.directory()), message_(message) {}

    void add(const Recipient& given) {
        given_ = &given;
        notify_ = given.notify;
        if (!given.bound_for.empty() && !directory_.is_home_of(given)) return result_.recipients.push_back(given);
        const bool from_remote = directory_.remote_named(given.directory) != nullptr;
        const auto* resolved = given.mailbox.empty() || from_remote ? nullptr : directory_.find(given.address);
        if (from_remote && directory_.find_exactly(given.address) == nullptr) {
            if (is_new(given.address, !given.mailbox.empty())) result_.recipients.push_back(given);
        } else if (resolved != nullptr && resolved->keeps_mail()) {
            keep(given.address, resolved, given.tag);
        } else if (!expand(given.address)) {
            fail(given.address, {550, "5.2.4", fmt::format("{} leads to no recipient", given.address.text())});
        }
    }

    Resolution take() { return std::move(result_); }

private:
    // An entry whose targets are being visited.
    struct Expansion {
        AddressList targets;
        std::string key, tag;
        std::size_t next = 0;
        std::size_t forwards_from = 0;  // from this depth on, every expansion only forwards
    };

    // Returns whether the address leads to a recipient, or to a failure that is reported.
    bool expand(const Address& start) {
        reached_ = false;
        ++walk_;
        for (visit(start, given_->tag); !path_.empty();) {
            Expansion& last = path_.back();
            if (last.next < last.targets->size() && !lookup_.lookup_error()) {
                visit((*last.targets)[last.next++], last.tag);
            } else {
                depth_of_.erase(last.key);
                path_.pop_back();
            }
        }
        return reached_ || lookup_.lookup_error();
    }

    // `tag` is the +tag of the address through which this one was reached.
    void visit(const Address& address, std::string tag) {
        if (const auto sender =
                message_ != nullptr ? lookup_.reverse_srs(address, *message_, message_->received) : std::nullopt) {
            if (!*sender) return fail(address, sender->error());
            add_step(EventKind::resolve, address, {**sender}, "is the SRS address of");
            return visit(**sender, "");
        }
        const bool for_postmaster = directory_.is_postmaster(address) && !has_own_entry(address);
        if (const auto& postmaster = directory_.postmaster;
            for_postmaster && postmaster && postmaster->mailbox_key() != address.mailbox_key()) {
            add_step(EventKind::resolve, address, {*postmaster}, "is the postmaster,");
            const auto local_part = address.local_part();
            const auto plus = local_part.find('+');
            return visit(*postmaster,
                         plus == std::string::npos ? std::move(tag) : std::string(local_part.substr(plus)));
        }
        if (const auto entry = lookup_.find(address)) return enter(address, entry, std::move(tag));
        if (!for_postmaster && directory_.rejects_unknown_in(address.domain()))
            return fail(address, unknown_recipient(address));
        // Outside the organisation, the tagged form of an address may not exist.
        keep(address, nullptr, directory_.accepted(address.domain()) != nullptr ? tag : "");
    }

    bool has_own_entry(const Address& address) {
        const auto entry = lookup_.find(address);
        return entry && !entry->is_catch_all();
    }

    void enter(const Address& address, const FoundEntry& entry, std::string tag) {
        auto key = entry->address.mailbox_key();
        if (const auto cycle = depth_of_.find(key); cycle != depth_of_.end()) {
            // A cycle through a group, or through a mailbox that keeps a copy, loses no mail.
            if (cycle->second < path_.back().forwards_from) return;
            return fail(address, {554, "5.4.6", fmt::format("the forwarding of {} forms a loop", address.text())});
        }
        if (message_ != nullptr && !given_->diverted)
            if (auto refusal = lookup_.sender_refusal(*entry, address, *message_))
                return fail(address, std::move(*refusal));

        // The system behind a catch-all may know the address, so it stays as written.
        const bool as_written = entry->is_catch_all() || entry->home == DirectoryEntry::Home::unresolved;
        if (address.mailbox_key() != key) {
            if (!as_written) add_step(EventKind::resolve, address, {entry->address}, "is an address of", entry.get());
            const auto local_part = address.local_part();
            if (const auto plus = local_part.find('+');
                !as_written && plus != std::string::npos && !lookup_.find_exactly(address)) {
                result_.leads_to.emplace(keys_for(address)[1], key);  // a tag must not evade a rule on an alias
                tag = local_part.substr(plus);
            }
            if (as_written && !entry->targets.empty()) result_.leads_to.emplace(address.mailbox_key(), key);
        }
        const bool kept = entry->keeps_mail();
        const bool takes_tag = entry->home != DirectoryEntry::Home::elsewhere && entry->store != to_folder;
        if (kept) keep(as_written ? address : entry->address, entry.get(), takes_tag ? tag : "");
        if (const auto before = expanded_in_.find(key); before != expanded_in_.end()) {
            reached_ |= before->second != walk_;  // if it leads nowhere, an earlier recipient has reported that
            return;
        }
        if (entry->has_unusable_target) fail(address, unusable_alias(address));
        auto targets = entry->expanded_elsewhere ? AddressList(entry, &entry->targets) : lookup_.targets_of(entry);
        if (targets->empty()) return;
        expanded_in_.emplace(key, walk_);

        const bool expands = entry->is_group && !entry->expanded_elsewhere;
        add_step(expands ? EventKind::expand : EventKind::redirect, entry->address, *targets,
                 expands ? "is a group of" : "is forwarded to", entry.get());
        if (notify_.success && (kept || targets->size() > 1)) report_success(kept);
        const auto depth = path_.size();
        const auto forwards_from = expands || kept ? depth + 1 : path_.empty() ? 0 : path_.back().forwards_from;
        depth_of_.emplace(key, depth);
        path_.push_back({std::move(targets), std::move(key), std::move(tag), 0, forwards_from});
    }

    // The sender gets one success DSN: from the mailbox if it keeps a copy, or else an "expanded" DSN from here.
    void report_success(bool kept) {
        if (!kept) {
            result_.expanded.push_back(*given_);
            result_.expanded.back().last = {{250, "2.0.0", "expanded"}};
        }
        notify_.success = false;
    }

    Recipient derived(const Address& address) const {
        Recipient recipient{given_->address, given_->original, notify_, "", given_->last, "", given_->diverted};
        recipient.given = given_->given;
        recipient.marks = given_->marks;
        recipient.readdress(address);
        return recipient;
    }

    bool is_new(const Address& address, bool in_any_case) {
        return seen_.insert(in_any_case ? address.mailbox_key() : address.identity()).second;
    }

    void keep(const Address& address, const DirectoryEntry* entry, std::string tag) {
        reached_ = true;
        if (!is_new(address, entry != nullptr)) return;
        Recipient& recipient = result_.recipients.emplace_back(derived(address));
        recipient.tag = std::move(tag);
        const auto directories = directory_.remotes_for(address.domain());
        if (entry == nullptr) {
            if (!directories.empty() && !directory_.is_postmaster(address))
                recipient.directory = directories.front()->scope().name;
            return;
        }
        recipient.directory = entry->directory;
        if (entry->store == to_folder) recipient.bound_for = to_folder;
        if (!entry->store.empty() || (entry->home == DirectoryEntry::Home::mailbox && !directories.empty()))
            recipient.mailbox = entry->address.mailbox_key();
    }

    void fail(const Address& address, Status status) {
        reached_ = true;
        if (is_new(address, true)) result_.failed.emplace_back(derived(address)).last = {std::move(status)};
    }

    void add_step(EventKind kind, const Address& from, const std::vector<Address>& to, std::string_view relation,
                  const DirectoryEntry* source = nullptr) {
        auto& step = result_.steps.emplace_back(kind, std::vector{from.text()});
        for (const auto key = from.mailbox_key(); const auto& address : to) {
            step.recipients.push_back(address.text());
            result_.leads_to.emplace(key, address.mailbox_key());
        }
        step.detail = fmt::format("{} {} {}", from.text(), relation,
                                  to.size() == 1 ? to[0].text() : pluralize(to.size(), "recipient"));
        if (source != nullptr && !source->directory.empty()) step.detail += " in directory " + source->directory;
    }

    MessageLookup& lookup_;
    const Directory& directory_;
    const Message* message_;
    const Recipient* given_ = nullptr;
    Notify notify_;
    std::size_t walk_ = 0;  // counts the calls of expand()
    bool reached_ = false;
    std::vector<Expansion> path_;
    std::unordered_map<std::string, std::size_t> depth_of_, expanded_in_;  // by mailbox key; the latter holds walk_
    std::unordered_set<std::string> seen_;
    Resolution result_;
};

}  // namespace

std::unordered_set<std::string> Resolution::reached_through(std::vector<std::string> waiting) const {
    std::unordered_set<std::string> reached(waiting.begin(), waiting.end());
    while (!waiting.empty()) {
        const auto [first, last] = leads_to.equal_range(waiting.back());
        waiting.pop_back();
        for (const auto& [from, to] : std::ranges::subrange(first, last))
            if (reached.insert(to).second) waiting.push_back(to);
    }
    return reached;
}

Resolution resolve(MessageLookup& lookup, const std::vector<Recipient>& recipients, const Message* message) {
    RecipientResolver resolver(lookup, message);
    for (const auto& recipient : recipients) resolver.add(recipient);
    return resolver.take();
}

}  // namespace waypost::categorizer
