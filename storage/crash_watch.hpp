// Remembers which messages were being worked on when the process died.
//
// Before work on a message's content, its id goes into a slot of a memory-mapped file, which costs no sync and
// outlives the process. Those found there at the next start are suspects. Each is then tried alone, and only one
// that takes the server down again is guilty, so a bystander is never blamed. After a reboot nobody is suspected:
// the machine went down, and the file may be stale.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace waypost::storage {

class CrashWatch {
    struct Layout;
    struct Slot;
    struct Release {
        void operator()(Slot* slot) const;
    };

public:
    using Hold = std::unique_ptr<Slot, Release>;

    explicit CrashWatch(const Path& path);

    const std::vector<std::string>& suspects() const { return suspects_; }  // as found at the start
    const std::vector<std::string>& guilty() const { return guilty_; }

    // From any thread.
    [[nodiscard]] Hold hold(std::string_view id);

    void begin_trial(std::string_view id);
    void forget(std::string_view id);  // a suspect is cleared, or a guilty message is safely in Poison

    // The process is ending on purpose, so work that is cut short proves nothing.
    void stop_watching();

private:
    std::shared_ptr<Layout> file_;
    std::vector<std::string> suspects_, guilty_;
};

}  // namespace waypost::storage
