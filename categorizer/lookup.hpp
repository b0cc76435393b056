// The lookups that the categorizer needs for one message: directory entries, group members and attachment names.
//
// Most mail needs nothing slow, and is categorized on the engine's thread in `cache_only` mode. A lookup that would
// block ends that pass with a LookupError, and the caller retries in `blocking` mode on a worker thread. After an error
// no further slow lookup is made and results may be empty, so the pass ends quickly and its result is discarded.
#pragma once

#include <stop_token>

#include "categorizer/directory.hpp"
#include "lib/mail/mime_structure.hpp"
#include "storage/data_folder.hpp"

namespace waypost::routing {
class PathTable;
}

namespace waypost::categorizer {

enum class LookupMode { cache_only, blocking };

struct LookupError {
    enum class Kind { would_block, directory, unreadable, damaged };

    Kind kind = Kind::would_block;
    std::string text;
};

class MessageLookup {
public:
    // `paths` has the public folder addresses, and may be null. `folder` is needed to list attachments.
    MessageLookup(const Directory& directory, const routing::PathTable* paths, LookupMode mode,
                  const storage::DataFolder* folder = nullptr, std::stop_token cancelled = {});

    const Directory& directory() const { return directory_; }
    const std::optional<LookupError>& lookup_error() const { return lookup_error_; }

    FoundEntry find_exactly(const Address& address);
    FoundEntry find(const Address& address);                // then without the +tag, then the domain's catch-all
    FoundEntry find_person(std::string_view display_name);  // who has an address in an accepted domain
    AddressList targets_of(const FoundEntry& entry);
    // The refusal, if the message's sender may not send to the entry. Its text shows the address `written`.
    std::optional<Status> sender_refusal(const DirectoryEntry& entry, const Address& written, const Message& message);

    // For an SRS address of this server: the original sender, or the refusal. For any other address: nullopt.
    std::optional<Result<Address, Status>> reverse_srs(const Address& address, const Message& message, Time now);

    bool is_member(const Address& address, const std::vector<Address>& groups);  // of any, at any depth

    const Result<std::vector<std::string>>& attachment_names(const Message& message);
    const Result<std::string>& body_text(const Message& message);

    // Calls `use` with the message's content, and returns true, unless that would block or fails.
    bool with_content(const Message& message, const std::function<void(const ContentSource&)>& use);
    const storage::DataFolder* data_folder() const { return data_folder_; }

    // Address::mailbox_key(), which each rule asks for in turn. Valid until the next call.
    const std::string& key_of(const Address& address) {
        if (address.text() != last_key_.first) last_key_ = {address.text(), address.mailbox_key()};
        return last_key_.second;
    }

private:
    template <class Value>
    Value from_remote(const RemoteDirectory& remote, std::optional<Value> cached,
                      const std::function<Result<Value>()>& search);
    bool is_listed(const SenderList& list, const DirectoryEntry& owner, const Address& written);
    bool expands_to(const Address& start, const std::string& key);
    bool may_block();
    template <class Value>
    Result<Value> from_content(const Message& message, Result<Value> (*read)(const ContentSource&));

    const Directory& directory_;
    const routing::PathTable* paths_;  // null if there are no public folders
    LookupMode mode_;
    const storage::DataFolder* data_folder_;
    std::stop_token cancelled_;
    std::optional<LookupError> lookup_error_;
    std::size_t targets_ = 0;
    std::optional<Result<std::vector<std::string>>> attachments_;
    std::optional<Result<std::string>> body_text_;
    std::pair<std::string, std::string> last_key_{"", "@"};
};

}  // namespace waypost::categorizer
