#include "collect/record/tracker/syscalls.h"

#include <fcntl.h>
#include <linux/io_uring.h>

#include "collect/record/tracker/handlers.h"

#define CWD FROM_CWD
#define FILES (ASPECT_READS | ASPECT_CHANGES)

_Static_assert(RECORD_ASPECT_MEMORY == ASPECT_MEMORY && RECORD_ASPECT_READS == ASPECT_READS,
               "the BPF program has its own copy");

/* clang-format off */
#define OPEN(name, at, path, ...) \
    {name, report_open, EVENT_OPEN, {ACTION_REPORT, FILES, {{at, path}, {FROM_RESULT}}}, __VA_ARGS__}
#define CHANGE(name, type, at, path, ...) \
    {name, report_change, type, {ACTION_REPORT, ASPECT_CHANGES, {{at, path}}, .by_name = (path) != 0}, __VA_ARGS__}
#define MOVE(name, type, from_at, from, to_at, to, ...) \
    {name, report_move, type, {ACTION_REPORT, FILES, {{from_at, from}, {to_at, to}}, .by_name = true}, __VA_ARGS__}
#define READ(name, action, offset) {name, NULL, EVENT_READ, {action, ASPECT_READS, {{1, 0, offset}}}}
#define WRITE(name, action, offset, ...) \
    {name, NULL, EVENT_WRITE, {action, ASPECT_CHANGES | ASPECT_NETWORK, {{0}, {1, 0, offset}}, __VA_ARGS__}}
#define COPY(name, from, from_offset, to, to_offset, pointer) \
    {name, NULL, EVENT_WRITE, \
     {ACTION_TRANSFER, FILES | ASPECT_NETWORK, {{from, 0, from_offset}, {to, 0, to_offset}}, .offset_pointer = (pointer)}}
#define MEMORY(name, type, action, fd) {name, report_memory, type, {action, ASPECT_MEMORY, {{fd}}}}
#define HIDES(name, aspects, what) {name, report_hidden, EVENT_BLIND, {ACTION_SUCCESS, aspects}, .hides = (what)}
#define LOOK(name, at, path) {name, report_absent, 0, {ACTION_ABSENT, 0, {{at, path}}}}
#define SYNC(name, fd) {name, report_change, EVENT_SYNC, {ACTION_REPORT, ASPECT_CHANGES, {{fd}}, .timed = true}}
#define NO_FOLLOW .implied = AT_SYMLINK_NOFOLLOW

static const struct syscall syscalls[] = {
    OPEN("open", CWD, 1, .flags = 2),
    OPEN("creat", CWD, 1, .implied = O_WRONLY | O_CREAT | O_TRUNC),
    OPEN("openat", 1, 2, .flags = 3),
    OPEN("open_by_handle_at", 0, 0, .flags = 3),
    {.name = "openat2", .report = report_open, .type = EVENT_OPEN, .rule = {.action = ACTION_REPORT, .aspects = FILES, .operands = {{.fd = 1, .path = 2}, {.fd = FROM_RESULT}}, .blob = 3}},
    {.name = "close", .report = tracker_close, .type = EVENT_CLOSE, .rule = {.action = ACTION_CLOSE, .aspects = 0, .operands = {{.fd = 1}}}},
    {.name = "close_range", .report = report_close_range, .type = EVENT_CLOSE, .rule = {.action = ACTION_SUCCESS}},
    {.name = "dup", .report = report_descriptor, .type = EVENT_DESCRIPTOR, .rule = {.action = ACTION_SUCCESS, .aspects = 0, .operands = {{.fd = FROM_RESULT}}}},
    {.name = "dup2", .report = report_descriptor, .type = EVENT_DESCRIPTOR, .rule = {.action = ACTION_REPLACE, .aspects = 0, .operands = {{.fd = 2}}}},
    {.name = "dup3", .report = report_descriptor, .type = EVENT_DESCRIPTOR, .rule = {.action = ACTION_REPLACE, .aspects = 0, .operands = {{.fd = 2}}}, .flags = 3},
    {.name = "pidfd_getfd", .report = tracker_inherit, .type = EVENT_OPEN, .rule = {.action = ACTION_SUCCESS, .aspects = FILES, .operands = {{0}, {.fd = FROM_RESULT}}}},
    {.name = "chdir", .report = tracker_set_cwd, .type = 0, .rule = {.action = ACTION_REPLACE, .aspects = 0, .operands = {{.fd = CWD}}}},
    {.name = "fchdir", .report = tracker_set_cwd, .type = 0, .rule = {.action = ACTION_REPLACE, .aspects = 0, .operands = {{.fd = CWD}}}},
    {.name = "seccomp",  .type = 0, .rule = {.action = ACTION_SECCOMP}},
    {.name = "fcntl", .report = report_descriptor, .type = EVENT_DESCRIPTOR, .rule = {.action = ACTION_FCNTL, .aspects = 0, .operands = {{.fd = 1}}}, .value = 2},
    {.name = "fcntl64", .report = report_descriptor, .type = EVENT_DESCRIPTOR, .rule = {.action = ACTION_FCNTL, .aspects = 0, .operands = {{.fd = 1}}}, .value = 2},

    READ("read", ACTION_TRANSFER, 0),
    READ("readv", ACTION_TRANSFER, 0),
    READ("pread64", ACTION_TRANSFER, 4),
    READ("preadv", ACTION_TRANSFER, 4),
    READ("preadv2", ACTION_TRANSFER, 4),
    READ("recv", ACTION_TRANSFER, 0),
    READ("recvfrom", ACTION_TRANSFER, 0),
    READ("recvmsg", ACTION_TRANSFER, 0),
    READ("recvmmsg", ACTION_MESSAGES, 0),
    READ("recvmmsg_time64", ACTION_MESSAGES, 0),
    WRITE("write", ACTION_TRANSFER, 0),
    WRITE("writev", ACTION_TRANSFER, 0),
    WRITE("pwrite64", ACTION_TRANSFER, 4),
    WRITE("pwritev", ACTION_TRANSFER, 4),
    WRITE("pwritev2", ACTION_TRANSFER, 4),
    WRITE("vmsplice", ACTION_TRANSFER, 0),
    WRITE("send", ACTION_TRANSFER, 0),
    WRITE("sendto", ACTION_TRANSFER, 0, .blob = 5),
    WRITE("sendmsg", ACTION_MESSAGE, 0),
    WRITE("sendmmsg", ACTION_MESSAGES, 0),
    COPY("sendfile", 2, 3, 1, 0, 8),
    COPY("sendfile64", 2, 3, 1, 0, 8),
    COPY("splice", 1, 2, 3, 4, 8),
    COPY("tee", 1, 0, 2, 0, 0),
    COPY("copy_file_range", 1, 2, 3, 4, 8),
    {.name = "ioctl", .report = report_ioctl, .type = EVENT_ATTRIBUTE, .rule = {.action = ACTION_IOCTL, .aspects = FILES, .operands = {{.fd = 1}}}},

    CHANGE("unlink", EVENT_UNLINK, CWD, 1),
    CHANGE("unlinkat", EVENT_UNLINK, 1, 2, .flags = 3),
    CHANGE("rmdir", EVENT_UNLINK, CWD, 1, .implied = AT_REMOVEDIR),
    CHANGE("mkdir", EVENT_MKDIR, CWD, 1, .value = 2),
    CHANGE("mkdirat", EVENT_MKDIR, 1, 2, .value = 3),
    CHANGE("mknod", EVENT_MKNOD, CWD, 1, .value = 2),
    CHANGE("mknodat", EVENT_MKNOD, 1, 2, .value = 3),
    {.name = "symlink", .report = report_change, .type = EVENT_SYMLINK, .rule = {.action = ACTION_REPORT, .aspects = FILES, .operands = {{.fd = CWD, .path = 2}}, .text = 1, .by_name = true}},
    {.name = "symlinkat", .report = report_change, .type = EVENT_SYMLINK, .rule = {.action = ACTION_REPORT, .aspects = FILES, .operands = {{.fd = 2, .path = 3}}, .text = 1, .by_name = true}},
    MOVE("rename", EVENT_RENAME, CWD, 1, CWD, 2),
    MOVE("renameat", EVENT_RENAME, 1, 2, 3, 4),
    MOVE("renameat2", EVENT_RENAME, 1, 2, 3, 4, .flags = 5),
    MOVE("link", EVENT_LINK, CWD, 1, CWD, 2),
    MOVE("linkat", EVENT_LINK, 1, 2, 3, 4, .flags = 5),
    CHANGE("truncate", EVENT_TRUNCATE, CWD, 1, .value = 2),
    CHANGE("truncate64", EVENT_TRUNCATE, CWD, 1, .value = 2),
    CHANGE("ftruncate", EVENT_TRUNCATE, 1, 0, .value = 2),
    CHANGE("ftruncate64", EVENT_TRUNCATE, 1, 0, .value = 2),
    CHANGE("fallocate", EVENT_TRUNCATE, 1, 0),
    CHANGE("chmod", EVENT_CHMOD, CWD, 1, .value = 2),
    CHANGE("fchmod", EVENT_CHMOD, 1, 0, .value = 2),
    CHANGE("fchmodat", EVENT_CHMOD, 1, 2, .value = 3),
    CHANGE("fchmodat2", EVENT_CHMOD, 1, 2, .value = 3, .flags = 4),
    CHANGE("chown", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("chown32", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("lchown", EVENT_ATTRIBUTE, CWD, 1, NO_FOLLOW),
    CHANGE("lchown32", EVENT_ATTRIBUTE, CWD, 1, NO_FOLLOW),
    CHANGE("fchown", EVENT_ATTRIBUTE, 1, 0),
    CHANGE("fchown32", EVENT_ATTRIBUTE, 1, 0),
    CHANGE("fchownat", EVENT_ATTRIBUTE, 1, 2, .flags = 5),
    CHANGE("utime", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("utimes", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("futimesat", EVENT_ATTRIBUTE, 1, 2),
    CHANGE("utimensat", EVENT_ATTRIBUTE, 1, 2, .flags = 4),
    CHANGE("utimensat_time64", EVENT_ATTRIBUTE, 1, 2, .flags = 4),
    CHANGE("setxattr", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("lsetxattr", EVENT_ATTRIBUTE, CWD, 1, NO_FOLLOW),
    CHANGE("fsetxattr", EVENT_ATTRIBUTE, 1, 0),
    CHANGE("setxattrat", EVENT_ATTRIBUTE, 1, 2, .flags = 3),
    CHANGE("removexattr", EVENT_ATTRIBUTE, CWD, 1),
    CHANGE("lremovexattr", EVENT_ATTRIBUTE, CWD, 1, NO_FOLLOW),
    CHANGE("fremovexattr", EVENT_ATTRIBUTE, 1, 0),
    CHANGE("removexattrat", EVENT_ATTRIBUTE, 1, 2, .flags = 3),
    CHANGE("file_setattr", EVENT_ATTRIBUTE, 1, 2, .flags = 5),
    SYNC("fsync", 1),
    SYNC("fdatasync", 1),
    SYNC("syncfs", 1),
    SYNC("sync", 0),

    LOOK("stat", CWD, 1),
    LOOK("lstat", CWD, 1),
    LOOK("newfstatat", 1, 2),
    LOOK("statx", 1, 2),
    LOOK("access", CWD, 1),
    LOOK("faccessat", 1, 2),
    LOOK("faccessat2", 1, 2),

    {.name = "connect", .report = report_socket, .type = EVENT_CONNECT, .rule = {.action = ACTION_REPORT, .aspects = ASPECT_ALL, .operands = {{.fd = 1}, {.fd = CWD}}, .blob = 2}},
    {.name = "bind", .report = report_socket, .type = EVENT_BIND, .rule = {.action = ACTION_SUCCESS, .aspects = ASPECT_NETWORK | ASPECT_CHANGES, .operands = {{.fd = 1}, {.fd = CWD}}, .blob = 2}},
    {.name = "accept", .report = report_socket, .type = EVENT_ACCEPT, .rule = {.action = ACTION_SUCCESS, .aspects = ASPECT_NETWORK, .operands = {{.fd = FROM_RESULT}}}},
    {.name = "accept4", .report = report_socket, .type = EVENT_ACCEPT, .rule = {.action = ACTION_SUCCESS, .aspects = ASPECT_NETWORK, .operands = {{.fd = FROM_RESULT}}}},
    {.name = "socketcall",  .type = 0, .rule = {.action = ACTION_SOCKETCALL}},

    {.name = "execve", .report = report_failed_exec, .type = EVENT_EXEC, .rule = {.action = ACTION_EXEC, .aspects = ASPECT_READS, .operands = {{.fd = CWD, .path = 1}}}},
    {.name = "execveat", .report = report_failed_exec, .type = EVENT_EXEC, .rule = {.action = ACTION_EXEC, .aspects = ASPECT_READS, .operands = {{.fd = 1, .path = 2}}}},
    {.name = "exit",  .type = 0, .rule = {.action = ACTION_EXIT}},
    {.name = "exit_group",  .type = 0, .rule = {.action = ACTION_EXIT}},
    {.name = "rt_sigreturn",  .type = 0, .rule = {.action = ACTION_NO_RETURN}},
    {.name = "sigreturn",  .type = 0, .rule = {.action = ACTION_NO_RETURN}},
    {.name = "kill", .report = report_kill, .type = EVENT_KILL, .rule = {.action = ACTION_REPORT}, .value = 2},
    {.name = "tkill", .report = report_kill, .type = EVENT_KILL, .rule = {.action = ACTION_REPORT}, .value = 2},
    {.name = "tgkill", .report = report_kill, .type = EVENT_KILL, .rule = {.action = ACTION_REPORT}, .value = 3},
    {.name = "rt_sigqueueinfo", .report = report_kill, .type = EVENT_KILL, .rule = {.action = ACTION_REPORT}, .value = 2},

    MEMORY("mmap", EVENT_MMAP, ACTION_MMAP, 5),
    MEMORY("mmap2", EVENT_MMAP, ACTION_MMAP, 5),
    MEMORY("munmap", EVENT_MUNMAP, ACTION_MEMORY, 0),
    MEMORY("mremap", EVENT_MREMAP, ACTION_MEMORY, 0),
    MEMORY("brk", EVENT_BRK, ACTION_BRK, 0),
    {.name = "mprotect", .report = report_mprotect, .type = EVENT_MAP, .rule = {.action = ACTION_MPROTECT, .aspects = ASPECT_CHANGES}},
    {.name = "pkey_mprotect", .report = report_mprotect, .type = EVENT_MAP, .rule = {.action = ACTION_MPROTECT, .aspects = ASPECT_CHANGES}},

    {.name = "io_submit", .report = report_aio_request, .type = 0, .rule = {.action = ACTION_AIO_SUBMIT, .aspects = FILES}},
    {.name = "io_getevents", .report = report_aio_results, .type = 0, .rule = {.action = ACTION_AIO_REAP, .aspects = FILES}},
    {.name = "io_pgetevents", .report = report_aio_results, .type = 0, .rule = {.action = ACTION_AIO_REAP, .aspects = FILES}},
    {.name = "io_pgetevents_time64", .report = report_aio_results, .type = 0, .rule = {.action = ACTION_AIO_REAP, .aspects = FILES}},
    {.name = "mount", .report = report_mount, .type = 0, .rule = {.action = ACTION_SUCCESS, .aspects = 0, .operands = {{.fd = CWD, .path = 2}, {.fd = CWD}}, .text = 5}},
    {.name = "ptrace", .report = report_intrusion, .type = EVENT_BLIND, .rule = {.action = ACTION_SUCCESS, .aspects = ASPECT_ALL}, .value = 2},
    {.name = "process_vm_writev", .report = report_intrusion, .type = EVENT_BLIND, .rule = {.action = ACTION_SUCCESS, .aspects = ASPECT_ALL}, .value = 1},
};

#define URING(name) "io_uring " name
#define URING_OPEN(name) \
    {URING(name), report_uring_open, EVENT_OPEN, {ACTION_REPORT, FILES, {{URING_FD, 2}, {FROM_RESULT}}}, .flags = URING_FLAGS}
#define URING_TRANSFER(name, type, aspects) {URING(name), report_uring_transfer, type, {ACTION_REPORT, aspects, {{URING_FD}}}}
#define URING_READ(name) URING_TRANSFER(name, EVENT_READ, ASPECT_READS)
#define URING_WRITE(name) URING_TRANSFER(name, EVENT_WRITE, ASPECT_CHANGES | ASPECT_NETWORK)
#define URING_SEND(name) URING_TRANSFER(name, EVENT_WRITE, ASPECT_NETWORK)

#define URING_HARMLESS(name) {URING(name)}

/* Those that are left out are blind spots. Numbers stand where the build's headers may be older. */
static const struct syscall uring_operations[URING_LIMIT] = {
    [IORING_OP_OPENAT] = URING_OPEN("openat"),
    [IORING_OP_OPENAT2] = URING_OPEN("openat2"),
    [IORING_OP_CLOSE] = {.name = URING("close"), .report = tracker_close, .type = EVENT_CLOSE, .rule = {.action = ACTION_CLOSE, .aspects = 0, .operands = {{.fd = URING_FD}}}},
    [IORING_OP_READ] = URING_READ("read"),
    [IORING_OP_READV] = URING_READ("readv"),
    [IORING_OP_READ_FIXED] = URING_READ("read_fixed"),
    [60] = URING_READ("readv_fixed"),
    [IORING_OP_RECV] = URING_READ("recv"),
    [IORING_OP_RECVMSG] = URING_READ("recvmsg"),
    [IORING_OP_WRITE] = URING_WRITE("write"),
    [IORING_OP_WRITEV] = URING_WRITE("writev"),
    [IORING_OP_WRITE_FIXED] = URING_WRITE("write_fixed"),
    [61] = URING_WRITE("writev_fixed"),
    [IORING_OP_SPLICE] = URING_WRITE("splice"),
    [IORING_OP_SEND] = URING_SEND("send"),
    [IORING_OP_SENDMSG] = URING_SEND("sendmsg"),
    [47] = URING_SEND("send_zc"),
    [48] = URING_SEND("sendmsg_zc"),
    [IORING_OP_FSYNC] = SYNC(URING("fsync"), URING_FD),
    [IORING_OP_FALLOCATE] = CHANGE(URING("fallocate"), EVENT_TRUNCATE, URING_FD, 0),
    [55] = CHANGE(URING("ftruncate"), EVENT_TRUNCATE, URING_FD, 0, .value = URING_MODE),
    [41] = CHANGE(URING("fsetxattr"), EVENT_ATTRIBUTE, URING_FD, 0),
    [IORING_OP_UNLINKAT] = CHANGE(URING("unlinkat"), EVENT_UNLINK, URING_FD, 2, .flags = URING_FLAGS),
    [IORING_OP_MKDIRAT] = CHANGE(URING("mkdirat"), EVENT_MKDIR, URING_FD, 2, .value = URING_MODE),
    [IORING_OP_RENAMEAT] = MOVE(URING("renameat"), EVENT_RENAME, URING_FD, 2, URING_SECOND_FD, 4, .flags = URING_FLAGS),
    [IORING_OP_LINKAT] = MOVE(URING("linkat"), EVENT_LINK, URING_FD, 2, URING_SECOND_FD, 4, .flags = URING_FLAGS),
    [IORING_OP_SYMLINKAT] = {.name = URING("symlinkat"), .report = report_change, .type = EVENT_SYMLINK, .rule = {.action = ACTION_REPORT, .aspects = FILES, .operands = {{.fd = URING_SECOND_FD, .path = 4}}, .text = 2}},
    [IORING_OP_CONNECT] = {.name = URING("connect"), .report = report_socket, .type = EVENT_CONNECT, .rule = {.action = ACTION_REPORT, .aspects = ASPECT_ALL, .operands = {{.fd = URING_FD}, {.fd = CWD}}}},
    [42] = HIDES(URING("setxattr"), ASPECT_CHANGES, "set an attribute by path through io_uring"),
    [46] = HIDES(URING("command"), ASPECT_CHANGES, "sent a device a command through io_uring"),
    [64] = HIDES(URING("command"), ASPECT_CHANGES, "sent a device a command through io_uring"),
    [56] = HIDES(URING("bind"), ASPECT_CHANGES, "bound a socket through io_uring"),
    [IORING_OP_NOP] = URING_HARMLESS("nop"),
    [IORING_OP_POLL_ADD] = URING_HARMLESS("poll_add"),
    [IORING_OP_POLL_REMOVE] = URING_HARMLESS("poll_remove"),
    [IORING_OP_SYNC_FILE_RANGE] = URING_HARMLESS("sync_file_range"),
    [IORING_OP_TIMEOUT] = URING_HARMLESS("timeout"),
    [IORING_OP_TIMEOUT_REMOVE] = URING_HARMLESS("timeout_remove"),
    [IORING_OP_ACCEPT] = URING_HARMLESS("accept"),
    [IORING_OP_ASYNC_CANCEL] = URING_HARMLESS("async_cancel"),
    [IORING_OP_LINK_TIMEOUT] = URING_HARMLESS("link_timeout"),
    [IORING_OP_FILES_UPDATE] = URING_HARMLESS("files_update"),
    [IORING_OP_STATX] = URING_HARMLESS("statx"),
    [IORING_OP_FADVISE] = URING_HARMLESS("fadvise"),
    [IORING_OP_MADVISE] = URING_HARMLESS("madvise"),
    [IORING_OP_EPOLL_CTL] = URING_HARMLESS("epoll_ctl"),
    [IORING_OP_PROVIDE_BUFFERS] = URING_HARMLESS("provide_buffers"),
    [IORING_OP_REMOVE_BUFFERS] = URING_HARMLESS("remove_buffers"),
    [IORING_OP_TEE] = URING_HARMLESS("tee"),
    [IORING_OP_SHUTDOWN] = URING_HARMLESS("shutdown"),
    [40] = URING_HARMLESS("msg_ring"),
    [43] = URING_HARMLESS("fgetxattr"),
    [44] = URING_HARMLESS("getxattr"),
    [45] = URING_HARMLESS("socket"),
    [49] = URING_HARMLESS("read_multishot"),
    [50] = URING_HARMLESS("waitid"),
    [51] = URING_HARMLESS("futex_wait"),
    [52] = URING_HARMLESS("futex_wake"),
    [53] = URING_HARMLESS("futex_waitv"),
    [54] = URING_HARMLESS("fixed_fd_install"),
    [57] = URING_HARMLESS("listen"),
    [58] = URING_HARMLESS("recv_zc"),
    [59] = URING_HARMLESS("epoll_wait"),
    [62] = URING_HARMLESS("pipe"),
    [63] = URING_HARMLESS("nop128"),
};

const struct syscall unseen_uring = HIDES("io_uring_setup", FILES | ASPECT_NETWORK, "used io_uring, which cannot be followed here");
static const struct syscall unknown =
    HIDES("unknown", FILES | ASPECT_COMMANDS | ASPECT_NETWORK, "made a system call that this release does not know");
static const struct syscall unfollowed =
    HIDES("unfollowed", FILES | ASPECT_COMMANDS | ASPECT_NETWORK, "made a system call whose effects cannot be followed");
static const struct syscall counted = {.name = "counted"};
/* clang-format on */

const struct syscall *syscall_find(const char *name)
{
    switch (syscall_class_of(name)) {
    case SYSCALL_HARMLESS:
    case SYSCALL_INFERRED:
        return NULL;
    case SYSCALL_BLIND:
        return &unfollowed;
    case SYSCALL_RECORDED:
        for (size_t i = 0; i < LENGTH(syscalls); i++)
            if (streq(syscalls[i].name, name))
                return &syscalls[i];
        return streq(name, unseen_uring.name) ? &unseen_uring : &unknown;
    default:
        return &unknown;
    }
}

const struct syscall *syscall_at(unsigned index)
{
    if (index >= FIRST_URING_RULE && index < UNKNOWN_RULE) {
        const struct syscall *operation = &uring_operations[index - FIRST_URING_RULE];
        return operation->name ? operation : &unknown;
    }

    /* The old 32-bit mmap takes its arguments in memory. No C library uses it. */
    const char *name = syscall_name(index);
    if (!name || (index >= FIRST_COMPAT_RULE && streq(name, "mmap")))
        return &unknown;
    return syscall_find(name) ?: &counted;
}
