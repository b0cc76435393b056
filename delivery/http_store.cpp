#include "delivery/http_store.hpp"

#include <fmt/format.h>

#include "lib/http/signed_request.hpp"
#include "lib/http/web_client.hpp"

namespace waypost::delivery {
namespace {

queues::DeliveryResult result_of_post(const BlockingDelivery& job, const WebResponse& answer) {
    const auto& host = job.transport.url_host;
    const auto said = answer.content_type.starts_with("text/html") ? "" : printable(trim(answer.body), 200);
    const auto text =
        fmt::format("{} answered with the status {}{}{}", host, answer.status, said.empty() ? "" : ": ", said);
    if (answer.status / 100 == 2) return job.all_with({{250, "2.0.0", text}});
    switch (answer.status) {
    case 406:
    case 422: return job.all_with({{554, "5.6.0", text}});
    case 410: return job.all_with({{550, "5.1.1", text}});
    case 413: return job.all_with({{552, "5.3.4", text}});
    case 400:
    case 409:
    case 500: return job.all_with({{451, "4.3.0", text}});  // this message may be the cause, so others go on
    default: return job.failure(text, Cause::remote_deferred);
    }
}

}  // namespace

queues::DeliveryResult deliver_by_http(const BlockingDelivery& job) {
    const Transport& store = job.transport;
    try {
        const auto envelope = job.envelope_headers();
        RequestSigner signer(store.secret.read(), wall_clock());
        job.read(envelope, [&](std::string_view piece) { signer.add(piece); });
        storage::MessageReader reader(job.bodies.folder(), job.message);
        WebRequest request{.url = store.url,
                           .headers = signer.headers(),
                           .size = envelope.size() + job.message.size(),
                           .cancelled = job.interrupted};
        request.headers.emplace_back("Content-Type: message/rfc822");
        request.headers.push_back("Waypost-Id: " + job.message.id);
        request.body = [&, is_first = true]() mutable {
            const auto piece = std::exchange(is_first, false) ? std::string_view(envelope) : job.bodies.read(reader);
            if (!piece) throw storage::UnreadableBody(piece.error());
            return *piece;
        };
        WebClient client(
            {.ca_file = store.ca_file, .timeout = store.timeouts.data_end, .nearby = istarts_with(store.url, "http:")});
        const auto answer = client.send(request);
        return answer ? result_of_post(job, *answer) : job.failure(store.url_host + ": " + answer.error().text);
    } catch (const storage::UnreadableBody& fault) {
        return job.unreadable(fault);
    } catch (const std::runtime_error& failure) {
        return job.failure(failure.what());
    }
}

}  // namespace waypost::delivery
