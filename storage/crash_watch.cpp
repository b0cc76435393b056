#include "storage/crash_watch.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace waypost::storage {
namespace {

enum class Use : char { free = 0, claimed, working, suspect, on_trial, guilty };

template <std::size_t size>
void store(std::array<char, size>& field, std::string_view text) {
    field = {};
    std::ranges::copy(text.substr(0, size - 1), field.begin());
}

template <std::size_t size>
std::string_view text_of(const std::array<char, size>& field) {
    return {field.begin(), std::ranges::find(field, '\0')};
}

}  // namespace

struct CrashWatch::Slot {
    std::atomic<Use> use;
    std::array<char, 31> id;

    bool accuses(std::string_view message) const { return use >= Use::suspect && text_of(id) == message; }
};

// Slots are held by categorizer jobs and by threads, so there are far more than can be in use.
struct CrashWatch::Layout {
    std::array<char, 64> boot;
    std::array<Slot, 1022> slots;
};

CrashWatch::CrashWatch(const Path& path) {
    const File file(path, O_RDWR | O_CREAT);
    // Real blocks, since a write to a mapped hole on a full disk would be fatal.
    errno = ::posix_fallocate(file.descriptor(), 0, sizeof(Layout));
    void* const memory =
        errno != 0 ? MAP_FAILED
                   : ::mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
    if (memory == MAP_FAILED) throw_file_error("map", path);
    file_.reset(static_cast<Layout*>(memory), [](Layout* mapped) { ::munmap(mapped, sizeof(Layout)); });

    const auto boot = read_file("/proc/sys/kernel/random/boot_id");
    const bool same_boot = text_of(file_->boot) == boot;
    store(file_->boot, boot);
    for (auto& slot : file_->slots) {
        if (!same_boot || slot.use < Use::working || slot.use > Use::guilty) slot.use = Use::free;
        if (slot.use == Use::on_trial) slot.use = Use::guilty;
        if (slot.use == Use::guilty) guilty_.emplace_back(text_of(slot.id));
    }
    for (auto& slot : file_->slots) {
        if (slot.use != Use::working && slot.use != Use::suspect) continue;
        const std::string id(text_of(slot.id));
        const bool known = std::ranges::count(guilty_, id) + std::ranges::count(suspects_, id) > 0;
        slot.use = known ? Use::free : Use::suspect;
        if (!known) suspects_.push_back(id);
    }
    std::ranges::sort(suspects_);
}

void CrashWatch::Release::operator()(Slot* slot) const {
    slot->use = Use::free;
}

CrashWatch::Hold CrashWatch::hold(std::string_view id) {
    for (auto& slot : file_->slots) {
        Use expected = Use::free;
        if (slot.use != Use::free || !slot.use.compare_exchange_strong(expected, Use::claimed)) continue;
        store(slot.id, id);
        slot.use = Use::working;
        return Hold(&slot);
    }
    return nullptr;
}

void CrashWatch::begin_trial(std::string_view id) {
    for (auto& slot : file_->slots)
        if (slot.accuses(id)) slot.use = Use::on_trial;
}

void CrashWatch::forget(std::string_view id) {
    for (auto& slot : file_->slots)
        if (slot.accuses(id)) slot.use = Use::free;
}

void CrashWatch::stop_watching() {
    for (auto& slot : file_->slots) {
        if (slot.use == Use::working) slot.use = Use::free;
        if (slot.use == Use::on_trial) slot.use = Use::suspect;
    }
}

}  // namespace waypost::storage
