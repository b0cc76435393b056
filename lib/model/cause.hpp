// The reason why a message or a queue is in its current state.
#pragma once

#include "lib/base/names.hpp"

namespace waypost {

BOOST_DEFINE_ENUM_CLASS(Cause, backlog, in_delivery, delivered, failed, removed, refused, queue_suspended,
                        message_suspended, connect_failed, dns_failed, tls_failed, auth_failed, remote_deferred,
                        no_route, directory_unavailable, agent_deferred, agent_running, poison, paced, shadow_copy,
                        stalled, report)

}  // namespace waypost
