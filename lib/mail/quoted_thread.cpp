#include "lib/mail/quoted_thread.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"
#include "lib/mail/html.hpp"

namespace waypost {
namespace {

bool begins_like(std::string_view text, const RE2& pattern) {
    const auto start = text.substr(0, 2000);
    return RE2::PartialMatch({start.data(), start.size()}, pattern);
}

// The line "On Monday, Ann wrote:", which may be wrapped once, or else `quote` itself.
std::size_t attribution_before(std::string_view text, std::size_t quote) {
    const auto before = text.substr(0, text.substr(0, quote).find_last_not_of(" \t\r\n") + 1);
    if (!before.ends_with(':')) return quote;
    const auto line = before.rfind('\n') + 1;
    const auto earlier = line < 2 ? 0 : before.rfind('\n', line - 2) + 1;
    const auto has_date = [](std::string_view words) {
        return std::ranges::count_if(split_once(words, '<').first, is_digit) >= 4;
    };
    return !has_date(before.substr(line)) && has_date(before.substr(earlier, line - earlier)) ? earlier : line;
}

bool goes_on_unquoted(std::string_view rest) {
    for (; !rest.empty(); rest = split_once(rest, '\n').second) {
        const auto line = trim(split_once(rest, '\n').first);
        if (line == "--") return false;  // a signature
        if (!line.empty() && !line.starts_with('>')) return true;
    }
    return false;
}

// Outlook begins the quote with a copy of its headers, in the user's language. A ticket's "From: London" is none, so
// the copy must follow a rule, or have the author's address or else a year in its second line.
bool begins_unquoted_mail(std::string_view text) {
    static const std::string from = R"(\*?(?:From|Von|De|Da|Van|Fra|Fr[^\s:]{1,2}n|Od|[\x80-\xFF]{2,12}))",
                             colon = R"((?: |\xC2?\xA0)?(?::|\xEF\xBC\x9A|\xA3\xBA))",
                             label = R"([^\r\n:]{1,30})" + colon, line = label + ".*\n";
    static const RE2 start(
        fmt::format(R"(^(?:-{{3,}} ?[^-\r\n]{{5,40}}-{{3,}}\s*\n{2}|Begin forwarded message:\s*\n|)"
                    R"(_{{20,}}\s*\n{0}{1}.*\n{3}{3}|{0}{1}(?:.*[<\[][^\s@]+@.*\n{3}|.*\n{2}.*20\d\d.*\n){3}{3}))",
                    from, colon, label, line),
        RE2::Latin1);
    const bool may_begin = !is_ascii(text.substr(0, 1)) || text.substr(0, 1).find_first_of("-_*BDFOV") == 0;
    return may_begin && begins_like(text, start);
}

bool has_words(const HtmlToken& token) {
    return token.kind == HtmlToken::Kind::text &&
           std::ranges::any_of(without_entities(token.source.substr(0, 1_KB)),
                               [](char c) { return c > ' ' || (!is_ascii({&c, 1}) && c != '\xC2' && c != '\xA0'); });
}

// Whether the reply goes on after a <blockquote> has been closed.
bool goes_on_after_quote(std::string_view rest) {
    bool was_quoted = false;
    for (int depth = 0; !rest.empty();) {
        const auto token = take_html_token(rest);
        if (token.name == "blockquote") ++depth;
        if (token.name == "/blockquote" && depth > 0) was_quoted |= --depth == 0;
        if (!was_quoted || depth > 0) continue;
        if (token.kind == HtmlToken::Kind::tag && token.source.find("signature") != std::string_view::npos)
            return false;
        if (has_words(token)) return !trim(token.source).starts_with("--");
    }
    return false;
}

// The letters and digits of all lines, and at which of them a line begins. A text made from HTML shows a link's target
// as <https://example.com>, and a picture as [Logo].
struct BareLines {
    explicit BareLines(std::string_view written) {
        static const RE2 link_or_picture("<(?:mailto|https?|tel):[^<>]*>|\\[[^\\]\n]*\\]|\u00A0|\u200B");
        std::string text(written);
        RE2::GlobalReplace(&text, link_or_picture, "");
        for (const char c : text) {
            if (c == '\n') starts.back() = true;
            if (!is_letter_or_digit(c) && is_ascii({&c, 1})) continue;
            letters += c;
            starts.push_back(false);
        }
        starts.back() = true;
    }

    std::string letters;
    std::vector<bool> starts{true};
};

}  // namespace

std::optional<QuotedThread> thread_in_text(std::string_view text) {
    for (auto rest = text; !rest.empty(); rest = split_once(rest, '\n').second) {
        const auto at = text.size() - rest.size();
        const bool is_quoted = rest.starts_with('>') && !rest.starts_with(">From ");
        if (!is_quoted && !begins_unquoted_mail(rest)) continue;
        const auto begin = is_quoted ? attribution_before(text, at) : at;
        return QuotedThread{begin, !trim(text.substr(0, begin)).empty() && (!is_quoted || !goes_on_unquoted(rest))};
    }
    return std::nullopt;
}

std::optional<QuotedThread> thread_in_html(std::string_view html) {
    static const RE2 unquoted(
        R"((?i)id=["']?(?:divRplyFwdMsg|appendonsend|mail-editor-reference-message-container)|moz-forward-container|)"
        R"(yahoo_quoted|border-top:\s*(?:solid\s+#(?:E1E1E1|B5C4DF)|#(?:E1E1E1|B5C4DF)\s+1pt))",
        RE2::Latin1);
    static const RE2 quoted(R"((?i)gmail_quote|moz-cite-prefix|^<blockquote[^>]*type=["']?cite)", RE2::Latin1);
    bool has_reply = false;
    std::optional<std::size_t> rule;  // an <hr> that nothing visible has followed
    for (auto rest = html; !rest.empty();) {
        const auto from_here = rest;
        const auto token = take_html_token(rest);
        const auto at = html.size() - from_here.size();
        if (token.name == "hr") rule = at;
        if (has_words(token)) {
            has_reply = true;
            rule.reset();
        }
        if (token.name != "div" && token.name != "blockquote") continue;
        if (begins_like(token.source, unquoted)) return QuotedThread{rule.value_or(at), has_reply};
        // Thunderbird puts the reply into an element of the same class as "Ann wrote:".
        if (token.source.find("moz-cite-prefix") != std::string_view::npos &&
            !trim(html_as_text(rest.substr(0, rest.substr(0, 2_KB).find("</div")).substr(0, 2_KB))).ends_with(':'))
            continue;
        if (begins_like(token.source, quoted)) return QuotedThread{at, has_reply && !goes_on_after_quote(from_here)};
    }
    return std::nullopt;
}

bool has_lines(std::string_view text, std::string_view lines, bool at_end) {
    const BareLines all(text);
    const auto wanted = BareLines(lines).letters;
    if (wanted.empty() || wanted.size() > all.letters.size()) return false;
    const auto last = all.letters.size() - wanted.size();
    for (auto at = at_end ? last : 0; at <= last; ++at)
        if (all.starts[at] && all.starts[at + wanted.size()] && all.letters.compare(at, wanted.size(), wanted) == 0)
            return true;
    return false;
}

}  // namespace waypost
