#include "storage/queue/last_deliveries.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

namespace waypost::storage {

std::vector<LastDeliveries::Digest> LastDeliveries::digests_of(const Solution& solution, std::string_view transport) {
    const Message& message = solution.message;
    const std::array numbers{static_cast<std::uint64_t>(solution.queued.time_since_epoch().count()),
                             message.body.checksum, message.replaced};
    const auto seed = XXH3_64bits_withSeed(message.added_headers.data(), message.added_headers.size(),
                                           XXH3_64bits(numbers.data(), sizeof numbers));
    std::vector<Digest> digests;
    digests.reserve(solution.recipients.size());
    for (const auto& recipient : solution.recipients) {
        const std::array<std::string_view, 6> names{
            message.id,        transport,          message.sender.text(), recipient.address.text(),
            recipient.mailbox, recipient.bound_for};
        fmt::memory_buffer text;
        fmt::format_to(fmt::appender(text), "{}", fmt::join(names, "\n"));
        const auto [low, high] = XXH3_128bits_withSeed(text.data(), text.size(), seed);
        digests.push_back({low, high});
    }
    return digests;
}

LastDeliveries::LastDeliveries(const Path& path)
    : file_(path, O_RDWR | O_CREAT), before_start_(std::min<std::uint64_t>(capacity, file_.size() / sizeof(Digest))) {
    file_.read({reinterpret_cast<char*>(before_start_.data()), before_start_.size() * sizeof(Digest)});
    position_ = before_start_.size() % capacity;
    std::ranges::sort(before_start_);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void LastDeliveries::add(const Digest& digest) {
    {
        const std::lock_guard lock(mutex_);
        if (unwritten_.size() < capacity) unwritten_.push_back(digest);
    }
    added_.notify_one();
}

bool LastDeliveries::was_before_start(const Digest& digest) const {
    return std::ranges::binary_search(before_start_, digest);
}

void LastDeliveries::clear() const {
    std::ignore = ::ftruncate(file_.descriptor(), 0);
}

void LastDeliveries::run(const std::stop_token& stop) {
    // Beyond a burst, wake-ups are spaced: one for each delivery would slow a busy server.
    constexpr auto spacing = 1ms, burst = 50ms;
    name_this_thread("delivered");
    std::vector<Digest> digests;
    for (Steady::time_point next;; digests.clear()) {
        {
            std::unique_lock lock(mutex_);
            if (!added_.wait(lock, stop, [&] { return !unwritten_.empty(); })) return;
            digests.swap(unwritten_);
        }
        write(digests);
        next = std::max(next, Steady::now() - burst) + spacing;
        std::this_thread::sleep_until(next);
    }
}

void LastDeliveries::write(std::span<const Digest> digests) {
    while (!digests.empty()) {
        const auto some = digests.first(std::min(digests.size(), capacity - position_));
        std::ignore = ::pwrite(file_.descriptor(), some.data(), some.size_bytes(),
                               static_cast<off_t>(position_ * sizeof(Digest)));
        position_ = (position_ + some.size()) % capacity;
        digests = digests.subspan(some.size());
    }
}

}  // namespace waypost::storage
