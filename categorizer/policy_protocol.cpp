#include "categorizer/policy_protocol.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {

Status reply_with_codes(std::string_view written, Status usual) {
    static const RE2 codes(R"((?:([45]\d\d)(?: +|$))?(?:([45])(\.\d{1,3}\.\d{1,3})(?: +|$))?(.*))");
    std::string code, kind, detail, text;
    RE2::FullMatch(printable(trim(written), 900), codes, &code, &kind, &detail, &text);
    if (kind == "4" && usual.permanent()) usual.code = 450;
    if (!code.empty()) usual.code = *parse_number<int>(code);
    usual.enhanced = std::to_string(usual.code / 100) + (detail.empty() ? usual.enhanced.substr(1) : detail);
    if (!text.empty()) usual.text = std::move(text);
    return usual;
}

PolicyAnswer PolicyAnswer::failure(std::string error) {
    return {Kind::refuse, {451, "4.3.5", "A policy service is not available; try again later"}, std::move(error)};
}

// The actions are those of access(5).
PolicyAnswer PolicyAnswer::parse(std::string_view reply) {
    std::optional<std::string_view> action;
    for (const auto line : split(reply, '\n'))
        if (line.starts_with("action=")) action = trim(split_once(line, '=').second);
    if (!action) return failure("its answer has no action");
    const auto [first, rest] = split_once(*action, ' ');
    const auto verb = lower(first);
    const Status deferral{450, "4.7.1", "Try again later"}, refusal{554, "5.7.1", "Access denied"};
    if (verb == "dunno" || verb == "warn" || verb == "info") return {};
    if (verb == "ok" || verb == "permit" || (parse_number<std::uint64_t>(*action) && action->size() != 3))
        return {Kind::accept};
    if (verb == "reject") return {Kind::refuse, reply_with_codes(rest, refusal)};
    if (verb == "defer") return {Kind::refuse, reply_with_codes(rest, deferral)};
    if (verb == "defer_if_permit") return {Kind::defer_if_permitted, reply_with_codes(rest, deferral)};
    if (verb == "defer_if_reject") return {Kind::defer_if_refused};
    if (verb == "hold" || verb == "discard")
        return {verb == "hold" ? Kind::hold : Kind::discard,
                {},
                rest.empty() ? "its policy service said so" : printable(trim(rest), 900)};
    if (verb == "prepend" && is_header_name(split_once(trim(rest), ':').first) &&
        rest.find(':') != std::string_view::npos)
        return {Kind::prepend, {}, printable(trim(rest), 990)};
    if (const auto code = parse_number<int>(verb); code >= 400 && code < 600)
        return {Kind::refuse, reply_with_codes(*action, refusal)};
    return failure(fmt::format("its action is not known here: {}", printable(*action, 200)));
}

std::string policy_request(std::span<const PolicyAttribute> attributes) {
    std::string request = "request=smtpd_access_policy\n";
    for (const auto& [name, value] : attributes) request += fmt::format("{}={}\n", name, printable(value));
    return request + '\n';
}

}  // namespace waypost::categorizer
