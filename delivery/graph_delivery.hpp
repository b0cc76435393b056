// Delivery through Microsoft Graph: chooses the mailbox, and gives each error its scope.
#pragma once

#include "delivery/blocking_delivery.hpp"
#include "delivery/diagnosis.hpp"
#include "delivery/graph_mailboxes.hpp"

namespace waypost::delivery {

queues::DeliveryResult deliver_by_graph(const BlockingDelivery& job, GraphMailboxes& mailboxes);

// Tries the token and both permissions, with requests that can send nothing. Returns whether mail could be sent.
bool probe_graph(const GraphConnector& connector, const std::function<void(const ProbeStep&)>& on_step);

}  // namespace waypost::delivery
