#include "lib/graph/mailbox_limits.hpp"

#include <fmt/format.h>

namespace waypost::graph {
namespace {

constexpr std::size_t max_requests_at_once = 4;

// From "Microsoft Graph service-specific throttling limits" and "Exchange Online limits".
constexpr Rate request_rate{10'000, 10min}, upload_rate{150'000'000, 5min}, message_rate{30, 1min},
    recipient_rate{10'000, 24h};

std::optional<MailboxLimits::Wait> wait_for(RollingCount& count, const Rate& rate, std::uint64_t wanted,
                                            std::string_view unit, Time now) {
    const Time next = count.next_available(rate, now, wanted);
    if (next <= now) return std::nullopt;
    return {{next - now, fmt::format("it has reached Microsoft's limit of {} {} in {}", rate.count, unit,
                                     rough_duration(rate.period))}};
}

}  // namespace

std::optional<MailboxLimits::Wait> MailboxLimits::enter(std::uint64_t bytes) {
    std::unique_lock lock(mutex_);
    left_.wait(lock, [this] { return active_ < max_requests_at_once; });
    if (const auto left = ceil<Duration>(held_until_ - Steady::now()); left > 0ms) return Wait{left, held_for_};
    const Time now = wall_clock();
    if (auto wait = wait_for(requests_, request_rate, 1, "requests", now)) return wait;
    if (auto wait = wait_for(bytes_, upload_rate, bytes, "bytes", now)) return wait;
    requests_.add(request_rate, now, 1);
    bytes_.add(upload_rate, now, bytes);
    ++active_;
    return std::nullopt;
}

void MailboxLimits::leave() {
    const std::lock_guard lock(mutex_);
    --active_;
    left_.notify_all();
}

void MailboxLimits::hold(Duration time, std::string reason) {
    const std::lock_guard lock(mutex_);
    held_until_ = std::max(held_until_, Steady::now() + time);
    held_for_ = std::move(reason);
}

std::optional<MailboxLimits::Wait> MailboxLimits::reserve(std::size_t recipients, Time now) {
    const std::lock_guard lock(mutex_);
    if (auto wait = wait_for(messages_, message_rate, 1, "messages", now)) return wait;
    if (auto wait = wait_for(recipients_, recipient_rate, recipients, "recipients", now)) return wait;
    messages_.add(message_rate, now, 1);
    recipients_.add(recipient_rate, now, recipients);
    return std::nullopt;
}

void MailboxLimits::give_back(std::size_t recipients, Time reserved) {
    const std::lock_guard lock(mutex_);
    messages_.take_back(message_rate, reserved, 1);
    recipients_.take_back(recipient_rate, reserved, recipients);
}

}  // namespace waypost::graph
