#include "config/values.hpp"

#include "config/value_hints.hpp"

namespace waypost::config::values {
namespace {

std::optional<std::string> parse_host_name(std::string_view text) {
    return text.starts_with('[') ? std::nullopt : canonical_domain(trim(text));
}

std::optional<std::string> parse_name(std::string_view text) {
    const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
    if (text.empty() || text.size() > 64 || text[0] == '-' || text[0] == '.' || !std::ranges::all_of(text, allowed))
        return std::nullopt;
    return std::string(text);
}

}  // namespace

ValueType<std::string> text() {
    const auto parse = [](const std::string& text) {
        return text.find('\0') == std::string::npos ? std::optional(text) : std::nullopt;
    };
    auto kind = from_text<std::string>("text in quotes", parse, std::identity{});
    kind.may_come_from_file = false;  // it may be an argument of a command
    return kind;
}

ValueType<std::string> secret() {
    auto kind = text();
    kind.show = [](const std::string&) { return "(hidden)"; };
    return kind;
}

ValueType<std::string> name() {
    return from_text<std::string>("a name of up to 64 letters, digits, '-', '_' and '.'", parse_name, std::identity{});
}

ValueType<std::string> host_name() {
    return from_text<std::string>("a host name such as \"relay.example.com\"", parse_host_name, std::identity{});
}

ValueType<bool> flag() {
    return {"true or false, without quotes",
            [](const Scalar& value) {
                return std::holds_alternative<bool>(value) ? std::optional(std::get<bool>(value)) : std::nullopt;
            },
            [](bool value) { return value; }};
}

// Also accepts a quoted number, so that it can come from an environment variable.
ValueType<std::uint64_t> number(std::uint64_t least, std::uint64_t most) {
    const auto parse = [=](const Scalar& value) -> std::optional<std::uint64_t> {
        const auto* given = std::get_if<std::int64_t>(&value);
        const auto* quoted = std::get_if<std::string>(&value);
        const auto parsed = given != nullptr    ? *given
                            : quoted != nullptr ? parse_number<std::int64_t>(trim(*quoted)).value_or(-1)
                                                : -1;
        if (std::cmp_less(parsed, least) || std::cmp_greater(parsed, most)) return std::nullopt;
        return parsed;
    };
    return {most == INT32_MAX ? fmt::format("a whole number, at least {}", least)
                              : fmt::format("a whole number from {} to {}", least, most),
            parse, [](std::uint64_t value) { return value; }};
}

ValueType<std::uint64_t> size(std::uint64_t least) {
    const auto parse = [=](const Scalar& value) -> std::optional<std::uint64_t> {
        const auto* quoted = std::get_if<std::string>(&value);
        const auto bytes = quoted != nullptr ? parse_size(*quoted) : number(0, INT64_MAX).parse(value);
        return bytes >= least ? bytes : std::nullopt;
    };
    return {fmt::format("a size such as \"256KB\" or \"50MB\"{}", least > 0 ? ", at least " + exact_size(least) : ""),
            parse,
            [](std::uint64_t bytes) {
                return bytes == UINT64_MAX ? boost::json::value() : boost::json::value(exact_size(bytes));
            },
            [](const Scalar& value) { return size_hint(value, 1_KB); }};
}

ValueType<std::uint64_t> message_size() {
    auto kind = size(1_KB);
    kind.remark = [](const Scalar& value) { return size_hint(value, 100_KB, 2048_MB); };
    return kind;
}

ValueType<Duration> duration(Duration least) {
    const auto parse = [=](std::string_view text) {
        const auto parsed = trim(text) == "0" ? 0ms : parse_duration(text);
        return parsed >= least ? parsed : std::nullopt;
    };
    return from_text<Duration>(fmt::format("a duration{} such as \"250ms\", \"15s\", \"5m\", \"4h\" or \"2d\"",
                                           least > 1ms   ? " of at least " + exact_duration(least) + ","
                                           : least > 0ms ? " above zero,"
                                                         : ""),
                               parse, exact_duration);
}

ValueType<Rate> rate() {
    return from_text<Rate>("a rate such as \"30/1m\" or \"10000/1d\", or \"none\"", Rate::parse, &Rate::text);
}

ValueType<Path> path(Path base) {
    const auto parse = [folder = std::move(base)](const std::string& text) -> std::optional<Path> {
        if (text.empty() || printable(text) != text) return std::nullopt;
        const auto whole = (folder / text).lexically_normal();
        return whole.has_filename() ? whole : whole.parent_path();
    };
    return from_text<Path>("a path in quotes", parse, [](const Path& value) { return value.string(); });
}

ValueType<Address> address() {
    return from_text<Address>(
        "an address such as \"ann@example.com\"", [](std::string_view text) { return Address::parse(trim(text)); },
        &Address::text);
}

ValueType<AddressPattern> addresses() {
    const auto parse = [](std::string_view text) {
        auto parsed = AddressPattern::parse(trim(text));
        // A single word is ambiguous: it could be a user or a host.
        const bool is_clear = text.find_first_of("@.[*</") != std::string_view::npos || iequals(text, "localhost");
        return parsed && is_clear ? std::optional(std::move(*parsed)) : std::nullopt;
    };
    return from_text<AddressPattern>(
        "an address, a domain, a pattern such as \"root@*\" or \"scan-*@example.com\", or a valid '/RE2 expression/'",
        parse, &AddressPattern::text);
}

ValueType<Pattern> pattern(Pattern::Extent extent) {
    const auto parse = [=](std::string_view text) {
        auto parsed = Pattern::parse(text, extent);
        return parsed && !text.empty() ? std::optional(std::move(*parsed)) : std::nullopt;
    };
    return from_text<Pattern>("text in which * stands for anything, or a valid '/RE2 expression/'", parse,
                              &Pattern::text);
}

ValueType<IpNetwork> network() {
    auto kind = from_text<IpNetwork>(
        "an address or a network such as \"192.0.2.0/24\" or \"2001:db8::/32\"",
        [](std::string_view text) { return IpNetwork::parse(trim(text)); }, &IpNetwork::text);
    kind.remark = network_hint;
    return kind;
}

ValueType<std::string> address_range() {
    const auto parse = [](std::string_view text) {
        const auto networks = IpNetwork::covering(trim(text));
        return networks.empty() || shared_octets(networks) == 0 ? std::nullopt : std::optional(std::string(trim(text)));
    };
    auto kind = from_text<std::string>(
        "an address, a network such as \"192.0.2.0/24\" or a range such as \"192.0.2.10-192.0.2.40\"", parse,
        std::identity{});
    kind.remark = network_hint;
    return kind;
}

ValueType<routing::DomainPattern> domains() {
    return from_text<routing::DomainPattern>(
        "a domain such as \"example.org\", or \"*.example.org\" for its subdomains",
        [](std::string_view text) { return routing::DomainPattern::parse(trim(text)); }, &routing::DomainPattern::text);
}

ValueType<HostPort> host(std::optional<std::uint16_t> default_port) {
    const auto parse = [=](std::string_view text) -> std::optional<HostPort> {
        auto parsed = HostPort::parse(trim(text), default_port);
        if (!parsed || Ip::parse(parsed->host)) return parsed;
        const auto canonical = parse_host_name(parsed->host);
        if (!canonical) return std::nullopt;
        return HostPort{*canonical, parsed->port};
    };
    return from_text<HostPort>("a host and port such as \"mail.example.org:25\" or \"[2001:db8::1]:25\"", parse,
                               &HostPort::text);
}

ValueType<HostPort> ip_and_port(std::optional<std::uint16_t> default_port) {
    const auto parse = [=](std::string_view text) -> std::optional<HostPort> {
        const auto parsed = HostPort::parse(trim(text), default_port);
        const auto ip = parsed ? Ip::parse(parsed->host) : std::nullopt;
        if (!ip) return std::nullopt;
        return HostPort{ip->text(), parsed->port};
    };
    return from_text<HostPort>(
        fmt::format("an IP address and port such as \"127.0.0.1:{0}\" or \"[::]:{0}\"", default_port.value_or(25)),
        parse, &HostPort::text);
}

}  // namespace waypost::config::values
