// Remembers the last deliveries in a file, so that a crash before their commit does not repeat them.
//
// The file is a ring of 128-bit digests, written at once and never synced. A digest states a fact that stays true, and
// a torn or damaged one matches nothing. So whatever happens to the file, the worst result is a duplicate.
#pragma once

#include <array>

#include "lib/base/file.hpp"
#include "lib/base/thread_pool.hpp"
#include "lib/model/solution.hpp"

namespace waypost::storage {

class LastDeliveries {
public:
    using Digest = std::array<std::uint64_t, 2>;
    static constexpr std::size_t capacity = 16'384;

    // One for each recipient. A restore or a replay changes them, and so does anything that makes the copy differ.
    static std::vector<Digest> digests_of(const Solution& solution, std::string_view transport);

    explicit LastDeliveries(const Path& path);

    // These two are thread-safe and never block.
    void add(const Digest& digest);
    bool was_before_start(const Digest& digest) const;

    void clear() const;  // for a clean stop, which has committed them all

private:
    void run(const std::stop_token& stop);
    void write(std::span<const Digest> digests);

    File file_;
    std::vector<Digest> before_start_;  // sorted
    std::size_t position_ = 0;

    std::mutex mutex_;
    std::condition_variable_any added_;
    std::vector<Digest> unwritten_;
    std::jthread thread_;
};

}  // namespace waypost::storage
