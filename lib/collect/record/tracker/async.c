/* Transfers whose outcome comes later than the call that asked for them: Linux AIO and io_uring. */
#include "collect/record/tracker/async.h"

#include <linux/aio_abi.h>

#include "base/address.h"
#include "base/host.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/transfers.h"

/* What connects a struct io_event with its request. */
struct aio_key {
    uint64_t pid, address, data;
};

static void report_unconfirmed(struct tracker *tracker, const struct event *request, int64_t time)
{
    if (request->type != EVENT_WRITE)
        return;

    const struct read_fields *write = &request->write;
    struct event event = {.type = EVENT_UNCONFIRMED, .pid = request->pid, .tid = request->tid, .time = time};
    event.unconfirmed = (struct truncate_fields){
        .path = write->path,
        .device = write->device,
        .inode = write->inode,
        .size = write->bytes,
        .call = write->call,
        .kind = write->kind,
        .removed = write->removed,
    };
    tracker_emit(tracker, &event);
}

/* The event that the request would make if it succeeded in full. */
static struct event make_aio_event(struct tracker *tracker, const struct call *call,
                                   const struct iocb *request)
{
    const struct file_object *file = &call->operands[0].object;
    int opcode = request->aio_lio_opcode;

    if (opcode == IOCB_CMD_FSYNC || opcode == IOCB_CMD_FDSYNC) {
        struct event event = call_event(call, EVENT_SYNC);
        event.sync = (struct truncate_fields){
            .path = file->path,
            .device = file->device,
            .inode = file->inode,
            .call = "io_submit",
            .kind = file->kind,
            .removed = file->removed,
        };
        return event;
    }

    bool writing = opcode == IOCB_CMD_PWRITE || opcode == IOCB_CMD_PWRITEV;
    struct batch_totals totals = {
        .bytes = request->aio_nbytes,
        .offset = request->aio_offset,
        .last = call->time,
        .calls = 1,
        .slot = writing ? FIRST_WRITE_SLOT : 0,
    };
    return make_transfer_event(tracker, call, &totals);
}

void report_aio_request(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[0].object;
    struct iocb request = {0};

    if (call->blob.size == sizeof(request))
        memcpy(&request, call->blob.data, sizeof(request));
    if (!file->path || call->values[AIO_REQUEST_RACED])
        tracker_blind(tracker, call, ASPECT_CHANGES, NULL,
                      "another thread could have rewritten a request of Linux AIO");
    if (!file->path || request.aio_lio_opcode == IOCB_CMD_POLL)
        return;

    struct event event = make_aio_event(tracker, call, &request);
    struct aio_key key = {
        .pid = call->pid,
        .address = call->values[AIO_REQUEST_ADDRESS],
        .data = request.aio_data,
    };
    struct event **pending = (struct event **)&map_put(&tracker->aio_requests, KEY(key))->value;

    /* If the struct iocb is used again, the last result was taken from the kernel's ring, without a call. */
    if (*pending)
        report_unconfirmed(tracker, *pending, call->time);
    event_keep(pending, &event);
}

static void apply_aio_result(struct event *event, int64_t result, int64_t time)
{
    uint64_t bytes = MAX(result, 0);
    uint64_t error = -MIN(result, 0);

    switch (event->type) {
    case EVENT_SYNC:
        /* It keeps the time of its request, since it does not cover later writes. */
        event->sync.error = error;
        break;
    case EVENT_READ:
    case EVENT_WRITE:
        event->time = time;
        event->read.bytes = bytes;
        event->read.error = error;
        break;
    default:
        event->time = time;
        event->send.bytes = bytes;
        event->send.error = error;
    }
}

/* The call's blob is an array of struct io_event. */
void report_aio_results(struct tracker *tracker, const struct call *call)
{
    struct io_event result;

    for (size_t at = 0; at + sizeof(result) <= call->blob.size; at += sizeof(result)) {
        memcpy(&result, call->blob.data + at, sizeof(result));

        struct aio_key key = {.pid = call->pid, .address = result.obj, .data = result.data};
        AUTO_FREE struct event *event = map_remove(&tracker->aio_requests, KEY(key));
        if (!event)
            continue;

        apply_aio_result(event, result.res, call->time);
        tracker_emit(tracker, event);
    }
}

void report_pending_aio(struct tracker *tracker)
{
    map_each(entry, &tracker->aio_requests)
        report_unconfirmed(tracker, entry->value, host_now());
    map_clear(&tracker->aio_requests, free);
}

void report_uring_transfer(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[0].object;
    bool writing = call->syscall->type == EVENT_WRITE;
    uint64_t bytes = (uint64_t)MAX(call->result, 0);

    if (!file->path) {
        if (writing && bytes)
            tracker_unfinished(tracker, call);
        return;
    }
    if (writing && file->endpoint && !file->endpoint->stream && !streq(file->endpoint->peer, NETLINK_PEER))
        tracker_blind(tracker, call, ASPECT_NETWORK, NULL,
                      "a datagram was sent through io_uring, which hides where to");

    /* An offset of -1 stands for the file's own position. */
    int64_t offset = (int64_t)call->values[URING_MODE];
    struct batch_totals totals = {
        .bytes = bytes,
        .offset = (uint64_t)MAX(offset, 0),
        .last = call->time,
        .calls = 1,
        .error = call_errno(call),
        .slot = writing ? FIRST_WRITE_SLOT : 0,
    };
    struct event event = make_transfer_event(tracker, call, &totals);
    tracker_emit(tracker, &event);
}

void tracker_unfinished(struct tracker *tracker, const struct call *call)
{
    tracker_blind(tracker, call, call->syscall->rule.aspects, NULL, "the outcome of an %s was not seen",
                  call->syscall->name);
}
