/* Looks up the names of constants and system calls, in tables that are built on first use. */
#include "collect/record/strace/constants.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/map.h"
#include "collect/record/tracker/syscalls.h"
#include "evidence/stream/render.h"

#define ERRNO_LIMIT 134
#define FIRST_REALTIME_SIGNAL 32

/* Only constants that the recorder tests are listed, and none whose value is 0. */
/* clang-format off */
#define C(name) {#name, (uint64_t)(name)}
static const struct constant {
    const char *name;
    uint64_t value;
} constants[] = {
    C(O_WRONLY), C(O_RDWR), C(O_ACCMODE), C(O_CREAT), C(O_EXCL), C(O_NOCTTY), C(O_TRUNC), C(O_APPEND),
    C(O_NONBLOCK), C(O_SYNC), C(O_DSYNC), C(O_DIRECT), C(O_NOFOLLOW), C(O_NOATIME), C(O_CLOEXEC), C(O_PATH),
    C(O_TMPFILE), C(O_DIRECTORY),
    C(AT_FDCWD), C(AT_SYMLINK_NOFOLLOW), C(AT_SYMLINK_FOLLOW), C(AT_REMOVEDIR), C(AT_EMPTY_PATH),
    C(RENAME_NOREPLACE), C(RENAME_EXCHANGE), C(CLOSE_RANGE_CLOEXEC), C(CLOSE_RANGE_UNSHARE),
    C(F_GETFD), C(F_SETFD), C(F_DUPFD_CLOEXEC), C(FD_CLOEXEC), C(FIOCLEX), C(FIONCLEX),
    C(S_IFREG), C(S_IFIFO), C(S_IFCHR), C(S_IFBLK), C(S_IFSOCK), C(S_ISUID), C(S_ISGID), C(S_ISVTX),
    C(PROT_READ), C(PROT_WRITE), C(PROT_EXEC),
    C(MAP_SHARED), C(MAP_SHARED_VALIDATE), C(MAP_PRIVATE), C(MAP_FIXED), C(MAP_ANONYMOUS), C(MAP_STACK),
    C(CLONE_VM), C(CLONE_FS), C(CLONE_FILES), C(CLONE_THREAD), C(CLONE_UNTRACED), C(CLONE_PIDFD),
    C(CLONE_NEWNS), C(CLONE_NEWUSER),
    C(MS_REMOUNT), C(MS_BIND), C(MS_MOVE), C(MS_REC), C(MS_PRIVATE), C(MS_SLAVE), C(MS_SHARED), C(MS_UNBINDABLE),
    C(AF_UNIX), C(AF_INET), C(AF_INET6), C(AF_NETLINK), C(AF_PACKET),
    C(SOCK_STREAM), C(SOCK_DGRAM), C(SOCK_RAW), C(SOCK_SEQPACKET), C(SOCK_CLOEXEC),
    C(FICLONE), C(FICLONERANGE), C(FS_IOC_SETFLAGS), C(FS_IOC32_SETFLAGS), C(FS_IOC_FSSETXATTR),
    C(PTRACE_ATTACH), C(PTRACE_SEIZE), C(SI_TKILL), C(SI_QUEUE),
    {"SIGRTMIN", FIRST_REALTIME_SIGNAL},
};
/* clang-format on */

static struct map values, syscall_names;

static void define(const char *name, uint64_t value)
{
    *(uint64_t *)map_make(&values, bytes_of(name), sizeof(value)) = value;
}

static void fill_tables(void)
{
    for (size_t i = 0; i < LENGTH(constants); i++)
        define(constants[i].name, constants[i].value);
    for (uint64_t number = 1; number < ERRNO_LIMIT; number++)
        define(show_errno(number).text, number);

    for (unsigned number = 1; number < FIRST_REALTIME_SIGNAL; number++)
        define(show_signal(number).text, number);
    for (unsigned number = FIRST_REALTIME_SIGNAL; number < NSIG; number++) {
        AUTO_FREE char *name = xprintf("SIGRT_%u", number - FIRST_REALTIME_SIGNAL);
        define(name, number);
    }
    define("SIGIO", SIGIO); /* The C library calls it SIGPOLL. */

    for (unsigned i = 0; i < RULE_COUNT; i++)
        if (syscall_name(i))
            map_make(&syscall_names, bytes_of(syscall_name(i)), 1);
}

static void fill_tables_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

uint64_t strace_constant(struct bytes name)
{
    fill_tables_once();
    const uint64_t *value = map_get(&values, name);
    return value ? *value : 0;
}

bool strace_is_syscall(struct bytes name)
{
    fill_tables_once();
    return map_get(&syscall_names, name);
}
