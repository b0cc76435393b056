// Delivery to Maildirs and drop folders. A copy counts as delivered only once its file and its folder are synced.
#pragma once
#include "delivery/blocking_delivery.hpp"

namespace waypost::delivery {

// Final delivery records the sender (RFC 5321 section 4.4) and the recipient (RFC 9228). Lines end in LF.
std::string delivery_headers(const Message& message, const Recipient& recipient);

// Writes one copy into each recipient's ROOT/DOMAIN/LOCAL PART/new, with LF line ends.
queues::DeliveryResult deliver_to_maildirs(const BlockingDelivery& job);

// Writes one .eml file for all recipients, with the envelope on top.
queues::DeliveryResult deliver_to_drop_folder(const BlockingDelivery& job);

}  // namespace waypost::delivery
