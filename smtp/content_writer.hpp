// Turns stored content into what follows DATA: stuffs dots (RFC 5321 section 4.5.2) and breaks lines of more than
// 998 bytes (section 4.5.3.1.6) with CRLF and a space, which keeps a header whole and loses no text.
#pragma once

#include <string>
#include <string_view>

namespace waypost::smtp {

class ContentWriter {  // one per message
public:
    // Both append to `wire`. Content may be split anywhere, but has CR and LF only as CRLF.
    void write(std::string_view content, std::string& wire);
    void finish(std::string& wire) const;

private:
    std::size_t column_ = 0;
};

}  // namespace waypost::smtp
