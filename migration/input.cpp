#include "migration/input.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/mail/charset.hpp"
#include "migration/report.hpp"

namespace waypost::migration {

std::string read_input(const Path& file) {
    constexpr auto largest = 128_MB;
    try {
        if (exists(file) && !is_regular_file(file)) throw InputError(file.string() + " is not a file");
        if (exists(file) && file_size(file) > largest)
            throw InputError(fmt::format("{} is larger than the limit of {}", file.string(), rough_size(largest)));
        auto text = saved_text_to_utf8(read_file(file));
        if (text.find('\0') != std::string::npos)
            throw InputError(file.string() + " is not text in UTF-8, or in UTF-16 with a byte-order mark");
        return text;
    } catch (const std::system_error& failure) {
        throw InputError(failure.what());
    }
}

}  // namespace waypost::migration
