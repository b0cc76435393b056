// Preloaded into the server: every sync fails with EIO while the file named by FAIL_SYNC_WHILE exists.
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sync_or_fail(long call, int descriptor) {
    if (access(getenv("FAIL_SYNC_WHILE"), F_OK) != 0) return (int)syscall(call, descriptor);
    errno = EIO;
    return -1;
}

int fsync(int descriptor) {
    return sync_or_fail(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) {
    return sync_or_fail(SYS_fdatasync, descriptor);
}
