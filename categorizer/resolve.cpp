#include "categorizer/resolve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "base/text.hpp"

namespace waypost::categorizer {
namespace {

constexpr std::size_t deepest_nesting = 100;

class Resolver {
public:
    explicit Resolver(const Directory& directory) : directory_(directory) {}

    void add(const Recipient& given) {
        given_ = &given;
        notify_ = given.notify;
        const auto* resolved = given.mailbox.empty() ? nullptr : directory_.find(given.address);
        if (resolved != nullptr && !resolved->store.empty()) {
            keep(given.address, resolved);
        } else if (!visit(given.address)) {
            fail(given.address, {550, "5.2.4", fmt::format("{} leads to no recipient", given.address.text())});
        }
    }

    Resolution take() { return std::move(result_); }

private:
    // Returns whether the address leads anywhere: to a recipient, or to a failure that is reported.
    bool visit(const Address& address) {
        const bool for_postmaster = directory_.is_postmaster(address) && directory_.find_exactly(address) == nullptr;
        if (const auto& postmaster = directory_.postmaster;
            for_postmaster && postmaster && postmaster->mailbox_key() != address.mailbox_key()) {
            note(EventKind::resolve, address, {*postmaster}, "is the postmaster,");
            return visit(*postmaster);
        }
        if (const auto* entry = directory_.find(address)) return enter(address, *entry);
        if (!for_postmaster && directory_.type_of(address.domain()) == DomainType::authoritative)
            return fail(address, unknown_recipient(address));
        return keep(address, nullptr);
    }

    bool enter(const Address& address, const Entry& entry) {
        if (const auto cycle = std::ranges::find(path_, &entry);
            cycle != path_.end() || path_.size() == deepest_nesting) {
            const auto only_forwards = [](const Entry* each) { return !each->is_group && each->store.empty(); };
            if (!std::all_of(cycle, path_.end(), only_forwards)) return false;  // someone on the way has it already
            return fail(address, {554, "5.4.6", fmt::format("the forwarding of {} forms a loop", address.text())});
        }
        if (!entry.catches_all() && address.mailbox_key() != entry.address.mailbox_key())
            note(EventKind::resolve, address, {entry.address}, "is an address of");
        // A catch-all's store may know the address, so it is kept.
        const bool kept = !entry.store.empty() && keep(entry.catches_all() ? address : entry.address, &entry);
        if (entry.targets.empty()) return kept;
        if (!expanded_.insert(&entry).second) return true;

        note(entry.is_group ? EventKind::expand : EventKind::redirect, entry.address, entry.targets,
             entry.is_group ? "is a group of" : "is forwarded to");
        if (notify_.success && (kept || entry.targets.size() > 1)) hand_over_success(kept);
        path_.push_back(&entry);
        bool reached = kept;
        for (const auto& target : entry.targets) reached |= visit(target);
        path_.pop_back();
        return reached;
    }

    // The sender hears of success once: from the mailbox itself if it keeps a copy, or else from here.
    void hand_over_success(bool kept) {
        if (!kept) {
            result_.expanded.push_back(*given_);
            result_.expanded.back().last = {{250, "2.0.0", "expanded"}};
        }
        notify_.success = false;
    }

    Recipient derived(const Address& address) const {
        Recipient recipient{address, given_->original, notify_, "", given_->last};
        if (recipient.original.empty() && address.mailbox_key() != given_->address.mailbox_key()) {
            const auto ascii = given_->address.ascii();  // RFC 3461 section 5.2.1 (d); RFC 6533 section 3
            recipient.original = ascii ? "rfc822;" + encode_xtext(*ascii) : "utf-8;" + given_->address.text();
            if (recipient.original.find_first_of(ascii ? " " : " +=\\") != std::string::npos)
                recipient.original.clear();
        }
        return recipient;
    }

    bool keep(const Address& address, const Entry* mailbox) {
        if (!seen_.insert(mailbox != nullptr ? address.mailbox_key() : address.identity()).second) return true;
        Recipient& recipient = result_.recipients.emplace_back(derived(address));
        if (mailbox != nullptr) recipient.mailbox = mailbox->address.mailbox_key();
        return true;
    }

    bool fail(const Address& address, Status status) {
        if (!seen_.insert(address.mailbox_key()).second) return true;
        result_.failed.emplace_back(derived(address)).last = {std::move(status)};
        return true;
    }

    void note(EventKind kind, const Address& from, const std::vector<Address>& to, std::string_view relation) {
        auto& step = result_.steps.emplace_back(kind, std::vector{from.text()});
        for (const auto& address : to) step.recipients.push_back(address.text());
        step.detail = fmt::format("{} {} {}", from.text(), relation,
                                  to.size() == 1 ? to[0].text() : counted(to.size(), "recipient"));
    }

    const Directory& directory_;
    const Recipient* given_ = nullptr;
    Notify notify_;
    std::vector<const Entry*> path_;
    std::unordered_set<const Entry*> expanded_;
    std::unordered_set<std::string> seen_;
    Resolution result_;
};

}  // namespace

Resolution resolve(const Directory& directory, const std::vector<Recipient>& recipients) {
    Resolver resolver(directory);
    for (const auto& recipient : recipients) resolver.add(recipient);
    return resolver.take();
}

}  // namespace waypost::categorizer
