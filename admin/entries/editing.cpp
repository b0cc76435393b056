// API handlers that add, change, remove and import clients, logins and aliases.
#include "admin/entries/changes.hpp"
#include "admin/entries/device_list.hpp"
#include "admin/entries/written_addresses.hpp"
#include "admin/handlers.hpp"
#include "lib/auth/users_file.hpp"

namespace waypost::admin {
namespace {

storage::EntryKey key_named(storage::EntryKind kind, std::string_view name) {
    using enum storage::EntryKind;
    if (kind != alias) return {kind, kind == client ? submission::client_key(name) : canonical_login(name)};
    const auto address = Address::parse(trim(name));
    if (!address) throw ApiError(400, fmt::format("'{}' is no mail address", printable(name, 200)));
    return {kind, address->mailbox_key()};
}

void put_name(storage::EntryKind kind, const std::string& name, json::object& value) {
    if (kind == storage::EntryKind::login) {
        value["name"] = checked_login(name);
    } else {
        value[kind == storage::EntryKind::alias ? "address" : "name"] = composed(trim(name));
    }
}

// The fields that the request gives. Null stands for an empty argument, which takes the field away.
json::object given_fields(const ApiCall& call) {
    json::object fields;
    for (const auto* key :
         {"description", "owner", "addresses", "forward_to", "recipients", "senders", "message_size"}) {
        if (!call.arguments().contains(key)) continue;
        const std::string_view name = key;
        std::string text(trim(fmt::to_string(fmt::join(call.list(key), " "))));
        if (name == "addresses") {
            fields[key] = json_list(value_or_throw(parse_written_addresses(text), 400));
        } else if (text.empty()) {
            fields[key] = nullptr;
        } else if (name == "senders" || name == "forward_to") {
            std::ranges::replace_if(text, [](char c) { return c == ',' || c == ';' || c == '\n' || c == '\r'; }, ' ');
            fields[key] = json_list(split(text, ' '));
        } else {
            fields[key] = text;
        }
    }
    if (const auto password = call.find("password")) {
        check_password(*password);
        fields["hash"] = hash_password(*password);
    }
    return fields;
}

json::object with_fields(json::object value, const json::object& fields) {
    for (const auto& [key, each] : fields) {
        if (each.is_null()) {
            value.erase(key);
        } else {
            value[key] = key == "recipients" ? json::string(lower(each.as_string())) : each;
        }
    }
    return value;
}

bool is_in_file(const config::Config& config, const storage::EntryKey& key, const std::string& name) {
    using enum storage::EntryKind;
    const auto& file = config.without_entries ? *config.without_entries : config;
    return key.first == client ? file.submission.policies.clients.named(name) != nullptr
           : key.first == login
               ? read_users(file.receive.auth.users_file).contains(key.second)
               : file.queues.categorizer.directory->find_exactly(*Address::parse(trim(name))) != nullptr;
}

// With the argument `version`, the entry must still be as the caller saw it.
const storage::ManagedEntry& entry_to_change(const ApiCall& call, const storage::ManagedEntries& entries,
                                             const storage::EntryKey& key) {
    const auto name = call.text("name");
    const auto found = entries.all().find(key);
    if (const auto version = call.find("version");
        version && found != entries.all().end() && *version != found->second.change.id)
        throw ApiError(409, fmt::format("nothing was changed, because {} has meanwhile {}", found->second.change.user,
                                        describe_change(key, found->second)));
    if (const auto* entry = entries.find(key)) return *entry;
    if (is_in_file(call.config(), key, name))
        throw ApiError(
            409,
            fmt::format("the {} {} is in a file of the configuration, which Waypost never rewrites; change it there",
                        name_of(key.first), printable(name)));
    throw ApiError(404, fmt::format("there is no {} {}", name_of(key.first), printable(name, 200)));
}

void require_unused(const storage::ManagedEntries& entries, const storage::EntryKey& key, const std::string& name) {
    if (const auto* other = entries.find(key))
        throw ApiError(409, fmt::format("the {} {} exists already; {} changed it last", name_of(key.first),
                                        printable(name), other->change.user));
}

// A row that only repeats what the file says, as those of `compare` may, is no conflict.
bool repeats_file(const config::Config& config, const JsonFields& device) {
    const auto* client = config.submission.policies.clients.named(device.text("name"));
    return client != nullptr && !client->is_managed &&
           std::ranges::all_of(device.texts("addresses"), [&](const std::string& range) {
               return std::ranges::all_of(IpNetwork::covering(range), [&](const IpNetwork& each) {
                   return std::ranges::any_of(client->addresses, [&](const IpNetwork& own) {
                       return own.bits <= each.bits && own.contains(each.base);
                   });
               });
           });
}

}  // namespace

void add_entry(ApiCall& call, storage::EntryKind kind) {
    const auto name = call.text("name");
    const auto key = key_named(kind, name);
    json::object value;
    put_name(kind, name, value);
    value = with_fields(std::move(value), given_fields(call));
    if (kind == storage::EntryKind::login && !value.contains("hash")) throw ApiError(400, "password is missing");
    call.answer(change_entries(call, [&](const storage::ManagedEntries& entries) {
        require_unused(entries, key, name);
        return std::vector<EntryEdit>{{key, value}};
    }));
}

void set_entry(ApiCall& call, storage::EntryKind kind) {
    const auto key = key_named(kind, call.text("name"));
    const auto fields = given_fields(call);
    call.answer(change_entries(call, [&](const storage::ManagedEntries& entries) -> std::vector<EntryEdit> {
        auto value = with_fields(entry_to_change(call, entries, key).value, fields);
        const auto new_name = call.find("rename");
        if (new_name) put_name(kind, *new_name, value);
        const auto new_key = new_name ? key_named(kind, *new_name) : key;
        if (new_key == key) return {{key, value}};
        require_unused(entries, new_key, *new_name);
        return {{new_key, value}, {key, {}}};
    }));
}

void remove_entry(ApiCall& call, storage::EntryKind kind) {
    const auto key = key_named(kind, call.text("name"));
    call.answer(change_entries(call, [&](const storage::ManagedEntries& entries) {
        entry_to_change(call, entries, key);
        return std::vector<EntryEdit>{{key, {}}};
    }));
}

void import_devices(ApiCall& call) {
    auto list = value_or_throw(parse_device_list(from_base64(call.take("file"))), 400, "nothing was changed: ");
    if (!list.errors.empty()) refuse_change(list.errors);
    const auto in_file = std::erase_if(
        list.devices, [&](const auto& each) { return repeats_file(call.config(), JsonFields(each.fields)); });
    if (in_file > 0)
        list.notes.push_back(fmt::format("the configuration file has {} already, and decides about those",
                                         pluralize(in_file, "device")));
    auto answer = change_entries(call, [&](const storage::ManagedEntries& entries) {
        if (const auto version = call.find("version");
            version && *version != entries.digest({storage::EntryKind::client}))
            throw ApiError(
                409,
                "nothing was changed, because someone has changed the devices since the preview; look at it again");
        std::vector<EntryEdit> edits;
        for (const auto& [line, fields] : list.devices) {
            const auto key = key_named(storage::EntryKind::client, JsonFields(fields).text("name"));
            const auto* old = entries.find(key);
            auto value = with_fields(old != nullptr ? old->value : json::object{{"name", ""}}, fields);
            // An export names the default, which is no change.
            if (old != nullptr && !old->value.contains("recipients") && JsonFields(value).text("recipients") == "any")
                value.erase("recipients");
            if (const auto scope = call.find("recipients"); scope && old == nullptr)
                value.emplace("recipients", lower(*scope));
            edits.push_back({key, std::move(value), fmt::format("line {}: ", line)});
        }
        return edits;
    });
    answer["unchanged_count"] = list.devices.size() + in_file - answer["entries"].as_array().size();
    for (const auto& note : list.notes) answer["warnings"].as_array().emplace_back(note);
    call.answer(answer);
}

}  // namespace waypost::admin
