// JSON helpers. A struct with BOOST_DESCRIBE_STRUCT converts to and from an object with a field for each listed member.
//
// Reading is lenient, since another version may have written the JSON: a field that is missing or has the wrong type
// reads as empty, zero or false, and an unknown field is ignored.
#pragma once

#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <boost/json.hpp>
#include <boost/mp11/algorithm.hpp>

#include <string>
#include <vector>

#include "lib/base/names.hpp"

namespace waypost {

namespace json = boost::json;

template <class Struct>
using DescribedMembers = boost::describe::describe_members<Struct, boost::describe::mod_public>;

template <class T>
json::value to_json_value(const T& value) {
    if constexpr (std::is_enum_v<T>) {
        return json::string(name_of(value));
    } else if constexpr (boost::describe::has_describe_members<T>::value) {
        json::object object;
        boost::mp11::mp_for_each<DescribedMembers<T>>(
            [&](auto each) { object[each.name] = to_json_value(value.*each.pointer); });
        return object;
    } else {
        return json::value_from(value);
    }
}

class JsonFields {
public:
    explicit JsonFields(const json::value& value) : object_(value.if_object()) {}
    explicit JsonFields(const json::object& object) : object_(&object) {}

    static json::value parse(std::string_view text) {  // null if the text is not valid JSON
        json::error_code error;
        return json::parse(text, error);
    }

    const json::value& value(std::string_view name) const {
        static const json::value none;
        const auto* found = object_ != nullptr ? object_->if_contains(name) : nullptr;
        return found != nullptr ? *found : none;
    }

    bool has(std::string_view name) const { return object_ != nullptr && object_->contains(name); }
    JsonFields object(std::string_view name) const { return JsonFields(value(name)); }
    bool flag(std::string_view name) const { return value(name) == true; }
    std::string text(std::string_view name) const { return text_of(value(name)); }

    std::uint64_t number(std::string_view name) const {
        json::error_code error;
        const auto found = value(name).to_number<std::uint64_t>(error);
        return error ? 0 : found;
    }

    const json::array& list(std::string_view name) const {
        static const json::array none;
        return value(name).is_array() ? value(name).get_array() : none;
    }

    std::vector<std::string> texts(std::string_view name) const {
        std::vector<std::string> all;
        for (const auto& each : list(name)) all.push_back(text_of(each));
        return all;
    }

    // Returns false if an enum field is missing or has an unknown name.
    template <class Struct>
    bool read(Struct& into) const {
        bool is_valid = true;
        boost::mp11::mp_for_each<DescribedMembers<Struct>>(
            [&](auto each) { is_valid &= read(each.name, into.*each.pointer); });
        return is_valid;
    }

private:
    template <class T>
    bool read(std::string_view name, T& into) const {
        if constexpr (std::is_enum_v<T>) {
            into = named<T>(text(name)).value_or(into);
            return name_of(into) == text(name);
        }
        if constexpr (std::is_same_v<T, bool>) into = flag(name);
        if constexpr (std::is_same_v<T, std::uint64_t>) into = number(name);
        if constexpr (std::is_same_v<T, std::string>) into = text(name);
        if constexpr (std::is_same_v<T, std::vector<std::string>>) into = texts(name);
        return true;
    }

    static std::string text_of(const json::value& value) {
        return value.is_string() ? std::string(value.get_string()) : std::string();
    }

    const json::object* object_;  // not owned
};

template <class Range>
json::array json_list(const Range& range) {
    return json::array(range.begin(), range.end());
}

}  // namespace waypost
