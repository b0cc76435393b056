// Gives one message to a mailbox through Graph: in one request, or as a draft whose attachments are uploaded.
#pragma once

#include "delivery/graph_mailboxes.hpp"
#include "lib/mail/mime_structure.hpp"

namespace waypost::delivery {

struct GraphRefusal : graph::ApiError {
    bool is_of_draft = false;  // which needs another permission
};

struct GraphUpload {
    const GraphConnector& connector;
    graph::Api& api;
    const Address& mailbox;
    const std::string& mark;
    ContentSource content;
    std::uint64_t size = 0;

    // Mail that can go in neither way gets the status 413. Throws what `content` and DraftRecord throw.
    Result<Done, GraphRefusal> send();
};

}  // namespace waypost::delivery
