#include "smtp/envelope.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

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

std::optional<Arguments> split_arguments(std::string_view text, std::string_view keyword) {
    const auto [word, after_colon] = cut_at(text, ':');
    text = trim(after_colon);
    if (!same_word(trim(word), keyword) || text.empty()) return std::nullopt;

    Arguments arguments;
    if (const auto open = find_unquoted(text, '<'); open < text.find('@')) {
        text.remove_prefix(open + 1);  // and with it a display name
        const auto close = find_unquoted(text, '>');
        if (close == std::string_view::npos) return std::nullopt;
        arguments.path = trim(text.substr(0, close));
        text.remove_prefix(close + 1);
    } else {
        arguments.path = text.substr(0, find_unquoted(text, ' '));
        text.remove_prefix(arguments.path.size());
    }
    // A source route is accepted and ignored (RFC 5321 appendix C).
    if (const auto routed = cut_at(arguments.path, ':').second; arguments.path.starts_with('@') && !routed.empty())
        arguments.path = routed;

    for (const auto written : split(text, ' ')) {
        const auto [name, value] = cut_at(written, '=');
        arguments.parameters.push_back({lower(name), value, written});
    }
    return arguments;
}

Status bad(const Parameter& parameter) {
    return {501, "5.5.4", fmt::format("Bad or repeated parameter {}", printable(parameter.written, 100))};
}

Status unknown(const Parameter& parameter) {
    return {555, "5.5.4", fmt::format("Unknown parameter {}", printable(parameter.written, 100))};
}

bool repeated(const Parameter& parameter, const Arguments& arguments) {
    return std::ranges::count(arguments.parameters, parameter.name, &Parameter::name) > 1;
}

bool is_xtext(std::string_view text, std::size_t longest) {
    return !text.empty() && text.size() <= longest && decode_xtext(text).has_value();
}

Status needs_utf8() {
    return {553, "5.6.7", "An address that is not ASCII needs the SMTPUTF8 parameter"};  // RFC 6531 section 3.5
}

}  // namespace

Result<MailCommand, Status> parse_mail(std::string_view text, std::string_view hostname) {
    const auto arguments = split_arguments(text, "FROM");
    if (!arguments) return Status{501, "5.5.2", "Syntax: MAIL FROM:<address>"};
    MailCommand command;
    Message& message = command.message;
    if (!arguments->path.empty()) {
        auto sender = Address::parse(arguments->path, hostname);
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
            if (same_word(value, "BINARYMIME")) return Status{555, "5.5.4", "BINARYMIME is not supported"};
            message.eight_bit = same_word(value, "8BITMIME");
            valid = message.eight_bit || same_word(value, "7BIT");
        } else if (name == "smtputf8") {
            message.utf8 = true;
            valid = value.empty();
        } else if (name == "ret") {
            message.dsn_return = named<Return>(lower(value)).value_or(Return::unspecified);
            valid = message.dsn_return != Return::unspecified;
        } else if (name == "envid") {
            message.envelope_id = value;
            valid = is_xtext(value, 100) && is_ascii(value);  // RFC 3461 section 4.4
        } else if (name != "auth") {                          // which may always be ignored (RFC 4954 section 5)
            return unknown(parameter);
        }
        if (!valid || repeated(parameter, *arguments)) return bad(parameter);
    }
    if (!message.utf8 && !is_ascii(message.sender.text())) return needs_utf8();
    return command;
}

Result<Recipient, Status> parse_rcpt(std::string_view text, std::string_view hostname, bool utf8) {
    const auto arguments = split_arguments(text, "TO");
    if (!arguments) return Status{501, "5.5.2", "Syntax: RCPT TO:<address>"};
    auto address = Address::parse(arguments->path, hostname);
    if (!address) return Status{501, "5.1.3", "The recipient's address is not valid"};
    if (!utf8 && !is_ascii(address->text())) return needs_utf8();
    Recipient recipient{std::move(*address)};
    for (const auto& parameter : arguments->parameters) {
        bool valid = true;
        if (parameter.name == "notify") {
            recipient.notify = Notify::parse(parameter.value).value_or(Notify{});
            valid = recipient.notify.given;
        } else if (parameter.name == "orcpt") {
            recipient.original = parameter.value;
            const auto [type, original] = cut_at(parameter.value, ';');
            valid = is_xtext(type, 40) && is_xtext(original, 500);  // RFC 3461 section 4.2
        } else {
            return unknown(parameter);
        }
        if (!valid || repeated(parameter, *arguments)) return bad(parameter);
    }
    return recipient;
}

}  // namespace waypost::smtp
