/*
 * The strace backend of the recorder. It reads strace's text, and gives the tracker the same struct call that
 * the eBPF backend would. This file follows the process tree.
 *
 * The text has two sources. In a live run, live.c starts strace with options of our choice and reads a pipe.
 * In an import, import.c reads files that were made elsewhere, with any options. From there on they share
 * one path:
 *
 *   line_parser.c   turns lines into entries: whole calls, signals and exits
 *   dumps.c         adds the data of writes to them, if a live run is to look for lines
 *   interpreter.c   finds an entry's task, and handles forks, signals and exits
 *   calls.c         chooses a handler (handlers.h) for any other call
 *   a handler       parses the arguments (syntax.c), updates the model (tasks.c), and calls the tracker
 *
 * eBPF reads the kernel's objects, whereas strace prints only arguments and results. What the text lacks is
 * made up for as follows.
 *
 * - The file behind a descriptor, its position, and the working directory. tasks.c models them from the calls
 *   that change them. Where -y has annotated a descriptor, as in 3</etc/passwd>, the annotation corrects the
 *   model, since it comes from the kernel (operands.c).
 * - Resolved paths and the identity of files. The tracker looks them up in the file system, a moment after
 *   the call. In an import it is offline, and only follows symbolic links; procfs.c stands in for /proc.
 * - Which threads form a process, and what they share. That comes from the flags of clone. A child's lines
 *   often come before its parent's clone returns, so they wait in `deferred`, and the fork is dated just
 *   before the first of them.
 * - The mounts of a sandbox. In a live run, namespaces.c models them from the calls that make them.
 * - What the kernel does within a call. exec.c reads a script's #! line, and transfers.c coalesces I/O.
 *
 * What cannot be made up for is reported, and never guessed: an argument that strace did not decode
 * (undecoded.c), work that has no call of its own, such as that of io_uring (calls.c), calls that a filter
 * left out of an imported log (filter_check.c), and tasks whose start or end is missing (this file). Being
 * traced can also make a program fail, which tracker/hindrances.c reports.
 */
#include "collect/record/strace/interpreter.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "collect/record/strace/handlers.h"

/* A child runs for only a moment before its parent's fork returns. With more deferred entries than this, the
 * fork is taken to be missing from the log. */
#define DEFERRED_LIMIT 100000

#define LOG_ENDS_EARLY "strace's log ends before its processes do"

typedef VEC(struct log_entry) log_entries;

static void free_entries(void *pointer)
{
    log_entries *list = pointer;

    vec_each(entry, list) {
        free(entry->text);
        free((char *)entry->print_tail.data);
    }
    free(list->at);
    free(list);
}

struct interpreter *interpreter_new(struct tracker *tracker, uint32_t root, const char *directory)
{
    struct interpreter *interpreter = NEW(struct interpreter);
    interpreter->tracker = tracker;
    interpreter->root = root;
    interpreter->namespaces.followed = !tracker_is_offline(tracker) && shares_our_mounts(root);

    struct tasks *tasks = &interpreter->tasks;
    struct task *task = tasks_add(tasks, root, NULL, 0);
    struct file_object cwd = {.path = directory, .kind = "directory"};
    fd_table_set(tasks, task->directories, DIRECTORY_WORKING, tasks_describe(tasks, &cwd), false);

    tracker_adopt(tracker, root);
    return interpreter;
}

/* Tasks that appear before their fork. */

static void replay_deferred(struct interpreter *interpreter, uint32_t tid)
{
    log_entries *list = map_remove(&interpreter->deferred, KEY(tid));
    if (!list)
        return;

    interpreter->deferred_count -= list->count;
    vec_each(entry, list)
        interpreter_take(interpreter, entry);
    free_entries(list);
}

/* Returns the first process or, if that has ended, any other task. Returns NULL if there is none. */
static struct task *default_task(const struct interpreter *interpreter)
{
    const struct tasks *tasks = &interpreter->tasks;
    struct task *root = tasks_find(tasks, interpreter->root);

    if (!root && tasks->by_tid.entries.count)
        return tasks->by_tid.entries.at[0].value;
    return root;
}

/* Adds a task whose fork is not in the log. After strace -p, it is most likely a thread of the target. */
static void adopt_task(struct interpreter *interpreter, uint32_t tid, int64_t time)
{
    uint64_t flags = interpreter->attached ? CLONE_THREAD | CLONE_FILES | CLONE_FS : 0;
    const struct task *task = tasks_add(&interpreter->tasks, tid, default_task(interpreter), flags);

    tracker_adopt(interpreter->tracker, task->pid);
    tracker_blind(interpreter->tracker, &(struct call){.time = time}, ASPECT_ALL,
                  "give strace -f, and no filter", "the log has a process whose start it does not show");
}

/* Stops waiting for the forks of all the tasks that have deferred entries. */
static void adopt_deferred(struct interpreter *interpreter)
{
    while (interpreter->deferred.entries.count) {
        const struct map_entry *first = interpreter->deferred.entries.at;
        const log_entries *list = first->value;
        uint32_t tid = *(const uint32_t *)first->key;

        adopt_task(interpreter, tid, list->at[0].time);
        replay_deferred(interpreter, tid);
    }
}

static void defer_entry(struct interpreter *interpreter, const struct log_entry *entry)
{
    log_entries *list = map_make(&interpreter->deferred, KEY(entry->tid), sizeof(*list));
    struct log_entry copy = *entry;

    copy.text = xstrdup(entry->text);
    copy.print_tail.data =
        entry->print_tail.size ? xmemdup(entry->print_tail.data, entry->print_tail.size) : NULL;
    vec_push(list, copy);

    interpreter->deferred_count++;
    if (interpreter->deferred_count > DEFERRED_LIMIT)
        adopt_deferred(interpreter);
}

/* Forks. */

uint32_t forked_child(const struct call_text *text)
{
    const char *name = text->name;
    bool forks = streq(name, "clone") || streq(name, "clone3") || streq(name, "fork") || streq(name, "vfork");

    return forks && !strchr("-?", *text->result) ? syntax_pid(text->result) : 0;
}

/* Returns false if the log does not show the flags. */
static bool read_fork_flags(const struct call_text *text, uint64_t *flags)
{
    const char *value =
        syntax_after(text->arguments[1], "flags=") ?: syntax_after(text->arguments[2], "flags=");
    if (!value && streq(text->name, "clone")) /* With -e raw=, they are the first argument. */
        value = text->arguments[1];

    *flags = streq(text->name, "vfork") ? CLONE_VM : syntax_number(value);
    return value || !streq(text->name, "clone3");
}

static void handle_fork(struct step *step, uint32_t tid)
{
    if (tid == step->task->tid)
        return;

    uint64_t flags;
    bool flags_shown = read_fork_flags(step->text, &flags);
    task_end_batches(step->task);

    /* A child made with CLONE_UNTRACED is not in the log, so its refused ptrace is not either. */
    if (flags & CLONE_UNTRACED)
        tracker_hindered(step->tracker, &step->call, HINDRANCE_OWN_TRACER);

    struct task *child = tasks_add(step->tasks, tid, step->task, flags);
    enter_new_namespace(step, child, flags);
    if (!flags_shown) {
        /* It may be a thread, for which a copy of the descriptors would soon name the wrong files. */
        fd_table_close(step->tasks, child->files, 0, UINT32_MAX, CLOSE_NOW);
        report_undecoded(step, ASPECT_READS | ASPECT_CHANGES | ASPECT_NETWORK | ASPECT_OUTPUT, "flags");
    }

    if (!(flags & CLONE_THREAD)) {
        const log_entries *deferred = map_get(&step->interpreter->deferred, KEY(tid));
        struct call call = {
            .time = deferred ? deferred->at[0].time - 1 : step->call.time, .pid = tid, .tid = tid};
        tracker_fork(step->tracker, &call, step->task->pid, flags & CLONE_VM);
    }
    replay_deferred(step->interpreter, tid);
}

/* Signals and exits. */

/* Reports the end of a task, and frees it. */
static void end_task(struct interpreter *interpreter, const struct task *task, int64_t time, int wait_status)
{
    struct call call = {.time = time, .pid = task->pid, .tid = task->tid};
    bool is_leader = task->tid == task->pid;

    /* The tracker looks for the core file in the working directory. */
    const struct descriptor *cwd = fd_table_get(task->directories, DIRECTORY_WORKING);
    if (cwd && is_leader && WCOREDUMP(wait_status)) {
        call.operands[0].object = cwd->description->object;
        tracker_set_cwd(interpreter->tracker, &call);
    }

    if (is_leader && !interpreter->awaiting_exec)
        tracker_exit(interpreter->tracker, &call, wait_status);
    if (task->tid == interpreter->root) {
        interpreter->root_ended = true;
        interpreter->root_status = wait_status & ~WCOREFLAG;
    }
    tracker_thread_exit(interpreter->tracker, task->tid);
    tasks_remove(&interpreter->tasks, call.tid);
}

static void handle_signal(struct step *step, const char *notice)
{
    int number = (int)syntax_number(notice + strlen("--- "));
    const char *address = syntax_after(notice, "si_addr=");

    if (address) {
        /* Only a fault has an address. The tracker takes any positive code for a fault. */
        tracker_signal(step->tracker, &step->call, number, SEGV_MAPERR, syntax_number(address));
    } else {
        int code = (int)syntax_number(syntax_after(notice, "si_code="));
        tracker_signal(step->tracker, &step->call, number, code, syntax_pid(syntax_after(notice, "si_pid=")));
    }
}

static void handle_notice(struct step *step, const char *notice)
{
    const char *exited = syntax_after(notice, "+++ exited with ");
    const char *killed = syntax_after(notice, "+++ killed by ");
    const char *superseded = syntax_after(notice, "by execve in pid ");

    if (exited) {
        int code = (uint8_t)syntax_number(exited);
        end_task(step->interpreter, step->task, step->call.time, W_EXITCODE(code, 0));
    } else if (killed) {
        int status = WTERMSIG((int)syntax_number(killed));
        if (strstr(killed, "(core dumped)"))
            status |= WCOREFLAG;
        end_task(step->interpreter, step->task, step->call.time, status);
    } else if (superseded) {
        /* The thread that called execve goes on under the leader's tid. */
        if (syntax_pid(superseded) != step->task->tid)
            tasks_remove(step->tasks, syntax_pid(superseded));
    } else if (starts_with(notice, "--- SIG") && !step->interpreter->awaiting_exec) {
        handle_signal(step, notice);
    }
}

static void report_print(struct step *step, const struct log_entry *entry)
{
    struct print print = {.fd = entry->print_fd, .written = entry->print_written, .tail = entry->print_tail};

    if (print.tail.size)
        tracker_print(step->tracker, &step->call, &print);
    else
        tracker_print_gap(step->tracker, &step->call, print.fd);
}

void interpreter_take(struct interpreter *interpreter, const struct log_entry *entry)
{
    tasks_free_retired(&interpreter->tasks);

    struct task *task = entry->tid ? tasks_find(&interpreter->tasks, entry->tid) : default_task(interpreter);
    if (!task) {
        if (entry->tid)
            defer_entry(interpreter, entry);
        return;
    }
    task->traced = true;

    struct call_text text;
    struct step step = {
        .interpreter = interpreter,
        .tracker = interpreter->tracker,
        .tasks = &interpreter->tasks,
        .task = task,
        .text = &text,
        .call = {.time = entry->time, .began = entry->began, .pid = task->pid, .tid = task->tid},
    };
    if (entry->kind == ENTRY_NOTICE) {
        handle_notice(&step, entry->text);
        return;
    }
    if (entry->kind == ENTRY_GARBLED || !syntax_split(entry->text, &text)) {
        tracker_blind(step.tracker, &step.call, ASPECT_ALL,
                      "give strace -o FILE, to keep other output out of the log",
                      "a line of the log could not be read");
        return;
    }

    uint32_t child = forked_child(&text);
    if (child) {
        tracker_count(step.tracker, text.name, 1, 0);
        handle_fork(&step, child);
    } else {
        dispatch_call(&step);
    }
    if (entry->print_fd && !interpreter->awaiting_exec)
        report_print(&step, entry);
}

/* The end of the log. */

/* With -qq the log has no notices of exits, only the calls that ask for them. */
static bool has_called_exit(const struct tasks *tasks, const struct task *task)
{
    const struct task *leader = tasks_find(tasks, task->pid);
    return task->traced && (task->exited_at || (leader && leader->exited_at));
}

/* Gives each process that outlives a live run its own blind spot, which a claims file can trust by name. */
static void report_survivors(struct interpreter *interpreter, int64_t time)
{
    const struct tasks *tasks = &interpreter->tasks;

    map_each(entry, &tasks->by_tid) {
        const struct task *task = entry->value;
        bool stands_for_process = task->tid == task->pid || !tasks_find(tasks, task->pid);
        if (!stands_for_process || has_called_exit(tasks, task))
            continue;

        struct blind_spot spot = {
            .time = time,
            .pid = task->pid,
            .affects = ASPECT_ALL,
            .reason = LOG_ENDS_EARLY,
            .survivor = true,
        };
        tracker_blind_always(interpreter->tracker, spot);
    }
}

static void end_remaining_tasks(struct interpreter *interpreter)
{
    struct tasks *tasks = &interpreter->tasks;

    while (tasks->by_tid.entries.count) {
        const struct task *task = tasks->by_tid.entries.at[0].value;
        if (task->exited_at)
            end_task(interpreter, task, task->exited_at, task->wait_status);
        else
            tasks_remove(tasks, task->tid);
    }
}

bool interpreter_finish(struct interpreter *interpreter, int64_t time)
{
    struct tracker *tracker = interpreter->tracker;
    bool imported = tracker_is_offline(tracker);
    bool any_untraced = false, any_running = false;

    adopt_deferred(interpreter);
    map_each(entry, &interpreter->tasks.by_tid) {
        const struct task *task = entry->value;
        if (!task->traced)
            any_untraced = true;
        else if (!has_called_exit(&interpreter->tasks, task))
            any_running = true;
    }

    if (!imported)
        report_survivors(interpreter, time);
    end_remaining_tasks(interpreter);

    if (any_untraced)
        tracker_blind(tracker, &(struct call){.time = time}, ASPECT_ALL, imported ? "give strace -f" : NULL,
                      "strace did not follow a process or thread");
    else if (any_running && imported)
        tracker_blind(tracker, &(struct call){.time = time}, ASPECT_ALL, NULL, LOG_ENDS_EARLY);

    tracker_finish(tracker, time);
    return !any_running;
}

void interpreter_free(struct interpreter *interpreter)
{
    if (!interpreter)
        return;

    tracker_free(interpreter->tracker);
    tasks_cleanup(&interpreter->tasks);
    free(interpreter->namespaces.live.at);
    map_clear(&interpreter->deferred, free_entries);
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        buf_cleanup(&interpreter->texts[i]);
    buf_cleanup(&interpreter->sockaddr);
    buf_cleanup(&interpreter->annotation);
    free(interpreter);
}
