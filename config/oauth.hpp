// Reads the table `oauth` of a connector or a directory.
#pragma once

#include "config/parts.hpp"

namespace waypost::config {

// `oauth` has the owner's name and user.
std::shared_ptr<SmartHostAccount> read_oauth_account(Section& owner, Config& config, OauthSettings oauth,
                                                     KeyLoading keys);

graph::Endpoint read_graph_endpoint(Section& owner, Config& config, OauthSettings oauth,
                                    KeyLoading keys);  // also `api_url`

}  // namespace waypost::config
