#include "lib/mail/notice_template.hpp"

#include <re2/re2.h>

#include "lib/mail/html.hpp"

namespace waypost {
namespace {

// Removes the text up to the next placeholder from `rest`, and the placeholder. Returns both.
std::pair<std::string_view, std::string_view> take_placeholder(std::string_view& rest) {
    static const RE2 placeholder(R"((\{[a-z_]+\}))");
    re2::StringPiece found;
    if (rest.find('{') == std::string_view::npos || !RE2::PartialMatch({rest.data(), rest.size()}, placeholder, &found))
        return {std::exchange(rest, {}), {}};
    const auto before = rest.substr(0, static_cast<std::size_t>(found.data() - rest.data()));
    rest.remove_prefix(before.size() + found.size());
    return {before, {found.data() + 1, found.size() - 2}};
}

struct FilledText {
    std::string text;
    bool lacks_value = false;
};

FilledText with_values(std::string_view rest, const NoticeValues& values, bool is_html) {
    FilledText filled;
    while (!rest.empty()) {
        const auto [before, name] = take_placeholder(rest);
        const auto found = values.find(name);
        const auto value = found == values.end() ? "" : printable(trim(found->second), 200);
        filled.text.append(before).append(is_html ? html_escaped(value) : value);
        filled.lacks_value |= !name.empty() && value.empty();
    }
    return filled;
}

std::string filled_text(std::string_view text, const NoticeValues& values) {
    std::string lines;
    for (; !text.empty(); text = split_once(text, '\n').second)
        if (const auto line = with_values(split_once(text, '\n').first, values, false); !line.lacks_value)
            lines += line.text + '\n';
    return lines;
}

// A line is what lies between two tags that break one. Without its value it keeps its tags, so that they still pair up,
// and those of its table cells that have values of their own.
std::string filled_html(std::string_view html, const NoticeValues& values) {
    struct Cell {
        std::string whole, tags;
        bool has_value = false, lacks_value = false;
    };
    std::string out;
    for (std::vector<Cell> line(1); !html.empty();) {
        const auto token = take_html_token(html);
        if (token.name == "td" || token.name == "th") line.emplace_back();
        const auto filled = with_values(token.source, values, true);
        Cell& cell = line.back();
        cell.whole += filled.text;
        if (token.kind != HtmlToken::Kind::text && token.name != "br" && token.name != "img") cell.tags += filled.text;
        cell.has_value |= filled.text != token.source;
        cell.lacks_value |= filled.lacks_value;
        if (!token.breaks_line() && !html.empty()) continue;
        const bool is_whole = std::ranges::none_of(line, &Cell::lacks_value);
        for (const auto& each : line) out += is_whole || (each.has_value && !each.lacks_value) ? each.whole : each.tags;
        line.assign(1, {});
    }
    return out;
}

// A link's words say nothing in plain text without its target.
std::string with_link_targets(std::string_view html) {
    static const RE2 href(R"((?i)\shref\s*=\s*["']?(https?://[^"'\s<>]+))");
    std::string out, target;
    for (std::size_t link = 0; !html.empty();) {
        const auto token = take_html_token(html);
        if (token.name == "a" && RE2::PartialMatch(std::string(token.source), href, &target)) link = out.size();
        if (token.name == "/a" && !target.empty()) {
            const std::string words(trim(html_as_text(std::string_view(out).substr(link))));
            if (!words.empty() && (words.find('.') == std::string::npos || target.find(words) == std::string::npos))
                out += " &lt;" + target + "&gt;";
            target.clear();
        }
        out += token.source;
    }
    return out;
}

std::string text_as_html(std::string_view text, Notice::Place place) {
    std::string html =
        place == Notice::Place::top ? "<div style=\"margin-bottom:1em\">" : "<div style=\"clear:both;margin-top:1em\">";
    for (; !text.empty(); text = split_once(text, '\n').second)
        html.append(html_escaped(split_once(text, '\n').first))
            .append(split_once(text, '\n').second.empty() ? "" : "<br>\n");
    return html + "</div>";
}

std::string without_outer_lines(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
    return std::string(text.substr(0, text.find_last_not_of(" \n") + 1));
}

}  // namespace

std::optional<Notice> NoticeTemplate::filled_with(const NoticeValues& values) const {
    Notice notice{place, without_outer_lines(filled_text(text, values)),
                  without_outer_lines(filled_html(html, values))};
    if (text.empty()) notice.text = without_outer_lines(html_as_text(with_link_targets(notice.html)));
    if (notice.text.empty() && lower(notice.html).find("<img") == std::string::npos) return std::nullopt;
    if (html.empty()) notice.html = text_as_html(notice.text, place);
    return notice;
}

std::vector<std::string> placeholders_in(std::string_view written) {
    std::vector<std::string> names;
    while (!written.empty())
        if (const auto name = take_placeholder(written).second; !name.empty()) names.emplace_back(name);
    return names;
}

}  // namespace waypost
