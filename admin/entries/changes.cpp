#include "admin/entries/changes.hpp"

#include "admin/handlers.hpp"
#include "cluster/cluster.hpp"
#include "config/entries.hpp"

namespace waypost::admin {
namespace {

using storage::EntryKind;
using storage::ManagedEntries;

constexpr std::size_t max_entries = 100'000, max_errors_shown = 20;
constexpr int max_private_for_helpdesk = 256, max_public_for_helpdesk = 16;

std::string shown_value(std::string_view key, const json::value& value) {
    if (value.is_string()) return std::string(value.get_string());
    if (!value.is_array()) return key == "recipients" || key == "senders" || key == "message_size" ? "any" : "none";
    std::string items;
    for (const auto& each : value.get_array()) items.append(items.empty() ? "" : " ").append(shown_value(key, each));
    return items;
}

std::string_view action_of(const storage::ManagedEntry& entry) {
    return entry.value.empty() ? "removed" : entry.previous.empty() ? "added" : "changed";
}

std::string details_of(const storage::ManagedEntry& entry) {
    const bool compares = action_of(entry) == "changed";
    auto keys = entry.value;
    keys.insert(entry.previous.begin(), entry.previous.end());
    std::vector<std::string> parts;
    for (const auto& [key, value] : keys) {
        const auto &before = JsonFields(entry.previous).value(key), &after = JsonFields(entry.value).value(key);
        if (before == after || key == "by" || key == "at" ||
            (!compares && (key == "name" || key == "address" || key == "hash")))
            continue;
        parts.push_back(key == "hash" ? "a new password"
                        : compares    ? fmt::format("{} {} → {}", std::string_view(key), shown_value(key, before),
                                                    shown_value(key, after))
                                      : fmt::format("{} {}", std::string_view(key), shown_value(key, value)));
    }
    return printable(fmt::to_string(fmt::join(parts, "; ")), 2_KB);
}

std::vector<IpNetwork> networks_of_device(const json::object& client) {
    std::vector<IpNetwork> networks;
    for (const auto& range : JsonFields(client).texts("addresses"))
        std::ranges::copy(IpNetwork::covering(range), std::back_inserter(networks));
    return networks;
}

long double count_of(const std::vector<IpNetwork>& networks) {
    return submission::address_count(networks, true) + submission::address_count(networks, false);
}

// Removing a wide client counts too, since it may be all that limits a network of `relay_networks`.
void check_for_helpdesk(const ApiCall& call, const ManagedEntries& entries, const std::vector<EntryEdit>& edits) {
    std::vector<IpNetwork> new_ranges;
    for (const auto& [key, value, place] : edits) {
        if (key.first != EntryKind::client) throw ApiError(403, "the help desk may change only devices");
        const auto* old = entries.find(key);
        const auto before = old != nullptr ? networks_of_device(old->value) : std::vector<IpNetwork>(),
                   after = networks_of_device(value);
        for (const auto* networks : {&before, &after}) {
            const bool is_private = std::ranges::all_of(*networks, &IpNetwork::is_private);
            if (count_of(*networks) > (is_private ? max_private_for_helpdesk : max_public_for_helpdesk))
                throw ApiError(
                    403, fmt::format(
                             "{}a device with more than {} private or {} public addresses is for an operator to manage",
                             place, max_private_for_helpdesk, max_public_for_helpdesk));
        }
        auto both = before;
        both.insert(both.end(), after.begin(), after.end());
        if (const auto* other = config::file_client_sharing(call.config(), both))
            throw ApiError(403, fmt::format("{}the configuration file sets what that address may do, as the client {}; "
                                            "only an operator can make an exception",
                                            place, other->name));
        std::ranges::copy_if(after, std::back_inserter(new_ranges), [&](const IpNetwork& each) {
            return each.bits < 128 && std::ranges::count(before, each) == 0;
        });
    }
    if (count_of(new_ranges) > max_private_for_helpdesk)
        throw ApiError(403, fmt::format("ranges of more than {} addresses in all are for an operator to add",
                                        max_private_for_helpdesk));
}

// Returns the warnings about the edited entries.
json::array check_settings(const ApiCall& call, const ManagedEntries& entries, const std::vector<EntryEdit>& edits) {
    if (std::ranges::all_of(edits, [](const EntryEdit& each) { return each.key.first == EntryKind::block; })) return {};
    auto next = config::with_entries(call.config(), std::make_shared<const ManagedEntries>(entries));
    const auto about = [&](const storage::EntryKey& key, const std::string& text) {
        return fmt::format("{}: {}", config::entry_name(key, entries.all().at(key)), text);
    };
    std::vector<std::string> errors;
    json::array warnings;
    for (const auto& [key, value, place] : edits) {
        if (const auto problem = next.entry_problems.extract(key))
            errors.push_back(place + about(key, problem.mapped()));
        for (auto [each, end] = next.entry_warnings.equal_range(key); each != end && warnings.size() < max_errors_shown;
             ++each)
            warnings.emplace_back(place + about(key, each->second));
    }
    for (const auto& [key, problem] : next.entry_problems)
        if (!call.config().entry_problems.contains(key)) errors.push_back(about(key, problem));
    if (!errors.empty()) refuse_change(errors);
    return warnings;
}

}  // namespace

void refuse_change(const std::vector<std::string>& errors) {
    const auto shown = std::span(errors).first(std::min(errors.size(), max_errors_shown));
    const auto more = errors.size() - shown.size();
    throw ApiError(400, fmt::format("nothing was changed:{}{}{}", errors.size() == 1 ? " " : "\n",
                                    fmt::join(shown, "\n"), more > 0 ? fmt::format("\nand {} more", more) : ""));
}

std::string describe_change(const storage::EntryKey& key, const storage::ManagedEntry& entry) {
    const auto details = details_of(entry);
    return fmt::format("{} the {} {}{}", action_of(entry), name_of(key.first), config::entry_name(key, entry),
                       details.empty() ? "" : " (" + details + ')');
}

json::object change_entries(ApiCall& call, const std::function<std::vector<EntryEdit>(const ManagedEntries&)>& plan) {
    auto change = storage::EntryChange::by(call.user(), call.now());
    json::object answer{{"change", nullptr}};
    std::vector<std::string> descriptions;
    const auto edit = [&](ManagedEntries& entries) {
        auto edits = plan(entries);
        std::erase_if(edits, [&](const EntryEdit& each) {
            const auto* old = entries.find(each.key);
            return old != nullptr ? old->value == each.value : each.value.empty();
        });
        if (call.role == Role::helpdesk) check_for_helpdesk(call, entries, edits);
        answer["version"] = entries.digest({EntryKind::client});
        change.entry_count = edits.size();
        json::array rows;
        for (const auto& each : edits) {
            entries.set(each.key, each.value, change);
            const auto& entry = entries.all().at(each.key);
            rows.push_back({{"kind", name_of(each.key.first)},
                            {"name", config::entry_name(each.key, entry)},
                            {"action", action_of(entry)},
                            {"detail", details_of(entry)}});
            descriptions.push_back(describe_change(each.key, entry));
        }
        if (entries.of(EntryKind::client).size() + entries.of(EntryKind::alias).size() +
                entries.of(EntryKind::login).size() >
            max_entries)
            refuse_change({fmt::format("there may be {} managed entries in all", max_entries)});
        answer["entries"] = std::move(rows);
        answer["warnings"] = check_settings(call, entries, edits);
    };
    answer["pending_servers"] = json::array();
    if (call.flag("dry_run")) {
        auto copy = *call.config().entry_file->read();
        edit(copy);
        return answer;
    }
    call.config().entry_file->update(edit);
    call.outcome = descriptions.empty()
                       ? "nothing to change"
                       : printable(fmt::format("change {}: {}", change.id, fmt::join(descriptions, ", ")), 1_MB);
    if (descriptions.empty()) return answer;
    answer["change"] = change.id;
    if (auto* const server = call.control()) {
        server->apply_entries();
        answer["pending_servers"] = json_list(server->cluster().entries().await_others(2s));
    }
    return answer;
}

void list_changes(ApiCall& call) {
    const auto entries = call.config().entry_file->read();
    std::map<std::string, std::vector<const ManagedEntries::Map::value_type*>> by_change;
    for (const auto& each : entries->all())
        if (each.first.first != EntryKind::token) by_change[each.second.change.id].push_back(&each);
    std::vector<Row> rows;
    for (const auto& [id, changed] : by_change) {
        const auto& [key, entry] = *changed.front();
        rows.push_back({{"change", id},
                        {"time", rfc3339(entry.change.time)},
                        {"user", entry.change.user},
                        {"kind", name_of(key.first)},
                        {"entry_count", changed.size()},
                        {"summary", describe_change(key, entry) +
                                        (changed.size() > 1 ? fmt::format(", and {} more", changed.size() - 1) : "")}});
    }
    std::ranges::sort(rows, std::greater(),
                      [](const Row& row) { return std::string_view(row.at("time").as_string()); });
    rows.resize(std::min(rows.size(), call.search({}).limit));
    for (const auto& row : rows) call.emit(row);
}

void undo_change(ApiCall& call) {
    const std::string id(trim(call.text("change")));
    std::uint64_t overtaken = 0;
    auto answer = change_entries(call, [&](const ManagedEntries& entries) {
        std::vector<EntryEdit> edits;
        for (const auto& [key, entry] : entries.all()) {
            if (entry.change.id != id || key.first == EntryKind::token) continue;
            edits.push_back({key, entry.previous});
            overtaken = entry.change.entry_count - edits.size();
        }
        if (edits.empty())
            throw ApiError(409, fmt::format("there is no change {}, or all that it changed has been changed again; "
                                            "`waypost change list` shows what can be undone",
                                            printable(id)));
        return edits;
    });
    if (overtaken > 0)
        answer["warnings"].as_array().emplace_back(
            fmt::format("{} of its entries changed again later, and stayed as they are", overtaken));
    if (call.control() != nullptr && !call.flag("dry_run")) enforce_blocks(*call.control());
    call.answer(answer);
}

void export_entries(ApiCall& call) {
    call.answer({{"toml", config::toml_of(*call.config().entry_file->read())}});
}

}  // namespace waypost::admin
