#include "admin/doctor/dns_records.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"

namespace waypost::admin {

// RFC 1035 sections 3.3 and 5.1: a string has at most 255 bytes, and a record may have several.
std::string DnsRecord::zone_line() const {
    auto line = fmt::format("{}. IN {}", name, type);
    if (type != "TXT") return line + ' ' + value;
    for (std::size_t at = 0; at < value.size(); at += 255) {
        line += " \"";
        for (const char c : value.substr(at, 255)) line.append(c == '"' || c == '\\' ? "\\" : "") += c;
        line += '"';
    }
    return printable(line);
}

}  // namespace waypost::admin
