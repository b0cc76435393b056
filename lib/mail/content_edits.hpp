// Edits to a message as replacements of byte ranges, applied while it is streamed. All other bytes are unchanged.
#pragma once

#include "lib/mail/mime_structure.hpp"
#include "lib/mail/transfer_encoding.hpp"

namespace waypost {

struct ContentEdit {
    ByteRange range;
    std::string text;                          // replaces the range
    std::optional<TransferEncoding> encoding;  // if set, the range's own bytes are encoded instead
    std::function<std::string(std::string_view piece, bool is_last)> change;  // or else passed through this
};

using ContentEdits = std::vector<ContentEdit>;  // the ranges must not overlap

// Makes a leaf's content ASCII in short lines, by adding a transfer encoding or repairing its quoted-printable. Returns
// false if it has any other encoding, which could not be repaired without guessing.
bool encode_content(const MimePart& leaf, ContentEdits& edits);

// Inserts `line` after the part's own headers and after any that were added earlier.
void add_header(const MimePart& part, std::string_view line, ContentEdits& edits);

class ContentEditor {
public:
    explicit ContentEditor(ContentEdits edits);

    // Returns the next chunk with the edits applied. An insertion at the end of a chunk is returned with that chunk.
    std::string add(std::string_view content);

private:
    ContentEdits edits_;
    std::size_t next_ = 0;
    std::uint64_t offset_ = 0;
    std::optional<TransferEncoder> encoder_;
};

}  // namespace waypost
