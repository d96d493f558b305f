/*
 * A recording and its replay run the same code. Each call that names a path is held while the files on the
 * way are added to the pack (packed_paths.c). Each call that reads the wall clock, random bytes or the like
 * gets its answer from the tracer (packed_values.c), which in a replay takes it from the recording.
 *
 * This file follows the threads. Programs seed their generators with their pid, and name files after it, so a
 * replay gives each new task the id that it had. It has a pid namespace of its own for that.
 */
#include "collect/record/ptrace/packing.h"

#include <linux/sched.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "collect/pack/tree_index.h"
#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/packed_paths.h"
#include "collect/record/ptrace/packed_places.h"
#include "collect/record/ptrace/packed_status.h"
#include "collect/record/ptrace/packed_values.h"
#include "collect/record/ptrace/tasks.h"

/* A field of /proc/PID/stat. */
#define STAT_TTY 7
/* The major numbers of terminals: virtual consoles and serial lines, and then pseudo-terminals. */
#define TTY_MAJOR 4
#define FIRST_PTY_MAJOR 136
#define LAST_PTY_MAJOR 143
#define MOUNTS_GAP "the run made namespaces or mounts, which a replay does not allow"

struct packing *packing_new(const struct pack_setup *setup, struct traced_task *command)
{
    struct packing *packing = NEW(struct packing);
    struct replayed_view view = {0};

    packing->setup = setup;
    packing->journal = journal_new(setup);
    readings_init(&packing->readings, packing->journal, setup->guide);
    if (setup->guide) {
        packing->steering = setup->guide->steering;
        shown_files_init(&packing->shown_files, setup->guide->pack);
        view = (struct replayed_view){&packing->shown_files, &packing->readings.clock};
    }
    packing->tree = file_tree_new(setup, packing->journal, view);
    command->packed = readings_begin_thread(&packing->readings, NULL, command->tid, false);
    return packing;
}

/* The first process. */

static uint64_t status_number(const char *status, const char *label, int base)
{
    const char *found = strstr(status, label);

    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

static void describe_streams(const struct tracer *tracer, const struct traced_task *task,
                             struct pack_process_fields *fields)
{
    struct stat streams[STDERR_FILENO + 1] = {0};

    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fstatat(tracer->proc, descriptor_link(task, fd).text, &streams[fd], 0) < 0 ||
            !S_ISCHR(streams[fd].st_mode))
            continue;

        unsigned driver = major(streams[fd].st_rdev);
        if (driver == TTY_MAJOR || (driver >= FIRST_PTY_MAJOR && driver <= LAST_PTY_MAJOR))
            fields->terminals |= 1U << fd;
    }
    fields->joined = streams[STDOUT_FILENO].st_dev == streams[STDERR_FILENO].st_dev &&
                     streams[STDOUT_FILENO].st_ino == streams[STDERR_FILENO].st_ino;
}

/* The tool screens standard input, but the command may make a copy of it. */
static void ban_screened_input(struct packing *packing, const struct traced_task *task)
{
    const struct pack_screen *screen = packing->setup->screen;
    AUTO_FREE char *path = process_link(task->tid, "fd/0");

    if (screen && path && *path == '/' && screen->by_path(screen, path)) {
        struct statx status;

        if (file_tree_stat(packing->tree, path, &status) && S_ISREG(status.stx_mode))
            file_tree_ban(packing->tree, path);
        file_tree_give_back_rights(packing->tree);
    }
}

/* Those that will outlast the exec decide the numbers of the command's own. */
static uint64_t inherited_descriptors(const struct traced_task *task)
{
    AUTO(pids) pids fds = {0};
    uint64_t mask = 0;

    descriptors_list(task, &fds);
    vec_each(fd, &fds) {
        if (*fd <= STDERR_FILENO || *fd >= PACK_DESCRIPTOR_LIMIT)
            continue;

        AUTO_FREE char *name = xprintf("fdinfo/%d", *fd);
        AUTO(buf) struct buf info = {0};

        process_read(task->tid, name, &info);
        if (info.size && !(status_number(buf_text(&info), "flags:", 8) & O_CLOEXEC))
            mask |= UINT64_C(1) << *fd;
    }
    return mask;
}

static void describe_process(struct tracer *tracer, struct traced_task *task)
{
    struct packing *packing = tracer->packing;
    AUTO(buf) struct buf status = {0};
    AUTO(buf) struct buf stat = {0};

    process_read(task->tid, "status", &status);
    process_read(task->tid, "stat", &stat);
    struct event event = {
        .type = EVENT_PACK_PROCESS,
        .pack_process = {.ppid = process_figure(buf_text(&status), "\nPPid:"),
                         .umask = status_number(status.data, "\nUmask:", 8),
                         .ignored_signals = status_number(status.data, "\nSigIgn:", 16),
                         .blocked_signals = status_number(status.data, "\nSigBlk:", 16),
                         .descriptors = inherited_descriptors(task),
                         .has_terminal = process_stat_field(buf_text(&stat), STAT_TTY) != 0},
    };
    describe_streams(tracer, task, &event.pack_process);
    journal_emit(packing->journal, &event);

    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;

        if (prlimit(task->tid, resource, NULL, &limit) == 0)
            journal_emit(packing->journal,
                         &(struct event){.type = EVENT_PACK_LIMIT,
                                         .pack_limit = {.resource = resource, .value = limit.rlim_cur}});
    }

    AUTO_FREE char *directory = process_link(task->tid, "cwd");
    packed_paths_use(tracer, task, directory ?: "/", USE_ENTER);
    ban_screened_input(packing, task);
    packing->has_described_process = true;
}

/* The descriptors that were to be closed at the exec are gone now. */
static void note_inheritance(struct tracer *tracer, const struct traced_task *task)
{
    AUTO(buf) struct buf personality = {0};
    AUTO(pids) pids fds = {0};

    descriptors_list(task, &fds);
    vec_each(fd, &fds) {
        struct file_status status;

        if (*fd > STDERR_FILENO &&
            file_status_read(tracer->proc, descriptor_link(task, *fd).text, 0, &status))
            *(struct file_status *)map_make(&tracer->packing->inherited, KEY(*fd), sizeof(status)) = status;
    }

    process_read(task->tid, "personality", &personality);
    if (personality.size && !(strtoul(buf_text(&personality), NULL, 16) & ADDR_NO_RANDOMIZE))
        journal_gap(tracer->packing->journal, true,
                    "the addresses of the processes were random, since personality(2) was refused");
}

/* Making tasks. */

static void begin_clone(struct packing *packing, struct traced_task *task)
{
    packing->cloning = task->tid;
    pid_steering_begin(&packing->steering,
                       readings_next_child(task->packed, task->call.flags & CLONE_THREAD));
}

static void enter_clone(struct packing *packing, struct traced_task *task)
{
    if (task->call.flags & (CLONE_NEWUSER | CLONE_NEWNS))
        journal_gap(packing->journal, false, MOUNTS_GAP);
    if (!packing->setup->guide)
        return;

    task->call.packing_awaits = true;
    task->call.held = packing->cloning != 0;
    if (task->call.held)
        vec_push(&packing->waiting_to_clone, task->tid);
    else
        begin_clone(packing, task);
}

static void end_clone(struct tracer *tracer, struct traced_task *task)
{
    struct packing *packing = tracer->packing;
    pids *waiting = &packing->waiting_to_clone;

    task->call.packing_awaits = false;
    if (packing->cloning != task->tid)
        return;
    pid_steering_end(&packing->steering);
    packing->cloning = 0;

    while (waiting->count && !packing->cloning) {
        struct traced_task *next = task_find(tracer, waiting->at[0]);

        waiting->count--;
        memmove(waiting->at, waiting->at + 1, waiting->count * sizeof(*waiting->at));
        if (next && next->call.held) {
            next->call.held = false;
            begin_clone(packing, next);
            task_resume(next, 0);
        }
    }
}

void packing_cloned(struct tracer *tracer, struct traced_task *parent, struct traced_task *child)
{
    child->process->reads_randomness = parent->process->reads_randomness;
    child->process->stops_for_randomness = parent->process->stops_for_randomness;
    child->packed = readings_begin_thread(&tracer->packing->readings, parent->packed, child->tid,
                                          child->process == parent->process);
    end_clone(tracer, parent);
}

void packing_executed(struct tracer *tracer, struct traced_task *task)
{
    struct packing *packing = tracer->packing;
    AUTO_FREE char *program = process_link(task->tid, "exe");
    AUTO(buf) struct buf arguments = {0};

    if (task->packed->number == 1)
        note_inheritance(tracer, task);
    process_read(task->tid, "cmdline", &arguments);
    task->packed = readings_exec(&packing->readings, task->packed, task->tid,
                                 pack_key(bytes_of(program ?: "")), pack_key(buf_bytes(&arguments)));
    packed_values_begin_program(tracer, task);
}

void packing_task_ended(struct tracer *tracer, struct traced_task *task)
{
    task->call.held = false;
    end_clone(tracer, task);
    readings_end_thread(&tracer->packing->readings, TAKE(task->packed));
}

/* Calls. */

void packing_call_entered(struct tracer *tracer, struct traced_task *task)
{
    const struct call_plan *plan = &tracer->setup->plans[task->call.rule];
    struct packing *packing = tracer->packing;
    bool was_denied = task->call.denied;

    if (!packing->has_described_process)
        describe_process(tracer, task);

    if (call_role_makes_task(plan->role))
        enter_clone(packing, task);

    packed_paths_entered(tracer, task, &plan->pack);
    task->call.packing_awaits |= packed_values_entered(tracer, task, &plan->pack) ||
                                 packed_places_entered(tracer, task, &plan->pack) ||
                                 plan->role == CALL_ROLE_MOUNTS;
    task->call.packing_awaits |= packed_status_entered(tracer, task, &plan->pack);

    /* What only the pack could not read is no blind spot of the evidence. */
    task->call.denied = was_denied;
}

void packing_call_returned(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct call_plan *plan = &tracer->setup->plans[task->call.rule];
    bool was_denied = task->call.denied;

    if (plan->role == CALL_ROLE_MOUNTS && result >= 0)
        journal_gap(tracer->packing->journal, false, MOUNTS_GAP);
    packed_values_returned(tracer, task, &plan->pack, result);
    packed_places_returned(tracer, task, &plan->pack, result);
    packed_status_returned(tracer->packing, task, &plan->pack, result);
    end_clone(tracer, task);
    task->call.denied = was_denied;
}

void packing_finish(struct tracer *tracer)
{
    struct packing *packing = tracer->packing;

    pid_steering_end(&packing->steering);
    map_each(entry, &tracer->tasks) {
        struct traced_task *task = entry->value;

        if (task->call.held)
            task_resume(task, 0);
        readings_end_thread(&packing->readings, TAKE(task->packed));
    }
    file_tree_write_index(packing->tree);
    journal_finish(packing->journal);

    /* The tracer may stay for processes that outlive the run, and must not keep the scratch files' space. */
    close(packing->setup->index);
    close(packing->setup->blobs);

    file_tree_free(packing->tree);
    journal_free(packing->journal);
    readings_cleanup(&packing->readings);
    shown_files_cleanup(&packing->shown_files);
    map_cleanup(&packing->inherited);
    pids_cleanup(&packing->waiting_to_clone);
    set_cleanup(&packing->given_ports);
    buf_cleanup(&packing->outcome.live);
    buf_cleanup(&packing->scratch);
    free(TAKE(tracer->packing));
}
