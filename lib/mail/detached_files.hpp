// Separates a message into its attachments and the rest, for a service that takes the two in separate requests.
#pragma once

#include "lib/mail/content_edits.hpp"

namespace waypost {

struct DetachedFile {
    std::string name, type, content_id, encoding;
    bool is_inline = false;
    ByteRange content;
    std::uint64_t size = 0;  // decoded
};

struct DetachedMessage {
    std::vector<DetachedFile> files;
    ContentEdits removal;  // leaves a well-formed message without them
};

// Fails for signed or encrypted mail, and beyond the MIME limits. The error completes "cannot be taken apart: ".
Result<DetachedMessage> detach_files(const ContentSource& message);

void read_files(const ContentSource& message, const std::vector<DetachedFile>& files,
                const RangeSink& take);  // decoded

bool is_signed_or_encrypted(std::string_view type);

}  // namespace waypost
