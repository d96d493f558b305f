/*
 * Handles reads, writes, sends and receives, and the ioctls that clone data.
 *
 * Calls are coalesced into batches as in the eBPF backend; see ../tracker/transfers.c. Each call goes to the
 * tracker at once, either as the start of a batch or as its continuation.
 */
#include "collect/record/strace/handlers.h"

#include <ctype.h>
#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define OUTPUT_EVENT_LIMIT ((size_t)(64 * KIB))
#define SLOTS_PER_DIRECTION (BATCH_SLOTS / 2)
/* This stands for an address that the log does not show. syntax_sockaddr() takes it as not decoded. */
#define ELIDED_ADDRESS "..."

/* These are also the numbers of the operands in the rule of a transfer. */
enum io_direction {
    IO_READ,
    IO_WRITE
};

void read_written_data(const char *text, struct buf *data)
{
    if (*text != '[') {
        syntax_string(text, data);
        return;
    }

    for (const char *item = text; syntax_next_item(&item);) {
        const char *base = syntax_after(item, "iov_base=");
        if (!base || (syntax_string(base, data) != STRING_WHOLE && !syntax_is_null(base)))
            return;
    }
}

/* Recovers what an imported command printed, of which the log is the only record. */
static void report_output(struct step *step, const char *stream)
{
    size_t written = (size_t)step->call.result;
    AUTO(buf) struct buf data = {0};
    read_written_data(step->text->arguments[2], &data);

    struct event event = call_event(&step->call, EVENT_OUTPUT);
    size_t shown = MIN(data.size, written);
    for (size_t at = 0; at < shown; at += OUTPUT_EVENT_LIMIT) {
        event.output = (struct output_fields){
            .stream = stream,
            .data = {data.data + at, MIN(shown - at, OUTPUT_EVENT_LIMIT)},
        };
        tracker_emit(step->tracker, &event);
    }

    if (shown < written)
        tracker_blind(step->tracker, &step->call, ASPECT_OUTPUT, "give strace a larger -s",
                      "the log has only part of what was printed");
}

/* Returns the offset at which a transfer began. If it used the file's position, that is advanced. */
static uint64_t take_offset(struct step *step, enum io_direction direction, struct description *file,
                            uint64_t bytes)
{
    /* An offset of NULL or -1 asks for the position too. */
    uint8_t where = step->call.syscall->rule.operands[direction].offset;
    if (where && !streq(step->text->arguments[where], "NULL") && step->call.values[where] != UINT64_MAX)
        return step->call.values[where];

    uint64_t offset = file->position;
    file->position += bytes;
    return offset;
}

/* Reports what only a write has. Returns false if it went to an unknown peer, and so gets no event. */
static bool examine_write(struct step *step, struct description *file, uint64_t bytes, const char *address)
{
    if (file->object.endpoint) {
        if (!find_destination(step, file, address))
            return false;
    } else if (file->object.path_unknown && (bytes || address)) {
        report_undecoded(step, ASPECT_CHANGES | ASPECT_NETWORK, "file or socket");
    }

    if (bytes && file->stream)
        report_output(step, file->stream);
    return true;
}

/* Continues the thread's batch in `totals->slot`, or starts a new one there. */
static void add_to_batch(struct step *step, const struct call *call, struct batch_totals *totals)
{
    struct batch_state *batch = &step->task->batches[totals->slot];
    uint64_t key = call->operands[0].object.key;
    bool addressed = call->blob.size; /* A datagram with its own destination is a batch by itself. */

    if (!addressed && batch->key == key && batch->syscall == call->syscall && batch->error == totals->error) {
        totals->seeks = totals->offset != batch->next_offset;
        tracker_io_continue(step->tracker, call, totals);
    } else {
        tracker_io_start(step->tracker, call, totals);
    }

    *batch = (struct batch_state){
        .syscall = call->syscall,
        .key = addressed ? 0 : key,
        .error = totals->error,
        .next_offset = totals->offset + totals->bytes,
    };
}

/* Reports one direction of a call, or of one of its messages. `address` is a destination's text, or NULL. */
static void add_transfer(struct step *step, enum io_direction direction, int64_t result, const char *address)
{
    struct call call = step->call;
    uint8_t where = call.syscall->rule.operands[direction].fd;
    struct description *file = step_description(step, step->text->arguments[where]);
    uint64_t bytes = (uint64_t)MAX(result, 0);
    struct batch_totals totals = {
        .bytes = bytes,
        .offset = take_offset(step, direction, file, bytes),
        .last = call.time,
        .calls = 1,
        .error = call_errno(&call),
        .slot =
            (uint32_t)direction * SLOTS_PER_DIRECTION + (uint32_t)call.values[where] % SLOTS_PER_DIRECTION,
    };

    step->interpreter->sockaddr.size = 0;
    if (direction == IO_WRITE && !examine_write(step, file, bytes, address))
        return;

    call.blob = buf_bytes(&step->interpreter->sockaddr);
    call.operands[0].object = file->object;
    add_to_batch(step, &call, &totals);
}

/* Adds the descriptors that a received message carries. Each replaces what the model had under its number. */
static void take_passed_descriptors(struct step *step, const char *message)
{
    /* The second form is that of -X raw. */
    const char *rights =
        syntax_after(message, "SCM_RIGHTS") ?: syntax_after(message, "cmsg_level=0x1, cmsg_type=0x1,");
    const char *item = syntax_after(rights, "cmsg_data=");

    while (syntax_next_item(&item) && isdigit((uint8_t)*item)) {
        uint32_t fd = (uint32_t)syntax_number(item);
        fd_table_close(step->tasks, step->task->files, fd, fd, CLOSE_NOW);
        step_description(step, item);
    }
}

/* Returns the text of a message's address. If the message is not decoded, it stands for the address. */
static const char *address_in(const char *message)
{
    return syntax_after(message, "msg_name=") ?: message;
}

/* Handles sendmmsg and recvmmsg, whose result is a number of messages. */
static void handle_messages(struct step *step, enum io_direction direction)
{
    const char *message = step->text->arguments[2];

    for (int64_t i = 0; i < step->call.result; i++) {
        if (!syntax_next_item(&message) || *message != '{') {
            add_transfer(step, direction, 0, direction == IO_WRITE ? ELIDED_ADDRESS : NULL);
            return;
        }

        int64_t length = (int64_t)syntax_number(syntax_after(message, "}, msg_len="));
        add_transfer(step, direction, length, direction == IO_WRITE ? address_in(message) : NULL);
    }
}

/* Returns the text of the address that a send was given, or NULL if the call takes none. */
static const char *destination_text(const struct step *step)
{
    const struct rule *rule = &step->call.syscall->rule;

    if (rule->action != ACTION_TRANSFER)
        return address_in(step->text->arguments[2]);
    return rule->blob ? step->text->arguments[rule->blob] : NULL;
}

void handle_transfer(struct step *step)
{
    const struct call *call = &step->call;
    const struct rule *rule = &call->syscall->rule;
    bool reads = rule->operands[IO_READ].fd != NOWHERE, writes = rule->operands[IO_WRITE].fd != NOWHERE;
    if (call_errno(call) == EBADF)
        return;

    if (rule->action == ACTION_MESSAGES && call->result > 0) {
        handle_messages(step, writes ? IO_WRITE : IO_READ);
        return;
    }

    if (reads)
        add_transfer(step, IO_READ, call->result, NULL);
    if (writes)
        add_transfer(step, IO_WRITE, call->result, destination_text(step));
    else if (*step->text->arguments[2] == '{')
        take_passed_descriptors(step, step->text->arguments[2]);
}

/* Ioctls. */

/* Handles FICLONE, whose argument is the source, and FICLONERANGE, whose argument is a structure. */
static void handle_clone_ioctl(struct step *step)
{
    struct call *call = &step->call;
    const char *argument = step->text->arguments[3];
    struct file_clone_range range = {
        .src_offset = syntax_number(syntax_after(argument, "src_offset=")),
        .src_length = syntax_number(syntax_after(argument, "src_length=")),
        .dest_offset = syntax_number(syntax_after(argument, "dest_offset=")),
    };

    step_load_operands(step);
    struct file_object *source = &call->operands[1].object;
    *source = step_description(step, syntax_after(argument, "src_fd=") ?: argument)->object;

    /* The log does not give the source's size. If stat cannot either, one byte makes it count as a write. */
    struct stat status;
    if (source->inode && stat(source->path, &status) == 0)
        source->size = (uint64_t)status.st_size;
    else
        source->size = range.src_offset + 1;

    task_end_batches(step->task);
    call->blob = (struct bytes){(const char *)&range, sizeof(range)};
    tracker_call(step->tracker, call);
    call->blob = (struct bytes){0};
}

void handle_ioctl(struct step *step)
{
    struct call *call = &step->call;
    uint32_t request = (uint32_t)call->values[ARG2];
    struct descriptor *descriptor = fd_table_get(step->task->files, (uint32_t)call->values[ARG1]);
    if (call->result < 0)
        return;

    if (descriptor && call->result == 0 && (request == FIOCLEX || request == FIONCLEX))
        descriptor->cloexec = request == FIOCLEX;

    if (request == FICLONE || request == FICLONERANGE) {
        handle_clone_ioctl(step);
    } else if (request == FS_IOC_SETFLAGS || request == FS_IOC32_SETFLAGS || request == FS_IOC_FSSETXATTR) {
        step_load_operands(step);
        task_end_batches(step->task);
        tracker_call(step->tracker, call);
    } else if (descriptor) {
        tracker_named_ioctl(step->tracker, call, &descriptor->description->object, step->text->arguments[2]);
    }
}
