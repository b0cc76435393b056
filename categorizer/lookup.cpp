#include "categorizer/lookup.hpp"

#include <fmt/format.h>

#include "categorizer/remote_directory.hpp"
#include "lib/mail/attachments.hpp"
#include "lib/mail/body_text.hpp"
#include "routing/paths.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::categorizer {
namespace {

constexpr std::size_t max_nonblocking_targets = 1000, max_nonblocking_content = 128_KB;

// A non-owning shared_ptr, since the directory outlives the lookup.
template <class T>
std::shared_ptr<const T> borrowed(const T* object) {
    return {std::shared_ptr<void>(), object};
}

}  // namespace

MessageLookup::MessageLookup(const Directory& directory, const routing::PathTable* paths, LookupMode mode,
                             const storage::DataFolder* folder, std::stop_token cancelled)
    : directory_(directory),
      paths_(paths != nullptr && paths->has_folders() ? paths : nullptr),
      mode_(mode),
      data_folder_(folder),
      cancelled_(std::move(cancelled)) {}

bool MessageLookup::may_block() {
    if ((mode_ == LookupMode::cache_only || cancelled_.stop_requested()) && !lookup_error_) lookup_error_.emplace();
    return !lookup_error_;
}

template <class Value>
Value MessageLookup::from_remote(const RemoteDirectory& remote, std::optional<Value> cached,
                                 const std::function<Result<Value>()>& search) {
    if (cached) return *cached;
    if (!may_block()) return nullptr;
    const auto answer = search();
    if (answer) return *answer;
    lookup_error_ = {LookupError::Kind::directory,
                     fmt::format("directory {} gives no answer: {}", remote.scope().name, answer.error().text)};
    return nullptr;
}

FoundEntry MessageLookup::find_exactly(const Address& address) {
    if (const auto* configured = directory_.find_exactly(address)) return borrowed(configured);
    if (const auto* advert = paths_ != nullptr ? paths_->advert_to_folder(address.mailbox_key()) : nullptr)
        return std::make_shared<const DirectoryEntry>(
            DirectoryEntry{.address = address,
                           .store = std::string(to_folder),
                           .system_only = advert->kind == routing::AdvertKind::folder_store});
    for (RemoteDirectory* remote : directory_.remotes_for(address.domain()))
        if (auto found =
                from_remote<FoundEntry>(*remote, remote->cached(address), [&] { return remote->find(address); }))
            return found;
    return nullptr;
}

FoundEntry MessageLookup::find(const Address& address) {
    if (directory_.remotes.empty() && paths_ == nullptr) return borrowed(directory_.find(address));
    if (auto found = find_exactly(address)) return found;
    const auto local = address.local_part();
    const auto plain = Address::parse(split_once(local, '+').first, address.domain());
    if (plain && local.find('+') != std::string::npos)
        if (auto found = find_exactly(*plain)) return found;
    return borrowed(directory_.find(address));
}

FoundEntry MessageLookup::find_person(std::string_view display_name) {
    const auto spellings = spellings_of(display_name);
    if (spellings.empty()) return nullptr;
    if (const auto* configured = directory_.find_person(spellings)) return borrowed(configured);
    for (const auto& remote : directory_.remotes)
        if (auto found = from_remote<FoundEntry>(*remote, remote->cached_person(spellings),
                                                 [&] { return remote->find_person(spellings); });
            found && directory_.accepted(found->address.domain()) != nullptr)
            return found;
    return nullptr;
}

AddressList MessageLookup::targets_of(const FoundEntry& entry) {
    static const std::vector<Address> none;
    AddressList targets(entry, &entry->targets);
    if (RemoteDirectory* remote = entry->is_group ? directory_.remote_named(entry->directory) : nullptr)
        targets =
            from_remote<AddressList>(*remote, remote->cached_members(*entry), [&] { return remote->members(*entry); });
    if (targets) targets_ += targets->size();
    if (targets_ > max_nonblocking_targets) may_block();
    return lookup_error_ ? borrowed(&none) : targets;
}

std::optional<Status> MessageLookup::sender_refusal(const DirectoryEntry& entry, const Address& written,
                                                    const Message& message) {
    const auto refusal = [&](std::string_view what) {
        return Status{550, "5.7.2", fmt::format("{} takes {}", written.text(), what)};
    };
    if (entry.system_only && !message.is_system_mail()) return refusal("mail only from other folder stores");
    if (entry.trusted_only && !message.trusted) return refusal("mail only from inside the organisation");
    if (is_listed(entry.refused_senders, entry, message.sender)) return refusal("no mail from this sender");
    if (!entry.senders || std::ranges::count(entry.senders->patterns, "*", &AddressPattern::text) > 0)
        return std::nullopt;
    // The same text for both cases, or an outsider could find out who is listed.
    const bool may_be_forged = !message.trusted && message.sender_proof != SenderProof::proven;
    if (may_be_forged || !is_listed(*entry.senders, entry, message.sender))
        return refusal(message.trusted ? "mail only from certain senders"
                                       : "mail only from certain senders, and from outside only if SPF passes");
    return std::nullopt;
}

bool MessageLookup::is_listed(const SenderList& list, const DirectoryEntry& owner, const Address& written) {
    if (any_matches(list.patterns, written)) return true;
    if (written.is_null() || (list.patterns.empty() && list.groups.empty())) return false;
    const auto own = find(written);
    const Address& sender = own && !own->is_catch_all() ? own->address : written;
    const auto covers = [&](const AddressPattern& pattern) {
        return pattern.matches(sender) || (pattern.exact() && expands_to(*pattern.exact(), sender.mailbox_key()));
    };
    const auto has_sender = [&](const std::string& dn) {
        const auto members = targets_of(std::make_shared<const DirectoryEntry>(
            DirectoryEntry{.is_group = true, .directory = owner.directory, .dn = dn}));
        return std::ranges::any_of(*members, [&](auto& member) { return expands_to(member, sender.mailbox_key()); });
    };
    return std::ranges::any_of(list.patterns, covers) || std::ranges::any_of(list.groups, has_sender);
}

// Follows aliases and groups, but not forwarding: the target of a member's forwarding is not a member.
bool MessageLookup::expands_to(const Address& start, const std::string& key) {
    std::unordered_set<std::string> visited;
    for (std::vector<Address> waiting{start}; !waiting.empty() && !lookup_error_;) {
        const auto address = std::move(waiting.back());
        waiting.pop_back();
        if (address.mailbox_key() == key) return true;
        const auto entry = address.is_null() ? nullptr : find_exactly(address);
        if (entry && entry->address.mailbox_key() == key) return true;
        if (!entry || !entry->is_group || !visited.insert(entry->address.mailbox_key()).second) continue;
        const auto members = targets_of(entry);
        waiting.insert(waiting.end(), members->begin(), members->end());
    }
    return false;
}

std::optional<Result<Address, Status>> MessageLookup::reverse_srs(const Address& address, const Message& message,
                                                                  Time now) {
    const auto& srs = directory_.srs;
    if (!srs || !srs->is_own(address)) return std::nullopt;
    // Forwarding other mail would create an SRS address for its sender, and so let the recipient relay to that sender.
    if (!message.sender.is_null())
        return Status{550, "5.7.1", fmt::format("An SRS address takes only reports, from <>: {}", address.text())};
    const auto stored_sender = [this](const std::string& key) -> std::optional<std::string> {
        try {
            if (may_block()) return directory_.srs_senders->find(key);
        } catch (const DatabaseError& failure) {
            lookup_error_ = {LookupError::Kind::unreadable, failure.what()};
        }
        return std::nullopt;
    };
    const auto sender = srs->reverse(address, now, stored_sender);
    if (sender) return *sender;
    return Status{550, "5.1.1", fmt::format("The SRS address {}: {}", sender.error().text, address.text())};
}

bool MessageLookup::is_member(const Address& address, const std::vector<Address>& groups) {
    const auto own = address.is_null() ? nullptr : find(address);
    const auto key = (own && !own->is_catch_all() ? own->address : address).mailbox_key();
    return !address.is_null() &&
           std::ranges::any_of(groups, [&](const Address& group) { return expands_to(group, key); });
}

template <class Value>
Result<Value> MessageLookup::from_content(const Message& message, Result<Value> (*read)(const ContentSource&)) {
    try {
        if (may_block()) return read(storage::content_of(*data_folder_, message));
    } catch (const storage::UnreadableBody& fault) {
        lookup_error_ = {fault.damaged ? LookupError::Kind::damaged : LookupError::Kind::unreadable, fault.what()};
    }
    return Value{};
}

// Handing a small message to another thread would cost more than reading it.
bool MessageLookup::with_content(const Message& message, const std::function<void(const ContentSource&)>& use) {
    static const storage::DataFolder unused;
    try {
        if (message.body.in_file || message.body.size > max_nonblocking_content ? !may_block()
                                                                                : lookup_error_.has_value())
            return false;
        use(storage::content_of(data_folder_ != nullptr ? *data_folder_ : unused, message));
    } catch (const storage::UnreadableBody& fault) {
        lookup_error_ = {fault.damaged ? LookupError::Kind::damaged : LookupError::Kind::unreadable, fault.what()};
    } catch (const std::system_error& failure) {
        lookup_error_ = {LookupError::Kind::unreadable, failure.what()};
    }
    return !lookup_error_;
}

const Result<std::vector<std::string>>& MessageLookup::attachment_names(const Message& message) {
    return attachments_ ? *attachments_ : attachments_.emplace(from_content(message, waypost::attachment_names));
}

const Result<std::string>& MessageLookup::body_text(const Message& message) {
    return body_text_ ? *body_text_ : body_text_.emplace(from_content(message, body_text_of));
}

}  // namespace waypost::categorizer
