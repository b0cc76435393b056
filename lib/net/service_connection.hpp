// A blocking connection to a helper service, for use on a pool's thread.
#pragma once

#include <memory>

#include "lib/base/result.hpp"
#include "lib/net/dns_settings.hpp"
#include "lib/net/service_address.hpp"

namespace waypost::net {

class ServiceConnection {
public:
    // `timeout` is for connecting, and then for all that follows each write.
    static Result<ServiceConnection> open(const ServiceAddress& address, const DnsSettings& dns, Duration timeout);

    Result<Done> write(std::string_view bytes);
    Result<std::string> read_until(std::string_view end, std::size_t limit);  // including `end`
    Result<std::string> read(std::size_t count);

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace waypost::net
