#include "categorizer/person.hpp"

#include <fmt/ranges.h>
#include <glib.h>
#include <re2/re2.h>

#include <memory>

#include "lib/base/text.hpp"

namespace waypost::categorizer {
namespace {

std::string with_latin_letters(const std::string& name) {
    constexpr std::u32string_view alike = U"АВЕІЈКМНОРЅСТУХаеіјорѕсухԁһΑΒΕΗΙΚΜΝΟΡΤΥΧΖον";
    constexpr std::string_view latin = "ABEIJKMHOPSCTYXaeijopscyxdhABEHIKMNOPTYXZov";
    static_assert(alike.size() == latin.size());
    std::string changed;
    for (const char* at = name.c_str(); *at != 0; at = g_utf8_next_char(at)) {
        const auto index = alike.find(g_utf8_get_char(at));
        changed +=
            index == std::u32string_view::npos ? std::string_view(at, g_utf8_next_char(at)) : latin.substr(index, 1);
    }
    return changed;
}

std::string without_title_and_initials(std::string name) {
    static const RE2 title(R"((?i)^ *(?:(?:dr|prof|mr|mrs|ms|miss|herr|frau|mme)\.? +)+)"),
        initials(R"((\pL) +(?:\pL\.? +)+(\pL))");
    RE2::Replace(&name, title, "");
    RE2::GlobalReplace(&name, initials, R"(\1 \2)");
    return name;
}

// "Müller" is "Muller", and by the German custom "Mueller". Other scripts stay as they are.
std::string without_accents(const std::string& name, const char* language) {
    const std::unique_ptr<gchar, decltype(&g_free)> ascii(g_str_to_ascii(name.c_str(), language), g_free);
    return std::string_view(ascii.get()).find('?') == std::string_view::npos ? ascii.get() : name;
}

}  // namespace

std::vector<std::string> spellings_of(std::string_view display_name) {
    static const RE2 invisible(R"([\p{Cf}\x{fffd}"]|^'|'$)"), remark(R"([(\[<|].*| - .*)"), gap(R"(\pZ+)");
    const std::unique_ptr<gchar, decltype(&g_free)> normal(
        g_utf8_normalize(printable(display_name, 1_KB).c_str(), -1, G_NORMALIZE_NFKC), g_free);
    std::string name = normal ? normal.get() : "";
    RE2::GlobalReplace(&name, invisible, "");
    RE2::GlobalReplace(&name, gap, " ");
    RE2::GlobalReplace(&name, remark, "");
    std::vector<std::string> all;
    const auto plain = without_title_and_initials(with_latin_letters(name));
    for (const auto& each : {name, plain, without_accents(plain, "C"), without_accents(plain, "de")}) {
        const auto [before, after] = split_once(each, ',');
        const auto in_order = fold_case(fmt::format("{} {}", after, before));
        const auto parts = split(in_order, ' ');
        if (parts.empty() || (parts.size() == 1 && is_ascii(each))) continue;
        const auto given = fmt::to_string(fmt::join(std::span(parts).first(parts.size() - 1), " "));
        for (auto& spelling :
             std::array{fmt::to_string(fmt::join(parts, " ")), fmt::format("{}, {}", parts.back(), given),
                        fmt::format("{} {}", parts.back(), given)})
            if (std::ranges::count(all, spelling) == 0 && (parts.size() > 1 || spelling == parts.front()))
                all.push_back(std::move(spelling));
    }
    return all;
}

}  // namespace waypost::categorizer
