#include "delivery/blocking_delivery.hpp"

#include <fmt/format.h>

namespace waypost::delivery {

void BlockingDelivery::read(std::string_view prefix, const std::function<void(std::string_view)>& take) const {
    take(prefix);
    for (storage::MessageReader reader(bodies.folder(), message);;) {
        const auto piece = bodies.read(reader);
        if (!piece) throw storage::UnreadableBody(piece.error());
        if (piece->empty()) return;
        take(*piece);
    }
}

std::string BlockingDelivery::envelope_headers() const {
    auto headers = fmt::format("X-Sender: {}\r\n", message.sender.is_null() ? "<>" : message.sender.text());
    for (const auto& recipient : recipients) headers += fmt::format("X-Receiver: {}\r\n", recipient.address.text());
    return message.trusted ? headers : headers + "X-Waypost-Stranger: yes\r\n";
}

queues::DeliveryResult BlockingDelivery::all_with(const Outcome& outcome) const {
    return {std::vector(recipients.size(), std::optional(RecipientVerdict{outcome}))};
}

queues::DeliveryResult BlockingDelivery::failure(std::string text, Cause cause) const {
    return {.verdicts = std::vector<std::optional<RecipientVerdict>>(recipients.size()),
            .cause = cause,
            .failure = printable(text, 4_KB),
            .interrupted = interrupted.stop_requested()};
}

queues::DeliveryResult BlockingDelivery::unreadable(const storage::UnreadableBody& fault) const {
    if (!fault.damaged) return all_with({{451, "4.3.0", fault.what()}});
    auto result = failure("");
    result.damage = fault.what();
    return result;
}

}  // namespace waypost::delivery
