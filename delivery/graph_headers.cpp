#include "delivery/graph_headers.hpp"

#include <fmt/format.h>

#include <map>

#include "lib/mail/encoded_words.hpp"
#include "lib/mail/headers.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::delivery {
namespace {

// The items of an address list, divided at commas and semicolons outside quotes, comments and angle brackets.
std::vector<std::string_view> items_of(std::string_view list) {
    std::vector<std::string_view> items;
    std::size_t start = 0;
    char closer = 0;
    for (std::size_t at = 0; at < list.size(); ++at) {
        const char c = list[at];
        if (closer != 0) {
            at += c == '\\' ? 1 : 0;
            if (c == closer) closer = 0;
        } else if (c == ',' || c == ';' || c == ':') {
            items.push_back(list.substr(start, at - std::exchange(start, at + 1)));
        } else {
            closer = c == '"' ? '"' : c == '(' ? ')' : c == '<' ? '>' : '\0';
        }
    }
    items.push_back(list.substr(std::min(start, list.size())));
    return items;
}

// Written anew, so that no parser can find another address in it.
std::string as_mailbox(std::string_view item, const Address& address) {
    const auto bracket = item.rfind('<');
    auto name = decode_header(item.substr(0, bracket == std::string_view::npos ? 0 : bracket));
    std::erase_if(name, [](char c) { return c == '"' || c == '\\'; });
    name = whole_characters(trim(name), 200);
    auto written = '<' + address.ascii().value_or(address.text()) + '>';
    if (name.empty() || name.find('@') != std::string::npos) return written;
    return (is_ascii(name) && !has_encoded_word(name) ? '"' + name + '"' : as_encoded_words(name)) + ' ' + written;
}

void set_list(MessageHeaders& headers, std::string_view name, const std::vector<std::string>& mailboxes) {
    if (mailboxes.empty()) headers.remove(name);
    if (!mailboxes.empty()) headers.set(name, fmt::to_string(fmt::join(mailboxes, ",\r\n ")));
}

void set_recipients(MessageHeaders& headers, std::span<const Address> recipients) {
    std::map<std::string, Address> unnamed;
    for (const auto& each : recipients) unnamed.emplace(each.mailbox_key(), each);
    for (const std::string name : {"To", "Cc"}) {
        const auto original = fmt::to_string(fmt::join(headers.all(name), ", "));
        std::vector<std::string> kept;
        bool is_whole = true;
        for (const auto item : items_of(original)) {
            const auto addresses = addresses_in_header(item, "");
            is_whole &= !addresses.empty() || item.find('@') == std::string_view::npos;
            for (const auto& address : addresses) {
                const auto found = unnamed.extract(address.mailbox_key());
                is_whole &= !found.empty();
                if (found) kept.push_back(as_mailbox(addresses.size() == 1 ? item : "", found.mapped()));
            }
        }
        for (auto& field : headers.fields)
            if (!is_whole && iequals(field.name, name)) field.name = "X-Waypost-" + name;
        set_list(headers, name, kept);
    }
    std::vector<std::string> blind;
    blind.reserve(unnamed.size());
    for (const auto& [key, address] : unnamed) blind.push_back(as_mailbox("", address));
    set_list(headers, "Bcc", blind);
}

void set_author(MessageHeaders& headers, const Message& message, const Address& mailbox) {
    const auto* from = headers.find("From");
    const std::string written(from != nullptr ? trim(from->value) : "");
    const auto author = author_of(message);
    const bool can_be_answered = message.source != Source::dsn && !message.sender.is_null();
    if (author.mailbox_key() != mailbox.mailbox_key() && can_be_answered && headers.all("Reply-To").empty())
        headers.set("Reply-To", written.find('@') != std::string::npos ? written : message.sender.text());
    headers.set("From", as_mailbox(unfold(written), mailbox));
}

}  // namespace

Address author_of(const Message& message) {
    const auto values = MessageHeaders(message).all("From");
    const auto authors = addresses_in_header(values.size() == 1 ? values.front() : "", "");
    return authors.size() == 1 ? authors.front() : Address{};
}

Message addressed_for_graph(Message message, std::span<const Address> recipients, const Address& mailbox,
                            std::string_view mark) {
    MessageHeaders headers(message);
    for (const auto* name : {"Resent-Bcc", "Return-Path", "Apparently-To"}) headers.remove(name);
    for (auto& field : headers.fields)
        if (istarts_with(field.name, "Resent-") || iequals(field.name, "Sender")) field.name.insert(0, "X-Waypost-");
    set_recipients(headers, recipients);
    set_author(headers, message, mailbox);
    headers.set(graph_mark_header, mark);
    headers.store_in(message);
    return message;
}

}  // namespace waypost::delivery
