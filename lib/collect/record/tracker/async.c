/* Transfers whose outcome comes later than the call that asked for them: Linux AIO and io_uring. */
#include "collect/record/tracker/tracker.h"

#include <linux/aio_abi.h>

#include "base/host.h"

struct request_key {
    uint64_t pid, address, data;
};

static void emit_unconfirmed(struct tracker *tracker, const struct event *request, int64_t time)
{
    if (request->type != EVENT_WRITE)
        return;
    const struct read_fields *write = &request->write;
    tracker_emit(tracker, &(struct event){.type = EVENT_UNCONFIRMED,
                                          .pid = request->pid,
                                          .tid = request->tid,
                                          .time = time,
                                          .unconfirmed = {.path = write->path,
                                                          .device = write->device,
                                                          .inode = write->inode,
                                                          .size = write->bytes,
                                                          .call = write->call,
                                                          .kind = write->kind,
                                                          .removed = write->removed}});
}

/* The backend gives the request's address as the second value, and whether it can be trusted as the third. */
void report_aio_request(struct tracker *tracker, const struct call *call)
{
    const struct object *file = &call->operands[0].object;
    struct iocb request = {0};
    if (call->blob.size == sizeof(request))
        memcpy(&request, call->blob.data, sizeof(request));
    int opcode = request.aio_lio_opcode;
    bool writing = opcode == IOCB_CMD_PWRITE || opcode == IOCB_CMD_PWRITEV;
    bool syncing = opcode == IOCB_CMD_FSYNC || opcode == IOCB_CMD_FDSYNC;
    if (!file->path || call->values[3])
        tracker_blind(tracker, call, ASPECT_CHANGES, NULL,
                      "another thread could have rewritten a request of Linux AIO");
    if (!file->path || opcode == IOCB_CMD_POLL)
        return;
    struct event event = call_event(call, EVENT_SYNC);
    if (syncing)
        event.sync = (struct truncate_fields){.path = file->path,
                                              .device = file->device,
                                              .inode = file->inode,
                                              .call = "io_submit",
                                              .kind = file->kind,
                                              .removed = file->removed};
    else
        event = transfer_event(tracker, call,
                               &(struct run_totals){.bytes = request.aio_nbytes,
                                                    .offset = request.aio_offset,
                                                    .last = call->time,
                                                    .calls = 1,
                                                    .slot = writing ? RUN_SLOTS / 2 : 0});
    struct request_key key = {.pid = call->pid, .address = call->values[2], .data = request.aio_data};
    struct event **slot = (struct event **)&map_put(&tracker->requests, KEY(key))->value;
    if (*slot) /* its result was taken straight from the kernel's ring */
        emit_unconfirmed(tracker, *slot, call->time);
    event_keep(slot, &event);
}

void report_aio_results(struct tracker *tracker, const struct call *call)
{
    struct io_event result;
    for (size_t at = 0; at + sizeof(result) <= call->blob.size; at += sizeof(result)) {
        memcpy(&result, call->blob.data + at, sizeof(result));
        struct request_key key = {.pid = call->pid, .address = result.obj, .data = result.data};
        AUTO_FREE struct event *event = map_remove(&tracker->requests, KEY(key));
        uint64_t bytes = MAX(result.res, 0), error = -MIN(result.res, 0);
        if (!event)
            continue;
        if (event->type ==
            EVENT_SYNC) /* it keeps the time of its request, since later writes are not covered */
            event->sync.error = error;
        else if (event->type == EVENT_READ || event->type == EVENT_WRITE)
            event->time = call->time, event->read.bytes = bytes, event->read.error = error;
        else
            event->time = call->time, event->send.bytes = bytes, event->send.error = error;
        tracker_emit(tracker, event);
    }
}

void report_unconfirmed(struct tracker *tracker)
{
    map_each(entry, &tracker->requests)
        emit_unconfirmed(tracker, entry->value, host_now());
    map_clear(&tracker->requests, free);
}

void report_uring_transfer(struct tracker *tracker, const struct call *call)
{
    const struct object *file = &call->operands[0].object;
    bool writing = call->syscall->type == EVENT_WRITE;
    uint64_t bytes = (uint64_t)MAX(call->result, 0), offset = call->values[URING_MODE];
    if (!file->path && writing && bytes)
        report_unfinished(tracker, call);
    if (!file->path)
        return;
    if (writing && file->endpoint && !file->endpoint->stream && !streq(file->endpoint->peer, "netlink"))
        tracker_blind(tracker, call, ASPECT_NETWORK, NULL,
                      "a datagram was sent through io_uring, which hides where to");
    /* -1 stands for the file's own position. */
    struct run_totals totals = {.bytes = bytes,
                                .offset = offset >> 63 ? 0 : offset,
                                .last = call->time,
                                .calls = 1,
                                .seeks = 0,
                                .error = call_errno(call),
                                .slot = writing ? RUN_SLOTS / 2 : 0};
    struct event event = transfer_event(tracker, call, &totals);
    tracker_emit(tracker, &event);
}

void report_unfinished(struct tracker *tracker, const struct call *call)
{
    tracker_blind(tracker, call, call->syscall->rule.aspects, NULL, "the outcome of an %s was not seen",
                  call->syscall->name);
}
