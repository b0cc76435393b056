#include "lib/mail/text_part.hpp"

#include <fmt/format.h>

#include "lib/base/sorting.hpp"
#include "lib/mail/charset.hpp"
#include "lib/mail/mime_parameters.hpp"

namespace waypost {
namespace {

constexpr std::size_t sample_head_size = 1_MB, sample_tail_size = 64_KB;

// Undoes a part's transfer encoding, and if asked its charset.
class TextDecoder {
public:
    TextDecoder(const BodyPart& part, const std::optional<std::string>& charset)
        : is_base64_(part.encoding == "base64") {
        if (is_base64_ || part.encoding == "quoted-printable") decoder_.emplace(is_base64_);
        if (charset) converter_.emplace(*charset);
    }

    // The result is valid until the next call.
    std::string_view add(std::string_view piece, bool is_last) {
        if (decoder_) piece = text_ = decoder_->add(piece);
        if (converter_) piece = text_ = converter_->add(piece, is_last);
        return piece;
    }

    bool has_failed() const { return converter_ && converter_->has_failed(); }

private:
    bool is_base64_;
    std::optional<TransferDecoder> decoder_;
    std::optional<Utf8Converter> converter_;
    std::string text_;
};

// A decoder skips what is not base64, such as the footer that a mailing list has put behind it.
class Base64Check {
public:
    void add(std::string_view piece) {
        for (const char c : piece) {
            if (c == '\r' || c == '\n' || c == ' ' || c == '\t') continue;
            is_clean_ &= c == '=' || (!has_ended_ && (is_letter_or_digit(c) || c == '+' || c == '/'));
            has_ended_ |= c == '=';
            ++count_;
        }
    }
    bool is_whole() const { return is_clean_ && count_ % 4 == 0; }

private:
    std::uint64_t count_ = 0;
    bool is_clean_ = true, has_ended_ = false;
};

// Puts the insertions into a text that arrives in pieces.
class Splicer {
public:
    explicit Splicer(std::vector<TextInsertion> insertions) : insertions_(std::move(insertions)) {}

    std::string add(std::string_view text) {
        std::string out;
        for (; next_ < insertions_.size() && insertions_[next_].offset <= offset_ + text.size(); ++next_) {
            const auto before = text.substr(0, insertions_[next_].offset - offset_);
            out.append(before).append(insertions_[next_].text);
            text.remove_prefix(before.size());
            offset_ += before.size();
        }
        offset_ += text.size();
        return out += text;
    }

private:
    std::vector<TextInsertion> insertions_;
    std::size_t next_ = 0;
    std::uint64_t offset_ = 0;
};

// Inserts into quoted-printable without encoding it anew. Each insertion ends in a line end.
class QuotedSplicer {
public:
    explicit QuotedSplicer(std::vector<TextInsertion> insertions) : insertions_(std::move(insertions)) {}

    std::string operator()(std::string_view piece, bool is_last) {
        std::string out;
        const auto insert_those_up_to = [&](std::uint64_t offset) {
            for (; next_ < insertions_.size() && insertions_[next_].offset <= offset; ++next_) {
                const auto& text = insertions_[next_].text;
                out.append(is_in_line_ && !text.starts_with("\r\n") ? "=\r\n" : "")
                    .append(encoded_as(TransferEncoding::quoted_printable, text));
                is_in_line_ = false;
            }
        };
        while (!piece.empty() && next_ < insertions_.size()) {
            insert_those_up_to(offset_);
            // Encoded text is never shorter, so a step of this size cannot pass the next insertion by more than a
            // broken escape.
            const auto distance = next_ < insertions_.size() ? insertions_[next_].offset - offset_ : piece.size();
            const auto step = piece.substr(0, std::max<std::uint64_t>(distance, 3) - 2);
            offset_ += decoder_.add(step).size();
            is_in_line_ = !step.ends_with('\n');
            out += step;
            piece.remove_prefix(step.size());
        }
        if (is_last) insert_those_up_to(UINT64_MAX);
        return out += piece;
    }

private:
    std::vector<TextInsertion> insertions_;
    std::size_t next_ = 0;
    std::uint64_t offset_ = 0;
    TransferDecoder decoder_{false};
    bool is_in_line_ = false;
};

std::string type_in_utf8(const BodyPart& part) {
    auto header = fmt::format("Content-Type: text/{}; charset=utf-8", part.is_html ? "html" : "plain");
    const auto old =
        std::ranges::find_if(part.headers, [](const auto& each) { return iequals(each.name, "Content-Type"); });
    std::string_view rest = old != part.headers.end() ? std::string_view(old->value) : "";
    while (const auto parameter = take_parameter(rest))
        if (!istarts_with(parameter->name, "charset"))
            header += fmt::format(";\r\n {}={}", parameter->name, trim(parameter->value));
    return header + "\r\n";
}

bool has_delimiter(std::string_view text, std::span<const std::string> boundaries) {
    return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
        return line.starts_with("--") && std::ranges::any_of(boundaries, [&](const auto& each) {
                   return line.substr(2).starts_with(trim(each));
               });
    });
}

}  // namespace

bool fits_smtp_lines(std::string_view text) {
    return std::ranges::all_of(split(text, '\n'), [](auto line) { return line.size() < max_mail_line_length; });
}

std::string encoded_as(TransferEncoding encoding, std::string_view text) {
    std::string out;
    TransferEncoder encoder(encoding);
    encoder.add(text, out);
    encoder.finish(out);
    return out;
}

Result<TextSample> TextSample::of(const BodyPart& part, const ContentSource& message, bool as_utf8) {
    // Text without a usable label is read as mail programs read it.
    const bool is_labelled = !part.charset.empty() && part.charset != "us-ascii";
    for (const auto& charset :
         is_labelled || !as_utf8 ? std::vector{part.charset} : std::vector<std::string>{"utf-8", "windows-1252"}) {
        TextSample sample;
        sample.charset_ = charset;
        TextDecoder decoder(part, as_utf8 ? std::optional(charset) : std::nullopt);
        Base64Check check;
        read_ranges(message, {&part.content, 1}, [&](std::size_t, std::string_view piece, bool is_last) {
            if (part.encoding == "base64") check.add(piece);
            sample.add(decoder.add(piece, is_last));
        });
        if (!check.is_whole()) return Error{"its text is not valid base64"};
        if (!decoder.has_failed()) return sample;
    }
    return Error{"its text cannot be converted to UTF-8, which the notice needs"};
}

void TextSample::add(std::string_view text) {
    size_ += text.size();
    const auto start = text.substr(0, sample_head_size - head_.size());
    head_ += start;
    if (size_ == head_.size()) return;
    if (tail_.empty()) tail_ = head_.substr(head_.size() - sample_tail_size);
    tail_ += text.substr(start.size());
    tail_.erase(0, tail_.size() - sample_tail_size);
}

std::string_view TextSample::tail() const {
    return tail_.empty() ? head().substr(head_.size() - std::min(head_.size(), sample_tail_size)) : tail_;
}

void change_text(const BodyPart& part, std::span<const std::string> boundaries, TextChange change,
                 ContentEdits& edits) {
    auto& insertions = change.insertions;
    sort_stably(insertions, [](const TextInsertion& each) { return each.offset; });
    const auto any_text = [&](const auto& test) { return std::ranges::any_of(insertions, test, &TextInsertion::text); };
    const bool was_quoted = part.encoding == "quoted-printable", is_converted = change.converted_from.has_value();
    // Decoded text may have bare line ends, or lines that look like a delimiter, and only base64 keeps both apart.
    const bool is_base64 = part.encoding == "base64" ||
                           (is_converted && (was_quoted || !extends_ascii(part.charset))) ||
                           any_text([&](const auto& text) {
                               return has_delimiter(text, boundaries) || text.find("\r\n") == std::string::npos;
                           });
    const bool takes_8bit = part.has_8bit || part.encoding == "8bit";
    const bool stays_plain = !is_base64 && !was_quoted && !is_converted && !any_text([&](const auto& text) {
        return (!takes_8bit && !is_ascii(text)) || !fits_smtp_lines(text);
    });

    std::string headers = is_converted ? type_in_utf8(part) : "";
    const std::string_view encoding = is_base64 ? "base64" : "quoted-printable";
    const bool changes_encoding = !stays_plain && part.encoding != encoding;
    if (changes_encoding) headers += fmt::format("Content-Transfer-Encoding: {}\r\n", encoding);
    if (!headers.empty() && part.lacks_mime_version) headers.insert(0, "MIME-Version: 1.0\r\n");
    if (part.content.begin == part.headers_end) headers += "\r\n";
    for (const auto& [range, name, value] : part.headers)
        if (iequals(name, "Content-MD5") || iequals(name, "Content-Length") ||
            (is_converted && iequals(name, "Content-Type")) ||
            (changes_encoding && iequals(name, "Content-Transfer-Encoding")))
            edits.push_back({range});
    edits.push_back({{part.headers_end, part.headers_end}, std::move(headers)});

    if (stays_plain) {
        for (auto& [offset, text] : insertions)
            edits.push_back({{part.content.begin + offset, part.content.begin + offset}, std::move(text)});
    } else if (was_quoted && !is_base64 && !is_converted) {
        edits.push_back({.range = part.content, .change = QuotedSplicer(std::move(insertions))});
    } else {
        auto encode_anew =
            [decoder = TextDecoder(part, change.converted_from), splicer = Splicer(std::move(insertions)),
             encoder = TransferEncoder(is_base64 ? TransferEncoding::base64 : TransferEncoding::quoted_printable)](
                std::string_view piece, bool is_last) mutable {
                std::string out;
                encoder.add(splicer.add(decoder.add(piece, is_last)), out);
                if (is_last) encoder.finish(out);
                return out;
            };
        edits.push_back({.range = part.content, .change = std::move(encode_anew)});
    }
}

}  // namespace waypost
