#include "lib/mail/charset.hpp"

#include <glib.h>

#include <array>
#include <cerrno>
#include <map>

#include "lib/base/names.hpp"
#include "lib/base/snapshot.hpp"
#include "lib/base/text.hpp"

namespace waypost {
namespace {

using Converter = std::unique_ptr<std::remove_pointer_t<GIConv>, decltype(&g_iconv_close)>;

// Labels that iconv lacks, or that mail programs use for a superset (WHATWG Encoding Standard, section 4.2).
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> charset_aliases{{
    {"iso-8859-1", "windows-1252"},
    {"iso-8859-8-i", "iso-8859-8"},
    {"ks_c_5601-1987", "cp949"},
    {"euc-kr", "cp949"},
    {"gb2312", "gb18030"},
    {"x-gbk", "gb18030"},
    {"shift_jis", "cp932"},
    {"x-sjis", "cp932"},
    {"unicode-1-1-utf-7", "utf-7"},
}};

Converter open_converter(const std::string& name) {
    auto* const opened = g_iconv_open("UTF-8", name.c_str());
    return {reinterpret_cast<std::intptr_t>(opened) == -1 ? nullptr : opened, g_iconv_close};
}

// The C library loads a module for most charsets and unloads it when the last converter closes, which takes fifty times
// as long as converting a word. So one converter is kept open for each valid name; there are about a thousand.
Converter converter_from(std::string name) {
    static Synchronized<std::map<std::string, Converter>> kept_open;
    const auto fits = [](char c) { return is_letter_or_digit(c) || c == '-' || c == '_' || c == '.' || c == ':'; };
    for (const auto& [label, alias] : charset_aliases)
        if (name == label) name = alias;
    if (!std::ranges::all_of(name, fits)) return {nullptr, g_iconv_close};
    auto converter = open_converter(name);
    if (converter)
        kept_open.with([&](auto& all) {
            if (!all.contains(name)) all.emplace(name, open_converter(name));
        });
    return converter;
}

}  // namespace

std::string to_utf8(std::string_view bytes, std::string_view charset) {
    constexpr std::size_t max_label_size = 40;  // RFC 2978 section 2.3
    const auto label = lower(charset.substr(0, max_label_size));
    const bool needs_no_converter = label.empty() || label == "us-ascii" || (label == "utf-8" && is_utf8(bytes));
    auto converter = needs_no_converter ? Converter(nullptr, g_iconv_close) : converter_from(label);
    if (!converter && (is_ascii(bytes) || is_utf8(bytes))) return std::string(bytes);
    if (!converter) converter = converter_from("windows-1252");

    std::string text, input(bytes);
    char* unread = input.data();
    // A final call without input flushes a letter that iconv buffered in case a combining accent followed.
    gsize left = input.size();
    for (bool ended = false; converter && !ended;) {
        std::array<char, 1_KB> buffer;
        char* end = buffer.data();
        gsize room = buffer.size();
        ended = left == 0;
        const bool failed = g_iconv(converter.get(), ended ? nullptr : &unread, &left, &end, &room) == G_MAXSIZE;
        const bool is_bad_byte = failed && errno != E2BIG && left > 0;
        text.append(buffer.data(), end);
        if (!is_bad_byte) continue;
        text += "\uFFFD";
        ++unread;
        --left;
    }
    return text;
}

bool extends_ascii(std::string_view charset) {
    return std::ranges::none_of(words("utf-16", "utf16", "utf-32", "utf32", "utf-7", "utf7", "ucs", "unicode", "hz",
                                      "cp037", "ibm037", "cp500"),
                                [&](auto start) { return charset.starts_with(start); }) ||
           charset.ends_with("utf-8");
}

std::optional<std::string> from_utf8(std::string_view text, std::string_view charset) {
    auto label = lower(charset);
    if (!converter_from(label)) return std::nullopt;  // this also keeps iconv's options, such as //TRANSLIT, out
    const auto convert = [&](const std::string& name) -> std::optional<std::string> {
        gsize size = 0;
        const std::unique_ptr<gchar, decltype(&g_free)> bytes(
            g_convert(std::string(text).c_str(), std::ssize(text), name.c_str(), "UTF-8", nullptr, &size, nullptr),
            g_free);
        return bytes && to_utf8({bytes.get(), size}, label) == text ? std::optional(std::string(bytes.get(), size))
                                                                    : std::nullopt;
    };
    return convert(label == "ks_c_5601-1987" ? "euc-kr" : label);
}

Utf8Converter::Utf8Converter(std::string_view charset)
    : converter_(converter_from(lower(charset))), has_failed_(!converter_) {}

std::string Utf8Converter::add(std::string_view bytes, bool is_last) {
    pending_ += bytes;
    std::string text;
    char* unread = pending_.data();
    gsize left = pending_.size();
    for (bool ended = false; !has_failed_ && !ended && (left > 0 || is_last);) {
        std::array<char, 4_KB> buffer;
        char* end = buffer.data();
        gsize room = buffer.size();
        ended = left == 0;
        const bool stopped = g_iconv(static_cast<GIConv>(converter_.get()), ended ? nullptr : &unread, &left, &end,
                                     &room) == G_MAXSIZE &&
                             errno != E2BIG;
        has_failed_ = stopped && (errno != EINVAL || is_last);
        ended |= stopped;
        text.append(buffer.data(), end);
    }
    pending_.erase(0, has_failed_ ? pending_.size() : pending_.size() - left);
    return text;
}

std::string saved_text_to_utf8(std::string_view bytes) {
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    if (bytes.starts_with(byte_order_mark)) bytes.remove_prefix(byte_order_mark.size());
    if (bytes.ends_with('\x1A') && !is_utf16) bytes.remove_suffix(1);
    return to_utf8(bytes, is_utf16 ? "UTF-16" : "");
}

}  // namespace waypost
