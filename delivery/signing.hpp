// DKIM signing of an outgoing message. It must come after every other change to the message's bytes.
#pragma once

#include "lib/mailauth/dkim_signer.hpp"
#include "storage/queue/body_files.hpp"

namespace waypost::delivery {

// Returns the message with its DKIM-Signature headers. Blocks, and reads a large body in pieces.
Result<Message, storage::BodyFault> with_signatures(storage::BodyFiles& bodies, Message message,
                                                    std::span<const DkimSelector* const> selectors,
                                                    bool replaces_id_and_date = false);

}  // namespace waypost::delivery
