#include "migration/input.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/mail/charset.hpp"
#include "migration/report.hpp"

namespace waypost::migration {

std::string decoded(std::string_view bytes) {
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    if (bytes.starts_with(byte_order_mark)) bytes.remove_prefix(byte_order_mark.size());
    if (bytes.ends_with('\x1A') && !is_utf16) bytes.remove_suffix(1);
    return to_utf8(bytes, is_utf16 ? "UTF-16" : "");
}

std::string read_input(const Path& file) {
    constexpr auto largest = 128_MB;
    try {
        if (exists(file) && !is_regular_file(file)) throw InputError(file.string() + " is not a file");
        if (exists(file) && file_size(file) > largest)
            throw InputError(fmt::format("{} is larger than the limit of {}", file.string(), rough_size(largest)));
        auto text = decoded(read_file(file));
        if (text.find('\0') != std::string::npos)
            throw InputError(file.string() + " is not text in UTF-8, or in UTF-16 with a byte-order mark");
        return text;
    } catch (const std::system_error& failure) {
        throw InputError(failure.what());
    }
}

}  // namespace waypost::migration
