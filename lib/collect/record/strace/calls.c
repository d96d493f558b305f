/* What each call of a log means. Most need only the recorder's own rule for them. */
#include "collect/record/strace/interpreter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define FILES (ASPECT_READS | ASPECT_CHANGES)
#define SHEBANG_LIMIT 256 /* the kernel's own */

static void blind(struct step *step, unsigned aspects, const char *what)
{
    if (step->call.result >= 0)
        tracker_blind(step->follower->tracker, &step->call, aspects, "record it with eBPF, through sudo",
                      "a process %s, which strace cannot follow", what);
}

static void follow_uring(struct step *step)
{
    blind(step, FILES | ASPECT_NETWORK, "used io_uring");
    follow_new_descriptors(step);
}

static void follow_aio(struct step *step)
{
    blind(step, ASPECT_CHANGES, "used Linux AIO");
}

static void follow_mount(struct step *step)
{
    if (!tracker_mounts_keep_paths(step->follower->tracker, step->task->pid))
        blind(step, FILES, "changed its mounts or its namespace");
}

/* One that is newer than strace has its number for a name, and bare numbers for arguments. */
static void follow_unknown(struct step *step)
{
    uint64_t number = syntax_number(step->spelled->name + strlen("syscall_"));
    const char *name = number < SYSCALL_LIMIT ? syscall_name((unsigned)number) : NULL;
    if (!name || syscall_class_of(name) != SYSCALL_HARMLESS)
        blind(step, name ? FILES : FILES | ASPECT_COMMANDS | ASPECT_NETWORK, "made a newer system call");
}

static void follow_unshare(struct step *step)
{
    if (step->call.result == 0)
        tasks_unshare(&step->follower->tasks, step->task, step->call.values[1]);
}

static void follow_exit(struct step *step)
{
    struct task *task = streq(step->spelled->name, "exit")
                            ? step->task
                            : map_get(&step->follower->tasks.by_tid, KEY(step->task->pid));
    if (task) {
        task->exited_at = step->call.time;
        task->wait_status = W_EXITCODE((int)(step->call.values[1] & 0xff), 0);
    }
}

/* Appends the words that the kernel puts before a script's name. False if it is no script. */
static bool add_interpreter(const char *path, struct buf *list)
{
    char line[SHEBANG_LIMIT + 1] = {0};
    AUTO_CLOSE int fd = file_open_regular(path, &(struct stat){0});
    if (fd < 0 || fd_read_at(fd, line, SHEBANG_LIMIT, 0) < 2 || !starts_with(line, "#!"))
        return false;
    size_t end = strcspn(line, "\n");
    while (line[end - 1] == ' ' || line[end - 1] == '\t')
        end--;
    line[end] = '\0';
    char *rest = line + 2 + strspn(line + 2, " \t");
    buf_item(list, strsep(&rest, " \t"));
    if (rest)
        buf_item(list, rest + strspn(rest, " \t"));
    return true;
}

/* A program can be started under any name, so its path stands in only for one that -s has cut short. */
static bool shows_first_argument(const struct spelled_call *spelled)
{
    const char *arguments = spelled->arguments[streq(spelled->name, "execveat") ? 3 : 2];
    return starts_with(arguments, "[\"") && !starts_with(arguments, "[\"\"...");
}

static void report_program(struct step *step)
{
    struct tracker *tracker = step->follower->tracker;
    AUTO(buf) struct buf given = {0};
    AUTO(buf) struct buf arguments = {0};
    struct resolved_path program = tracker_resolve(tracker, &step->call, 0, PATH_FOLLOW | PATH_STAT);
    AUTO_FREE char *path = xstrdup(program.path);
    bool whole = spelled_arguments(step->spelled, &given);
    if (!whole && !shows_first_argument(step->spelled)) {
        report_illegible(step, ASPECT_COMMANDS, "arguments");
        given.size = 0;
        buf_item(&given, step->call.operands[0].text ?: path);
    }
    bool scripted =
        !tracker_is_offline(tracker) && step->call.operands[0].text && add_interpreter(path, &arguments);
    size_t replaced = scripted && given.size ? strlen(given.data) + 1 : 0;
    if (scripted)
        buf_item(&arguments, step->call.operands[0].text);
    buf_add(&arguments, buf_text(&given) + replaced, given.size - replaced);
    buf_text(&arguments);
    step->call.operands[1].object =
        (struct file_object){.path = path, .kind = "file", .device = program.device, .inode = program.inode};
    tracker_exec(tracker, &step->call,
                 &(struct exec){.arguments = buf_bytes(&arguments),
                                .parent = step->task->parent,
                                .scripted = scripted,
                                .cut = !whole});
    if (!scripted)
        check_hindered_program(step, path);
}

static void follow_exec(struct step *step)
{
    step_load_operands(step);
    bool illegible = report_illegible_paths(step, ASPECT_COMMANDS | ASPECT_READS);
    if (step->call.result < 0) {
        if (!illegible)
            tracker_call(step->follower->tracker, &step->call);
        return;
    }

    if (!illegible)
        report_program(step);
    tasks_unshare(&step->follower->tasks, step->task, CLONE_FILES);
    table_close(&step->follower->tasks, step->task->files, 0, UINT32_MAX, CLOSE_MARKED);
    step->task->heap_start = 0;
}

static void follow_memory(struct step *step)
{
    struct call *call = &step->call;
    enum action action = call->syscall->rule.action;
    if (call_errno(call) || (action == ACTION_MPROTECT && !(call->values[3] & PROT_WRITE)))
        return;
    if (action == ACTION_MMAP && !(call->values[4] & MAP_ANONYMOUS))
        step_load_operands(step);
    if (call->operands[0].object.path_unknown && call->values[4] & MAP_SHARED && call->values[3] & PROT_WRITE)
        report_illegible(step, ASPECT_CHANGES, "file");
    if (action == ACTION_BRK)
        call->values[2] = step->task->heap_start = step->task->heap_start ?: (uint64_t)call->result;
    tracker_call(step->follower->tracker, call);
}

/* Open files keep up with their names, so that later writes are put down to the right one. */
static void follow_change(struct step *step)
{
    struct tracker *tracker = step->follower->tracker;
    struct call *call = &step->call;
    bool renames = call->syscall->type == EVENT_RENAME;
    step_load_operands(step);
    if (report_illegible_paths(step, call->syscall->rule.aspects))
        return;

    bool moves = call->result == 0 && (renames || call->syscall->type == EVENT_UNLINK);
    AUTO_FREE char *from = moves ? xstrdup(tracker_resolve(tracker, call, 0, 0).path) : NULL;
    AUTO_FREE char *to = moves && renames ? xstrdup(tracker_resolve(tracker, call, 1, 0).path) : NULL;
    if (call->result >= 0 || call->syscall->rule.action == ACTION_REPORT)
        tracker_call(tracker, call);
    if (moves && *from == '/')
        tasks_move(&step->follower->tasks, from, to, renames && call_flags(call) & RENAME_EXCHANGE);
}

/* clang-format off */
static const struct special {
    const char *name;
    void (*follow)(struct step *step);
} specials[] = {
    {"close_range", follow_close_range}, {"dup", follow_dup}, {"dup2", follow_dup}, {"dup3", follow_dup},
    {"fcntl", follow_dup}, {"fcntl64", follow_dup}, {"lseek", follow_seek}, {"_llseek", follow_seek},
    {"chdir", follow_chdir}, {"fchdir", follow_chdir}, {"chroot", follow_chdir}, {"unshare", follow_unshare},
    {"connect", follow_socket_call}, {"bind", follow_socket_call}, {"accept", follow_socket_call},
    {"accept4", follow_socket_call}, {"getsockname", follow_socket_call},
    {"io_uring_setup", follow_uring}, {"io_submit", follow_aio},
    {"mount", follow_mount}, {"move_mount", follow_mount}, {"open_tree", follow_mount}, {"fsmount", follow_mount},
    {"pivot_root", follow_mount}, {"setns", follow_mount}, {"open_tree_attr", follow_mount},
    {"umount", follow_mount}, {"umount2", follow_mount},
    {"pidfd_getfd", follow_new_descriptors},
};
/* clang-format on */

static void follow_by_rule(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;
    enum action action = syscall->rule.action;
    if (action >= ACTION_TRANSFER && action <= ACTION_MESSAGES)
        follow_transfer(step);
    else if (action >= ACTION_MEMORY && action <= ACTION_MPROTECT)
        follow_memory(step);
    else if (action == ACTION_IOCTL)
        follow_ioctl(step);
    else if (action == ACTION_CLOSE)
        follow_close(step);
    else if (action == ACTION_EXEC)
        follow_exec(step);
    else if (syscall->type == EVENT_OPEN)
        follow_open(step);
    else if (action == ACTION_REPORT || action == ACTION_SUCCESS)
        follow_change(step);
}

static bool ends_runs(const struct syscall *syscall)
{
    enum action action = syscall->rule.action;
    return action == ACTION_REPORT || action == ACTION_SUCCESS ||
           (action >= ACTION_CLOSE && action <= ACTION_EXEC);
}

/* A call that was cut short by the end of its thread may have done its work, or part of it. */
static void follow_unreturned(struct step *step)
{
    const struct syscall *syscall = step->call.syscall;
    const struct operand_rule *written = syscall ? &syscall->rule.operands[1] : NULL;
    if (syscall && syscall->rule.action == ACTION_EXIT) {
        follow_exit(step);
    } else if (syscall && syscall->type == EVENT_CONNECT) {
        step->call.result = -EINTR;
        follow_socket_call(step);
    } else if (syscall && syscall->type == EVENT_WRITE) {
        const struct description *file = step_description(step, step->spelled->arguments[written->fd]);
        if (file->object.endpoint) {
            step->call.result = -EINTR;
            follow_transfer(step);
            return;
        }
        struct event event = call_event(&step->call, EVENT_UNCONFIRMED);
        event.unconfirmed = (struct truncate_fields){.path = file->object.path,
                                                     .device = file->object.device,
                                                     .inode = file->object.inode,
                                                     .call = syscall->name,
                                                     .kind = file->object.kind,
                                                     .removed = file->object.removed};
        if (file_kind_of(file->object.kind) == FILE_KIND_FILE)
            tracker_emit(step->follower->tracker, &event);
    } else if (syscall && syscall->rule.by_name) {
        tracker_blind(step->follower->tracker, &step->call, ASPECT_CHANGES, NULL,
                      "a thread was ended during %s", syscall->name);
    }
}

/* With -e inject= the result is strace's own, and the call may never have reached the kernel. */
static void follow_injected(struct step *step)
{
    tracker_blind(step->follower->tracker, &step->call, ASPECT_ALL,
                  "give strace no -e inject= or -e fault=", "strace tampered with %s", step->spelled->name);
}

void follow_call(struct step *step)
{
    struct follower *follower = step->follower;
    struct call *call = &step->call;
    const char *name = step->spelled->name;
    bool returned = syntax_result(step->spelled->result, &call->result);
    if (follower->held && (!streq(name, "execve") || !returned || call->result))
        return;
    follower->held = false;
    call->syscall = starts_with(name, "syscall_") ? NULL : syscall_find(name);
    for (size_t i = 1; i <= ARGUMENT_LIMIT; i++)
        call->values[i] = syntax_number(step->spelled->arguments[i]);
    tracker_count(follower->tracker, name, 1, call_errno(call) != 0);
    if (call->syscall && ends_runs(call->syscall))
        memset(step->task->runs, 0, sizeof(step->task->runs));
    if (returned && strstr(step->spelled->result, "(INJECTED")) {
        follow_injected(step);
        return;
    }
    if (returned && follower->omissions)
        omissions_check_descriptors(follower->omissions, step);
    check_hindered_ptrace(step);

    const struct special *special = specials;
    while (special < specials + LENGTH(specials) && !streq(special->name, name))
        special++;
    if (!returned)
        follow_unreturned(step);
    else if (special < specials + LENGTH(specials))
        special->follow(step);
    else if (starts_with(name, "syscall_"))
        follow_unknown(step);
    else if (call->syscall)
        follow_by_rule(step);
    else
        follow_new_descriptors(step);
}
