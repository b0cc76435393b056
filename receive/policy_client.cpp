#include "receive/policy_client.hpp"

namespace waypost::receive {
namespace {

constexpr Duration policy_connect_timeout = 10s, policy_timeout = 100s;  // a service may check SPF, or tarpit

Async<Result<std::string>> exchange(net::Stream& stream, const std::string& request) {
    stream.expires_after(policy_timeout);
    if (const auto written = co_await stream.write(request); !written) co_return written.error();
    co_return co_await net::read_until(stream, "\n\n", 64_KB);
}

}  // namespace

Async<categorizer::PolicyAnswer> PolicyClient::ask(const net::DnsSettings& dns, const net::ServiceAddress& service,
                                                   const std::string& request) {
    using categorizer::PolicyAnswer;
    for (auto& stream = connections_[service.text()];;) {
        const bool is_reused = stream != nullptr;
        if (!is_reused) {
            auto dialled =
                co_await net::dial(thread_.context(), thread_.resolver(dns), service, policy_connect_timeout);
            if (!dialled) co_return PolicyAnswer::failure(dialled.error().text);
            stream = std::move(*dialled);
        }
        const auto reply = co_await exchange(*stream, request);
        const bool has_timed_out = stream->timed_out();
        if (!reply || !stream->input().empty()) stream.reset();
        if (reply) co_return PolicyAnswer::parse(*reply);
        if (!is_reused || has_timed_out) co_return PolicyAnswer::failure(service.text() + ": " + reply.error().text);
    }
}

}  // namespace waypost::receive
