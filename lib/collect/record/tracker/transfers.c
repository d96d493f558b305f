/*
 * Reads, writes, sends and receives.
 *
 * A program can make millions of these, so a backend coalesces them: consecutive calls of one thread, on one
 * file and in one direction, form a batch. It reports the first call with its file (tracker_io_start), and
 * the later ones only as totals (tracker_io_continue). A thread has BATCH_SLOTS batches at a time.
 *
 * The timeline holds each event for a moment, to sort it. While it still holds a batch's event, further
 * totals are added to that event in place. After that they start a new event, made from the batch's template.
 */
#include "collect/record/tracker/transfers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>

#include "base/address.h"
#include "collect/record/tracker/daemons.h"

struct io_batch {
    struct event *template; /* its event, without any totals */
    struct event *held;     /* its latest event in the timeline, which is valid only while that holds it */
    int64_t held_time;
    bool seekable;
};

struct io_batches {
    struct io_batch slots[BATCH_SLOTS];
};

void io_batches_free(void *batches)
{
    struct io_batches *thread = batches;
    if (!thread)
        return;

    for (size_t i = 0; i < BATCH_SLOTS; i++)
        free(thread->slots[i].template);
    free(thread);
}

void tracker_thread_exit(struct tracker *tracker, uint32_t tid)
{
    io_batches_free(map_remove(&tracker->io_batches, KEY(tid)));
}

/* The errno as the process would see it. */
static uint64_t visible_errno(uint32_t error)
{
    return error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK ? EINTR : error;
}

static bool is_seekable(const struct file_object *file)
{
    enum file_kind kind = file_kind_of(file->kind);
    return kind == FILE_KIND_FILE || kind == FILE_KIND_DEVICE;
}

static void add_totals(struct event *event, const struct batch_totals *totals, bool seekable)
{
    /* The time of the last call is left out if it is the event's own. */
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
    if (seekable)
        event->read.seeks += totals->seeks;
    event->read.bytes += totals->bytes;
    event->read.calls += totals->calls;
    event->read.error = visible_errno(totals->error);
    event->read.last = last;
}

/* `type` is EVENT_READ or EVENT_WRITE. */
static struct event make_file_template(struct tracker *tracker, const struct call *call,
                                       const struct file_object *file, enum event_type type)
{
    const char *name = call->syscall->name;
    bool writing = type == EVENT_WRITE;

    struct event event = call_event(call, type);
    event.read = (struct read_fields){
        .path = file->path,
        .handle = handle_number(tracker, file, false),
        .call = streq(name, "read") || streq(name, "write") ? "" : name,
        .kind = file->kind,
        .device = file->device,
        .inode = file->inode,
        .synced = writing && file->flags & O_DSYNC,
        .removed = file->removed,
        .requested = writing ? handle_requested_path(tracker, file) : "",
        .outside = is_outside_process_file(tracker, call, file->path, file->device),
    };

    if (writing && event.write.outside && ends_with(file->path, "/mem"))
        tracker_blind(tracker, call, HIJACK_ASPECTS, NULL,
                      "a process took control of one outside the recording, through %s", file->path);
    if (file->path_unknown)
        tracker_blind(tracker, call, writing ? ASPECT_CHANGES : ASPECT_READS, NULL,
                      "an open file could not be named");
    return event;
}

/* `type` is EVENT_SEND or EVENT_RECEIVE. */
static struct event make_socket_template(struct tracker *tracker, const struct call *call,
                                         enum event_type type, bool succeeded)
{
    const struct file_object *socket = &call->operands[0].object;
    const struct endpoint *endpoint = socket->endpoint;
    enum protocol protocol = protocol_of(endpoint->protocol);

    if (!endpoint->stream)
        note_local_address(tracker, call, endpoint);

    /* This is the address that sendto gave, which a connected TCP socket ignores. */
    tracker->scratch.size = 0;
    char *destination = buf_reserve(&tracker->scratch, sizeof(endpoint->peer));
    format_sockaddr(call->blob, destination, sizeof(endpoint->peer));
    if (protocol == PROTOCOL_TCP && *endpoint->peer)
        *destination = '\0';

    const struct handle *handle = get_handle(tracker, socket, false);
    struct event event = call_event(call, type);
    event.send = (struct send_fields){
        .address = *destination ? destination : endpoint->peer,
        .protocol = endpoint->protocol,
        .handle = handle ? handle->number : 0,
    };

    bool peer_checked = handle && handle->peer_checked;
    if (starts_with(destination, UNIX_PREFIX) && succeeded)
        event.send.inside = check_unix_peer(tracker, call, destination, 0);
    else if (protocol == PROTOCOL_UNIX && type == EVENT_SEND && succeeded && !peer_checked)
        event.send.inside = check_unix_peer(tracker, call, endpoint->peer, endpoint->peer_pid);
    else if (protocol == PROTOCOL_UNIX)
        event.send.inside = is_recorded_unix_peer(tracker, endpoint->peer, endpoint->peer_pid);
    return event;
}

/* The event of a transfer on the first operand, without its totals. */
static struct event make_template(struct tracker *tracker, const struct call *call,
                                  const struct batch_totals *totals)
{
    const struct file_object *file = &call->operands[0].object;
    bool writing = totals->slot >= FIRST_WRITE_SLOT;

    if (file->endpoint)
        return make_socket_template(tracker, call, writing ? EVENT_SEND : EVENT_RECEIVE, !totals->error);
    return make_file_template(tracker, call, file, writing ? EVENT_WRITE : EVENT_READ);
}

struct event make_transfer_event(struct tracker *tracker, const struct call *call,
                                 const struct batch_totals *totals)
{
    struct event event = make_template(tracker, call, totals);

    add_totals(&event, totals, is_seekable(&call->operands[0].object));
    note_fifo_transfer(tracker, &event, totals->bytes);
    return event;
}

static void emit_batch_event(struct tracker *tracker, struct io_batch *batch, int64_t time,
                             const struct batch_totals *totals)
{
    struct event event = event_copy(batch->template);

    event.time = time;
    add_totals(&event, totals, batch->seekable);
    batch->held = emit_and_hold(tracker, &event);
    batch->held_time = time;
}

void tracker_io_start(struct tracker *tracker, const struct call *call, const struct batch_totals *totals)
{
    const struct file_object *file = &call->operands[0].object;
    if (!file->path)
        return;

    struct event template = make_template(tracker, call, totals);
    struct io_batches *thread = map_make(&tracker->io_batches, KEY(call->tid), sizeof(*thread));
    struct io_batch *batch = &thread->slots[totals->slot % BATCH_SLOTS];
    event_keep(&batch->template, &template);
    batch->seekable = is_seekable(file);

    note_fifo_transfer(tracker, batch->template, totals->bytes);
    emit_batch_event(tracker, batch, call->time, totals);
}

void tracker_io_continue(struct tracker *tracker, const struct call *call, const struct batch_totals *totals)
{
    struct io_batches *thread = map_get(&tracker->io_batches, KEY(call->tid));
    struct io_batch *batch = thread ? &thread->slots[totals->slot % BATCH_SLOTS] : NULL;

    /* A backend continues only a batch whose start it has delivered. */
    if (!batch || !batch->template)
        return;

    note_fifo_transfer(tracker, batch->template, totals->bytes);
    if (batch->held && timeline_holds(tracker->timeline, batch->held_time))
        add_totals(batch->held, totals, batch->seekable);
    else
        emit_batch_event(tracker, batch, call->time, totals);
}

static void report_clone_side(struct tracker *tracker, const struct call *call,
                              const struct file_object *file, enum event_type type, uint64_t offset,
                              uint64_t bytes)
{
    struct batch_totals totals = {.bytes = bytes, .offset = offset, .last = call->time, .calls = 1};
    struct event event = make_file_template(tracker, call, file, type);

    event.read.call = "clone";
    event.read.synced = false;
    add_totals(&event, &totals, true);
    tracker_emit(tracker, &event);
}

void report_clone(struct tracker *tracker, const struct call *call)
{
    const struct file_object *target = &call->operands[0].object;
    const struct file_object *source = &call->operands[1].object;
    if (!source->path || !target->path) {
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES, NULL, "a cloned file could not be named");
        return;
    }

    /* FICLONE has no range, and a length of 0 reaches to the end of the source. */
    struct file_clone_range range = {0};
    if (call->blob.size == sizeof(range))
        memcpy(&range, call->blob.data, sizeof(range));
    uint64_t bytes = range.src_length ?: source->size - MIN(range.src_offset, source->size);

    report_clone_side(tracker, call, source, EVENT_READ, range.src_offset, bytes);
    report_clone_side(tracker, call, target, EVENT_WRITE, range.dest_offset, bytes);
}
