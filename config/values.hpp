// The kinds of value that a configuration key can have: how each is parsed, shown and described in an error.
#pragma once

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include <variant>

#include "lib/base/file.hpp"
#include "lib/base/names.hpp"
#include "lib/base/rate.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/address_pattern.hpp"
#include "routing/domain_pattern.hpp"

namespace waypost::config::values {

using Scalar = std::variant<std::string, std::int64_t, bool>;

template <class T>
struct ValueType {
    std::string expected;  // completes "must be ..."
    std::function<std::optional<T>(const Scalar&)> parse;
    std::function<boost::json::value(const T&)> show;
    // Names a likely slip, if any. It explains why a value is refused, or else is a warning.
    std::function<std::string(const Scalar&)> remark;
    bool may_come_from_file = true;  // in a list, as "file:PATH"
    // For a list that can have exceptions: the entries that a key of an access table stands for.
    std::function<std::vector<std::string>(std::string_view key)> of_access_key;
};

template <class T, class Parse, class Show>
ValueType<T> from_text(std::string expected, Parse parse, Show show) {
    return {std::move(expected),
            [parse](const Scalar& value) -> std::optional<T> {
                const auto* text = std::get_if<std::string>(&value);
                return text != nullptr ? parse(*text) : std::nullopt;
            },
            [show](const T& value) { return boost::json::value(std::string_view(std::invoke(show, value))); }};
}

template <class Enum>
ValueType<Enum> word() {
    return from_text<Enum>(
        fmt::format("one of \"{}\"", fmt::join(names_of(Enum{}), "\", \"")),
        [](std::string_view text) { return named<Enum>(lower(trim(text))); }, name_of<Enum>);
}

ValueType<std::string> text();
ValueType<std::string> secret();  // shown as "(hidden)"
ValueType<std::string> name();    // of a listener, connector, store or agent: safe in a file name and a shell
ValueType<std::string> host_name();
ValueType<bool> flag();
ValueType<std::uint64_t> number(std::uint64_t least, std::uint64_t most = INT32_MAX);
ValueType<std::uint64_t> size(std::uint64_t least = 1);
ValueType<std::uint64_t> message_size();
ValueType<Duration> duration(Duration least = 1ms);
ValueType<Rate> rate();
ValueType<Path> path(Path base);
ValueType<Address> address();
ValueType<AddressPattern> addresses();
ValueType<Pattern> pattern(Pattern::Extent extent);
ValueType<IpNetwork> network();
ValueType<std::string> address_range();  // an address, a network or a range, for IpNetwork::covering()
ValueType<routing::DomainPattern> domains();
ValueType<HostPort> host(std::optional<std::uint16_t> default_port);
ValueType<HostPort> ip_and_port(std::optional<std::uint16_t> default_port);

}  // namespace waypost::config::values
