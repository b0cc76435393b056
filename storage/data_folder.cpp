#include "storage/data_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

namespace waypost::storage {

File DataFolder::claim() const {
    make_folders(root);
    File lock(root / "lock", O_RDWR | O_CREAT);
    if (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) throw_file_error("lock", lock.path());
        throw std::runtime_error(fmt::format("another Waypost server is already using {}", root.string()));
    }
    make_folders(bodies());
    return lock;
}

}  // namespace waypost::storage
