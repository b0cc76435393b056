#include "lib/base/text.hpp"

#include <fmt/format.h>
#include <glib.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <numeric>
#include <system_error>

namespace waypost {
namespace {

constexpr std::array<std::string_view, 5> size_units{"B", "KB", "MB", "GB", "TB"};

char lower_letter(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

std::string adopt(gchar* text) {
    return std::unique_ptr<gchar, decltype(&g_free)>(text, g_free).get();
}

struct Character {
    gunichar code;
    std::size_t bytes;
};

Character first_character(std::string_view text) {
    if (static_cast<unsigned char>(text[0]) < 0x80) return {static_cast<gunichar>(text[0]), 1};
    const gunichar code = g_utf8_get_char_validated(text.data(), static_cast<gssize>(text.size()));
    if (g_unichar_validate(code) == FALSE) return {0, 1};
    return {code, static_cast<std::size_t>(g_unichar_to_utf8(code, nullptr))};
}

bool is_control(gunichar code) {
    const bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029 || reorders_text;
}

std::size_t columns(gunichar code) {
    if (g_unichar_iszerowidth(code) != FALSE) return 0;
    return g_unichar_iswide(code) != FALSE ? 2 : 1;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 0; i < b.size(); ++i) {
            const std::size_t replaced = diagonal + (lower_letter(c) == lower_letter(b[i]) ? 0 : 1);
            diagonal = std::exchange(row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::string lower(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), lower_letter);
    return result;
}

bool iequals(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, {}, lower_letter, lower_letter);
}

bool istarts_with(std::string_view text, std::string_view word) {
    return iequals(text.substr(0, word.size()), word);
}

bool is_ascii(std::string_view text) {
    unsigned char bits = 0;  // no early exit, so that the loop is vectorized: all mail passes through it
    for (const char c : text) bits |= static_cast<unsigned char>(c);
    return bits < 0x80;
}

bool is_utf8(std::string_view text) {
    return g_utf8_validate_len(text.data(), text.size(), nullptr) != FALSE;
}

std::string fold_case(std::string_view text) {
    if (is_ascii(text) || !is_utf8(text)) return lower(text);
    return adopt(g_utf8_casefold(text.data(), static_cast<gssize>(text.size())));
}

std::string composed(std::string_view text) {
    // GLib takes quadratic time to sort a long run of combining marks.
    if (text.size() > 4_KB || !is_utf8(text)) return std::string(text);
    return adopt(g_utf8_normalize(std::string(text).c_str(), -1, G_NORMALIZE_NFC));
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator) {
    const auto at = text.find(separator);
    if (at == std::string_view::npos) return {text, {}};
    return {text.substr(0, at), text.substr(at + 1)};
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    while (!text.empty()) {
        const auto [part, rest] = split_once(text, separator);
        if (!part.empty()) parts.push_back(part);
        text = rest;
    }
    return parts;
}

std::string printable(std::string_view text, std::size_t limit) {
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
        return std::string(text.substr(0, limit));
    std::string result;
    while (!text.empty()) {
        const auto [code, bytes] = first_character(text);
        std::string_view shown = text.substr(0, bytes);
        if (is_control(code)) shown = code == '\t' || code == '\r' || code == '\n' ? " " : "\uFFFD";
        if (result.size() + shown.size() > limit) break;
        result += shown;
        text.remove_prefix(bytes);
    }
    return result;
}

std::string_view whole_characters(std::string_view text, std::size_t limit) {
    std::size_t end = 0;
    while (end < text.size()) {
        const auto bytes = first_character(text.substr(end)).bytes;
        if (end + bytes > limit) break;
        end += bytes;
    }
    return text.substr(0, end);
}

std::size_t display_width(std::string_view printable_text) {
    std::size_t width = 0;
    while (!printable_text.empty()) {
        const auto [code, bytes] = first_character(printable_text);
        width += columns(code);
        printable_text.remove_prefix(bytes);
    }
    return width;
}

std::string cut_to_width(std::string_view printable_text, std::size_t width) {
    if (display_width(printable_text) <= width) return std::string(printable_text);
    std::size_t end = 0;
    for (std::size_t used = 0;;) {
        const auto [code, bytes] = first_character(printable_text.substr(end));
        used += columns(code);
        if (used >= width) return std::string(printable_text.substr(0, end)) + "…";
        end += bytes;
    }
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
    std::vector<std::string> lines;
    for (std::size_t used = 0; const auto word : split(text, ' ')) {
        const auto wanted = display_width(word);
        if (lines.empty() || used + 1 + wanted > width) {
            lines.emplace_back(word);
            used = wanted;
        } else {
            lines.back().append(" ").append(word);
            used += 1 + wanted;
        }
    }
    return lines;
}

std::string base64(std::string_view bytes) {
    return adopt(g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()));
}

std::string hex(std::string_view bytes) {
    return fmt::format("{:02x}",
                       fmt::join(std::span(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()), ""));
}

std::string random_hex(std::size_t bytes) {
    std::string random(bytes, '\0');
    if (::getentropy(random.data(), bytes) != 0)
        throw std::system_error(errno, std::generic_category(), "no random bytes");
    return hex(random);
}

std::string from_base64(std::string_view text) {
    std::string bytes(text);
    decode_base64_in_place(bytes);
    return bytes;
}

void decode_base64_in_place(std::string& text) {
    gsize size = 0;
    if (split_once(text, '\0').first.size() > 1) g_base64_decode_inplace(text.data(), &size);
    text.resize(size);
}

std::optional<std::string> from_utf16(std::string_view bytes) {
    gsize size = 0;
    const std::unique_ptr<char, void (*)(void*)> text(
        g_convert(std::string(bytes).c_str(), std::ssize(bytes), "UTF-8", "UTF-16", nullptr, &size, nullptr), g_free);
    return text ? std::optional(std::string(text.get(), size)) : std::nullopt;
}

std::string shell_word(std::string_view text) {
    const auto is_safe = [](char c) {
        return g_ascii_isalnum(c) || std::string_view("-_./:@+=").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, is_safe)) return std::string(text);
    // Double quotes keep a filter readable, and are as safe while nothing in them has a meaning to a shell.
    if (text.find('\'') != std::string_view::npos && text.find_first_of("\"$`\\!") == std::string_view::npos)
        return fmt::format("\"{}\"", text);
    return adopt(g_shell_quote(std::string(text).c_str()));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
    text = trim(text);
    const auto digits = text.substr(0, text.find_first_not_of("0123456789."));
    const auto symbol = trim(text.substr(digits.size()));
    const auto* unit = std::ranges::find_if(size_units, [&](auto u) { return symbol.empty() || iequals(u, symbol); });
    const auto count = parse_number<double>(digits);
    if (!count || unit == size_units.end()) return std::nullopt;
    if (unit == size_units.begin() && digits.find('.') != std::string_view::npos) return std::nullopt;
    const double bytes = *count * static_cast<double>(1ULL << (10 * (unit - size_units.begin())));
    if (bytes > 1e18) return std::nullopt;
    return static_cast<std::uint64_t>(bytes);
}

std::string exact_size(std::uint64_t bytes) {
    std::size_t unit = 0;
    for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < size_units.size(); ++unit) bytes /= 1024;
    return fmt::format("{}{}", bytes, size_units.at(unit));
}

std::string rough_size(std::uint64_t bytes) {
    auto count = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; count >= 1024 && unit + 1 < size_units.size(); ++unit) count /= 1024;
    return fmt::format("{:.{}f} {}", count, unit > 0 && count < 10 ? 1 : 0, size_units.at(unit));
}

std::string pluralize(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
    if (known.empty() || word.size() > 100) return {};
    const auto distance = [&](std::string_view candidate) {
        const bool part = word.size() > 2 && (candidate.find(word) != std::string_view::npos ||
                                              word.find(candidate) != std::string_view::npos);
        return std::min(edit_distance(word, candidate), part ? std::size_t{2} : std::string_view::npos);
    };
    const auto nearest = *std::ranges::min_element(known, {}, distance);
    if (distance(nearest) > std::max<std::size_t>(2, word.size() / 2)) return {};
    return fmt::format("; did you mean '{}'?", nearest);
}

}  // namespace waypost
