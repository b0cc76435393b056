#include "lib/mail/html.hpp"

#include <glib.h>

#include <map>

#include "lib/base/names.hpp"
#include "lib/base/text.hpp"

namespace waypost {
namespace {

// Knows the names of ASCII and Latin-1, and all numbers. Returns zero for anything else.
gunichar character_named(std::string_view name) {
    static const auto latin1 = split(
        "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 sup3 "
        "acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml "
        "Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc "
        "Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml "
        "aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc "
        "otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml ",
        ' ');
    static const std::map<std::string_view, gunichar> ascii{
        {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
    if (const auto found = std::ranges::find(latin1, name); found != latin1.end())
        return static_cast<gunichar>(0xA0 + (found - latin1.begin()));
    if (!name.starts_with('#')) return ascii.contains(name) ? ascii.at(name) : 0;
    const bool is_hex = istarts_with(name, "#x");
    gunichar number = 0;
    std::from_chars(name.data() + (is_hex ? 2 : 1), name.data() + name.size(), number, is_hex ? 16 : 10);
    return g_unichar_validate(number) != 0 ? number : 0;
}

// A quote counts only at the start of a value (HTML Standard, section 13.2.5.36).
std::size_t tag_length(std::string_view html) {
    for (std::size_t at = 1; at < html.size(); ++at) {
        if (html[at] == '>') return at + 1;
        if (html[at] != '=') continue;
        const auto value = html.find_first_not_of(" \t\r\n", at + 1);
        if (value == std::string_view::npos || (html[value] != '"' && html[value] != '\'')) continue;
        at = html.find(html[value], value + 1);
        if (at == std::string_view::npos) break;
    }
    return html.size();
}

std::size_t end_of(std::string_view html, std::string_view closing, std::size_t from) {
    const auto at = html.find(closing, from);
    return at == std::string_view::npos ? html.size() : at + closing.size();
}

}  // namespace

bool HtmlToken::breaks_line() const {
    constexpr auto blocks =
        words("br", "p", "div", "tr", "li", "hr", "table", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6");
    return std::ranges::count(blocks, std::string_view(name).substr(name.starts_with('/') ? 1 : 0)) > 0;
}

HtmlToken take_html_token(std::string_view& rest) {
    HtmlToken token;
    const auto after = rest.substr(1), name = after.substr(after.starts_with('/') ? 1 : 0);
    auto length = std::min(rest.find('<', 1), rest.size());
    if (rest.starts_with("<!") || rest.starts_with("<?")) {
        token.kind = HtmlToken::Kind::hidden;
        length = end_of(rest, rest.starts_with("<!--") ? "-->" : ">", 2);
    } else if (rest.starts_with('<') && !name.empty() && is_letter(name.front())) {
        length = tag_length(rest);
        token = {HtmlToken::Kind::tag,
                 {},
                 lower(after.substr(0, std::min<std::size_t>(after.substr(0, 20).find_first_of(" \t\r\n/>", 1), 20)))};
    }
    if (std::ranges::count(words("script", "style", "title", "textarea"), token.name) > 0) {
        while (length < rest.size() && !istarts_with(rest.substr(length), '/' + token.name))
            length = end_of(rest, "<", length);
        length = end_of(rest, ">", length);
        token = {HtmlToken::Kind::hidden};
    }
    token.source = rest.substr(0, length);
    rest.remove_prefix(length);
    return token;
}

std::string without_entities(std::string_view text) {
    std::string plain;
    for (auto at = text.find('&'); at != std::string_view::npos; at = text.find('&')) {
        plain += text.substr(0, at);
        text.remove_prefix(at + 1);
        const auto end = text.substr(0, 12).find(';');
        const auto character = end == std::string_view::npos ? 0 : character_named(text.substr(0, end));
        std::array<char, 8> bytes{};
        g_unichar_to_utf8(character == 0 ? '&' : character, bytes.data());
        plain += bytes.data();
        if (character != 0) text.remove_prefix(end + 1);
    }
    return plain += text;
}

std::string html_as_text(std::string_view html) {
    std::string text;
    while (!html.empty()) {
        const auto token = take_html_token(html);
        if (token.breaks_line() && (token.name == "br" || (!text.empty() && !text.ends_with('\n')))) text += '\n';
        if (token.kind != HtmlToken::Kind::text && token.name != "/td") continue;
        for (const char c : token.name.empty() ? without_entities(token.source) : " ") {
            const bool is_space = c == ' ' || c == '\t' || c == '\r' || c == '\n';
            if (!is_space || (!text.empty() && text.back() != ' ' && text.back() != '\n')) text += is_space ? ' ' : c;
        }
    }
    return text;
}

std::string html_escaped(std::string_view text) {
    static const std::map<char, std::string_view> entities{
        {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
    std::string escaped;
    for (const char c : text) entities.contains(c) ? escaped += entities.at(c) : escaped += c;
    return escaped;
}

}  // namespace waypost
