// What a delivery without SMTP works with. Such deliveries block, and run on a pool's thread.
#pragma once

#include "delivery/settings.hpp"
#include "queues/workers.hpp"
#include "storage/queue/body_files.hpp"

namespace waypost::delivery {

struct BlockingDelivery {
    storage::BodyFiles& bodies;
    const Settings& settings;
    const Transport& transport;
    const Message& message;
    const std::vector<Recipient>& recipients;
    const std::atomic<bool>& stopping;  // stop where that causes no duplicate
    std::stop_token interrupted;        // stop at once

    // Passes `prefix` and then the message to `take`, in pieces. Throws storage::UnreadableBody.
    void read(std::string_view prefix, const std::function<void(std::string_view)>& take) const;

    std::string envelope_headers() const;  // X-Sender and X-Receiver, as IIS writes them

    queues::DeliveryResult all_with(const Outcome& outcome) const;
    queues::DeliveryResult failure(std::string text, Cause cause = Cause::connect_failed) const;  // the queue waits
    queues::DeliveryResult unreadable(const storage::UnreadableBody& fault) const;
};

}  // namespace waypost::delivery
