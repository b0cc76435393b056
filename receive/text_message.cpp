#include "receive/text_message.hpp"

#include <fmt/format.h>

#include "lib/mail/encoded_words.hpp"
#include "receive/file_mail.hpp"

namespace waypost::receive {
namespace {

std::string text_part(std::string_view type, const std::string& text, std::string_view more_headers = {}) {
    const auto head = fmt::format("Content-Type: text/{}; charset=utf-8\r\n{}", type, more_headers);
    // Base64 keeps long lines from being broken in transit.
    if (is_ascii(text) && std::ranges::all_of(split(text, '\n'), [](auto line) { return line.size() < 900; }))
        return head + "\r\n" + text;
    auto part = head + "Content-Transfer-Encoding: base64\r\n\r\n";
    const auto encoded = base64(with_crlf(text));
    for (std::size_t at = 0; at < encoded.size(); at += 76) part.append(encoded, at, 76) += "\r\n";
    return part;
}

}  // namespace

std::string TextMessage::content() const {
    const auto written = [](const Address& address) { return address.ascii().value_or(address.text()); };
    std::vector<std::string> recipients;
    std::ranges::transform(to, std::back_inserter(recipients), written);
    auto body = text_part("plain", text);
    if (!csv_files.empty()) {
        const auto boundary = random_hex(16);
        body = fmt::format("Content-Type: multipart/mixed; boundary={0}\r\n\r\n--{0}\r\n{1}", boundary, body);
        for (const auto& [name, rows] : csv_files)
            body += fmt::format(
                "\r\n--{}\r\n{}", boundary,
                text_part("csv", rows, fmt::format("Content-Disposition: attachment; filename=\"{}\"\r\n", name)));
        body += fmt::format("\r\n--{}--\r\n", boundary);
    }
    return fmt::format("From: {}\r\nTo: {}\r\nSubject: {}\r\n{}MIME-Version: 1.0\r\n{}", written(from),
                       fmt::join(recipients, ",\r\n "), encode_header(subject), more_headers, body);
}

}  // namespace waypost::receive
