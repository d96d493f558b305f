/* Classifies a file by its mode and, for a character device, by its device number. */
#include "evidence/stream/file_kind.h"

#include <linux/major.h>
#include <sys/stat.h>

#include "base/file.h"

/* The minor numbers of MEM_MAJOR, from the kernel's Documentation/admin-guide/devices.txt. */
enum {
    MINOR_NULL = 3,
    MINOR_ZERO = 5,
    MINOR_FULL = 7,
    MINOR_RANDOM = 8,
    MINOR_URANDOM = 9,
};

static enum file_kind character_device_kind(uint64_t device)
{
    uint64_t major = device >> DEVICE_MINOR_BITS;
    uint64_t minor = device & DEVICE_MINOR_MASK;

    if (major == MEM_MAJOR && (minor == MINOR_NULL || minor == MINOR_ZERO || minor == MINOR_FULL ||
                               minor == MINOR_RANDOM || minor == MINOR_URANDOM))
        return FILE_KIND_NULL;
    if (major == TTY_MAJOR || major == TTYAUX_MAJOR)
        return FILE_KIND_TERMINAL;
    if (major >= UNIX98_PTY_SLAVE_MAJOR && major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT)
        return FILE_KIND_TERMINAL;
    return FILE_KIND_DEVICE;
}

enum file_kind file_kind_of_mode(mode_t mode, uint64_t special_device)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return FILE_KIND_FILE;
    case S_IFDIR:
        return FILE_KIND_DIRECTORY;
    case S_IFLNK:
        return FILE_KIND_LINK;
    case S_IFIFO:
        return FILE_KIND_PIPE;
    case S_IFSOCK:
        return FILE_KIND_SOCKET;
    case S_IFBLK:
        return FILE_KIND_DEVICE;
    case S_IFCHR:
        return character_device_kind(special_device);
    default:
        return FILE_KIND_ANONYMOUS;
    }
}
