// A copy of a tenant's users, groups and contacts, which Graph's delta queries keep current.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "categorizer/person.hpp"
#include "lib/base/json.hpp"
#include "lib/mail/address.hpp"

namespace waypost::categorizer {

struct EntraCopy {
    struct Object {
        std::string mail;
        Person person;
        std::vector<std::string> aliases;
        std::set<std::string> members;  // by id
    };
    struct Collection {
        std::string delta_link;
        std::map<std::string, Object> objects;  // by id

        // An item has only the properties that have changed, and a large group comes in several items.
        void apply(const JsonFields& item);
    };
    static constexpr auto kinds = words("users", "groups", "contacts");
    static constexpr std::size_t groups = 1;

    std::string source;  // the tenant and the endpoint
    std::array<Collection, kinds.size()> collections;

    struct Found {
        const std::string* id = nullptr;
        const Object* object = nullptr;
        std::size_t kind = 0;
    };
    std::unordered_map<std::string, Found> index() const;  // by mailbox key; it refers to this copy
    std::vector<Address> members_of(const std::string& group_id) const;

    std::string text() const;
    static std::optional<EntraCopy> parse(std::string_view text);
};

}  // namespace waypost::categorizer
