#include "collect/record/strace/interpreter.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/wait.h>

/* A child runs for only a moment before its parent's fork returns. */
#define EARLY_LIMIT 100000

typedef VEC(struct entry) entries;

static void free_entries(void *list)
{
    vec_each(entry, (entries *)list)
        free(entry->text);
    free(((entries *)list)->at);
    free(list);
}

struct follower *follower_new(struct tracker *tracker, uint32_t root, const char *directory)
{
    struct follower *follower = NEW(struct follower);
    *follower = (struct follower){.tracker = tracker, .root = root};
    struct task *task = tasks_add(&follower->tasks, root, NULL, 0);
    table_set(&follower->tasks, task->directories, DIRECTORY_WORKING,
              (struct descriptor){tasks_describe(
                  &follower->tasks, &(struct file_object){.path = directory, .kind = "directory"})});
    tracker_adopt(tracker, root);
    return follower;
}

uint32_t spelled_child(const struct spelled_call *spelled)
{
    const char *name = spelled->name;
    bool forks = streq(name, "clone") || streq(name, "clone3") || streq(name, "fork") || streq(name, "vfork");
    return forks && !strchr("-?", *spelled->result) ? syntax_pid(spelled->result) : 0;
}

bool spelled_arguments(const struct spelled_call *spelled, struct buf *list)
{
    size_t path = streq(spelled->name, "execveat") ? 2 : 1;
    const char *item = spelled->arguments[path + 1];
    if (*item != '[')
        return syntax_is_null(item);
    while (syntax_next_item(&item)) {
        size_t start = list->size;
        bool whole = syntax_string(item, list) == STRING_WHOLE;
        if (!whole) /* part of a word could match a pattern that the word does not */
            list->size = start;
        if (whole || (!start && syntax_string(spelled->arguments[path], list)))
            buf_char(list, '\0');
        if (!whole && (start || *item != '"'))
            return false;
    }
    return true;
}

/* Returns false if the log does not show them. */
static bool read_fork_flags(const struct spelled_call *spelled, uint64_t *flags)
{
    const char *text =
        syntax_after(spelled->arguments[1], "flags=") ?: syntax_after(spelled->arguments[2], "flags=");
    if (!text && streq(spelled->name, "clone")) /* with -e raw= they come first */
        text = spelled->arguments[1];

    *flags = streq(spelled->name, "vfork") ? CLONE_VM : syntax_number(text);
    return text || !streq(spelled->name, "clone3");
}

static void take_early(struct follower *follower, uint32_t tid)
{
    entries *list = map_remove(&follower->early, KEY(tid));
    if (!list)
        return;
    follower->early_count -= list->count;
    vec_each(entry, list)
        follower_take(follower, entry);
    free_entries(list);
}

static void follow_fork(struct step *step, uint32_t tid)
{
    struct follower *follower = step->follower;
    const entries *early = map_get(&follower->early, KEY(tid));
    uint64_t flags;
    bool legible = read_fork_flags(step->spelled, &flags);
    struct call call = {.time = early ? early->at[0].time - 1 : step->call.time, .pid = tid, .tid = tid};
    uint32_t parent = step->task->pid;
    if (tid == step->task->tid)
        return;
    memset(step->task->runs, 0, sizeof(step->task->runs));
    check_hindered_fork(step, flags);
    struct task *child = tasks_add(&follower->tasks, tid, step->task, flags);
    if (!legible) {
        /* It may be a thread, for which a copy of the descriptors would soon name the wrong files. */
        table_close(&follower->tasks, child->files, 0, UINT32_MAX, CLOSE_NOW);
        report_illegible(step, ASPECT_READS | ASPECT_CHANGES | ASPECT_NETWORK | ASPECT_OUTPUT, "flags");
    }
    if (!(flags & CLONE_THREAD))
        tracker_fork(follower->tracker, &call, parent, flags & CLONE_VM);
    take_early(follower, tid);
}

static void end_task(struct follower *follower, const struct task *task, int64_t time, int wait_status)
{
    struct call call = {.time = time, .pid = task->pid, .tid = task->tid};
    const struct descriptor *directory = table_get(task->directories, DIRECTORY_WORKING);
    if (directory && task->tid == task->pid && WCOREDUMP(wait_status)) {
        call.operands[0].object = directory->description->object;
        tracker_set_cwd(follower->tracker, &call);
    }
    if (task->tid == task->pid && !follower->held)
        tracker_exit(follower->tracker, &call, wait_status);
    if (task->tid == follower->root) {
        follower->root_ended = true;
        follower->root_status = wait_status & ~WCOREFLAG;
    }
    tracker_thread_exit(follower->tracker, task->tid);
    tasks_remove(&follower->tasks, call.tid);
}

static void follow_notice(struct step *step, const char *text)
{
    const char *rest;
    if ((rest = syntax_after(text, "+++ exited with "))) {
        end_task(step->follower, step->task, step->call.time,
                 W_EXITCODE((int)(syntax_number(rest) & 0xff), 0));
    } else if ((rest = syntax_after(text, "+++ killed by "))) {
        end_task(step->follower, step->task, step->call.time,
                 (int)(syntax_number(rest) & 0x7f) | (strstr(rest, "(core dumped)") ? WCOREFLAG : 0));
    } else if ((rest = syntax_after(text, "by execve in pid "))) {
        if (syntax_pid(rest) != step->task->tid)
            tasks_remove(&step->follower->tasks, syntax_pid(rest));
    } else if (starts_with(text, "--- SIG") && !step->follower->held) {
        const char *address = syntax_after(text, "si_addr=");
        tracker_signal(step->follower->tracker, &step->call, (int)syntax_number(text + strlen("--- ")),
                       address ? 1 : (int)syntax_number(syntax_after(text, "si_code=")),
                       address ? syntax_number(address) : syntax_pid(syntax_after(text, "si_pid=")));
    }
}

static struct task *any_task(const struct follower *follower)
{
    const struct map *all = &follower->tasks.by_tid;
    return map_get(all, KEY(follower->root)) ?: all->entries.count ? all->entries.at[0].value : NULL;
}

/* In a log of running processes it is most likely a thread; otherwise its fork is missing. */
static struct task *adopt(struct follower *follower, uint32_t tid, int64_t time)
{
    struct task *task = tasks_add(&follower->tasks, tid, any_task(follower),
                                  follower->attached ? CLONE_THREAD | CLONE_FILES | CLONE_FS : 0);
    tracker_adopt(follower->tracker, task->pid);
    tracker_blind(follower->tracker, &(struct call){.time = time}, ASPECT_ALL,
                  "give strace -f, and no filter", "the log has a process whose start it does not show");
    return task;
}

static void adopt_early(struct follower *follower)
{
    while (follower->early.entries.count) {
        const struct map_entry *first = follower->early.entries.at;
        uint32_t tid = *(const uint32_t *)first->key;
        adopt(follower, tid, ((entries *)first->value)->at[0].time);
        take_early(follower, tid);
    }
}

static void keep_early(struct follower *follower, const struct entry *entry)
{
    entries *list = map_make(&follower->early, KEY(entry->tid), sizeof(*list));
    vec_push(list, (struct entry){.kind = entry->kind,
                                  .tid = entry->tid,
                                  .time = entry->time,
                                  .text = xstrdup(entry->text),
                                  .began = entry->began});
    if (++follower->early_count > EARLY_LIMIT)
        adopt_early(follower);
}

void follower_take(struct follower *follower, const struct entry *entry)
{
    struct task *task = entry->tid ? map_get(&follower->tasks.by_tid, KEY(entry->tid)) : any_task(follower);
    struct spelled_call spelled;
    tasks_sweep(&follower->tasks);
    if (!task && entry->tid)
        keep_early(follower, entry);
    if (!task)
        return;
    struct step step = {.follower = follower,
                        .task = task,
                        .spelled = &spelled,
                        .call = {.time = entry->time, .pid = task->pid, .tid = task->tid}};
    step.call.began = entry->began;
    task->heard = true;
    if (entry->kind == ENTRY_NOTICE) {
        follow_notice(&step, entry->text);
    } else if (entry->kind == ENTRY_GARBLED || !syntax_split(entry->text, &spelled)) {
        tracker_blind(follower->tracker, &step.call, ASPECT_ALL,
                      "give strace -o FILE, to keep other output out of the log",
                      "a line of the log could not be read");
    } else if (spelled_child(&spelled)) {
        tracker_count(follower->tracker, spelled.name, 1, 0);
        follow_fork(&step, spelled_child(&spelled));
    } else {
        follow_call(&step);
    }
}

/* With -qq the log has no lines for exits, only the calls that ask for them. */
static bool has_exited(const struct follower *follower, const struct task *task)
{
    const struct task *leader = map_get(&follower->tasks.by_tid, KEY(task->pid));
    return task->heard && (task->exited_at || (leader && leader->exited_at));
}

/* As a survivor's, this blind spot can be trusted by the process's name. */
static void report_let_go(struct follower *follower, const struct task *task, int64_t time)
{
    tracker_blind_always(follower->tracker,
                         (struct blind_spot){.time = time,
                                             .pid = task->pid,
                                             .affects = ASPECT_ALL,
                                             .reason = "strace's log ends before its processes do",
                                             .survivor = true});
}

bool follower_finish(struct follower *follower, int64_t time)
{
    bool unheard = false, running = false;
    adopt_early(follower);
    map_each(entry, &follower->tasks.by_tid) {
        const struct task *task = entry->value;
        unheard |= !task->heard;
        running |= task->heard && !has_exited(follower, task);
        bool first_of_process = task->tid == task->pid || !map_get(&follower->tasks.by_tid, KEY(task->pid));
        if (!tracker_is_offline(follower->tracker) && first_of_process && !has_exited(follower, task))
            report_let_go(follower, task, time);
    }
    while (follower->tasks.by_tid.entries.count) {
        const struct task *task = follower->tasks.by_tid.entries.at[0].value;
        if (task->exited_at)
            end_task(follower, task, task->exited_at, task->wait_status);
        else
            tasks_remove(&follower->tasks, task->tid);
    }
    if (unheard)
        tracker_blind(follower->tracker, &(struct call){.time = time}, ASPECT_ALL,
                      tracker_is_offline(follower->tracker) ? "give strace -f" : NULL,
                      "strace did not follow a process or thread");
    else if (running && tracker_is_offline(follower->tracker))
        tracker_blind(follower->tracker, &(struct call){.time = time}, ASPECT_ALL, NULL,
                      "strace's log ends before its processes do");
    tracker_finish(follower->tracker, time);
    return !running;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    tracker_free(follower->tracker);
    tasks_cleanup(&follower->tasks);
    map_clear(&follower->early, free_entries);
    for (size_t i = 0; i < OPERAND_COUNT; i++)
        buf_cleanup(&follower->texts[i]);
    buf_cleanup(&follower->blob);
    buf_cleanup(&follower->note);
    free(follower);
}
