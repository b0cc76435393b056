#include "storage/queue/bodies.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // the same checksum, by the widest instructions that the processor has
#endif

#include "lib/base/memory_budget.hpp"
#include "lib/model/ids.hpp"

namespace waypost::storage {

std::shared_ptr<const std::string> body_text(std::string text) {
    struct Leased {
        std::string text;
        MemoryLease lease{MemoryUse::queued_mail};
    };
    const auto leased = std::make_shared<Leased>();
    leased->text = std::move(text);
    leased->lease.resize(leased->text.size());
    return {leased, &leased->text};
}

std::shared_ptr<const std::string> headers_of_large_body(std::string_view text) {
    text = text.substr(0, text.rfind('\n') + 1);
    HeaderScanner headers;
    headers.add(text);
    const auto end = headers.end();
    return body_text(std::string(text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 0))));
}

Body small_body(std::string text) {
    return {.key = next_serial(),
            .size = text.size(),
            .checksum = XXH3_64bits(text.data(), text.size()),
            .text = body_text(std::move(text))};
}

bool is_intact(const Body& small) {
    return small.text->size() == small.size && XXH3_64bits(small.text->data(), small.size) == small.checksum;
}

Path file_of(const DataFolder& folder, std::int64_t key) {
    return folder.bodies() / std::to_string(key);
}

Checksum::Checksum() : state_(XXH3_createState(), XXH3_freeState) {
    XXH3_64bits_reset(state_.get());
}

void Checksum::add(std::string_view bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

std::uint64_t Checksum::value() const {
    return XXH3_64bits_digest(state_.get());
}

BodyWriter::~BodyWriter() {
    if (file_) ::unlink(file_.path().c_str());
}

void BodyWriter::spill() {
    if (!file_) {
        body_ = {.key = next_serial(), .in_file = true};
        file_ = File(file_of(folder_, body_.key), O_RDWR | O_CREAT | O_EXCL);
        checksum_.emplace();
    }
    file_.write(buffer_);
    // Start writeback while the rest arrives, so that the sync before the 250 has little left to do.
    if (wants_spill())
        ::sync_file_range(file_.descriptor(), static_cast<off_t>(body_.size), static_cast<off_t>(buffer_.size()),
                          SYNC_FILE_RANGE_WRITE);
    checksum_->add(buffer_);
    headers_.add(buffer_);
    body_.size += buffer_.size();
    buffer_.clear();
}

void BodyWriter::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const auto piece = bytes.substr(0, largest_small_body);
        append(piece);
        if (wants_spill()) spill();
        bytes.remove_prefix(piece.size());
    }
}

Body BodyWriter::finish() {
    if (!is_large()) return small_body(std::exchange(buffer_, {}));
    spill();
    file_.sync();
    sync_folder(folder_.bodies());
    std::string start(headers_.end() + 2, '\0');
    file_.rewind();
    start.resize(file_.read(start));
    body_.text = headers_of_large_body(start);
    file_ = {};
    body_.checksum = checksum_->value();
    return body_;
}

Result<std::string_view, BodyFault> MessageReader::next() {
    if (const auto headers = std::string_view(message_.added_headers).substr(headers_read_, piece_size_);
        !headers.empty()) {
        headers_read_ += headers.size();
        return headers;
    }
    if (!message_.body.in_file) {
        const std::string_view text = *message_.body.text;
        offset_ = std::min<std::uint64_t>(std::max(offset_, message_.replaced), text.size());
        const auto piece = text.substr(offset_, piece_size_);
        offset_ += piece.size();
        return piece;
    }
    try {
        return next_from_file();
    } catch (const std::system_error& failure) {
        const auto code = failure.code();
        return BodyFault{failure.what(),
                         code == std::errc::no_such_file_or_directory || code == std::errc::is_a_directory};
    }
}

Result<std::string_view, BodyFault> MessageReader::next_from_file() {
    const Body& body = message_.body;
    if (!file_) {
        file_ = File(file_of(folder_, body.key), O_RDONLY);
        buffer_.resize(std::min<std::uint64_t>(piece_size_, body.size + 1));
        checksum_.emplace();
    }
    const std::string_view piece(buffer_.data(), file_.read(buffer_));
    checksum_->add(piece);
    offset_ += piece.size();
    if (offset_ > body.size || (piece.empty() && (offset_ != body.size || checksum_->value() != body.checksum)))
        return BodyFault{
            fmt::format("the body file {} is damaged: its size or checksum has changed", file_.path().string()), true};
    if (piece.empty()) return piece;
    if (offset_ <= message_.replaced) return next_from_file();
    return piece.substr(piece.size() - std::min<std::uint64_t>(piece.size(), offset_ - message_.replaced));
}

ContentSource content_of(const DataFolder& folder, const Message& message) {
    return [&folder, &message](const ContentSink& take) {
        for (MessageReader reader(folder, message);;) {
            const auto piece = reader.next();
            if (!piece) throw UnreadableBody(piece.error());
            if (piece->empty()) return;
            take(*piece);
        }
    };
}

void remove_unstored(const DataFolder& folder, const Body& body) {
    if (body.in_file) ::unlink(file_of(folder, body.key).c_str());
}

}  // namespace waypost::storage
