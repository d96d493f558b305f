/* Reads and writes of a log, summed into runs as the eBPF backend sums them. */
#include "collect/record/strace/interpreter.h"

#include <ctype.h>
#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define OUTPUT_PIECE ((size_t)(64 * KIB))

/* An imported log is all that is left of what the command printed. */
static void report_output(struct step *step, const char *stream)
{
    const char *spelled = step->spelled->arguments[2];
    AUTO(buf) struct buf data = {0};
    syntax_string(spelled, &data);
    for (const char *item = spelled; *spelled == '[' && syntax_next_item(&item);) {
        const char *piece = syntax_after(item, "iov_base=");
        if (!piece || (syntax_string(piece, &data) != STRING_WHOLE && !syntax_is_null(piece)))
            break;
    }
    struct event event = call_event(&step->call, EVENT_OUTPUT);
    size_t printed = MIN(data.size, (size_t)step->call.result);
    for (size_t at = 0; at < printed; at += OUTPUT_PIECE) {
        event.output = (struct output_fields){.stream = stream,
                                              .data = {data.data + at, MIN(printed - at, OUTPUT_PIECE)}};
        tracker_emit(step->follower->tracker, &event);
    }
    if (data.size < (size_t)step->call.result)
        tracker_blind(step->follower->tracker, &step->call, ASPECT_OUTPUT, "give strace a larger -s",
                      "the log has only part of what was printed");
}

static uint64_t take_offset(struct step *step, size_t operand, struct description *file, uint64_t bytes)
{
    uint8_t where = step->call.syscall->rule.operands[operand].offset;
    if (where && !streq(step->spelled->arguments[where], "NULL") && step->call.values[where] != UINT64_MAX)
        return step->call.values[where];
    file->position += bytes;
    return file->position - bytes;
}

/* `address` is the spelling of where a datagram went, or NULL. */
static void add_transfer(struct step *step, size_t operand, int64_t result, const char *address)
{
    struct call call = step->call;
    uint8_t where = call.syscall->rule.operands[operand].fd;
    struct description *file = step_description(step, step->spelled->arguments[where]);
    uint64_t bytes = (uint64_t)MAX(result, 0), offset = take_offset(step, operand, file, bytes);
    uint32_t slot = (uint32_t)(operand * (RUN_SLOTS / 2) + call.values[where] % (RUN_SLOTS / 2));
    struct open_run *run = &step->task->runs[slot];
    struct run_totals totals = {.bytes = bytes,
                                .offset = offset,
                                .last = call.time,
                                .calls = 1,
                                .seeks = 0,
                                .error = call_errno(&call),
                                .slot = slot};

    step->follower->blob.size = 0;
    if (operand && file->object.endpoint && !find_destination(step, file, address))
        return;
    if (operand && !file->object.endpoint && file->object.path_unknown && (bytes || address))
        report_illegible(step, ASPECT_CHANGES | ASPECT_NETWORK, "file or socket");

    call.blob = buf_bytes(&step->follower->blob);
    call.operands[0].object = file->object;
    if (operand && bytes && file->stream)
        report_output(step, file->stream);
    if (run->key == file->object.key && run->syscall == call.syscall && run->error == totals.error &&
        !call.blob.size) {
        totals.seeks = offset != run->next_offset;
        tracker_io_continue(step->follower->tracker, &call, &totals);
    } else {
        tracker_io_start(step->follower->tracker, &call, &totals);
    }
    *run = (struct open_run){.syscall = call.syscall,
                             .key = call.blob.size ? 0 : file->object.key,
                             .next_offset = offset + bytes,
                             .error = totals.error};
}

static void take_passed_descriptors(struct step *step, const char *message)
{
    const char *rights =
        syntax_after(message, "SCM_RIGHTS") ?: syntax_after(message, "cmsg_level=0x1, cmsg_type=0x1,");
    for (const char *item = syntax_after(rights, "cmsg_data=");
         syntax_next_item(&item) && isdigit((uint8_t)*item);) {
        uint32_t fd = (uint32_t)syntax_number(item);
        table_close(&step->follower->tasks, step->task->files, fd, fd, CLOSE_NOW);
        step_description(step, item);
    }
}

/* The spelling of a message's address. A message that is not decoded stands for it, and is as illegible. */
static const char *address_in(const char *message)
{
    return syntax_after(message, "msg_name=") ?: message;
}

static void follow_messages(struct step *step, size_t writing)
{
    const char *message = step->spelled->arguments[2];
    for (int64_t i = 0; i < step->call.result; i++) {
        if (!syntax_next_item(&message) || *message != '{') {
            add_transfer(step, writing, 0, writing ? "..." : NULL);
            return;
        }
        add_transfer(step, writing, (int64_t)syntax_number(syntax_after(message, "}, msg_len=")),
                     writing ? address_in(message) : NULL);
    }
}

void follow_transfer(struct step *step)
{
    const struct rule *rule = &step->call.syscall->rule;
    const char *message = step->spelled->arguments[2];
    size_t writing = rule->operands[1].fd != NOWHERE;
    if (call_errno(&step->call) == EBADF)
        return;
    if (rule->action == ACTION_MESSAGES && step->call.result > 0) {
        follow_messages(step, writing);
        return;
    }

    if (rule->operands[0].fd)
        add_transfer(step, 0, step->call.result, NULL);
    if (writing && rule->action != ACTION_TRANSFER)
        add_transfer(step, 1, step->call.result, address_in(message));
    else if (writing)
        add_transfer(step, 1, step->call.result, rule->blob ? step->spelled->arguments[rule->blob] : NULL);
    else if (*message == '{')
        take_passed_descriptors(step, message);
}

void follow_ioctl(struct step *step)
{
    struct call *call = &step->call;
    const char *argument = step->spelled->arguments[3];
    uint32_t request = (uint32_t)call->values[2];
    bool clones = request == FICLONE || request == FICLONERANGE;
    struct stat status;
    struct descriptor *descriptor = table_get(step->task->files, (uint32_t)call->values[1]);
    if (descriptor && !call->result && (request == FIOCLEX || request == FIONCLEX))
        descriptor->cloexec = request == FIOCLEX;
    if (call->result < 0)
        return;
    if (!clones && request != FS_IOC_SETFLAGS && request != FS_IOC32_SETFLAGS &&
        request != FS_IOC_FSSETXATTR) {
        if (descriptor)
            tracker_named_ioctl(step->follower->tracker, call, &descriptor->description->object,
                                step->spelled->arguments[2]);
        return;
    }
    struct file_clone_range range = {.src_fd = 0,
                                     .src_offset = syntax_number(syntax_after(argument, "src_offset=")),
                                     .src_length = syntax_number(syntax_after(argument, "src_length=")),
                                     .dest_offset = syntax_number(syntax_after(argument, "dest_offset="))};
    step_load_operands(step);
    if (clones) {
        struct file_object *source = &call->operands[1].object;
        *source = step_description(step, syntax_after(argument, "src_fd=") ?: argument)->object;
        /* The log does not say how much that was. A byte keeps it a write. */
        source->size = source->inode && stat(source->path, &status) == 0 ? (uint64_t)status.st_size
                                                                         : range.src_offset + 1;
        call->blob = (struct bytes){(const char *)&range, sizeof(range)};
    }
    memset(step->task->runs, 0, sizeof(step->task->runs));
    tracker_call(step->follower->tracker, call);
    call->blob = (struct bytes){0};
}
