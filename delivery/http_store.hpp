// Delivers by posting each message, with its envelope on top, to an HTTP address.
#pragma once

#include "delivery/blocking_delivery.hpp"

namespace waypost::delivery {

queues::DeliveryResult deliver_by_http(const BlockingDelivery& job);

}  // namespace waypost::delivery
