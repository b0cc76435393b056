// Delivers by running a command once for each recipient. Its exit status is read as in sysexits.h.
#pragma once

#include "delivery/blocking_delivery.hpp"

namespace waypost::delivery {

void check_placeholders(const std::vector<std::string>& command);  // throws std::runtime_error

queues::DeliveryResult deliver_to_command(const BlockingDelivery& job);

}  // namespace waypost::delivery
