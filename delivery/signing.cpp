#include "delivery/signing.hpp"

#include "delivery/data_encoder.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::delivery {

Result<Message, storage::BodyFault> with_signatures(storage::BodyFiles& bodies, Message message,
                                                    std::span<const DkimSelector* const> selectors,
                                                    bool replaces_id_and_date) {
    if (replaces_id_and_date) {
        MessageHeaders headers(message);
        if (headers.remove("DKIM-Signature")) headers.store_in(message);
    }
    DkimSigner signer(replaces_id_and_date);
    for (DataEncoder encoder(bodies, message, smtp::ContentWriter::Dots::as_they_are); !encoder.is_last();) {
        encoder.advance();
        if (encoder.fault()) return *encoder.fault();
        const auto hold = bodies.crash_watch().hold(message.id);
        signer.add(encoder.piece());
    }
    try {
        const auto hold = bodies.crash_watch().hold(message.id);
        message.added_headers.insert(0, signer.finish(selectors, wall_clock()));
    } catch (const std::runtime_error& failure) {
        return storage::BodyFault{failure.what()};
    }
    return message;
}

}  // namespace waypost::delivery
