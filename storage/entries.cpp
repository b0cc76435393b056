#include "storage/entries.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "lib/base/text.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::storage {
namespace {

constexpr std::uint64_t entries_format = 1;

ManagedEntries entries_from_token_files(const DataFolder& folder) {
    ManagedEntries entries;
    for (const auto& file : files_in(folder.token_files(), ".json")) {
        auto token = JsonFields::parse(read_file(file));
        const auto hash = JsonFields(token).text("sha256");
        const auto created = parse_time(JsonFields(token).text("created"));
        if (hash.empty() || !created) continue;
        token.as_object().erase("sha256");
        token.as_object()["name"] = printable(file.stem().string());
        entries.set({EntryKind::token, hash}, std::move(token.as_object()), {hash.substr(0, 12), "", *created});
    }
    return entries;
}

}  // namespace

EntryChange EntryChange::by(std::string user, Time now) {
    return {random_hex(6), std::move(user), now};
}

std::vector<const ManagedEntries::Map::value_type*> ManagedEntries::of(EntryKind kind) const {
    std::vector<const Map::value_type*> found;
    for (auto at = entries_.lower_bound({kind, ""}); at != entries_.end() && at->first.first == kind; ++at)
        if (!at->second.value.empty()) found.push_back(&*at);
    return found;
}

const ManagedEntry* ManagedEntries::find(const EntryKey& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() || found->second.value.empty() ? nullptr : &found->second;
}

std::string ManagedEntries::digest(std::initializer_list<EntryKind> kinds) const {
    Checksum checksum;
    for (const auto& [key, entry] : entries_)
        if (kinds.size() == 0 || std::ranges::count(kinds, key.first) > 0)
            checksum.add(fmt::format("{} {} {}\n", name_of(key.first), key.second, entry.change.id));
    return fmt::format("{:x}", checksum.value());
}

void ManagedEntries::set(const EntryKey& key, json::object value, EntryChange change) {
    auto& entry = entries_[key];
    change.time = std::max(change.time, entry.change.time + 1ms);  // it must win even if this clock is behind
    entry.previous = std::exchange(entry.value, std::move(value));
    entry.change = std::move(change);
    ++entry.revision;
}

ManagedEntries::Map ManagedEntries::merge(const ManagedEntries& other) {
    Map overtaken;
    for (const auto& [key, theirs] : other.entries_) {
        auto& own = entries_[key];
        if (std::tie(own.change.time, own.change.id) >= std::tie(theirs.change.time, theirs.change.id)) continue;
        if (own.revision >= theirs.revision && own.value != theirs.value) overtaken.emplace(key, own);
        own = theirs;
    }
    return overtaken;
}

std::string ManagedEntries::text() const {
    auto text = fmt::format(R"({{"format":{},"entries":[)", entries_format);
    for (const char* separator = "\n"; const auto& [key, entry] : entries_)
        (text += std::exchange(separator, ",\n")) +=
            serialize(json::object{{"kind", name_of(key.first)},
                                   {"key", key.second},
                                   {"value", entry.value},
                                   {"previous", entry.previous},
                                   {"revision", entry.revision},
                                   {"change", entry.change.id},
                                   {"user", entry.change.user},
                                   {"time", entry.change.time.time_since_epoch().count()},
                                   {"entry_count", entry.change.entry_count}});
    return text + "\n]}\n";
}

ManagedEntries ManagedEntries::parse(std::string_view text) {
    const auto document = JsonFields::parse(text);
    const auto format = JsonFields(document).number("format");
    if (format > entries_format) throw std::runtime_error("it was written by a later version of Waypost");
    if (format == 0) throw std::runtime_error("it is damaged");
    ManagedEntries parsed;
    for (const auto& each : JsonFields(document).list("entries")) {
        const JsonFields fields(each);
        const auto kind = named<EntryKind>(fields.text("kind"));
        const auto *value = fields.value("value").if_object(), *previous = fields.value("previous").if_object();
        const auto time = fields.number("time");
        if (!kind || value == nullptr || previous == nullptr || time == 0 || time > INT64_MAX / 2)
            throw std::runtime_error("it is damaged");
        parsed.entries_[{*kind, fields.text("key")}] = {
            *value,
            *previous,
            {fields.text("change"), fields.text("user"), Time(Duration(time)), fields.number("entry_count")},
            fields.number("revision")};
    }
    return parsed;
}

std::shared_ptr<const ManagedEntries> EntryFile::read() const {
    return cached_.with([this](Cached& cached) {
        const auto path = folder_.entries();
        auto fingerprint = file_fingerprint(path);
        if (cached.entries && fingerprint == cached.fingerprint) return cached.entries;
        try {
            cached.entries = std::make_shared<const ManagedEntries>(
                exists(path) ? ManagedEntries::parse(read_file(path)) : entries_from_token_files(folder_));
        } catch (const std::system_error&) {
            throw;
        } catch (const std::runtime_error& failure) {
            throw std::runtime_error(
                fmt::format("{} cannot be used, since {}; take it from a backup, or move it away to do without the "
                            "clients, logins, "
                            "aliases and tokens in it",
                            path.string(), failure.what()));
        }
        cached.fingerprint = std::move(fingerprint);
        return cached.entries;
    });
}

void EntryFile::update(const std::function<void(ManagedEntries&)>& edit) const {
    make_folders(folder_.root);
    const File lock(folder_.entries_lock(), O_RDONLY | O_CREAT | O_NOFOLLOW);
    chown_to_folder_owner(folder_.root, lock.path());
    if (::flock(lock.descriptor(), LOCK_EX) != 0) throw_file_error("lock", lock.path());
    const auto before = read();
    auto entries = *before;
    edit(entries);
    if (entries.digest() == before->digest()) return;
    replace_file(folder_.entries(), entries.text());
    remove_all(folder_.token_files());
    cached_.with([&](Cached& cached) {
        cached = {file_fingerprint(folder_.entries()), std::make_shared<const ManagedEntries>(std::move(entries))};
    });
}

}  // namespace waypost::storage
