/*
 * Starts a step in a session and a mount namespace of its own, and watches it. We are its subreaper, so every
 * process that it leaves behind is our descendant and can be killed.
 */
#include "run/loop/step.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/units.h"
#include "sys/child.h"
#include "sys/users.h"

/* A compiler's first errors and a test's last lines are what matters. */
#define KEPT_AT_EACH_END (3 * KIB)
#define READ_SIZE (64 * KIB)
/* How many more reads take what is left in the pipe. A process that lingers could keep it full for ever. */
#define FINAL_READ_LIMIT 32
#define POLL_MS 50
#define KILL_ROUND_LIMIT 1000
#define KILL_ROUND_MICROSECONDS 1000

struct running_step {
    const struct loop_step *step;
    struct cgroup_limits *cgroups;
    struct child child;
    int input, output, signals;
    uint64_t printed;
};

static int bind_read_only(const char *path)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};

    if (mount(path, path, NULL, MS_BIND, NULL) < 0)
        return -1;
    return mount_setattr(AT_FDCWD, path, 0, &attributes, sizeof(attributes));
}

/* Runs in the child, and makes `read_only_paths` read-only in a new mount namespace. */
static int protect_paths(const struct loop_step *step)
{
    uid_t uid = getuid();
    gid_t gid = getgid();

    if (unshare(CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0)) < 0 || (uid && users_map_self(uid, gid) < 0) ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return -1;
    vec_each(path, step->read_only_paths)
        if (bind_read_only(*path) < 0 && errno != ENOENT)
            return -1;

    /* With these, root could get a writable name again: by unmounting, /proc/PID/root or a file handle. */
    static const int dropped[] = {CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH};
    for (size_t i = 0; i < LENGTH(dropped) && !step->is_ks_run; i++)
        prctl(PR_CAPBSET_DROP, dropped[i], 0, 0, 0);
    return 0;
}

static int prepare(const void *context)
{
    const struct running_step *running = context;
    setsid();
    if (dup2(running->input, STDIN_FILENO) < 0 ||
        (running->step->read_only_paths && protect_paths(running->step) < 0))
        return -1;
    return cgroup_limits_enter(running->cgroups);
}

/* While their number grows, processes are only stopped. Killing one would make room for another fork. */
static void kill_descendants(void)
{
    for (size_t known = 0, rounds = 0; rounds < KILL_ROUND_LIMIT; rounds++) {
        AUTO(pids) pids tree = {0};
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            ;

        processes_below(getpid(), NULL, &tree);
        if (!tree.count)
            return;

        vec_each(pid, &tree)
            kill(*pid, tree.count > known ? SIGSTOP : SIGKILL);
        known = tree.count;
        usleep(KILL_ROUND_MICROSECONDS);
    }
}

static void running_cleanup(struct running_step *running)
{
    child_cleanup(&running->child);
    cgroup_limits_free(running->cgroups);
    kill_descendants();
    fd_cleanup(&running->input);
    fd_cleanup(&running->output);
    fd_cleanup(&running->signals);
}

/* Returns whether there was any. */
static bool keep_output(struct running_step *running, struct step_result *result)
{
    struct buf *kept = &result->output;
    ssize_t size = read(running->output, buf_reserve(kept, READ_SIZE), READ_SIZE);
    if (size == 0)
        fd_cleanup(&running->output);
    if (size <= 0)
        return false;

    running->printed += (uint64_t)size;
    kept->size += (size_t)size;
    if (kept->size > 2 * KEPT_AT_EACH_END) {
        static const char gap[] = "\n[...]\n";
        memmove(kept->data + KEPT_AT_EACH_END, kept->data + kept->size - KEPT_AT_EACH_END, KEPT_AT_EACH_END);
        memcpy(kept->data + KEPT_AT_EACH_END - (sizeof(gap) - 1), gap, sizeof(gap) - 1);
        kept->size = 2 * KEPT_AT_EACH_END;
    }
    return true;
}

static int watch(struct running_step *running, struct step_result *result)
{
    const struct loop_step *step = running->step;
    int64_t deadline = host_monotonic() + step->timeout;
    int status;

    while (waitpid(running->child.pid, &status, WNOHANG) == 0) {
        struct pollfd fds[] = {{.fd = running->signals, .events = POLLIN},
                               {.fd = running->output, .events = POLLIN}};
        struct signalfd_siginfo signal;

        poll(fds, LENGTH(fds), POLL_MS);
        if (fds[0].revents && read(running->signals, &signal, sizeof(signal)) > 0 &&
            signal.ssi_signo != SIGCHLD)
            return fail("interrupted; the same command goes on from here");
        if (fds[1].revents)
            keep_output(running, result);

        bool floods = running->printed > STEP_OUTPUT_LIMIT && running->output >= 0;
        if (floods)
            fd_cleanup(&running->output);
        if (host_monotonic() < deadline && !floods)
            continue;

        /* The first time, the step gets SIGTERM and its grace. */
        kill(-running->child.pid, result->problem ? SIGKILL : SIGTERM);
        deadline = host_monotonic() + step->grace;
        if (result->problem)
            continue;
        if (floods)
            result->problem = xprintf("printed more than %s", show_size(STEP_OUTPUT_LIMIT).text);
        else
            result->problem = xprintf("was still running after %s", show_duration(step->timeout).text);
    }

    running->child.pid = 0;
    result->code = child_exit_code(status);
    for (int i = 0; i < FINAL_READ_LIMIT; i++)
        if (!keep_output(running, result))
            break;
    return 0;
}

static int start(struct running_step *running, const sigset_t *mask)
{
    const struct loop_step *step = running->step;
    AUTO(credentials) struct credentials credentials = {0};
    int ends[2];

    if (!step->is_ks_run && credentials_find(NULL, &credentials) < 0)
        return -1;
    running->cgroups = cgroup_limits_new(step->limits, step->read_only_paths != NULL);
    if (!running->cgroups)
        return -1;

    running->input = file_scratch(NULL);
    if (running->input < 0)
        return -1;
    if (fd_write(running->input, step->input.data, step->input.size) < 0 ||
        lseek(running->input, 0, SEEK_SET) < 0 || fchmod(running->input, 0444) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot prepare for %s", step->argv.at[0]);

    AUTO_CLOSE int write_end = ends[1];
    running->output = ends[0];
    fcntl(running->output, F_SETFL, O_NONBLOCK);

    struct child_setup setup = {
        .argv = &step->argv,
        .credentials = &credentials,
        .output_fds = {step->stdout_fd < 0 ? write_end : step->stdout_fd, write_end},
        .signal_mask = mask,
        .prepare = prepare,
        .context = running,
        .dies_with_us = true,
    };
    if (child_start(&setup, &running->child) < 0)
        return -1;
    errno = child_release(&running->child);
    return errno ? fail_errno("cannot run %s", step->argv.at[0]) : 0;
}

/* Returns what went wrong with a step that ended by itself, or NULL. */
static char *describe_ending(const struct running_step *running, int code)
{
    const struct loop_step *step = running->step;

    if (cgroup_limits_hit_processes(running->cgroups))
        return xprintf("tried to have more than %s processes",
                       show_count((uint64_t)step->limits.processes).text);
    if (cgroup_limits_hit_memory(running->cgroups))
        return xprintf("tried to use more than %s of memory", show_size((uint64_t)step->limits.memory).text);
    if (code && !step->is_ks_run)
        return xprintf("ended with status %d", code);
    return NULL;
}

int step_run(const struct loop_step *step, struct step_result *result)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    WITH_RIGHTS(RIGHTS_ROOT);
    sigset_t set = {0}, mask;

    for (size_t i = 0; i < LENGTH(handled); i++)
        sigaddset(&set, handled[i]);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigprocmask(SIG_BLOCK, &set, &mask);

    struct running_step running = {
        .step = step,
        .child.channel = -1,
        .input = -1,
        .output = -1,
        .signals = signalfd(-1, &set, SFD_CLOEXEC),
    };
    int outcome = start(&running, &mask);
    if (outcome == 0)
        outcome = watch(&running, result);
    if (outcome == 0 && !result->problem)
        result->problem = describe_ending(&running, result->code);

    running_cleanup(&running);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return outcome;
}

void step_result_cleanup(struct step_result *result)
{
    free(result->problem);
    buf_cleanup(&result->output);
}
