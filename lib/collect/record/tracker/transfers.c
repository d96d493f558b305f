#include "collect/record/tracker/tracker.h"

#include <fcntl.h>
#include <linux/fs.h>

struct run {
    struct event *pattern; /* what the rest of the run is reported as */
    struct event *first;   /* its first call, while the timeline still holds that */
    int64_t first_time;
    bool seekable;
};

struct thread {
    struct run runs[RUN_SLOTS];
};

void free_thread(void *thread)
{
    for (size_t i = 0; thread && i < RUN_SLOTS; i++)
        free(((struct thread *)thread)->runs[i].pattern);
    free(thread);
}

void forget_thread(struct tracker *tracker, uint32_t tid)
{
    free_thread(map_remove(&tracker->threads, KEY(tid)));
}

/* A call that a signal interrupts returns one of these inside the kernel, and is then restarted or gets
 * EINTR. */
static uint64_t visible_errno(uint32_t error)
{
    return error >= 512 && error <= 516 ? 4 : error;
}

static struct event file_transfer(struct tracker *tracker, const struct call *call, const struct object *file,
                                  bool writing)
{
    struct event event = call_event(call, writing ? EVENT_WRITE : EVENT_READ);
    const char *name = call->syscall->name;
    event.read = (struct read_fields){
        .path = file->path,
        .handle = tracker_handle(tracker, file, false),
        .call = streq(name, "read") || streq(name, "write") ? "" : name,
        .kind = file->kind,
        .device = file->device,
        .inode = file->inode,
        .synced = writing && file->flags & O_DSYNC,
        .removed = file->removed,
        .requested = writing ? tracker_requested(tracker, file) : "",
        .outside = is_outside_process_file(tracker, call, file->path, file->device),
    };
    if (writing && event.write.outside && ends_with(file->path, "/mem"))
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES | ASPECT_COMMANDS | ASPECT_NETWORK, NULL,
                      "a process took control of one outside the recording, through %s", file->path);
    if (file->lost)
        tracker_blind(tracker, call, writing ? ASPECT_CHANGES : ASPECT_READS, NULL,
                      "an open file could not be named");
    return event;
}

static void add_totals(struct event *event, const struct run_totals *totals, bool seekable)
{
    int64_t last = (int64_t)totals->last == event->time ? 0 : (int64_t)totals->last;
    if (event->type == EVENT_SEND || event->type == EVENT_RECEIVE) {
        event->send.bytes += totals->bytes;
        event->send.calls += totals->calls;
        event->send.error = visible_errno(totals->error);
        event->send.last = last;
        return;
    }
    if (seekable && !event->read.calls)
        event->read.offset = totals->offset;
    event->read.seeks += seekable ? totals->seeks : 0;
    event->read.bytes += totals->bytes;
    event->read.calls += totals->calls;
    event->read.error = visible_errno(totals->error);
    event->read.last = last;
}

static bool is_seekable(const struct object *file)
{
    return file_kind_of(file->kind) == FILE_KIND_FILE || file_kind_of(file->kind) == FILE_KIND_DEVICE;
}

/* The event without its figures. */
static struct event describe_transfer(struct tracker *tracker, const struct call *call,
                                      const struct run_totals *totals)
{
    const struct object *file = &call->operands[0].object;
    const struct endpoint *endpoint = file->endpoint;
    bool writing = totals->slot >= RUN_SLOTS / 2;
    if (!endpoint)
        return file_transfer(tracker, call, file, writing);
    struct event event = call_event(call, writing ? EVENT_SEND : EVENT_RECEIVE);
    if (!endpoint->stream)
        note_local_address(tracker, call, endpoint);
    tracker->scratch.size = 0;
    char *destination = buf_reserve(&tracker->scratch, sizeof(endpoint->peer));
    format_address(call->blob, destination, sizeof(endpoint->peer));
    if (protocol_of(endpoint->protocol) == PROTOCOL_TCP && *endpoint->peer)
        *destination = '\0'; /* a connected socket ignores the address that a send gives */
    event.send = (struct send_fields){.address = *destination ? destination : endpoint->peer,
                                      .protocol = endpoint->protocol,
                                      .handle = tracker_handle(tracker, file, false)};
    const struct handle *handle = tracker_open_file(tracker, file, false);
    bool checked = handle && handle->peer_checked;
    if (starts_with(destination, "unix:") && !totals->error)
        event.send.inside = check_unix_peer(tracker, call, destination, 0);
    else if (protocol_of(endpoint->protocol) == PROTOCOL_UNIX && writing && !totals->error && !checked)
        event.send.inside = check_unix_peer(tracker, call, endpoint->peer, endpoint->peer_pid);
    else if (protocol_of(endpoint->protocol) == PROTOCOL_UNIX)
        event.send.inside = is_own_unix_peer(tracker, endpoint->peer, endpoint->peer_pid);
    return event;
}

struct event transfer_event(struct tracker *tracker, const struct call *call, const struct run_totals *totals)
{
    struct event event = describe_transfer(tracker, call, totals);
    add_totals(&event, totals, is_seekable(&call->operands[0].object));
    note_fifo_transfer(tracker, &event, totals->bytes);
    return event;
}

void report_run_start(struct tracker *tracker, const struct call *call, const struct run_totals *totals)
{
    if (!call->operands[0].object.path)
        return;
    struct event event = describe_transfer(tracker, call, totals);
    struct thread *thread = map_make(&tracker->threads, KEY(call->tid), sizeof(*thread));
    struct run *run = &thread->runs[totals->slot % RUN_SLOTS];
    event_keep(&run->pattern, &event);
    run->seekable = is_seekable(&call->operands[0].object);
    add_totals(&event, totals, run->seekable);
    note_fifo_transfer(tracker, &event, totals->bytes);
    if (!screen_for_jail(tracker, &event)) {
        free(TAKE(run->pattern));
        return;
    }
    run->first = timeline_add(tracker->timeline, &event);
    run->first_time = event.time;
}

void report_run_more(struct tracker *tracker, const struct call *call, const struct run_totals *totals)
{
    struct thread *thread = map_get(&tracker->threads, KEY(call->tid));
    struct run *run = thread ? &thread->runs[totals->slot % RUN_SLOTS] : NULL;
    if (!run || !run->pattern)
        return; /* a run is opened only if its first record got through */
    if (!timeline_holds(tracker->timeline, run->first_time)) {
        run->pattern->time = run->first_time = call->time;
        run->first = timeline_add(tracker->timeline, run->pattern);
    }
    add_totals(run->first, totals, run->seekable);
    note_fifo_transfer(tracker, run->first, totals->bytes);
}

void report_clone(struct tracker *tracker, const struct call *call)
{
    const struct object *target = &call->operands[0].object, *source = &call->operands[1].object;
    struct file_clone_range range = {0};
    if (!source->path || !target->path) {
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES, NULL, "a cloned file could not be named");
        return;
    }
    if (call->blob.size == sizeof(range))
        memcpy(&range, call->blob.data, sizeof(range));
    uint64_t bytes = range.src_length ? range.src_length : source->size - MIN(range.src_offset, source->size);
    for (int writing = 0; writing <= 1; writing++) {
        struct event event = file_transfer(tracker, call, writing ? target : source, writing);
        event.read.call = "clone";
        event.read.synced = false;
        add_totals(&event,
                   &(struct run_totals){.bytes = bytes,
                                        .offset = writing ? range.dest_offset : range.src_offset,
                                        .last = call->time,
                                        .calls = 1},
                   true);
        tracker_emit(tracker, &event);
    }
}
