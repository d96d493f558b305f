/* The bottom of the tracker: the way out for events and blind spots, and the tables of processes and open
 * files. */
#include "collect/record/tracker/state.h"

#include <errno.h>
#include <signal.h>

#define BLIND_REASON_LIMIT 1000
#define REPORTS_PER_REASON 4
#define PID_MAX_LIMIT (1 << 22) /* as in the kernel */

/* What has been reported so far for one reason of a blind spot. */
struct blind_reason {
    unsigned affects;
    uint32_t pids[REPORTS_PER_REASON]; /* 0 stands for every process */
    size_t count;
};

bool tracker_is_offline(const struct tracker *tracker)
{
    return tracker->offline;
}

struct event *emit_and_hold(struct tracker *tracker, const struct event *event)
{
    const struct event *stored = tracker->stage ? tracker->stage->take(tracker->stage, event) : event;
    struct event *held = timeline_add(tracker->timeline, stored);
    return stored == event ? held : NULL;
}

void tracker_emit(struct tracker *tracker, const struct event *event)
{
    emit_and_hold(tracker, event);
}

void note_local_address(struct tracker *tracker, const struct call *call, const struct endpoint *endpoint)
{
    if (tracker->stage)
        tracker->stage->local_address(tracker->stage, call->pid, endpoint->local);
}

bool tracker_mounts_keep_paths(struct tracker *tracker, uint32_t pid)
{
    return tracker->stage && tracker->stage->mounts_keep_paths(tracker->stage, pid);
}

void tracker_blind_always(struct tracker *tracker, struct blind_spot spot)
{
    sink_blind(timeline_sink(tracker->timeline), spot);
}

void tracker_blind(struct tracker *tracker, const struct call *call, unsigned affects, const char *remedy,
                   const char *format, ...)
{
    AUTO(buf) struct buf text = {0};
    va_list arguments;

    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);

    /* Past the limit, one report for each set of aspects is enough to keep the verdicts right. */
    bool too_many = tracker->blind_reasons.entries.count > BLIND_REASON_LIMIT;
    struct blind_reason *reason =
        map_make(&tracker->blind_reasons, too_many ? KEY(affects) : buf_bytes(&text), sizeof(*reason));
    if (affects & ~reason->affects)
        *reason = (struct blind_reason){.affects = reason->affects | affects};

    /* A claims file can trust one process, and its blind spot must not then hide another's. So each of the
     * first few processes gets a report of its own, and a last one without a pid stands for the rest. */
    for (size_t i = 0; i < reason->count; i++)
        if (reason->pids[i] == call->pid || !reason->pids[i])
            return;
    uint32_t pid = reason->count + 1 < REPORTS_PER_REASON ? call->pid : 0;
    reason->pids[reason->count++] = pid;

    struct blind_spot spot = {
        .time = call->time,
        .pid = pid,
        .affects = reason->affects,
        .reason = buf_text(&text),
        .remedy = remedy,
    };
    tracker_blind_always(tracker, spot);
}

struct tracked_process *get_process(struct tracker *tracker, uint32_t pid)
{
    if (!tracker->pids_seen)
        tracker->pids_seen = xcalloc(PID_MAX_LIMIT / CHAR_BIT, 1);
    if (pid < PID_MAX_LIMIT)
        setbit(tracker->pids_seen, pid);

    return map_make(&tracker->processes, KEY(pid), sizeof(struct tracked_process));
}

bool was_recorded(const struct tracker *tracker, uint32_t pid)
{
    return tracker->pids_seen && pid && pid < PID_MAX_LIMIT && isset(tracker->pids_seen, pid);
}

void tracker_adopt(struct tracker *tracker, uint32_t pid)
{
    get_process(tracker, pid);
}

bool tracker_follows(const struct tracker *tracker, uint32_t pid)
{
    return map_get(&tracker->processes, KEY(pid));
}

bool tracker_follows_any(const struct tracker *tracker)
{
    return tracker->processes.entries.count > 0;
}

void tracker_members(const struct tracker *tracker, pids *members)
{
    map_each(entry, &tracker->processes) {
        pid_t pid = *(const pid_t *)entry->key;

        /* One that ended while it was being adopted, or whose exit was lost, is still in the table. */
        if (kill(pid, 0) == 0 || errno != ESRCH)
            vec_push(members, pid);
    }
}

void process_memory_reset(struct process_memory *memory)
{
    free(memory->image.code.at);
    free(memory->crash);
    remote_cleanup(&memory->copied_blocks);
    *memory = (struct process_memory){0};
}

void tracked_process_free(void *process)
{
    struct tracked_process *tracked = process;
    if (!tracked)
        return;

    process_memory_reset(&tracked->memory);
    for (size_t i = 0; i < PRINT_FDS; i++)
        buf_cleanup(&tracked->prints.lines[i].text);
    free(tracked->cwd);
    free(tracked);
}

/* Entries are never removed. The kernel reuses the address of a closed file, which bounds the table. */
struct handle *get_handle(struct tracker *tracker, const struct file_object *file, bool just_opened)
{
    if (!file->key)
        return NULL;

    struct handle *handle = map_make(&tracker->handles, KEY(file->key), sizeof(*handle));
    if (just_opened || !handle->number || handle->inode != file->inode) {
        free(handle->requested);
        *handle = (struct handle){.number = ++tracker->handle_count, .inode = file->inode};
    }
    return handle;
}

uint64_t handle_number(struct tracker *tracker, const struct file_object *file, bool just_opened)
{
    const struct handle *handle = get_handle(tracker, file, just_opened);
    return handle ? handle->number : 0;
}

const char *handle_requested_path(struct tracker *tracker, const struct file_object *file)
{
    const struct handle *handle = get_handle(tracker, file, false);
    return handle && handle->requested ? handle->requested : "";
}

void handle_free(void *handle)
{
    free(((struct handle *)handle)->requested);
    free(handle);
}
