/*
 * This is ks-run's pipeline, with the ptrace backend. It runs inside the root, so paths mean to it what they
 * mean to the command, and it can hash the files that the command leaves.
 *
 * It reads a stranger's files, so it is confined too, and can load no library from them. The command is
 * confined once more: it has fewer capabilities and a Landlock domain of its own, either of which keeps it
 * from tracing the recorder or reaching its descriptors through /proc.
 */
#include "run/replay/recorder.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/thread.h"
#include "evidence/stream/writer.h"
#include "run/jail/confine.h"
#include "run/pack/pack_scratch.h"
#include "run/pack/secret_screen.h"
#include "run/pipeline/run.h"

#define CAPABILITY(name) (UINT64_C(1) << (name))
/* What a command that was root keeps. None of them reaches beyond the sandbox's own files and namespaces. */
#define ROOT_CAPABILITIES \
    (CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) | \
     CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETUID) | \
     CAPABILITY(CAP_NET_BIND_SERVICE))
#define RECORDER_CAPABILITIES \
    (ROOT_CAPABILITIES | CAPABILITY(CAP_SETPCAP) | CAPABILITY(CAP_SYS_PTRACE) | \
     CAPABILITY(CAP_CHECKPOINT_RESTORE))
#define SPOOL_LIMIT GIB

/* The session's `warn` has no context. */
static const struct sandbox *warned_sandbox;

static void warn(const char *message)
{
    sandbox_tell(warned_sandbox, SANDBOX_WARNING, message);
}

static void restore_limits(const struct pack *pack)
{
    vec_each(event, &pack->limits) {
        const struct pack_limit_fields *recorded = &(*event)->pack_limit;
        struct rlimit limit;

        /* The number of processes counts those of this machine's user. */
        if (recorded->resource == RLIMIT_NPROC || getrlimit(recorded->resource, &limit) < 0)
            continue;

        /* With no CPU time at all, the next tick would kill the command before it is traced. */
        uint64_t least = recorded->resource == RLIMIT_CPU ? 1 : 0;
        limit.rlim_cur = MIN(MAX(recorded->value, least), limit.rlim_max);
        setrlimit(recorded->resource, &limit);
    }
}

static bool was_inherited(const struct pack *pack, int fd)
{
    return pack->process->pack_process.descriptors >> fd & 1;
}

/* Keeps the pipeline's own descriptors off the numbers that the command is to inherit. */
static void reserve_descriptors(const struct pack *pack)
{
    for (int fd = STDERR_FILENO + 1; fd < PACK_DESCRIPTOR_LIMIT; fd++)
        if (was_inherited(pack, fd) && fcntl(fd, F_GETFD) < 0)
            dup3(STDIN_FILENO, fd, O_CLOEXEC);
}

/* With these numbers taken, the command's own descriptors get those that they had. */
static void fill_descriptors(const struct pack *pack)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDERR_FILENO + 1; fd < PACK_DESCRIPTOR_LIMIT; fd++)
        if (was_inherited(pack, fd))
            dup2(null, fd);
}

/* Runs in the command before its exec. */
static int prepare_command(const void *context)
{
    const struct sandbox *sandbox = context;
    const struct pack *pack = sandbox->plan->pack;
    const struct pack_process_fields *process = &pack->process->pack_process;

    /* A job in the background ignores SIGINT, and a shell that inherited that would have no Ctrl-C. */
    uint64_t ignored = sandbox->plan->interactive ? 0 : process->ignored_signals;
    for (int number = 1; number < NSIG; number++)
        signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    umask((mode_t)process->umask);
    pack_fix_addresses(NULL);
    fill_descriptors(pack);

    if (confine_files_to_root() < 0 ||
        confine_privileges(pack->start->pack.uid == 0 ? ROOT_CAPABILITIES : 0) < 0 ||
        confine_sealed_calls(buf_bytes(&sandbox->command_filter)) < 0)
        return -1;
    restore_limits(pack);
    return 0;
}

static int forbid_loading(const void *context)
{
    const struct sandbox *sandbox = context;

    return confine_sealed_calls(buf_bytes(&sandbox->no_loading_filter));
}

/* The pipeline would let the command run on, but a replay without evidence is of no use. */
static int write_events(void *context, struct bytes chunk)
{
    const struct sandbox *sandbox = context;

    if (fd_write(sandbox->events, chunk.data, chunk.size) < 0) {
        error_set(errno, "cannot write to $TMPDIR or /var/tmp");
        sandbox_fail(sandbox);
    }
    return 0;
}

static sigset_t recorded_mask(const struct pack *pack)
{
    sigset_t mask;

    sigemptyset(&mask);
    for (int number = 1; number < NSIG; number++)
        if (pack->process->pack_process.blocked_signals >> (number - 1) & 1)
            sigaddset(&mask, number);
    return mask;
}

/* Nothing of the host's environment is to reach the evidence, which names the command's home. */
static void replace_environment(const struct replay_plan *plan)
{
    static char *home_only[2];

    environ = home_only;
    vec_each(variable, &plan->environment)
        if (*variable && starts_with(*variable, "HOME="))
            home_only[0] = *variable;
}

static struct run_options options_of(struct sandbox *sandbox)
{
    const struct replay_plan *plan = sandbox->plan;
    const struct event *start = plan->pack->start;
    struct run_options options = {
        .session = {.ready_fd = -1, .spool_limit = SPOOL_LIMIT, .warn = warn},
        .backend = {.name = "ptrace", .warn = warn},
        .no_profile = true,
        .no_pcap = !plan->keeps_contents,
        .fingerprints = true,
    };

    options.backend.recorder.lean = !plan->keeps_contents;
    options.backend.recorder.pack = &sandbox->setup;
    options.session.target = (struct target_options){
        .command = plan->command,
        .timeout = plan->timeout,
        .stall = plan->stall,
        .grace = plan->grace,
        .start = {.environment = plan->environment.at,
                  .steering = &sandbox->setup.guide->steering,
                  .wanted_pid = plan->pack->threads.at[0]->tid,
                  .prepare = prepare_command,
                  .forked = forbid_loading,
                  .context = sandbox,
                  .replays = start->time,
                  .replays_duration = start->pack.duration},
    };
    return options;
}

/* --with and --env may have supplied secrets, and the new pack is as likely to be passed on as the old. */
static struct secret_screen *screen_like_recording(const struct replay_plan *plan)
{
    struct secret_screen *screen = secret_screen_new(&(struct screen_options){0},
                                                     plan->pack->start->pack.directory, plan->environment.at);

    secret_screen_follow(screen, plan->pack);
    return screen;
}

static int record(struct sandbox *sandbox, struct pid_steering steering)
{
    const struct replay_plan *plan = sandbox->plan;
    struct pack_guide guide = {
        .pack = plan->pack, .earliest_time = replay_plan_earliest_time(plan), .steering = steering};
    struct credentials credentials = {.uid = getuid(), .gid = getgid()};
    struct run_result result = {0};

    if (thread_gate_create() < 0 || confine_files_to_root() < 0 ||
        confine_privileges(RECORDER_CAPABILITIES) < 0 ||
        confine_sealed_calls(buf_bytes(&sandbox->recorder_filter)) < 0)
        return -1;

    /* The pipeline gives the command the mask that it finds. */
    sigset_t mask = recorded_mask(plan->pack);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    replace_environment(plan);
    reserve_descriptors(plan->pack);

    AUTO(secret_screen) struct secret_screen *screen =
        plan->keeps_contents ? screen_like_recording(plan) : NULL;
    sandbox->setup.screen = screen ? secret_screen_of_files(screen) : NULL;
    guide.debugged = plan->debugged;
    guide.debugger = sandbox->debugger;
    sandbox->setup.guide = &guide;
    sandbox->setup.credentials = &credentials;
    struct run_options options = options_of(sandbox);
    AUTO(writer) struct writer *writer = writer_new(write_events, sandbox);
    if (run_record(&options, &(claims){0}, writer_sink(writer), &result) < 0)
        return -1;

    if (result.ending.exec_errno) {
        AUTO_FREE char *message = xprintf("%s: %s", plan->command.at[0], strerror(result.ending.exec_errno));
        warn(message);
    }
    return writer_finish(writer);
}

void recorder_run(struct sandbox *sandbox, struct pid_steering steering)
{
    warned_sandbox = sandbox;
    if (record(sandbox, steering) < 0)
        sandbox_fail(sandbox);
    sandbox_tell(sandbox, SANDBOX_RECORDED, "");
    _exit(0);
}
