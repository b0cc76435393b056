#include "cluster/common_settings.hpp"

#include <fmt/format.h>

#include <set>

#include "lib/base/json.hpp"
#include "lib/base/text.hpp"
#include "routing/link_table.hpp"

namespace waypost::cluster {
namespace {

constexpr auto common_keys = words("connector", "dkim", "srs", "limits", "rate_limits", "retry", "timeouts",
                                   "quarantine", "ndr", "domain", "mailbox", "group", "directory", "rewrite", "rule",
                                   "agent", "milter", "sandbox", "client", "user", "group_connector", "routing");
constexpr std::size_t max_named_entries = 50, max_differences = 12;

// Paths of keys and passwords, source addresses and EHLO names may differ between machines.
json::value without_local_keys(json::value setting) {
    if (auto* object = setting.if_object()) {
        for (const auto* key : {"key", "key_password_file", "certificate", "ca_file", "password_file", "secret_file",
                                "client_secret_file", "source_address", "ehlo_name"})
            object->erase(key);
        for (auto& [key, inner] : *object) inner = without_local_keys(std::move(inner));
    } else if (auto* array = setting.if_array()) {
        for (auto& inner : *array) inner = without_local_keys(std::move(inner));
    }
    return setting;
}

void add_setting(const std::string& name, const json::value& setting, json::object& digests) {
    const auto put = [&](const std::string& label, const json::value& value) {
        digests[label] = routing::sha256(serialize(value)).substr(0, 12);
    };
    const auto own_name = [](const json::value& entry) { return JsonFields(entry).text("name"); };
    if (const auto* object = setting.if_object()) {
        for (const auto& [key, inner] : *object) put(fmt::format("{}.{}", name, std::string_view(key)), inner);
    } else if (const auto* entries = setting.if_array();
               entries != nullptr && entries->size() <= max_named_entries && name != "rule" &&
               std::ranges::count(*entries, "", own_name) == 0) {  // the order of rules matters
        for (const auto& entry : *entries) put(name + ' ' + own_name(entry), entry);
    } else {
        put(name, setting);
    }
}

}  // namespace

json::object common_settings_in(const json::object& described) {
    json::object digests;
    for (const auto key : common_keys)
        if (const auto* setting = described.if_contains(key))
            add_setting(std::string(key), without_local_keys(*setting), digests);
    if (const auto* organization = described.if_contains("organization"))
        add_setting("organization.shadow", JsonFields(*organization).value("shadow"), digests);
    if (const auto* servers = described.if_contains("server")) {
        std::set<std::string> names;
        for (const auto& server : servers->as_array()) names.insert(lower(JsonFields(server).text("name")));
        add_setting("server", json_list(names), digests);
    }
    return digests;
}

std::vector<std::string> differences_between(const json::object& own, const json::object& others) {
    std::set<std::string> names;
    for (const auto& [one, other] : {std::pair(&own, &others), {&others, &own}})
        for (const auto& [name, digest] : *one)
            if (const auto* found = other->if_contains(name); found == nullptr || *found != digest)
                names.insert(printable(name, 100));
    std::vector listed(names.begin(), names.end());
    if (listed.size() <= max_differences) return listed;
    listed.resize(max_differences);
    listed.emplace_back("and more");
    return listed;
}

}  // namespace waypost::cluster
