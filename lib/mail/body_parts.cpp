#include "lib/mail/body_parts.hpp"

#include "lib/mail/mime_parameters.hpp"

namespace waypost {
namespace {

constexpr std::size_t max_body_parts = 8;

BodyPart body_part_of(const MimePart& part) {
    const auto format = parameter_values(part.block.first("Content-Type"), "format");
    BodyPart text{.is_html = part.type == "text/html",
                  .is_flowed = !format.empty() && iequals(format.front(), "flowed"),
                  .has_8bit = part.has_8bit,
                  .lacks_mime_version = part.is_message && part.block.count("MIME-Version") == 0,
                  .encoding = part.encoding,
                  .charset = lower(part.charset()),
                  .headers_end = part.headers_end(),
                  .content = part.content};
    for (const auto& header : part.block.headers)
        if (istarts_with(header.name, "Content-"))
            text.headers.push_back(
                {part.range_of(header.lines()), std::string(header.name), std::string(header.value)});
    return text;
}

bool is_file(const MimePart& part) {
    const auto disposition = part.block.first("Content-Disposition");
    return first_word_of(disposition) == "attachment" || !parameter_values(disposition, "filename").empty() ||
           !parameter_values(part.block.first("Content-Type"), "name").empty();
}

class BodyFinder {
public:
    void visit(const MimePart& part) {
        if (part.kind == MimePart::Kind::filler || part.is_attached || error_) return;
        if (part.kind == MimePart::Kind::undivided) return may_be_body() ? fail("its parts cannot be found") : void();
        if (part.depth == 0) found_.whole = body_part_of(part);
        if (part.depth == 1 && std::exchange(awaits_first_part_, false)) found_.first_part = part.begin;
        open_.resize(part.depth);
        if (part.depth == 0) awaits_first_part_ = part.type == "multipart/mixed";
        const bool is_candidate = may_be_body();
        if (is_candidate) check_protection(part);
        if (part.kind == MimePart::Kind::container) {
            open_.push_back({part.type == "multipart/alternative",
                             is_candidate && first_word_of(part.block.first("Content-Disposition")) != "attachment"});
            std::ranges::copy(parameter_values(part.block.first("Content-Type"), "boundary"),
                              std::back_inserter(found_.boundaries));
        } else if (is_candidate && (part.type == "text/plain" || part.type == "text/html") && !is_file(part)) {
            add_text(part);
        }
        if (part.depth == 0)
            is_one_file_ = part.kind == MimePart::Kind::leaf && is_file(part) && part.type != "text/calendar";
    }

    Result<BodyParts> finish(const MimeSummary& summary) {
        if (found_.texts.empty() && !found_.first_part && !is_one_file_)
            fail("it has no text that a notice could go into");
        if (error_) return *error_;
        found_.is_ambiguous = summary.is_ambiguous;
        return std::move(found_);
    }

private:
    struct Multipart {
        bool has_alternatives = false, may_hold_body = false;
    };

    bool may_be_body() const { return open_.empty() || open_.back().may_hold_body; }

    void fail(std::string reason) {
        if (!error_) error_ = Error{std::move(reason)};
    }

    // Outlook sends S/MIME that it cannot label as a file named smime.p7m.
    void check_protection(const MimePart& part) {
        const auto type = lower(part.block.first("Content-Type"));
        if (part.type == "multipart/signed") fail("it is signed");
        if (part.type == "multipart/encrypted") fail("it is encrypted");
        if (part.type.ends_with("pkcs7-mime") || part.type == "application/pgp" ||
            type.find("smime.p7m") != std::string::npos)
            fail("it is signed or encrypted");
    }

    // After a body, only its alternatives are still candidates.
    void add_text(const MimePart& part) {
        if (part.is_encoded() && part.encoding != "base64" && part.encoding != "quoted-printable")
            fail("its text has an unknown encoding");
        if (found_.texts.size() == max_body_parts) return fail("its text has too many alternatives");
        found_.texts.push_back(body_part_of(part));
        for (auto& multipart : open_) multipart.may_hold_body &= multipart.has_alternatives;
    }

    BodyParts found_;
    std::vector<Multipart> open_;  // by depth
    bool awaits_first_part_ = false, is_one_file_ = false;
    std::optional<Error> error_;
};

}  // namespace

Result<BodyParts> find_body_parts(const ContentSource& message) {
    BodyFinder finder;
    const auto summary = scan_mime(message, std::bind_front(&BodyFinder::visit, &finder));
    if (!summary) return summary.error();
    return finder.finish(*summary);
}

}  // namespace waypost
