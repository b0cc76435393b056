#include "lib/model/message.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/mail/encoded_words.hpp"

namespace waypost {

std::string Message::start() const {
    if (!body.text) return added_headers;
    return added_headers + body.text->substr(std::min<std::size_t>(replaced, body.text->size()));
}

std::string Message::arrival() const {
    const auto who = user.empty() ? "" : " as " + user;
    if (source != Source::smtp) return fmt::format("{} bytes by {}{}", size(), name_of(source), who);
    return fmt::format("{} bytes from {}{} on listener {}", size(), client_ip, who, listener);
}

void Message::label(std::string_view subject_header, std::string_view message_id_header) {
    constexpr std::size_t max_length = 900;  // so that a DSN can quote either value on one line
    subject = printable(decode_header(subject_header.substr(0, max_label_header_size)), max_length);
    message_id = printable(message_id_header, max_length);
}

Address Recipient::tagged_address() const {
    const auto local_part = address.local_part();
    if (tag.empty() || local_part.find('+') != std::string::npos) return address;
    return Address::of(local_part + tag, address.domain()).value_or(address);
}

bool Recipient::has_mark(std::string_view mark) const {
    return !marks.empty() && std::ranges::count(split(marks, ' '), mark) > 0;
}

void Recipient::add_mark(std::string_view mark) {
    if (!has_mark(mark)) marks.append(marks.empty() ? "" : " ").append(mark);
}

void Recipient::readdress(Address to) {
    if (given.is_null() && to.mailbox_key() != address.mailbox_key()) given = address;
    if (original.empty() && to.mailbox_key() != address.mailbox_key()) {
        const auto ascii = address.ascii();  // RFC 3461 section 5.2.1 (d); RFC 6533 section 3
        original = ascii ? "rfc822;" + encode_xtext(*ascii) : "utf-8;" + address.text();
        constexpr std::size_t max_length = 500;  // RFC 3461 section 4.2; a next hop may refuse a longer ORCPT
        if (original.size() > max_length || original.find_first_of(ascii ? " " : " +=\\") != std::string::npos)
            original.clear();
    }
    address = std::move(to);
}

}  // namespace waypost
