#include "categorizer/new_body.hpp"

#include "storage/queue/bodies.hpp"

namespace waypost::categorizer {

// A body that was in memory stays there, so that small mail needs no file and `route` no data folder.
std::shared_ptr<NewBody> NewBody::write(Message& message, MessageLookup& lookup, const Writer& write) {
    Body body;
    const bool is_written = lookup.with_content(message, [&](const ContentSource& old) {
        if (message.body.in_file) {
            storage::BodyWriter writer(*lookup.data_folder());
            write(old, [&](std::string_view piece) { writer.write(piece); });
            body = writer.finish();
        } else {
            std::string text;
            text.reserve(message.size() + 2_KB);
            write(old, [&](std::string_view piece) { text += piece; });
            body = storage::small_body(std::move(text));
        }
    });
    if (!is_written) return nullptr;
    message.added_headers.clear();
    message.replaced = 0;
    message.body = body;
    return std::make_shared<NewBody>(std::move(body), lookup.data_folder());
}

NewBody::~NewBody() {
    if (folder_ != nullptr) storage::remove_unstored(*folder_, body_);
}

}  // namespace waypost::categorizer
