#include "storage/tracking/tracker.hpp"

#include "lib/base/log.hpp"
#include "lib/model/ids.hpp"
#include "storage/tracking/gap.hpp"

namespace waypost::storage {
namespace {

// The open segment has no index of names, so this bounds the time needed to search it.
constexpr std::int64_t events_per_segment = 100'000;
constexpr std::size_t max_pending = 200'000;  // events plus their recipients
constexpr Duration batch_interval = 200ms, burst = 20 * batch_interval;

Time last_change(const Path& segment) {
    return time_of_file(segment).value_or(Time{});
}

// SQLite also reports a failed read as damage, so a damaged file is kept as long as an intact one.
Time end_of_segment(const Path& path) {
    try {
        const auto last = TrackingSegment(path, Database::Access::read).last_time();
        if (last != never) return last;
    } catch (const DatabaseError& failure) {
        if (!failure.damaged) throw;
    }
    return last_change(path);
}

}  // namespace

Tracker::Tracker(Path folder, TrackingSettings settings)
    : folder_(std::move(folder)), settings_(settings), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Tracker::reconfigure(const TrackingSettings& settings) {
    const std::lock_guard lock(mutex_);
    settings_ = settings;
}

void Tracker::add(Event event) {
    std::unique_lock lock(mutex_);
    if (!settings_.enabled || pending_ > max_pending) {
        is_behind_ |= settings_.enabled;
        last_dropped_ = std::max(last_dropped_, event.time);
        return;
    }
    if (!settings_.subjects) event.subject.clear();
    pending_ += 1 + event.recipients.size();
    events_.push_back(std::move(event));
    if (events_.size() > 1) return;
    lock.unlock();
    requested_.notify_one();
}

std::int64_t Tracker::run_on_writer(std::function<std::int64_t()> work) {
    std::unique_lock lock(mutex_);
    auto result = requests_.emplace_back(std::move(work)).get_future();
    lock.unlock();
    requested_.notify_one();
    return result.get();
}

std::int64_t Tracker::purge(const std::string& address) {
    return run_on_writer([&] {
        current_.reset();
        std::int64_t count = 0;
        for (const auto& path : tracking_segments(folder_)) {
            try {
                count += TrackingSegment(path, Database::Access::write).purge(address);
            } catch (const DatabaseError& failure) {
                if (!failure.damaged) throw;
                // The segment may contain the address, and cannot be searched anyway.
                log::warning(log::storage, "a damaged file of tracking is removed, with its events: {}",
                             failure.what());
                remove(path, last_change(path));
            }
        }
        return count;
    });
}

std::string Tracker::trouble() const {
    const std::lock_guard lock(mutex_);
    return trouble_;
}

void Tracker::run(const std::stop_token& stop) {
    name_this_thread("tracking");
    Steady::time_point next_write;
    for (bool last_round = false; !last_round;) {
        // A crash loses what is not written, so events wait for a batch only after a burst of writes.
        const bool at_once = next_write <= Steady::now();
        std::unique_lock lock(mutex_);
        requested_.wait_for(lock, stop, batch_interval,
                            [&] { return !requests_.empty() || (at_once && !events_.empty()); });
        last_round = stop.stop_requested();
        const auto events = std::exchange(events_, {});
        auto requests = std::exchange(requests_, {});
        const auto settings = settings_;
        std::string trouble = std::exchange(is_behind_, false) ? "it cannot keep up" : "";
        gap_ = std::max(gap_, last_dropped_);
        pending_ = 0;
        lock.unlock();

        if (!events.empty() && requests.empty())
            next_write = std::max(next_write, Steady::now() - burst) + batch_interval;
        try {
            if (!events.empty()) write(events, settings);
            if (!last_round) remove_old(settings);
        } catch (const std::runtime_error& failure) {
            trouble = failure.what();
            current_.reset();
            if (!events.empty()) gap_ = std::max(gap_, events.back().time);
        }
        record_gap();
        for (auto& request : requests) request();

        lock.lock();
        if (!trouble.empty() && trouble != trouble_)
            log::warning(log::storage, "tracking is losing events: {}", trouble);
        if (!trouble.empty() || !events.empty()) trouble_ = trouble;
    }
    current_.reset();
}

void Tracker::write(std::span<const Event> events, const TrackingSettings& settings) {
    if (!current_) open_segment();
    // Segments are removed whole, so each must cover only a small share of the retention time and the size limit.
    const auto span = std::min<Duration>(24h, settings.keep / 4);
    const auto first = current_->first_time();
    if (current_->count() >= events_per_segment ||
        (first != never &&
         (events.front().time - first > span || size_of_segment(current_path_) > settings.size / 8))) {
        current_->close();
        open_segment();
        next_removal_ = {};
    }
    current_->append(events);
}

void Tracker::open_segment() {
    current_.reset();
    make_folders(folder_);
    if (const auto paths = tracking_segments(folder_); !paths.empty()) {
        current_path_ = paths.back();
        continue_serials_after(parse_number<std::int64_t>(current_path_.stem().native()).value_or(0));
        try {
            if (!current_.emplace(current_path_, Database::Access::write).is_closed()) return;
        } catch (const DatabaseError& failure) {
            if (!failure.damaged) throw;
            current_.reset();
            log::warning(log::storage, "tracking begins a new file, since the last seems damaged: {}", failure.what());
        }
    }
    current_path_ = folder_ / fmt::format("{:016}.db", next_serial());
    current_.emplace(current_path_, Database::Access::write);
}

void Tracker::remove_old(const TrackingSettings& settings) {
    const auto now = Steady::now();
    if (now < next_removal_) return;
    next_removal_ = now + std::min<Duration>(1min, settings.keep / 4);
    const auto paths = tracking_segments(folder_);
    std::uint64_t total = 0;
    for (const auto& path : paths) total += size_of_segment(path);
    for (const auto& path : paths) {
        const bool over_size_limit = total > settings.size && path != paths.back();
        // Making room must not depend on a read, which can fail on a full disk.
        const auto end = over_size_limit ? last_change(path) : end_of_segment(path);
        if (!over_size_limit && end > wall_clock() - settings.keep) return;
        total -= std::min(total, size_of_segment(path));
        remove(path, end);
    }
}

void Tracker::remove(const Path& segment, Time end) {
    gap_ = std::max(gap_, end);
    record_gap();  // first, so that a search never finds the events gone and no sign of it
    if (segment == current_path_) current_.reset();
    remove_segment(segment);
}

void Tracker::record_gap() {
    try {
        if (gap_ > recorded_gap_) extend_gap(folder_, gap_);
        recorded_gap_ = gap_;
    } catch (const std::system_error& failure) {
        log::debug(log::storage, "{}", failure.what());  // the next round tries again
    }
}

}  // namespace waypost::storage
