#include "lib/mailauth/dkim_signer.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost {
namespace {

// Section 5.4.1. Oversigned headers are listed once more than they occur, so that none can be added (section 8.15).
constexpr auto oversigned_headers = words("from", "to", "cc", "subject", "date", "reply-to");
constexpr auto signed_headers = words("sender", "message-id", "in-reply-to", "references", "mime-version",
                                      "content-type", "content-transfer-encoding", "auto-submitted", "list-id",
                                      "list-post", "list-unsubscribe", "list-unsubscribe-post");

constexpr std::size_t line_width = 72;

std::vector<std::string> names_to_sign(const HeaderBlock& block) {
    std::vector<std::string> names;
    for (const auto name : oversigned_headers) names.insert(names.end(), block.count(name) + 1, std::string(name));
    if (block.count("content-type") > 0) names.emplace_back("content-type");  // a gateway may add a missing one
    for (const auto name : signed_headers) names.insert(names.end(), block.count(name), std::string(name));
    return names;
}

std::string folded_list(const std::vector<std::string>& names) {
    std::string text;
    for (std::size_t line = 0; const auto& name : names) {
        if (!text.empty()) text += ':';
        if (text.size() - line + name.size() > line_width - 4) line = text.append("\r\n\t ").size();
        text += name;
    }
    return text;
}

}  // namespace

std::vector<const DkimSelector*> selectors_for(std::span<const DkimSelector> all, const Message& message,
                                               std::string_view connector) {
    std::vector<const DkimSelector*> usable;
    for (const auto& each : all)
        if (each.enabled && (each.connectors.empty() || std::ranges::count(each.connectors, connector) > 0))
            usable.push_back(&each);
    if (usable.empty() || !(message.trusted || message.is_system_mail())) return {};

    const auto nearest_to = [&](const std::string& domain) {
        std::string_view best;
        for (const auto* each : usable)
            if (each->domain.size() > best.size() && is_within(domain, each->domain)) best = each->domain;
        return best;
    };
    const auto from = MessageHeaders(message).all("From");
    const auto authors = addresses_in_header(from.empty() ? "" : from.front(), "");
    auto domain = authors.empty() ? "" : nearest_to(authors.front().domain());
    if (domain.empty()) domain = nearest_to(message.sender.domain());
    // A DSN is from the server's host name, which may be in none of the signing domains.
    if (domain.empty() && message.source == Source::dsn) domain = usable.front()->domain;
    std::erase_if(usable, [&](const auto* each) { return each->domain != domain; });
    return usable;
}

std::string DkimSigner::finish(std::span<const DkimSelector* const> selectors, Time now) {
    const auto block = HeaderBlock::of(collector_.headers());
    if (block.count("From") == 0) return {};
    auto names = names_to_sign(block);
    if (skips_id_and_date_)
        std::erase_if(names, [](const auto& name) { return name == "date" || name == "message-id"; });
    const auto body_hash = base64(body_.finish().hash);
    std::string headers;
    for (const auto* selector : selectors) {
        const auto own = fmt::format(
            "DKIM-Signature: v=1; a={}; c=relaxed/relaxed;\r\n\td={}; s={}; t={};\r\n\th={};\r\n\tbh={};\r\n\tb=",
            selector->key->algorithm(), selector->domain, selector->name, now.time_since_epoch() / 1s,
            folded_list(names), body_hash);
        const auto signature = base64(selector->key->sign(hash_headers(block, names, own, Canonicalization::relaxed)));
        headers += own;
        for (std::size_t at = 0; at < signature.size(); at += line_width)
            headers.append(at == 0 ? "" : "\t ").append(signature, at, line_width).append("\r\n");
    }
    return headers;
}

}  // namespace waypost
