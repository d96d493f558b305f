/*
 * Each transfer is one message. The first of a batch describes the file, and the others only give their
 * totals, which tracker/transfers.c adds up. The first operand of the call's rule is read, and the second is
 * written.
 *
 * The files are looked up on entry, since another thread may close a descriptor while the call waits.
 */
#include "collect/record/ptrace/transfers.h"

#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/traffic.h"

enum {
    SIDE_READ,
    SIDE_WRITTEN,
    SIDE_COUNT
};

#define SLOTS_PER_SIDE (BATCH_SLOTS / SIDE_COUNT)
/* An offset with this value stands for the file position. */
#define AT_POSITION UINT64_MAX
/* The kernel's optmem_max is smaller. */
#define CONTROL_LIMIT ((size_t)(256 * KIB))

void transfers_end_batches(struct traced_task *task)
{
    for (size_t i = 0; i < BATCH_SLOTS; i++)
        task->slots[i].started = false;
}

static const struct operand_rule *side_rule(const struct tracer *tracer, const struct traced_task *task,
                                            int side)
{
    return &pending_syscall(tracer, task)->rule.operands[side];
}

static int side_fd(const struct tracer *tracer, const struct traced_task *task, int side)
{
    return (int)task->call.values[side_rule(tracer, task, side)->fd];
}

static unsigned slot_index(const struct tracer *tracer, const struct traced_task *task, int side)
{
    return (unsigned)side * SLOTS_PER_SIDE + (unsigned)side_fd(tracer, task, side) % SLOTS_PER_SIDE;
}

/* The offset that the call's arguments give, or AT_POSITION. */
static uint64_t given_offset(const struct tracer *tracer, struct traced_task *task, int side)
{
    const struct rule *rule = &pending_syscall(tracer, task)->rule;
    unsigned where = rule->operands[side].offset;
    uint64_t argument = task->call.values[where];

    if (!where || (rule->offset_pointer && !argument))
        return AT_POSITION;
    if (rule->offset_pointer)
        return memory_read_number(task, argument, rule->offset_pointer);

    /* A 32-bit program passes it in two halves. */
    return task->call.compat ? argument | task->call.values[where + 1] << 32 : argument;
}

static uint64_t starting_offset(struct tracer *tracer, struct traced_task *task, int side,
                                const struct descriptor_lookup *found)
{
    uint64_t given = given_offset(tracer, task, side);
    if (given != AT_POSITION && side == SIDE_READ)
        return given;

    uint64_t position = descriptor_read_state(tracer, task, found);
    if (side == SIDE_WRITTEN && found->file->flags & O_APPEND)
        return found->status.size;
    return given == AT_POSITION ? position : given;
}

static bool enter_side(struct tracer *tracer, struct traced_task *task, int side)
{
    struct descriptor_lookup found;
    int fd = side_fd(tracer, task, side);
    if (!side_rule(tracer, task, side)->fd || fd < 0 || !descriptor_find(tracer, task, fd, &found))
        return false;

    bool seekable = S_ISREG(found.status.mode) || S_ISBLK(found.status.mode);
    task->call.descriptors[side].status = found.status;
    task->call.descriptors[side].position = seekable ? starting_offset(tracer, task, side, &found) : 0;

    struct transfer_slot *slot = &task->slots[slot_index(tracer, task, side)];
    const struct file_facts *known = &slot->description.facts;
    slot->started &= slot->rule == task->call.rule && known->key == (uintptr_t)found.file &&
                     known->device == found.status.device && known->inode == found.status.inode;
    if (!slot->started)
        describe_file(tracer, task, &found, &slot->description);
    return true;
}

bool transfer_entered(struct tracer *tracer, struct traced_task *task)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        task->call.descriptors[side].found = enter_side(tracer, task, side);
    return true;
}

/* One transfer on one side of a call. */
struct transfer_part {
    int side;
    size_t index; /* of the message */
    uint64_t bytes;
    unsigned error;
    struct memory_span name; /* the sockaddr of the peer, if the call has one */
};

static void send_totals(struct tracer *tracer, struct traced_task *task, const struct transfer_part *part,
                        struct bytes destination)
{
    unsigned index = slot_index(tracer, task, part->side);
    struct transfer_slot *slot = &task->slots[index];
    uint64_t offset = task->call.descriptors[part->side].position;
    bool continues = slot->started && slot->error == part->error && !destination.size;

    tracer_begin(tracer, task, continues ? TRACE_IO_MORE : TRACE_IO_START)->io = (struct batch_totals){
        .bytes = part->bytes,
        .offset = offset,
        .calls = 1,
        .seeks = continues && offset != slot->next_offset,
        .error = part->error,
        .slot = index,
    };
    if (!continues)
        description_add(&tracer->message, 0, &slot->description);
    if (destination.size)
        message_add_item(&tracer->message, ITEM_BLOB, 0, destination);
    tracer_send(tracer, &tracer->message);

    /* A transfer to an explicit address is a batch of its own. */
    slot->started = !destination.size;
    slot->rule = task->call.rule;
    slot->error = part->error;
    slot->next_offset = offset + part->bytes;
}

/* The first datagram gives a socket its own address. */
static void update_local_address(struct tracer *tracer, struct traced_task *task, int side)
{
    struct file_description *socket = &task->slots[slot_index(tracer, task, side)].description;
    struct descriptor_lookup found;

    if (socket->socket.protocol == PROTOCOL_UDP && !*socket->socket.local &&
        descriptor_find(tracer, task, side_fd(tracer, task, side), &found) &&
        file_status_same(&found.status, &task->call.descriptors[side].status))
        describe_file(tracer, task, &found, socket);
}

static void report_part(struct tracer *tracer, struct traced_task *task, const struct transfer_part *part)
{
    bool sent = part->side == SIDE_WRITTEN;
    enum protocol protocol = task->slots[slot_index(tracer, task, part->side)].description.socket.protocol;
    struct buf *name = &tracer->scratch;

    name->size = 0;
    if (part->name.address &&
        !memory_append(task, part->name.address, MIN(part->name.size, BLOB_SIZE), name) && sent &&
        !part->error)
        tracer_report_gap(tracer, task, TRACE_GAP_NOT_DUMPABLE, ASPECT_NETWORK);

    update_local_address(tracer, task, part->side);
    send_totals(tracer, task, part, sent ? buf_bytes(name) : (struct bytes){0});
    if (protocol != PROTOCOL_TCP && protocol != PROTOCOL_UDP)
        return;

    struct socket_transfer transfer = {
        .sent = sent,
        .index = part->index,
        .length = part->bytes,
        .sockaddr = buf_bytes(name),
        .source_fd = sent && task->call.descriptors[SIDE_READ].found ? side_fd(tracer, task, SIDE_READ) : -1,
        .source_offset = task->call.descriptors[SIDE_READ].position,
    };
    traffic_report_transfer(tracer, task, side_fd(tracer, task, part->side),
                            &task->call.descriptors[part->side].status, &transfer);
}

/* If reads do not stop, nothing else would show that the process can read a file that it has been passed. */
static void report_received_files(struct tracer *tracer, struct traced_task *task, struct memory_span control)
{
    AUTO(buf) struct buf data = {0};
    size_t word = task_word_size(task);
    size_t header_size = word + 2 * sizeof(int); /* of a struct cmsghdr: its length, level and type */

    memory_append(task, control.address, MIN(control.size, CONTROL_LIMIT), &data);
    for (size_t at = 0; at + header_size <= data.size;) {
        size_t length = 0;
        int level_and_type[2];
        memcpy(&length, data.data + at, word);
        memcpy(level_and_type, data.data + at + word, sizeof(level_and_type));
        if (length < header_size || length > data.size - at)
            return;

        bool has_files = level_and_type[0] == SOL_SOCKET && level_and_type[1] == SCM_RIGHTS;
        for (size_t i = header_size; has_files && i + sizeof(int) <= length; i += sizeof(int)) {
            struct descriptor_lookup found;
            int fd;
            memcpy(&fd, data.data + at + i, sizeof(fd));
            if (descriptor_find(tracer, task, fd, &found) && S_ISREG(found.status.mode))
                describe_inherited(tracer, task, fd);
        }
        at += roundup(length, word);
    }
}

static void report_message(struct tracer *tracer, struct traced_task *task, struct transfer_part *part)
{
    enum data_layout layout = pending_syscall(tracer, task)->layout;
    struct message_fields message = memory_read_message(task, layout, part->index);

    part->name = message.name;
    if (layout == DATA_MMSGHDRS && !part->error)
        part->bytes = message.length;
    report_part(tracer, task, part);

    if (part->side == SIDE_READ && !part->error && !tracer->setup->choice.reads)
        report_received_files(tracer, task, message.control);
}

/* sendto and recvfrom have the address as their fifth argument. The sixth is its size, or points to that. */
static struct memory_span name_in_arguments(const struct tracer *tracer, struct traced_task *task, int side)
{
    const uint64_t *values = task->call.values;

    if (pending_syscall(tracer, task)->rule.blob)
        return (struct memory_span){values[ARG5], (uint32_t)values[ARG6]};
    if (side == SIDE_READ && values[ARG5] && streq(pending_syscall(tracer, task)->name, "recvfrom"))
        return (struct memory_span){values[ARG5], memory_read_number(task, values[ARG6], sizeof(socklen_t))};
    return (struct memory_span){0};
}

static void report_side(struct tracer *tracer, struct traced_task *task, int side, int64_t result)
{
    enum data_layout layout = pending_syscall(tracer, task)->layout;
    struct transfer_part part = {.side = side, .bytes = MAX(result, 0), .error = -MIN(result, 0)};

    if (syscall_has_messages(pending_syscall(tracer, task))) {
        size_t count = layout == DATA_MMSGHDRS && result > 0 ? (size_t)result : 1;
        for (; part.index < count; part.index++)
            report_message(tracer, task, &part);
    } else {
        part.name = name_in_arguments(tracer, task, side);
        report_part(tracer, task, &part);
    }
}

static void report_print(struct tracer *tracer, struct traced_task *task, uint64_t written)
{
    memory_spans spans = {0};
    size_t size = MIN(written, MAX_PRINT_SIZE);
    struct trace_message *message = tracer_begin(tracer, task, TRACE_PRINT);

    message->print_fd = (uint32_t)task->call.values[ARG1];
    message->result = (int64_t)written;

    size_t item = message_begin_item(&tracer->message, ITEM_BLOB, 0);
    memory_list_data(task, pending_syscall(tracer, task)->layout, 0, &spans);
    if (!memory_append_data(task, &spans, written - size, size, &tracer->message))
        message_header(&tracer->message)->kind = TRACE_PRINT_GAP;
    message_end_item(&tracer->message, item);

    tracer_send(tracer, &tracer->message);
    free(spans.at);
}

/* Another thread may have closed the descriptor and been given its number again. We then cannot tell which of
 * the two files was used. */
static void check_replaced(struct tracer *tracer, struct traced_task *task, int side)
{
    const struct file_status *before = &task->call.descriptors[side].status;
    bool found_before = task->call.descriptors[side].found;
    struct descriptor_lookup now;

    if (!descriptor_find(tracer, task, side_fd(tracer, task, side), &now) ||
        (found_before && file_status_same(&now.status, before)))
        return;
    if (S_ISREG(now.status.mode) || (found_before && S_ISREG(before->mode)))
        tracer_report_gap(tracer, task, TRACE_GAP_DESCRIPTOR_REPLACED,
                          pending_syscall(tracer, task)->rule.aspects);
}

/*
 * A process that is not dumpable has used a descriptor from after it stopped being so. If it opened that, or
 * connected it, the blind spot has been reported. That leaves files that it was passed, and datagrams.
 */
static void report_hidden_transfer(struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    bool has_message = syscall_has_messages(syscall);
    bool may_name_peer = has_message || task->call.values[syscall->rule.blob];
    bool writes = syscall->rule.operands[SIDE_WRITTEN].fd;
    unsigned affects = 0;

    if (!task->process->files_kept)
        affects |= syscall->rule.aspects | ASPECT_PACKETS;
    if (writes && may_name_peer)
        affects |= ASPECT_NETWORK | ASPECT_PACKETS;
    if (!writes && has_message)
        task->process->files_kept = false;
    tracer_report_gap(tracer, task, TRACE_GAP_NOT_DUMPABLE, affects);
}

void transfer_returned(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    bool has_message = syscall_has_messages(syscall);
    bool unnamed = task->call.denied;

    for (int side = 0; side < SIDE_COUNT; side++) {
        if (result > 0 && !unnamed && syscall->rule.operands[side].fd && task_can_race(task))
            check_replaced(tracer, task, side);
        if (task->call.descriptors[side].found)
            report_side(tracer, task, side, result);
    }
    if (result >= 0 && (unnamed || (has_message && task->call.denied)))
        report_hidden_transfer(tracer, task);

    if (result > 0 && syscall->rule.prints && tracer->setup->options->line_pattern &&
        is_print_fd((uint32_t)task->call.values[ARG1]))
        report_print(tracer, task, (uint64_t)result);
}
