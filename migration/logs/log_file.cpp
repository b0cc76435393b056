#include "migration/logs/log_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <memory>

#include "lib/base/text.hpp"
#include "lib/mail/charset.hpp"
#include "migration/report.hpp"

namespace waypost::migration {
namespace {

constexpr std::size_t piece_size = 256_KB, longest_line = 1_MB;

void refuse_other_formats(const Path& file, std::string_view start) {
    for (const auto& [signature, what] : {std::pair{"\xFD"
                                                    "7zXZ",
                                                    "packed with xz; unpack it"},
                                          {"\x28\xB5\x2F\xFD", "packed with zstd; unpack it"},
                                          {"BZh", "packed with bzip2; unpack it"},
                                          {"PK\3\4", "a ZIP archive; unpack it"},
                                          {"LPKSHHRH", "a binary journal; use the output of `journalctl --file`"}})
        if (start.starts_with(signature)) throw InputError(fmt::format("{} is {}", file.string(), what));
}

// Passes on the whole lines, and keeps the rest. Of an overlong line only the end is kept, which no reader knows.
void take_lines(std::string& buffer, const std::function<void(std::string_view)>& on_line) {
    std::string_view rest = buffer;
    for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
        on_line(rest.substr(0, end > 0 && rest[end - 1] == '\r' ? end - 1 : end));
        rest.remove_prefix(end + 1);
    }
    buffer.erase(0, rest.size() > longest_line ? buffer.size() : buffer.size() - rest.size());
}

}  // namespace

std::string read_log_file(const Path& file, const std::function<void(std::string_view)>& on_line,
                          const std::function<void(std::uint64_t)>& on_progress) {
    const std::unique_ptr<gzFile_s, decltype(&gzclose)> input(gzopen(file == "-" ? "/dev/stdin" : file.c_str(), "rbe"),
                                                              gzclose);
    if (!input)
        throw InputError(fmt::format("cannot open {}: {}", file.string(), std::generic_category().message(errno)));
    std::string piece(piece_size, '\0'), buffer, charset;
    for (bool is_first = true;; is_first = false) {
        const int size = gzread(input.get(), piece.data(), piece_size);
        if (size <= 0) break;
        auto bytes = std::string_view(piece).substr(0, static_cast<std::size_t>(size));
        if (is_first) {
            refuse_other_formats(file, bytes);
            if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
                charset = bytes.starts_with('\xFF') ? "UTF-16LE" : "UTF-16BE";
            bytes.remove_prefix(!charset.empty() ? 2 : bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
        }
        charset.empty() ? buffer += bytes : buffer += to_utf8(bytes, charset);
        take_lines(buffer, on_line);
        on_progress(static_cast<std::uint64_t>(std::max<z_off_t>(gzoffset(input.get()), 0)));
    }
    if (!buffer.empty()) take_lines(buffer += '\n', on_line);
    int code = Z_OK;
    const std::string error = gzerror(input.get(), &code);
    if (code == Z_ERRNO) throw InputError("cannot read " + error);
    return code == Z_OK ? "" : error + ", so only its start was read";
}

}  // namespace waypost::migration
