#include "lib/mail/content_edits.hpp"

#include <map>

namespace waypost {

bool encode_content(const MimePart& leaf, ContentEdits& edits) {
    constexpr std::string_view name = "Content-Transfer-Encoding";
    if (leaf.encoding == "quoted-printable") {
        edits.push_back({.range = leaf.content, .encoding = TransferEncoding::repaired_quoted_printable});
        return true;
    }
    if (leaf.is_encoded()) return false;

    for (const auto& header : leaf.block.headers)
        if (iequals(header.name, name)) edits.push_back({leaf.range_of(header.lines())});
    if (leaf.is_message && leaf.block.count("MIME-Version") == 0) add_header(leaf, "MIME-Version: 1.0", edits);
    const bool is_text = leaf.type.starts_with("text/") || leaf.type.starts_with("message/");
    add_header(leaf, std::string(name) + (is_text ? ": quoted-printable" : ": base64"), edits);
    if (leaf.content.begin == leaf.headers_end()) add_header(leaf, "", edits);
    edits.push_back(
        {.range = leaf.content, .encoding = is_text ? TransferEncoding::quoted_printable : TransferEncoding::base64});
    return true;
}

void add_header(const MimePart& part, std::string_view line, ContentEdits& edits) {
    edits.push_back({{part.headers_end(), part.headers_end()}, std::string(line) + "\r\n"});
}

ContentEditor::ContentEditor(ContentEdits edits) {
    // Insertions at the same offset keep their order.
    std::multimap<std::pair<std::uint64_t, std::uint64_t>, ContentEdit*> in_order;
    for (auto& edit : edits) in_order.emplace(std::pair(edit.range.begin, edit.range.end), &edit);
    for (const auto& [range, edit] : in_order) edits_.push_back(std::move(*edit));
}

std::string ContentEditor::add(std::string_view content) {
    const auto take_until = [&](std::uint64_t end) {
        const auto piece = content.substr(0, end - std::min(end, offset_));
        content.remove_prefix(piece.size());
        offset_ += piece.size();
        return piece;
    };
    std::string out;
    out.reserve(content.size() + (content.size() / 8));
    for (; next_ < edits_.size(); ++next_) {
        const auto& [range, text, encoding, change] = edits_[next_];
        out += take_until(range.begin);
        const auto edited = take_until(range.end);
        if (encoding && !encoder_) encoder_.emplace(*encoding);
        if (encoder_) encoder_->add(edited, out);
        if (change && offset_ >= range.begin) out += change(edited, offset_ == range.end);
        if (offset_ < range.end) return out;
        if (encoder_) encoder_->finish(out);
        out += text;
        encoder_.reset();
    }
    return out += take_until(UINT64_MAX);
}

}  // namespace waypost
