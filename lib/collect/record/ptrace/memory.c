/* Reads strings, structures and buffers out of a traced thread. Both supported architectures are
 * little-endian. */
#include "collect/record/ptrace/memory.h"

#include <errno.h>
#include <sys/uio.h>

/* Most paths and arrays of pointers are shorter, and each byte that is copied costs the thread time. */
#define FIRST_READ_SIZE 256
#define LATER_READ_SIZE 4096

/* The fields of struct mmsghdr, which begins with a struct msghdr. Each takes the room of a pointer. */
enum {
    WORD_NAME,
    WORD_NAME_SIZE,
    WORD_IOVECS,
    WORD_IOVEC_COUNT,
    WORD_CONTROL,
    WORD_CONTROL_SIZE,
    WORD_FLAGS,
    MSGHDR_WORDS,
    WORD_LENGTH = MSGHDR_WORDS,
    MMSGHDR_WORDS
};

/* Returns how many bytes it got. */
static size_t read_bytes(struct traced_task *task, uint64_t address, void *data, size_t size)
{
    struct iovec ours = {data, size};
    struct iovec theirs = {(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t count = process_vm_readv(task->tid, &ours, 1, &theirs, 1, 0);

    task->call.denied |= count < 0 && errno == EPERM;
    return count < 0 ? 0 : (size_t)count;
}

bool memory_append(struct traced_task *task, uint64_t address, size_t size, struct buf *out)
{
    size_t count = size ? read_bytes(task, address, buf_reserve(out, size), size) : 0;

    out->size += count;
    return count == size;
}

bool memory_add_blob(struct traced_task *task, uint64_t address, size_t size, struct buf *message)
{
    size_t item = message_begin_item(message, ITEM_BLOB, 0);
    bool whole = memory_append(task, address, size, message);

    message_end_item(message, item);
    return whole;
}

uint64_t memory_read_number(struct traced_task *task, uint64_t address, size_t size)
{
    uint64_t number = 0;
    if (read_bytes(task, address, &number, size) == size)
        return number;

    task->call.denied = true;
    return 0;
}

void memory_read_string(struct traced_task *task, uint64_t address, struct buf *out)
{
    out->size = 0;
    bool whole = memory_append(task, address, FIRST_READ_SIZE, out);
    if (whole && !memchr(out->data, '\0', out->size))
        memory_append(task, address + out->size, PATH_MAX - out->size, out);

    const char *end = memchr(out->data, '\0', out->size);
    if (end)
        out->size = (size_t)(end - out->data) + 1;
    else if (out->size == PATH_MAX) /* the call will fail with ENAMETOOLONG */
        out->data[PATH_MAX - 1] = '\0';
    else
        out->size = 0;
    task->call.denied |= address && !out->size;
}

/* The word with this index of an array of them. */
static uint64_t word_at(const struct traced_task *task, const char *words, size_t index)
{
    uint64_t word = 0;

    memcpy(&word, words + index * task_word_size(task), task_word_size(task));
    return word;
}

size_t memory_count_pointers(struct traced_task *task, uint64_t address)
{
    char words[LATER_READ_SIZE];
    size_t count = 0;

    for (size_t size = FIRST_READ_SIZE;; size = sizeof(words)) {
        size_t found =
            read_bytes(task, address + count * task_word_size(task), words, size) / task_word_size(task);
        if (!found)
            return address ? SIZE_MAX : 0;

        for (size_t i = 0; i < found; i++, count++)
            if (!word_at(task, words, i))
                return count;
    }
}

struct message_fields memory_read_message(struct traced_task *task, enum data_layout layout, size_t index)
{
    char words[MMSGHDR_WORDS * sizeof(uint64_t)] = {0};
    size_t size = (layout == DATA_MMSGHDRS ? MMSGHDR_WORDS : MSGHDR_WORDS) * task_word_size(task);

    task->call.denied |= read_bytes(task, task->call.values[ARG2] + index * size, words, size) < size;
    return (struct message_fields){
        .name = {word_at(task, words, WORD_NAME), (uint32_t)word_at(task, words, WORD_NAME_SIZE)},
        .control = {word_at(task, words, WORD_CONTROL), word_at(task, words, WORD_CONTROL_SIZE)},
        .iovecs = word_at(task, words, WORD_IOVECS),
        .iovec_count = word_at(task, words, WORD_IOVEC_COUNT),
        .length = (uint32_t)word_at(task, words, WORD_LENGTH),
    };
}

static void list_iovecs(struct traced_task *task, uint64_t address, uint64_t count, memory_spans *spans)
{
    AUTO(buf) struct buf iovecs = {0};
    size_t iovec_size = 2 * task_word_size(task);

    memory_append(task, address, MIN(count, IOV_MAX) * iovec_size, &iovecs);
    for (size_t i = 0; i < iovecs.size / iovec_size; i++)
        vec_push(spans, (struct memory_span){word_at(task, iovecs.data, 2 * i),
                                             word_at(task, iovecs.data, 2 * i + 1)});
}

void memory_list_data(struct traced_task *task, enum data_layout layout, size_t index, memory_spans *spans)
{
    const uint64_t *values = task->call.values;
    struct message_fields message;

    switch (layout) {
    case DATA_BUFFER:
        vec_push(spans, (struct memory_span){values[ARG2], values[ARG3]});
        break;
    case DATA_IOVECS:
        list_iovecs(task, values[ARG2], values[ARG3], spans);
        break;
    case DATA_MSGHDR:
    case DATA_MMSGHDRS:
        message = memory_read_message(task, layout, index);
        list_iovecs(task, message.iovecs, message.iovec_count, spans);
        break;
    case DATA_IN_KERNEL:
        break;
    }
}

bool memory_append_data(struct traced_task *task, const memory_spans *spans, uint64_t offset, size_t size,
                        struct buf *out)
{
    vec_each(span, spans) {
        uint64_t skipped = MIN(offset, span->size);
        size_t wanted = MIN(size, span->size - skipped);

        if (!memory_append(task, span->address + skipped, wanted, out))
            return false;
        offset -= skipped;
        size -= wanted;
    }
    return !size;
}

bool memory_write(const struct traced_task *task, uint64_t address, struct bytes data)
{
    struct iovec ours = {(void *)data.data, data.size};
    struct iovec theirs = {(void *)address, data.size}; /* NOLINT(performance-no-int-to-ptr) */

    return process_vm_writev(task->tid, &ours, 1, &theirs, 1, 0) == (ssize_t)data.size;
}

void memory_write_data(const struct traced_task *task, const memory_spans *spans, uint64_t offset,
                       struct bytes data)
{
    vec_each(span, spans) {
        uint64_t skipped = MIN(offset, span->size);
        size_t size = MIN(data.size, span->size - skipped);

        memory_write(task, span->address + skipped, (struct bytes){data.data, size});
        offset -= skipped;
        data = (struct bytes){data.data + size, data.size - size};
    }
}
