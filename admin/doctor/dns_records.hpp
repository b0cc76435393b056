// DNS records for the operator to publish.
#pragma once

#include "lib/base/json.hpp"

namespace waypost::admin {

struct DnsRecord {
    std::string name, type, value;

    std::string zone_line() const;
    json::object to_json() const { return {{"name", name}, {"type", type}, {"value", value}}; }
};

}  // namespace waypost::admin
