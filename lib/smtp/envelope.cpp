#include "lib/smtp/envelope.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::smtp {
namespace {

struct Parameter {
    std::string name;  // in lower case
    std::string_view value, written;
};

struct Arguments {
    std::string_view path;
    std::vector<Parameter> parameters;
};

std::size_t find_unquoted(std::string_view text, char wanted) {
    bool quoted = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (quoted && text[i] == '\\') {
            ++i;
        } else if (text[i] == '"') {
            quoted = !quoted;
        } else if (!quoted && text[i] == wanted) {
            return i;
        }
    }
    return std::string_view::npos;
}

// Finds the '<' that opens the address, after any display name. A different address is not taken as a display name,
// since that recipient would silently get nothing. The '<' in AUTH=<> belongs to a parameter.
std::size_t opening_bracket(std::string_view text) {
    constexpr auto none = std::string_view::npos;
    const auto open = find_unquoted(text, '<');
    if (open == none) return none;
    const auto name = trim(text.substr(0, open));
    const bool other_address = find_unquoted(name, '@') != none && name != split_once(text.substr(open + 1), '>').first;
    return other_address || text.substr(0, open).ends_with('=') ? none : open;
}

// Leaves the parameters in `text`.
std::optional<std::string_view> take_path(std::string_view& text) {
    std::size_t depth = 0;
    // A program that adds brackets to what its user typed sends <<a@b>> or <Name <a@b>>.
    for (auto open = opening_bracket(text); open < find_unquoted(text, '>') && depth < 2; ++depth) {
        text.remove_prefix(open + 1);
        open = opening_bracket(text);
    }
    const auto end = depth > 0 ? find_unquoted(text, '>') : std::min(find_unquoted(text, ' '), text.find('\t'));
    auto path = trim(text.substr(0, end));
    text.remove_prefix(std::min(end, text.size()));
    for (; depth > 0; --depth) {
        if (!text.starts_with('>')) return std::nullopt;
        text = trim(text.substr(1));
    }
    if (text = trim(text); text.starts_with('(') && text.find(')') != std::string_view::npos)
        text = split_once(text, ')').second;  // a comment
    // A separator left over from a list of addresses in a device's settings.
    if (text == ";" || text == ",") text = {};
    if (path.size() > 1 && (path.ends_with(';') || path.ends_with(','))) path.remove_suffix(1);
    return path;
}

std::optional<Arguments> split_arguments(std::string_view text, std::string_view keyword) {
    if (!istarts_with(text, keyword)) return std::nullopt;
    text = trim(text.substr(keyword.size()));
    if (!text.starts_with(':') && !text.starts_with('<')) return std::nullopt;
    if (text.starts_with(':')) text = trim(text.substr(1));
    const auto path = text.empty() ? std::nullopt : take_path(text);
    if (!path) return std::nullopt;

    Arguments arguments{*path};
    // A source route is accepted and ignored (RFC 5321 appendix C).
    if (const auto routed = split_once(arguments.path, ':').second; arguments.path.starts_with('@') && !routed.empty())
        arguments.path = routed;

    for (text = trim(text); !text.empty();) {
        const auto written = text.substr(0, text.find_first_of(" \t"));
        text = trim(text.substr(written.size()));
        const auto [name, value] = split_once(written, '=');
        arguments.parameters.push_back({lower(name), value, written});
    }
    return arguments;
}

Status bad_parameter(const Parameter& parameter) {
    return {501, "5.5.4", fmt::format("Bad or repeated parameter {}", printable(parameter.written, 100))};
}

Status unknown_parameter(const Parameter& parameter) {
    return {555, "5.5.4", fmt::format("Unknown parameter {}", printable(parameter.written, 100))};
}

bool is_repeated(const Parameter& parameter, const Arguments& arguments) {
    return std::ranges::count(arguments.parameters, parameter.name, &Parameter::name) > 1;
}

bool is_xtext(std::string_view text, std::size_t max_size) {
    return !text.empty() && text.size() <= max_size && decode_xtext(text).has_value();
}

// Escapes a bare = and puts escapes in upper case (RFC 3461 section 4), since a next hop may refuse lax xtext.
std::string strict_xtext(std::string_view text) {
    std::string strict;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const bool in_escape = (i >= 1 && text[i - 1] == '+') || (i >= 2 && text[i - 2] == '+');
        if (text[i] == '=') {
            strict += "+3D";
        } else {
            strict += in_escape && text[i] >= 'a' && text[i] <= 'f' ? static_cast<char>(text[i] - 'a' + 'A') : text[i];
        }
    }
    return strict;
}

// Linux reports an unset host or domain name as "(none)".
std::optional<Address> parse_path(std::string_view path, std::string_view hostname) {
    if (!path.ends_with("@(none)") && !path.ends_with(".(none)")) return Address::parse(path, hostname);
    return Address::parse(fmt::format("{}@{}", path.substr(0, path.rfind('@')), hostname));
}

Status needs_utf8() {
    return {553, "5.6.7", "An address that is not ASCII needs the SMTPUTF8 parameter"};  // RFC 6531 section 3.5
}

}  // namespace

Result<MailCommand, Status> parse_mail(std::string_view text, std::string_view hostname, bool from_peer) {
    const auto arguments = split_arguments(text, "FROM");
    if (!arguments) return Status{501, "5.5.2", "Syntax: MAIL FROM:<address>"};
    MailCommand command;
    Message& message = command.message;
    if (!arguments->path.empty()) {
        const auto path = arguments->path;
        auto sender =
            path.ends_with('@') ? Address::parse(fmt::format("{}{}", path, hostname)) : parse_path(path, hostname);
        if (!sender) return Status{501, "5.1.7", "The sender's address is not valid"};
        message.sender = std::move(*sender);
    }
    for (const auto& parameter : arguments->parameters) {
        const auto& [name, value, written] = parameter;
        bool valid = true;
        if (name == "size") {
            valid = !value.empty() && value.find_first_not_of("0123456789") == std::string_view::npos;
            command.size = parse_number<std::uint64_t>(value).value_or(UINT64_MAX);
        } else if (name == "body") {
            if (iequals(value, "BINARYMIME")) return Status{555, "5.5.4", "BINARYMIME is not supported"};
            message.eight_bit = iequals(value, "8BITMIME");
            valid = message.eight_bit || iequals(value, "7BIT");
        } else if (name == "smtputf8") {
            message.utf8 = true;
            valid = value.empty();
        } else if (name == "ret") {
            message.dsn_return = named<DsnReturn>(lower(value)).value_or(DsnReturn::unspecified);
            valid = message.dsn_return != DsnReturn::unspecified;
        } else if (name == "envid") {
            message.envelope_id = strict_xtext(value);
            valid = is_xtext(message.envelope_id, 100) && is_ascii(value);  // RFC 3461 section 4.4
        } else if (from_peer && name == "x-passage") {
            message.transit = from_base64(value);
        } else if (name != "auth") {  // AUTH= may always be ignored (RFC 4954 section 5)
            return unknown_parameter(parameter);
        }
        if (!valid || is_repeated(parameter, *arguments)) return bad_parameter(parameter);
    }
    if (!message.utf8 && !is_ascii(message.sender.text())) return needs_utf8();
    return command;
}

Result<Recipient, Status> parse_rcpt(std::string_view text, std::string_view hostname, bool utf8, bool from_peer) {
    const auto arguments = split_arguments(text, "TO");
    if (!arguments) return Status{501, "5.5.2", "Syntax: RCPT TO:<address>"};
    auto address = parse_path(arguments->path, hostname);
    if (!address) return Status{501, "5.1.3", "The recipient's address is not valid"};
    if (!utf8 && !is_ascii(address->text())) return needs_utf8();
    Recipient recipient{std::move(*address)};
    for (const auto& parameter : arguments->parameters) {
        bool valid = true;
        if (parameter.name == "notify") {
            recipient.notify = Notify::parse(parameter.value).value_or(Notify{});
            valid = recipient.notify.given;
        } else if (parameter.name == "orcpt") {
            recipient.original = strict_xtext(parameter.value);
            const auto [type, original] = split_once(recipient.original, ';');
            valid = is_xtext(type, 40) && is_xtext(original, 500);  // RFC 3461 section 4.2
        } else if (from_peer &&
                   (parameter.name == "x-for" || parameter.name == "x-mailbox" || parameter.name == "x-marks")) {
            auto& field = parameter.name == "x-for"     ? recipient.bound_for
                          : parameter.name == "x-marks" ? recipient.marks
                                                        : recipient.mailbox;
            field = from_base64(parameter.value);
            valid = field == printable(field);
        } else {
            return unknown_parameter(parameter);
        }
        if (!valid || is_repeated(parameter, *arguments)) return bad_parameter(parameter);
    }
    return recipient;
}

}  // namespace waypost::smtp
