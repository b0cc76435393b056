#include "lib/mail/detached_files.hpp"

#include <fmt/format.h>

#include "lib/base/names.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mail/mime_parameters.hpp"

namespace waypost {
namespace {

std::string file_name_of(const MimePart& part) {
    for (const auto& [header, parameter] : {std::pair{"Content-Disposition", "filename"}, {"Content-Type", "name"}})
        if (const auto names = parameter_values(part.block.first(header), parameter); !names.empty())
            return std::string(trim(decode_header(names.back())));
    return {};
}

class FileDetacher {
public:
    void add(const MimePart& part) {
        const auto previous_end = std::exchange(end_, part.content.end);
        if (part.is_attached && is_in_file_) result_.files.back().content.end = removals_.back().whole.end = end_;
        if (part.is_attached || part.kind == MimePart::Kind::filler || part.kind == MimePart::Kind::undivided) return;
        is_protected |= is_signed_or_encrypted(part.type);
        is_in_file_ = is_file(part);
        parents_.resize(part.depth);
        const std::size_t parent = parents_.empty() ? 0 : parents_.back();
        if (is_in_file_) return detach(part, previous_end, parent);
        has_content_[parent] = true;
        if (part.kind != MimePart::Kind::container) return;
        parents_.push_back(has_content_.size());
        has_content_.push_back(false);
    }

    // A multipart needs a part (RFC 2046 section 5.1.1), so one of its files becomes an empty text.
    DetachedMessage finish() {
        for (const auto& [whole, own, parent] : removals_) {
            for (const auto& range : has_content_[parent] ? std::vector{whole} : own)
                result_.removal.push_back({range});
            if (!has_content_[parent]) result_.removal.back().range.end = whole.end;
            has_content_[parent] = true;
        }
        return std::move(result_);
    }

    bool is_protected = false;

private:
    struct Removal {
        ByteRange whole;             // with its delimiter
        std::vector<ByteRange> own;  // its Content- headers, and its content
        std::size_t parent = 0;
    };

    static bool is_file(const MimePart& part) {
        if (part.holds_message()) return true;
        if (part.kind != MimePart::Kind::leaf || part.type.starts_with("message/") ||
            (part.is_encoded() && part.encoding != "base64" && part.encoding != "quoted-printable"))
            return false;
        return !part.type.starts_with("text/") || !file_name_of(part).empty() ||
               first_word_of(part.block.first("Content-Disposition")) == "attachment";
    }

    void detach(const MimePart& part, std::uint64_t previous_end, std::size_t parent) {
        auto name = file_name_of(part), id = part.block.first("Content-ID");
        if (name.empty()) name = fmt::format("part{}{}", result_.files.size() + 1, part.holds_message() ? ".eml" : "");
        std::erase_if(id, [](char c) { return c == '<' || c == '>'; });
        const bool is_inline = !id.empty() && first_word_of(part.block.first("Content-Disposition")) != "attachment";
        result_.files.push_back({printable(name, 250), printable(part.type, 200), printable(id, 250), part.encoding,
                                 is_inline, part.content});
        auto& removal = removals_.emplace_back(Removal{{previous_end, part.content.end}, {}, parent});
        for (const auto& header : part.block.headers)
            if (istarts_with(header.name, "Content-")) removal.own.push_back(part.range_of(header.lines()));
        removal.own.push_back(part.content);
    }

    DetachedMessage result_;
    std::vector<Removal> removals_;
    std::vector<std::size_t> parents_;      // by depth, as indexes of `has_content_`
    std::vector<bool> has_content_{false};  // for the message, and for each multipart
    std::uint64_t end_ = 0;
    bool is_in_file_ = false;
};

}  // namespace

bool is_signed_or_encrypted(std::string_view type) {
    return std::ranges::count(
               words("multipart/signed", "multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"),
               type) > 0;
}

Result<DetachedMessage> detach_files(const ContentSource& message) {
    FileDetacher detacher;
    const auto scanned = scan_mime(message, std::bind_front(&FileDetacher::add, &detacher));
    if (!scanned) return scanned.error();
    if (detacher.is_protected) return Error{"it is signed or encrypted, and would not arrive unchanged"};
    auto detached = detacher.finish();
    read_files(message, detached.files,
               [&](std::size_t index, std::string_view piece, bool) { detached.files[index].size += piece.size(); });
    return detached;
}

void read_files(const ContentSource& message, const std::vector<DetachedFile>& files, const RangeSink& take) {
    std::vector<ByteRange> ranges;
    std::ranges::transform(files, std::back_inserter(ranges), &DetachedFile::content);
    std::optional<TransferDecoder> decoder;
    read_ranges(message, ranges, [&](std::size_t index, std::string_view piece, bool is_last) {
        const auto& encoding = files[index].encoding;
        if (encoding != "base64" && encoding != "quoted-printable") return take(index, piece, is_last);
        if (!decoder) decoder.emplace(encoding == "base64");
        take(index, decoder->add(piece), is_last);
        if (is_last) decoder.reset();
    });
}

}  // namespace waypost
