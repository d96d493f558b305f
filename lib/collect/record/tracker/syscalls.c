/*
 * The table of the system calls that are recorded, which every backend follows.
 *
 * An entry has a rule, which tells the backend what to gather (bpf/syscall_rules.h), and a handler, which
 * turns the call into events (handlers.h). To record another call, add it here and mark it RECORDED in
 * probe/syscalls.def.
 */
#include "collect/record/tracker/syscalls.h"

#include <fcntl.h>
#include <linux/io_uring.h>

#include "collect/record/tracker/handlers.h"

#define FILES (ASPECT_READS | ASPECT_CHANGES)

/* The parts of an entry. Their arguments say where a value is: ARG1 and the like. */
#define FD(where) .rule.operands[0] = {.fd = (where)}
#define PATH(where) PATH_AT(FROM_CWD, where)
#define PATH_AT(directory, where) .rule.operands[0] = {.fd = (directory), .path = (where)}
#define NEW_PATH(where) NEW_PATH_AT(FROM_CWD, where)
#define NEW_PATH_AT(directory, where) .rule.operands[1] = {.fd = (directory), .path = (where)}
#define RETURNS_FILE .rule.operands[1] = {.fd = FROM_RESULT}
/* For a call that may have a relative path inside its blob or text. */
#define NEEDS_CWD .rule.operands[1] = {.fd = FROM_CWD}
#define READS(...) .rule.operands[0] = {__VA_ARGS__}
#define WRITES(...) .rule.operands[1] = {__VA_ARGS__}
#define OFFSETS_BY_POINTER .rule.offset_pointer = sizeof(int64_t)
#define AFFECTS(set) .rule.aspects = (set)
#define NO_FOLLOW .implied = AT_SYMLINK_NOFOLLOW

/* An entry, and its common kinds. What follows the named arguments is parts, or fields of struct syscall. */
#define CALL(call, what, ...) \
    { \
        .name = (call), .rule.action = (what), __VA_ARGS__ \
    }
#define OPEN(call, ...) \
    CALL(call, ACTION_REPORT, .report = report_open, .type = EVENT_OPEN, AFFECTS(FILES), RETURNS_FILE, \
         __VA_ARGS__)
#define DUPLICATE(call, what, ...) \
    CALL(call, what, .report = report_descriptor, .type = EVENT_DESCRIPTOR, __VA_ARGS__)
#define READ(call, what, ...) CALL(call, what, .type = EVENT_READ, AFFECTS(ASPECT_READS), __VA_ARGS__)
#define WRITE(call, what, ...) \
    CALL(call, what, .type = EVENT_WRITE, AFFECTS(ASPECT_CHANGES | ASPECT_NETWORK), __VA_ARGS__)
#define COPY(call, ...) \
    CALL(call, ACTION_TRANSFER, .type = EVENT_WRITE, AFFECTS(FILES | ASPECT_NETWORK), __VA_ARGS__)
#define CHANGE_BY_FD(call, event, ...) \
    CALL(call, ACTION_REPORT, .report = report_change, .type = (event), AFFECTS(ASPECT_CHANGES), __VA_ARGS__)
#define CHANGE_BY_NAME(call, event, ...) CHANGE_BY_FD(call, event, .rule.by_name = true, __VA_ARGS__)
#define MOVE(call, event, ...) \
    CALL(call, ACTION_REPORT, .report = report_move, .type = (event), AFFECTS(FILES), .rule.by_name = true, \
         __VA_ARGS__)
#define SYNC(call, ...) CHANGE_BY_FD(call, EVENT_SYNC, .rule.timed = true, __VA_ARGS__)
#define LOOKUP(call, ...) CALL(call, ACTION_LOOKUP, .report = report_lookup, __VA_ARGS__)
#define PROBE(call, ...) CALL(call, ACTION_LOOKUP, .report = report_probe, __VA_ARGS__)
#define KILL(call, ...) CALL(call, ACTION_REPORT, .report = report_kill, .type = EVENT_KILL, __VA_ARGS__)
#define MEMORY(call, event, what, ...) \
    CALL(call, what, .report = report_memory, .type = (event), AFFECTS(ASPECT_MEMORY), __VA_ARGS__)
#define HIDES(call, set, effect) \
    CALL(call, ACTION_SUCCESS, .report = report_hidden, .type = EVENT_BLIND, AFFECTS(set), .hides = (effect))

static const struct syscall syscalls[] = {
    OPEN("open", PATH(ARG1), .flags = ARG2),
    OPEN("creat", PATH(ARG1), .implied = O_WRONLY | O_CREAT | O_TRUNC),
    OPEN("openat", PATH_AT(ARG1, ARG2), .flags = ARG3),
    OPEN("open_by_handle_at", .flags = ARG3),
    OPEN("openat2", PATH_AT(ARG1, ARG2), .rule.blob = ARG3),
    CALL("close", ACTION_CLOSE, .report = tracker_close, .type = EVENT_CLOSE, FD(ARG1)),
    CALL("close_range", ACTION_SUCCESS, .report = report_close_range, .type = EVENT_CLOSE),
    DUPLICATE("dup", ACTION_SUCCESS, FD(FROM_RESULT)),
    DUPLICATE("dup2", ACTION_REPLACE, FD(ARG2)),
    DUPLICATE("dup3", ACTION_REPLACE, FD(ARG2), .flags = ARG3),
    CALL("pidfd_getfd", ACTION_SUCCESS, .report = tracker_inherit, .type = EVENT_OPEN, AFFECTS(FILES),
         RETURNS_FILE),
    CALL("chdir", ACTION_REPLACE, .report = report_chdir, FD(FROM_CWD), .rule.text = ARG1),
    CALL("fchdir", ACTION_REPLACE, .report = tracker_set_cwd, FD(FROM_CWD)),
    CALL("seccomp", ACTION_SECCOMP),
    DUPLICATE("fcntl", ACTION_FCNTL, FD(ARG1), .value = ARG2),
    DUPLICATE("fcntl64", ACTION_FCNTL, FD(ARG1), .value = ARG2),

    READ("read", ACTION_TRANSFER, READS(.fd = ARG1), .layout = DATA_BUFFER),
    READ("readv", ACTION_TRANSFER, READS(.fd = ARG1), .layout = DATA_IOVECS),
    READ("pread64", ACTION_TRANSFER, READS(.fd = ARG1, .offset = ARG4), .layout = DATA_BUFFER),
    READ("preadv", ACTION_TRANSFER, READS(.fd = ARG1, .offset = ARG4), .layout = DATA_IOVECS),
    READ("preadv2", ACTION_TRANSFER, READS(.fd = ARG1, .offset = ARG4), .layout = DATA_IOVECS),
    READ("recv", ACTION_TRANSFER, READS(.fd = ARG1), .layout = DATA_BUFFER, .flags = ARG4),
    READ("recvfrom", ACTION_TRANSFER, READS(.fd = ARG1), .layout = DATA_BUFFER, .flags = ARG4),
    READ("recvmsg", ACTION_TRANSFER, READS(.fd = ARG1), .layout = DATA_MSGHDR, .flags = ARG3),
    READ("recvmmsg", ACTION_MESSAGES, READS(.fd = ARG1), .layout = DATA_MMSGHDRS, .flags = ARG4),
    READ("recvmmsg_time64", ACTION_MESSAGES, READS(.fd = ARG1), .layout = DATA_MMSGHDRS, .flags = ARG4),
    WRITE("write", ACTION_TRANSFER, WRITES(.fd = ARG1), .rule.prints = PRINTS_BUFFER, .layout = DATA_BUFFER),
    WRITE("writev", ACTION_TRANSFER, WRITES(.fd = ARG1), .rule.prints = PRINTS_IOVECS, .layout = DATA_IOVECS),
    WRITE("pwrite64", ACTION_TRANSFER, WRITES(.fd = ARG1, .offset = ARG4), .layout = DATA_BUFFER),
    WRITE("pwritev", ACTION_TRANSFER, WRITES(.fd = ARG1, .offset = ARG4), .layout = DATA_IOVECS),
    WRITE("pwritev2", ACTION_TRANSFER, WRITES(.fd = ARG1, .offset = ARG4), .layout = DATA_IOVECS),
    WRITE("vmsplice", ACTION_TRANSFER, WRITES(.fd = ARG1), .layout = DATA_IOVECS),
    WRITE("send", ACTION_TRANSFER, WRITES(.fd = ARG1), .layout = DATA_BUFFER),
    WRITE("sendto", ACTION_TRANSFER, WRITES(.fd = ARG1), .rule.blob = ARG5, .layout = DATA_BUFFER),
    WRITE("sendmsg", ACTION_MESSAGE, WRITES(.fd = ARG1), .layout = DATA_MSGHDR),
    WRITE("sendmmsg", ACTION_MESSAGES, WRITES(.fd = ARG1), .layout = DATA_MMSGHDRS),
    COPY("sendfile", READS(.fd = ARG2, .offset = ARG3), WRITES(.fd = ARG1), OFFSETS_BY_POINTER),
    COPY("sendfile64", READS(.fd = ARG2, .offset = ARG3), WRITES(.fd = ARG1), OFFSETS_BY_POINTER),
    COPY("splice", READS(.fd = ARG1, .offset = ARG2), WRITES(.fd = ARG3, .offset = ARG4), OFFSETS_BY_POINTER),
    COPY("tee", READS(.fd = ARG1), WRITES(.fd = ARG2)),
    COPY("copy_file_range", READS(.fd = ARG1, .offset = ARG2), WRITES(.fd = ARG3, .offset = ARG4),
         OFFSETS_BY_POINTER),
    CALL("ioctl", ACTION_IOCTL, .report = report_ioctl, .type = EVENT_ATTRIBUTE, AFFECTS(FILES), FD(ARG1)),

    CHANGE_BY_NAME("unlink", EVENT_UNLINK, PATH(ARG1)),
    CHANGE_BY_NAME("unlinkat", EVENT_UNLINK, PATH_AT(ARG1, ARG2), .flags = ARG3),
    CHANGE_BY_NAME("rmdir", EVENT_UNLINK, PATH(ARG1), .implied = AT_REMOVEDIR),
    CHANGE_BY_NAME("mkdir", EVENT_MKDIR, PATH(ARG1), .value = ARG2),
    CHANGE_BY_NAME("mkdirat", EVENT_MKDIR, PATH_AT(ARG1, ARG2), .value = ARG3),
    CHANGE_BY_NAME("mknod", EVENT_MKNOD, PATH(ARG1), .value = ARG2),
    CHANGE_BY_NAME("mknodat", EVENT_MKNOD, PATH_AT(ARG1, ARG2), .value = ARG3),
    CALL("symlink", ACTION_REPORT, .report = report_change, .type = EVENT_SYMLINK, AFFECTS(FILES), PATH(ARG2),
         .rule.text = ARG1, .rule.by_name = true),
    CALL("symlinkat", ACTION_REPORT, .report = report_change, .type = EVENT_SYMLINK, AFFECTS(FILES),
         PATH_AT(ARG2, ARG3), .rule.text = ARG1, .rule.by_name = true),
    MOVE("rename", EVENT_RENAME, PATH(ARG1), NEW_PATH(ARG2)),
    MOVE("renameat", EVENT_RENAME, PATH_AT(ARG1, ARG2), NEW_PATH_AT(ARG3, ARG4)),
    MOVE("renameat2", EVENT_RENAME, PATH_AT(ARG1, ARG2), NEW_PATH_AT(ARG3, ARG4), .flags = ARG5),
    MOVE("link", EVENT_LINK, PATH(ARG1), NEW_PATH(ARG2)),
    MOVE("linkat", EVENT_LINK, PATH_AT(ARG1, ARG2), NEW_PATH_AT(ARG3, ARG4), .flags = ARG5),
    CHANGE_BY_NAME("truncate", EVENT_TRUNCATE, PATH(ARG1), .value = ARG2),
    CHANGE_BY_NAME("truncate64", EVENT_TRUNCATE, PATH(ARG1), .value = ARG2),
    CHANGE_BY_FD("ftruncate", EVENT_TRUNCATE, FD(ARG1), .value = ARG2),
    CHANGE_BY_FD("ftruncate64", EVENT_TRUNCATE, FD(ARG1), .value = ARG2),
    CHANGE_BY_FD("fallocate", EVENT_TRUNCATE, FD(ARG1)),
    CHANGE_BY_NAME("chmod", EVENT_CHMOD, PATH(ARG1), .value = ARG2),
    CHANGE_BY_FD("fchmod", EVENT_CHMOD, FD(ARG1), .value = ARG2),
    CHANGE_BY_NAME("fchmodat", EVENT_CHMOD, PATH_AT(ARG1, ARG2), .value = ARG3),
    CHANGE_BY_NAME("fchmodat2", EVENT_CHMOD, PATH_AT(ARG1, ARG2), .value = ARG3, .flags = ARG4),
    CHANGE_BY_NAME("chown", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("chown32", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("lchown", EVENT_ATTRIBUTE, PATH(ARG1), NO_FOLLOW),
    CHANGE_BY_NAME("lchown32", EVENT_ATTRIBUTE, PATH(ARG1), NO_FOLLOW),
    CHANGE_BY_FD("fchown", EVENT_ATTRIBUTE, FD(ARG1)),
    CHANGE_BY_FD("fchown32", EVENT_ATTRIBUTE, FD(ARG1)),
    CHANGE_BY_NAME("fchownat", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG5),
    CHANGE_BY_NAME("utime", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("utimes", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("futimesat", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2)),
    CHANGE_BY_NAME("utimensat", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG4),
    CHANGE_BY_NAME("utimensat_time64", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG4),
    CHANGE_BY_NAME("setxattr", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("lsetxattr", EVENT_ATTRIBUTE, PATH(ARG1), NO_FOLLOW),
    CHANGE_BY_FD("fsetxattr", EVENT_ATTRIBUTE, FD(ARG1)),
    CHANGE_BY_NAME("setxattrat", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG3),
    CHANGE_BY_NAME("removexattr", EVENT_ATTRIBUTE, PATH(ARG1)),
    CHANGE_BY_NAME("lremovexattr", EVENT_ATTRIBUTE, PATH(ARG1), NO_FOLLOW),
    CHANGE_BY_FD("fremovexattr", EVENT_ATTRIBUTE, FD(ARG1)),
    CHANGE_BY_NAME("removexattrat", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG3),
    CHANGE_BY_NAME("file_setattr", EVENT_ATTRIBUTE, PATH_AT(ARG1, ARG2), .flags = ARG5),
    SYNC("fsync", FD(ARG1)),
    SYNC("fdatasync", FD(ARG1)),
    SYNC("syncfs", FD(ARG1)),
    SYNC("sync"),

    PROBE("stat", PATH(ARG1)),
    PROBE("lstat", PATH(ARG1)),
    PROBE("newfstatat", PATH_AT(ARG1, ARG2), .flags = ARG4),
    PROBE("statx", PATH_AT(ARG1, ARG2), .flags = ARG3),
    PROBE("access", PATH(ARG1)),
    PROBE("faccessat", PATH_AT(ARG1, ARG2)),
    PROBE("faccessat2", PATH_AT(ARG1, ARG2), .flags = ARG4),
    LOOKUP("stat64", PATH(ARG1)),
    LOOKUP("lstat64", PATH(ARG1)),
    LOOKUP("fstatat64", PATH_AT(ARG1, ARG2), .flags = ARG4),
    LOOKUP("oldstat", PATH(ARG1)),
    LOOKUP("oldlstat", PATH(ARG1)),
    LOOKUP("readlink", PATH(ARG1)),
    LOOKUP("readlinkat", PATH_AT(ARG1, ARG2)),

    CALL("connect", ACTION_REPORT, .report = report_socket, .type = EVENT_CONNECT, AFFECTS(ASPECT_ALL),
         FD(ARG1), NEEDS_CWD, .rule.blob = ARG2),
    CALL("bind", ACTION_SUCCESS, .report = report_socket, .type = EVENT_BIND,
         AFFECTS(ASPECT_NETWORK | ASPECT_CHANGES), FD(ARG1), NEEDS_CWD, .rule.blob = ARG2),
    CALL("accept", ACTION_SUCCESS, .report = report_socket, .type = EVENT_ACCEPT, AFFECTS(ASPECT_NETWORK),
         FD(FROM_RESULT)),
    CALL("accept4", ACTION_SUCCESS, .report = report_socket, .type = EVENT_ACCEPT, AFFECTS(ASPECT_NETWORK),
         FD(FROM_RESULT)),
    CALL("socketcall", ACTION_SOCKETCALL),

    CALL("execve", ACTION_EXEC, .report = report_failed_exec, .type = EVENT_EXEC, AFFECTS(ASPECT_READS),
         PATH(ARG1)),
    CALL("execveat", ACTION_EXEC, .report = report_failed_exec, .type = EVENT_EXEC, AFFECTS(ASPECT_READS),
         PATH_AT(ARG1, ARG2)),
    CALL("exit", ACTION_EXIT),
    CALL("exit_group", ACTION_EXIT),
    CALL("rt_sigreturn", ACTION_NO_RETURN),
    CALL("sigreturn", ACTION_NO_RETURN),
    KILL("kill", .value = ARG2),
    KILL("tkill", .value = ARG2),
    KILL("tgkill", .value = ARG3),
    KILL("rt_sigqueueinfo", .value = ARG2),

    MEMORY("mmap", EVENT_MMAP, ACTION_MMAP, FD(ARG5)),
    MEMORY("mmap2", EVENT_MMAP, ACTION_MMAP, FD(ARG5)),
    MEMORY("munmap", EVENT_MUNMAP, ACTION_MEMORY),
    MEMORY("mremap", EVENT_MREMAP, ACTION_MEMORY),
    MEMORY("brk", EVENT_BRK, ACTION_BRK),
    CALL("mprotect", ACTION_MPROTECT, .report = report_mprotect, .type = EVENT_MAP, AFFECTS(ASPECT_CHANGES)),
    CALL("pkey_mprotect", ACTION_MPROTECT, .report = report_mprotect, .type = EVENT_MAP,
         AFFECTS(ASPECT_CHANGES)),

    CALL("io_submit", ACTION_AIO_SUBMIT, .report = report_aio_request, AFFECTS(FILES)),
    CALL("io_getevents", ACTION_AIO_REAP, .report = report_aio_results, AFFECTS(FILES)),
    CALL("io_pgetevents", ACTION_AIO_REAP, .report = report_aio_results, AFFECTS(FILES)),
    CALL("io_pgetevents_time64", ACTION_AIO_REAP, .report = report_aio_results, AFFECTS(FILES)),
    CALL("mount", ACTION_SUCCESS, .report = report_mount, PATH(ARG2), NEEDS_CWD, .rule.text = ARG5),
    CALL("ptrace", ACTION_SUCCESS, .report = report_intrusion, .type = EVENT_BLIND, AFFECTS(ASPECT_ALL),
         .value = ARG2),
    CALL("process_vm_writev", ACTION_SUCCESS, .report = report_intrusion, .type = EVENT_BLIND,
         AFFECTS(ASPECT_ALL), .value = ARG1),
};

#define URING(name) "io_uring " name
#define URING_OPEN(name) \
    CALL(URING(name), ACTION_REPORT, .report = report_uring_open, .type = EVENT_OPEN, AFFECTS(FILES), \
         PATH_AT(URING_FD, URING_PATH), RETURNS_FILE, .flags = URING_FLAGS)
#define URING_TRANSFER(name, event, set) \
    CALL(URING(name), ACTION_REPORT, .report = report_uring_transfer, .type = (event), AFFECTS(set), \
         FD(URING_FD))
#define URING_READ(name) URING_TRANSFER(name, EVENT_READ, ASPECT_READS)
#define URING_WRITE(name) URING_TRANSFER(name, EVENT_WRITE, ASPECT_CHANGES | ASPECT_NETWORK)
#define URING_SEND(name) URING_TRANSFER(name, EVENT_WRITE, ASPECT_NETWORK)
#define URING_HARMLESS(name) CALL(URING(name), ACTION_COUNT)

/*
 * The paths of an operation come from the kernel and not from its values, so these only say that it has them.
 */
#define URING_PATH ARG2
#define URING_SECOND_PATH ARG4

/* By opcode. An operation that is left out is a blind spot. */
static const struct syscall uring_operations[URING_LIMIT] = {
    [IORING_OP_OPENAT] = URING_OPEN("openat"),
    [IORING_OP_OPENAT2] = URING_OPEN("openat2"),
    [IORING_OP_CLOSE] =
        CALL(URING("close"), ACTION_CLOSE, .report = tracker_close, .type = EVENT_CLOSE, FD(URING_FD)),
    [IORING_OP_READ] = URING_READ("read"),
    [IORING_OP_READV] = URING_READ("readv"),
    [IORING_OP_READ_FIXED] = URING_READ("read_fixed"),
    [URING_OP_READV_FIXED] = URING_READ("readv_fixed"),
    [IORING_OP_RECV] = URING_READ("recv"),
    [IORING_OP_RECVMSG] = URING_READ("recvmsg"),
    [IORING_OP_WRITE] = URING_WRITE("write"),
    [IORING_OP_WRITEV] = URING_WRITE("writev"),
    [IORING_OP_WRITE_FIXED] = URING_WRITE("write_fixed"),
    [URING_OP_WRITEV_FIXED] = URING_WRITE("writev_fixed"),
    [IORING_OP_SPLICE] = URING_WRITE("splice"),
    [IORING_OP_SEND] = URING_SEND("send"),
    [IORING_OP_SENDMSG] = URING_SEND("sendmsg"),
    [URING_OP_SEND_ZC] = URING_SEND("send_zc"),
    [URING_OP_SENDMSG_ZC] = URING_SEND("sendmsg_zc"),
    [IORING_OP_FSYNC] = SYNC(URING("fsync"), FD(URING_FD)),
    [IORING_OP_FALLOCATE] = CHANGE_BY_FD(URING("fallocate"), EVENT_TRUNCATE, FD(URING_FD)),
    [URING_OP_FTRUNCATE] =
        CHANGE_BY_FD(URING("ftruncate"), EVENT_TRUNCATE, FD(URING_FD), .value = URING_MODE),
    [URING_OP_FSETXATTR] = CHANGE_BY_FD(URING("fsetxattr"), EVENT_ATTRIBUTE, FD(URING_FD)),
    [IORING_OP_UNLINKAT] =
        CHANGE_BY_NAME(URING("unlinkat"), EVENT_UNLINK, PATH_AT(URING_FD, URING_PATH), .flags = URING_FLAGS),
    [IORING_OP_MKDIRAT] =
        CHANGE_BY_NAME(URING("mkdirat"), EVENT_MKDIR, PATH_AT(URING_FD, URING_PATH), .value = URING_MODE),
    [IORING_OP_RENAMEAT] = MOVE(URING("renameat"), EVENT_RENAME, PATH_AT(URING_FD, URING_PATH),
                                NEW_PATH_AT(URING_SECOND_FD, URING_SECOND_PATH), .flags = URING_FLAGS),
    [IORING_OP_LINKAT] = MOVE(URING("linkat"), EVENT_LINK, PATH_AT(URING_FD, URING_PATH),
                              NEW_PATH_AT(URING_SECOND_FD, URING_SECOND_PATH), .flags = URING_FLAGS),
    [IORING_OP_SYMLINKAT] =
        CALL(URING("symlinkat"), ACTION_REPORT, .report = report_change, .type = EVENT_SYMLINK,
             AFFECTS(FILES), PATH_AT(URING_SECOND_FD, URING_SECOND_PATH), .rule.text = URING_PATH),
    [IORING_OP_CONNECT] = CALL(URING("connect"), ACTION_REPORT, .report = report_socket,
                               .type = EVENT_CONNECT, AFFECTS(ASPECT_ALL), FD(URING_FD), NEEDS_CWD),
    [URING_OP_SETXATTR] =
        HIDES(URING("setxattr"), ASPECT_CHANGES, "set an attribute by path through io_uring"),
    [URING_OP_URING_CMD] =
        HIDES(URING("command"), ASPECT_CHANGES, "sent a device a command through io_uring"),
    [URING_OP_URING_CMD128] =
        HIDES(URING("command"), ASPECT_CHANGES, "sent a device a command through io_uring"),
    [URING_OP_BIND] = HIDES(URING("bind"), ASPECT_CHANGES, "bound a socket through io_uring"),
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
    [URING_OP_MSG_RING] = URING_HARMLESS("msg_ring"),
    [URING_OP_FGETXATTR] = URING_HARMLESS("fgetxattr"),
    [URING_OP_GETXATTR] = URING_HARMLESS("getxattr"),
    [URING_OP_SOCKET] = URING_HARMLESS("socket"),
    [URING_OP_READ_MULTISHOT] = URING_HARMLESS("read_multishot"),
    [URING_OP_WAITID] = URING_HARMLESS("waitid"),
    [URING_OP_FUTEX_WAIT] = URING_HARMLESS("futex_wait"),
    [URING_OP_FUTEX_WAKE] = URING_HARMLESS("futex_wake"),
    [URING_OP_FUTEX_WAITV] = URING_HARMLESS("futex_waitv"),
    [URING_OP_FIXED_FD_INSTALL] = URING_HARMLESS("fixed_fd_install"),
    [URING_OP_LISTEN] = URING_HARMLESS("listen"),
    [URING_OP_RECV_ZC] = URING_HARMLESS("recv_zc"),
    [URING_OP_EPOLL_WAIT] = URING_HARMLESS("epoll_wait"),
    [URING_OP_PIPE] = URING_HARMLESS("pipe"),
    [URING_OP_NOP128] = URING_HARMLESS("nop128"),
};

const struct syscall unseen_uring =
    HIDES("io_uring_setup", FILES | ASPECT_NETWORK, "used io_uring, which cannot be followed here");
static const struct syscall unknown = HIDES("unknown", FILES | ASPECT_COMMANDS | ASPECT_NETWORK,
                                            "made a system call that this release does not know");
static const struct syscall unfollowed = HIDES("unfollowed", FILES | ASPECT_COMMANDS | ASPECT_NETWORK,
                                               "made a system call whose effects cannot be followed");
static const struct syscall counted = {.name = "counted"};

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

    /* The old 32-bit mmap takes its arguments in memory, so the rule for mmap does not fit it. No C library
     * uses it. */
    const char *name = syscall_name(index);
    if (!name || (index >= FIRST_COMPAT_RULE && streq(name, "mmap")))
        return &unknown;
    return syscall_find(name) ?: &counted;
}
