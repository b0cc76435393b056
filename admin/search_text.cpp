#include "admin/search_text.hpp"

#include <re2/re2.h>

#include "admin/identities.hpp"
#include "lib/http/url.hpp"
#include "lib/model/ids.hpp"

namespace waypost::admin {
namespace {

constexpr std::size_t max_parties = 10;

// Removes what comes along when an address or a Message-ID is copied from a mail program, a header or a ticket.
std::string without_wrapping(std::string text) {
    RE2::Replace(&text, R"(^\s*(.*?)[\s;,]*$)", R"(\1)");
    RE2::Replace(&text, "^[\"'\u2018\u201c]([^\"]+)[\"'\u2019\u201d]$", R"(\1)");
    RE2::Replace(&text, R"((?i)^(?:message-id|from|to|cc):\s*(.*@.*)$)", R"(\1)");
    RE2::Replace(&text, R"(^[^<>]+(<[^<>\s]+@[^<>\s]+>)$)", R"(\1)");
    if (RE2::Replace(&text, R"((?i)^<?mailto:([^?>]+)[^>]*>?$)", R"(\1)") && text.find('@') == std::string::npos)
        text = printable(url_unescaped(text));
    RE2::Replace(&text, R"((?i)^smtp:(\S+@\S+)$)", R"(\1)");
    RE2::Replace(&text, R"((?i)^(?:(?:subject|re|fwd?|aw|wg):\s*)+(\S.*)$)", R"(\1)");
    return text;
}

// Word processors and web pages leave these in copied text.
std::string without_odd_spaces(std::string text) {
    RE2::GlobalReplace(&text, R"([\x{200B}\x{200E}\x{200F}\x{2060}\x{FEFF}\x{AD}])", "");
    RE2::GlobalReplace(&text, R"(^\p{Zs}+|\p{Zs}+$)", "");
    return text;
}

std::string without_brackets(const std::string& text) {
    return text.starts_with('<') && text.ends_with('>') ? text.substr(1, text.size() - 2) : text;
}

std::vector<std::string> addresses_within(const std::string& text) {
    static const RE2 pattern(R"(([^\s<>,;:"'()\[\]@][^\s<>,;:"()\[\]@]*@[^\s<>,;:"'()\[\]@?]*[\pL\pN]))");
    std::vector<std::string> found;
    re2::StringPiece rest(text);
    for (std::string address; found.size() < max_parties && RE2::FindAndConsume(&rest, pattern, &address);)
        if (std::ranges::count(found, fold_case(address)) == 0) found.push_back(fold_case(address));
    return found;
}

}  // namespace

SearchText::SearchText(std::string_view pasted, std::span<const submission::NamedClient> clients) {
    const auto whole = printable(without_odd_spaces(std::string(pasted)), max_size);
    text = without_wrapping(whole);
    addresses = addresses_within(plain_punctuation(whole));
    const bool has_words = text.find(' ') != std::string::npos && !Address::parse(text);  // as in "Lunch @ noon"
    if (addresses.size() > 1 && RE2::PartialMatch(whole, "(?i)^(to|cc|bcc):") &&
        !RE2::PartialMatch(whole, "(?i)from[: ]")) {
        for (const auto& address : addresses) alternatives_.push_back({{"recipient", address}});
    } else if (addresses.size() > 1 && !Address::parse(text)) {
        add_parties(lower(whole));
        add_subject();
    } else if (const auto network = IpNetwork::parse(text)) {
        alternatives_ = {{{"client_ip", network->text()}}};
    } else if (is_message_id(message_id_in(text))) {
        id = message_id_in(text);
        alternatives_ = {{{"id", id}}};
    } else if (text.starts_with('@') && !has_words) {
        alternatives_ = {{{"from", '*' + text, Comparison::like}}, {{"recipient", '*' + text, Comparison::like}}};
    } else if (text.starts_with('<') || (text.find('@') != std::string::npos && !has_words)) {
        auto bare = without_brackets(text);
        if (bare.ends_with('.')) bare.pop_back();  // of a sentence
        addresses = {fold_case(bare)};
        add_party(bare);
    } else {
        add_subject();
        if (!addresses.empty()) add_party(addresses.front());
        for (const auto& client : clients)
            if (submission::client_key(client.name) == submission::client_key(text))
                for (const auto& each : client.addresses) alternatives_.push_back({{"client_ip", each.text()}});
    }
}

// A few words may be recalled in any order. Many have been pasted.
void SearchText::add_subject() {
    constexpr std::size_t few = 8;
    const auto words = split(text, ' ');
    auto& tests = alternatives_.emplace_back();
    if (words.size() > few)
        return tests.push_back({"subject", fmt::format("*{}*", fmt::join(words, "*")), Comparison::like});
    for (const auto word : words) tests.push_back({"subject", fmt::format("*{}*", word), Comparison::like});
}

void SearchText::add_party(const std::string& address) {
    alternatives_.insert(alternatives_.end(), {{{"from", address}},
                                               {{"recipient", address}},
                                               {{"message_id", '<' + address + '>'}},
                                               {{"message_id", address}}});
}

// Any one of several addresses may be the sender, or none, unless the words between them say which.
void SearchText::add_parties(const std::string& whole) {
    std::string after_from;
    const bool has_from = RE2::PartialMatch(whole, R"((?:^|\s)from[: ](.*))", &after_from);
    const auto named = has_from                                                     ? addresses_within(after_from)
                       : RE2::PartialMatch(whole, "@[^@]*( to:? |->|\u2192)[^@]*@") ? addresses
                                                                                    : std::vector<std::string>();
    auto senders = named.empty() ? addresses : std::vector{named.front()};
    if (named.empty()) senders.emplace_back();
    for (const auto& sender : senders) {
        auto& tests = alternatives_.emplace_back();
        for (const auto& address : addresses) tests.push_back({address == sender ? "from" : "recipient", address});
    }
}

Filter SearchText::filter(const storage::SqlView& view) const {
    constexpr std::size_t max_operands = 200;  // SQLite limits the depth of an expression, and each OR adds one
    Filter any{Filter::Kind::any};
    for (const auto& tests : alternatives_) {
        if (any.operands.empty() || any.operands.back().operands.size() == max_operands)
            any.operands.push_back({Filter::Kind::any});
        auto& all = any.operands.back().operands.emplace_back();
        for (const auto& [field, value, comparison] : tests)
            all.operands.push_back(view.where(field, value, comparison));
    }
    return any;
}

std::string SearchText::filter_text() const {
    std::string written;
    for (const auto& tests : alternatives_)
        for (const auto& test : tests)
            written += fmt::format("{}{} {} {}",
                                   written.empty()         ? ""
                                   : &test == tests.data() ? " -or "
                                                           : " -and ",
                                   test.field, name_of(test.comparison), quoted_for_filter(test.value));
    return written;
}

}  // namespace waypost::admin
