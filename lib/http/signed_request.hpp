// Signs the body of a request to a webhook or a store. The signature covers the time, so that a receiver can refuse a
// replayed request.
#pragma once

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/base/time.hpp"
#include "lib/net/sha256.hpp"

namespace waypost {

class RequestSigner {
public:
    RequestSigner(std::string_view secret, Time now) : mac_(secret), time_(now.time_since_epoch() / 1s) {
        mac_.add(fmt::format("{}.", time_));
    }

    void add(std::string_view body) { mac_.add(body); }

    std::vector<std::string> headers() {
        return {fmt::format("Waypost-Timestamp: {}", time_), "Waypost-Signature: sha256=" + hex(mac_.finish())};
    }

private:
    net::HmacSha256 mac_;
    std::int64_t time_;
};

}  // namespace waypost
