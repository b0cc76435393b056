// The managed entries: the clients, logins, aliases, blocks and tokens that are kept apart from the configuration file.
//
// The servers of an organisation each hold all of them, and merge by taking the later version of each entry. So a
// removed entry stays, with an empty value. An entry also keeps the value that its last change replaced, for an undo.
#pragma once

#include <map>

#include "lib/base/json.hpp"
#include "lib/base/snapshot.hpp"
#include "lib/base/time.hpp"
#include "storage/data_folder.hpp"

namespace waypost::storage {

BOOST_DEFINE_ENUM_CLASS(EntryKind, client, login, alias, block, token)

using EntryKey = std::pair<EntryKind, std::string>;  // with the name in the form in which names are compared

struct EntryChange {
    std::string id, user;
    Time time;
    std::uint64_t entry_count = 1;

    static EntryChange by(std::string user, Time now);
};

struct ManagedEntry {
    json::object value, previous;
    EntryChange change;
    std::uint64_t revision = 0;
};

class ManagedEntries {
public:
    using Map = std::map<EntryKey, ManagedEntry>;

    const Map& all() const { return entries_; }
    std::vector<const Map::value_type*> of(EntryKind kind) const;           // without those that are removed
    const ManagedEntry* find(const EntryKey& key) const;                    // null if it is removed
    std::string digest(std::initializer_list<EntryKind> kinds = {}) const;  // of all, if no kind is given

    void set(const EntryKey& key, json::object value, EntryChange change);  // an empty value removes it

    // Returns the own versions that lost to a change which was made without knowing of them.
    Map merge(const ManagedEntries& other);

    std::string text() const;
    static ManagedEntries parse(std::string_view text);  // throws std::runtime_error

private:
    Map entries_;
};

// The file of entries, which several processes may use at once. Thread-safe. Failures throw std::runtime_error.
class EntryFile {
public:
    explicit EntryFile(DataFolder folder) : folder_(std::move(folder)) {}

    std::shared_ptr<const ManagedEntries> read() const;  // the same pointer until the file changes

    // Runs `edit` on the latest entries, under a lock. Unless it throws, all of its changes are synced on return.
    void update(const std::function<void(ManagedEntries&)>& edit) const;

private:
    struct Cached {
        std::string fingerprint;
        std::shared_ptr<const ManagedEntries> entries;
    };

    DataFolder folder_;
    mutable Synchronized<Cached> cached_;
};

}  // namespace waypost::storage
