#include "categorizer/entra_copy.hpp"

#include "lib/base/text.hpp"

namespace waypost::categorizer {
namespace {

constexpr std::uint64_t entra_copy_format = 1;

}  // namespace

void EntraCopy::Collection::apply(const JsonFields& item) {
    if (item.has("@removed")) return void(objects.erase(item.text("id")));
    Object& object = objects[item.text("id")];
    if (item.has("mail")) object.mail = item.text("mail");
    for (std::size_t i = 0; i < person_fields.size(); ++i)
        if (const auto property = person_fields.at(i).graph; item.has(property))
            object.person.at(i) = item.list(property).empty() ? item.text(property) : item.texts(property).front();
    if (item.has("proxyAddresses")) object.aliases = item.texts("proxyAddresses");
    std::erase_if(object.aliases, [](const std::string& each) { return !istarts_with(each, "smtp:"); });
    for (const auto& change : item.list("members@delta")) {
        const JsonFields member(change);
        if (member.has("@removed")) object.members.erase(member.text("id"));
        if (!member.has("@removed")) object.members.insert(member.text("id"));
    }
}

std::unordered_map<std::string, EntraCopy::Found> EntraCopy::index() const {
    std::unordered_map<std::string, Found> all;
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        for (const auto& [id, object] : collections.at(kind).objects) {
            const auto primary = Address::parse(object.mail);
            if (!primary) continue;
            all.try_emplace(primary->mailbox_key(), Found{&id, &object, kind});
            for (const auto& alias : object.aliases)
                if (const auto address = Address::parse(split_once(alias, ':').second))
                    all.try_emplace(address->mailbox_key(), Found{&id, &object, kind});
        }
    }
    return all;
}

// A nested group without an address stands for its members.
std::vector<Address> EntraCopy::members_of(const std::string& group_id) const {
    std::vector<Address> addresses;
    std::set seen{group_id};
    for (std::vector waiting{group_id}; !waiting.empty();) {
        const auto id = std::move(waiting.back());
        waiting.pop_back();
        for (const auto& collection : collections) {
            const auto found = collection.objects.find(id);
            if (found == collection.objects.end()) continue;
            if (const auto address = id != group_id ? Address::parse(found->second.mail) : std::nullopt) {
                addresses.push_back(*address);
                continue;
            }
            for (const auto& member : found->second.members)
                if (seen.insert(member).second) waiting.push_back(member);
        }
    }
    return addresses;
}

// Objects are stored as Graph sends them, so that one reader serves both.
std::string EntraCopy::text() const {
    json::object all{{"format", entra_copy_format}, {"source", source}};
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        json::array items;
        for (const auto& [id, object] : collections.at(kind).objects) {
            json::array members;
            for (const auto& member : object.members) members.push_back(json::object{{"id", member}});
            json::object item{{"id", id},
                              {"mail", object.mail},
                              {"proxyAddresses", json_list(object.aliases)},
                              {"members@delta", std::move(members)}};
            for (std::size_t i = 0; i < person_fields.size(); ++i)
                item[person_fields.at(i).graph] = object.person.at(i);
            items.push_back(std::move(item));
        }
        all[kinds.at(kind)] =
            json::object{{"delta_link", collections.at(kind).delta_link}, {"value", std::move(items)}};
    }
    return serialize(all);
}

std::optional<EntraCopy> EntraCopy::parse(std::string_view text) {
    const auto value = JsonFields::parse(text);
    const JsonFields all(value);
    if (all.number("format") != entra_copy_format) return std::nullopt;
    EntraCopy copy{all.text("source")};
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        const auto stored = all.object(kinds.at(kind));
        copy.collections.at(kind).delta_link = stored.text("delta_link");
        for (const auto& item : stored.list("value")) copy.collections.at(kind).apply(JsonFields(item));
    }
    return copy;
}

}  // namespace waypost::categorizer
