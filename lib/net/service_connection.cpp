#include "lib/net/service_connection.hpp"

#include "lib/net/dial.hpp"
#include "lib/net/network.hpp"

namespace waypost::net {

struct ServiceConnection::State {
    NetworkThread thread;
    std::unique_ptr<Stream> stream;
    Duration timeout{};
};

Result<ServiceConnection> ServiceConnection::open(const ServiceAddress& address, const DnsSettings& dns,
                                                  Duration timeout) {
    ServiceConnection connection;
    auto& state = *(connection.state_ = std::make_shared<State>());
    auto& context = state.thread.context();
    auto stream = result_of(context, dial(context, state.thread.resolver(dns), address, timeout));
    if (!stream) return stream.error();
    state.stream = std::move(*stream);
    state.timeout = timeout;
    return connection;
}

Result<Done> ServiceConnection::write(std::string_view bytes) {
    state_->stream->expires_after(state_->timeout);
    return result_of(state_->thread.context(), state_->stream->write(bytes));
}

Result<std::string> ServiceConnection::read_until(std::string_view end, std::size_t limit) {
    return result_of(state_->thread.context(), net::read_until(*state_->stream, end, limit));
}

Result<std::string> ServiceConnection::read(std::size_t count) {
    Stream& stream = *state_->stream;
    while (stream.input().size() < count)
        if (const auto more = result_of(state_->thread.context(), stream.read_more()); !more) return more.error();
    std::string bytes(stream.input().substr(0, count));
    stream.keep_last(stream.input().size() - count);
    return bytes;
}

}  // namespace waypost::net
