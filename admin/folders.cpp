// Handlers that read and edit the public folder hierarchy.
#include "admin/folder_call.hpp"
#include "admin/handlers.hpp"
#include "admin/remote.hpp"
#include "categorizer/lookup.hpp"
#include "lib/model/ids.hpp"

namespace waypost::admin {
namespace {

using public_folders::Folder;
using public_folders::FolderProperty;
using public_folders::HierarchyEdit;
using Edits = std::vector<HierarchyEdit>;

constexpr std::size_t max_path = 1000, max_description = 1000, max_login = 255;

Row row_of(const FolderCall& in, const Folder& folder) {
    json::array permissions;
    for (const auto& [whom, level] : folder.permissions)
        permissions.push_back({{"who", printable(whom)},
                               {"level", name_of(level)},
                               {"inherited", !folder.own_permissions.contains(whom)}});
    const bool is_held = in.store.held().contains(folder.id);
    return {{"id", folder.id},
            {"path", folder.path},
            {"name", folder.name},
            {"description", text_or_null(folder.description)},
            {"address", text_or_null(folder.address)},
            {"replicas", json_list(folder.replicas)},
            {"permissions", std::move(permissions)},
            {"inherits", !folder.is_isolated},
            {"item_count", is_held ? json::value(in.store.catalog().item_count(folder.id)) : json::value()},
            {"maildir", text_or_null(is_held ? in.maildirs.path_of(folder.id).string() : "")}};
}

Row apply(const FolderCall& in, const Edits& edits, std::string_view folder) {
    const std::string id(folder);  // `folder` may point into the hierarchy, which the edit replaces
    in.store.edit(edits, wall_clock());
    return row_of(in, *in.hierarchy().find(id));
}

std::string checked_name(std::string_view written) {
    auto name = composed(trim(written));
    if (!public_folders::is_folder_name(name))
        throw ApiError(400,
                       fmt::format("'{}' cannot be a folder's name: it has up to 200 bytes, no / \\ % or *, and no "
                                   ". or ~ at its start; subscriptions, dovecot-* and dovecot.* are Dovecot's",
                                   printable(name, 200)));
    return name;
}

void require_free(const FolderCall& in, const std::string& path, const Folder* own = nullptr) {
    if (const auto* other = in.hierarchy().at_path(path); other != nullptr && other != own)
        throw ApiError(409, fmt::format("there is a folder {} already", other->path));
    std::size_t below = 0;
    if (own != nullptr)
        for (const auto* each : in.subtree(*own)) below = std::max(below, each->path.size() - own->path.size());
    if (path.size() + below > max_path)
        throw ApiError(400, fmt::format("a folder's path has at most {} bytes", max_path));
}

// Otherwise a folder could capture the mail of a person at another site, for everyone to read.
void require_unused_remotely(const ApiCall& call, const routing::PathTable& paths, const Address& address) {
    for (const auto& home : paths.elsewhere(routing::AdvertKind::domain)) {
        const auto& server = home.advert->server;
        const auto has_it = [&](const auto& pattern) { return pattern.specificity(address.domain()) > 0; };
        if (std::ranges::none_of(home.domains, has_it)) continue;
        const auto route = call.config().organization.topology.find(server) != nullptr
                               ? get_remote(call, server, "route", {{"address", address.text()}})
                               : Error{"it is no [[server]] here"};
        const auto recipients = route ? JsonFields(*route).list("recipients") : json::array();
        if (recipients.empty())
            throw ApiError(502, fmt::format("only {} can tell whether {} is free: {}", server, address.text(),
                                            route ? "it does not say" : route.error().text));
        if (!JsonFields(recipients.front()).value("queue").is_null())
            throw ApiError(409, fmt::format("{} takes mail for {} already", server, address.text()));
        return;
    }
}

// Call this before locking the store, because it may query LDAP or another server.
std::optional<std::string> checked_address(const ApiCall& call) {
    const auto written = call.find("address");
    if (!written) return std::nullopt;
    const auto address = Address::parse(trim(*written));
    if (!address) throw ApiError(400, fmt::format("'{}' is no mail address", printable(*written, 300)));
    const auto& own = call.settings().categorizer;
    categorizer::MessageLookup lookup(*own.directory, own.table.paths.get(), categorizer::LookupMode::blocking);
    const auto entry = lookup.find_exactly(*address);
    if (lookup.lookup_error()) throw ApiError(500, lookup.lookup_error()->text);
    if (entry && (entry->store != to_folder || entry->system_only))
        throw ApiError(409, fmt::format("{} is the address of {}", address->text(),
                                        entry->system_only ? "a folder store" : "a mailbox, an alias or a group"));
    if (!entry && own.table.paths &&
        own.directory->type_of(address->domain()) != categorizer::DomainType::authoritative)
        require_unused_remotely(call, *own.table.paths, *address);
    return address->mailbox_key();
}

HierarchyEdit permission_in(std::string_view written, const std::string& id) {
    const auto sign = written.rfind('=');
    const auto whom = trim(written.substr(0, sign));
    const auto level = sign == std::string_view::npos ? "" : lower(trim(written.substr(sign + 1)));
    if (whom.empty() || whom == public_folders::group_prefix || whom != printable(whom, max_login) ||
        (level != "inherit" && !named<public_folders::Permission>(level)))
        throw ApiError(400,
                       fmt::format("'{}' is no permission; write a login, group:NAME or anyone, then =, and then "
                                   "{} or inherit",
                                   printable(written, 300), fmt::join(names_of(public_folders::Permission{}), ", ")));
    return {id, FolderProperty::permission, level == "inherit" ? "" : level,
            std::string(iequals(whom, public_folders::anyone) ? public_folders::anyone : whom)};
}

// The edits for the arguments that `create` and `set` share.
Edits properties(const FolderCall& in, const std::string& id, const std::optional<std::string>& address) {
    Edits edits;
    if (const auto* other = address ? in.hierarchy().with_address(*address) : nullptr;
        other != nullptr && other->id != id)
        throw ApiError(409, fmt::format("{} is the address of folder {}", *address, other->path));
    if (address) edits.push_back({id, FolderProperty::address, *address});
    if (const auto description = in.call.find("description")) {
        if (description->size() > max_description)
            throw ApiError(400, fmt::format("a description has at most {} bytes", max_description));
        edits.push_back({id, FolderProperty::description, printable(*description)});
    }
    std::map<std::string, HierarchyEdit> by_whom;
    for (const auto& written : in.call.list("permission")) {
        auto edit = permission_in(written, id);
        by_whom[edit.whom] = edit;
    }
    for (auto& [whom, edit] : by_whom) edits.push_back(std::move(edit));
    return edits;
}

std::string server_with_store(const FolderCall& in, const std::string& written) {
    const auto& topology = in.call.config().organization.topology;
    const auto* server = topology.find(written);
    const auto name = server != nullptr ? server->name : lower(written);
    if (name == topology.server || in.peers.contains(name)) return name;
    throw ApiError(400, fmt::format(fmt::runtime(server != nullptr ? "{} is not known to have a folder store; it needs "
                                                                     "[folder_store], and a link to this server"
                                                                   : "there is no [[server]] '{}'"),
                                    printable(name, 255)));
}

void answer_with_warning(ApiCall& call, Row row, const std::optional<std::string>& key) {
    const auto address = Address::parse(key.value_or(""));
    if (address && call.settings().categorizer.directory->accepted(address->domain()) == nullptr)
        row["warning"] = fmt::format("{} is no [[domain]] of this server, so here only clients that may relay can post",
                                     address->domain());
    call.answer(row);
}

std::vector<const Folder*> selected_folders(const FolderCall& in) {
    return in.call.flag("recursive") ? in.subtree(in.folder()) : std::vector{&in.folder()};
}

}  // namespace

void list_folders(ApiCall& call) {
    const auto rows = with_folders(call, [](const FolderCall& in) {
        std::vector<Row> all;
        for (const auto* folder : in.hierarchy().by_path()) all.push_back(row_of(in, *folder));
        return all;
    });
    for (const auto& row : rows) call.emit(row);
}

void show_folder(ApiCall& call) {
    call.answer(with_folders(call, [](const FolderCall& in) { return row_of(in, in.folder()); }));
}

// Also creates missing parents. Without --replica, a folder gets its parent's replicas, or else this server.
void create_folder(ApiCall& call) {
    const auto address = checked_address(call);
    const auto made = with_folders(call, [&](const FolderCall& in) {
        const auto path = public_folders::normalize_path(call.text("path"));
        if (path.empty()) throw ApiError(400, "the path needs a name, such as /Support");
        require_free(in, path);
        std::set<std::string> wanted, replicas{in.store.server()};
        for (const auto& server : call.list("replica")) wanted.insert(server_with_store(in, std::string(server)));
        Edits edits;
        std::string so_far, id;
        for (const auto name : split(path, '/')) {
            if (const auto* known = in.hierarchy().at_path(so_far.append("/").append(name))) {
                id = known->id;
                replicas = known->replicas;
                continue;
            }
            const auto parent = std::exchange(id, new_message_id());
            edits.insert(edits.end(),
                         {{id, FolderProperty::name, checked_name(name)}, {id, FolderProperty::parent, parent}});
            for (const auto& server : wanted.empty() ? replicas : wanted)
                edits.push_back({id, FolderProperty::replica, "yes", server});
        }
        std::ranges::move(properties(in, id, address), std::back_inserter(edits));
        return apply(in, edits, id);
    });
    answer_with_warning(call, made, address);
}

void rename_folder(ApiCall& call) {
    call.answer(with_folders(call, [&](const FolderCall& in) {
        const Folder& folder = in.folder();
        const auto name = checked_name(call.text("name"));
        require_free(in, folder.path.substr(0, folder.path.rfind('/') + 1) + name, &folder);
        return apply(in, {{folder.id, FolderProperty::name, name}}, folder.id);
    }));
}

// The folder keeps its permissions. It stops inheriting if the new parent's permissions would change them.
void move_folder(ApiCall& call) {
    call.answer(with_folders(call, [&](const FolderCall& in) {
        const Folder& folder = in.folder();
        const Folder parent =
            public_folders::normalize_path(call.text("parent")).empty() ? Folder{} : in.folder("parent");
        if ((parent.path + '/').starts_with(folder.path + '/'))
            throw ApiError(400, fmt::format("{} cannot be moved into itself", folder.path));
        require_free(in, parent.path + '/' + folder.name, &folder);
        auto there = folder.own_permissions;
        there.insert(parent.permissions.begin(), parent.permissions.end());
        if (parent.id.empty()) there.emplace(public_folders::anyone, public_folders::Permission::read);
        Edits edits;
        if (folder.is_isolated || there != folder.permissions) {
            for (const auto& [whom, level] : folder.permissions)
                if (!folder.own_permissions.contains(whom))
                    edits.push_back({folder.id, FolderProperty::permission, std::string(name_of(level)), whom});
            edits.push_back({folder.id, FolderProperty::isolated, "yes"});
        }
        edits.push_back({folder.id, FolderProperty::parent, parent.id});
        return apply(in, edits, folder.id);
    }));
}

void set_folder(ApiCall& call) {
    if (call.flag("no_address") && call.find("address")) throw ApiError(400, "give an address or none, not both");
    const auto address = call.flag("no_address") ? "" : checked_address(call);
    const auto changed = with_folders(call, [&](const FolderCall& in) {
        const auto id = in.folder().id;
        auto edits = properties(in, id, address);
        if (call.flag("inherit"))  // also store the parent, which for an orphan is only computed
            edits.insert(edits.end(),
                         {{id, FolderProperty::isolated, ""}, {id, FolderProperty::parent, in.folder().parent}});
        if (edits.empty()) throw ApiError(400, "nothing is to be set: give a description, an address or a permission");
        return apply(in, edits, id);
    });
    answer_with_warning(call, changed, address);
}

void remove_folder(ApiCall& call) {
    call.answer(with_folders(call, [&](const FolderCall& in) {
        const Folder& top = in.folder();
        const auto all = in.subtree(top);
        const auto content = all.size() > 1                              ? "holds other folders"
                             : !in.store.is_replica(top.id)              ? "may hold items on its replicas"
                             : in.store.catalog().item_count(top.id) > 0 ? "holds items"
                                                                         : nullptr;
        if (content != nullptr && !call.flag("recursive"))
            throw ApiError(409, fmt::format("{} {}; --recursive removes it with all that is in it", top.path, content));
        Edits edits;
        for (const auto* folder : all) edits.push_back({folder->id, FolderProperty::removed, "yes"});
        Row result{{"path", top.path}, {"count", edits.size()}};
        in.store.edit(edits, wall_clock());
        return result;
    }));
}

void add_replica(ApiCall& call) {
    call.answer(with_folders(call, [&](const FolderCall& in) {
        const auto server = server_with_store(in, call.text("replica"));
        Edits edits;
        for (const auto* folder : selected_folders(in)) {
            if (folder->has_implicit_replica)
                edits.push_back({folder->id, FolderProperty::replica, "yes", *folder->replicas.begin()});
            if (!folder->replicas.contains(server))
                edits.push_back({folder->id, FolderProperty::replica, "yes", server});
        }
        return apply(in, edits, in.folder().id);
    }));
}

// The replica's server may already have been removed from the configuration.
void remove_replica(ApiCall& call) {
    call.answer(with_folders(call, [&](const FolderCall& in) {
        const auto* listed = call.config().organization.topology.find(call.text("replica"));
        const auto server = listed != nullptr ? listed->name : lower(call.text("replica"));
        Edits edits;
        for (const auto* folder : selected_folders(in)) {
            if (!folder->replicas.contains(server)) continue;
            if (folder->replicas.size() == 1)
                throw ApiError(409,
                               fmt::format("{} is the last replica of {}; add another first", server, folder->path));
            edits.push_back({folder->id, FolderProperty::replica, "", server});
        }
        if (edits.empty())
            throw ApiError(404, fmt::format("{} is no replica of {}", printable(server, 255), in.folder().path));
        return apply(in, edits, in.folder().id);
    }));
}

}  // namespace waypost::admin
