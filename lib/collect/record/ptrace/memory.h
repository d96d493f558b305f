/*
 * Reads the memory of a stopped thread. That fails if it is not dumpable, and in a page that is mapped only
 * for writing, which the kernel itself can read. So whatever says what a call does sets `task->call.denied`
 * if it cannot be read. The data of a read or a write does so only in the first case.
 */
#pragma once

#include "collect/record/ptrace/state.h"

/* A range of a thread's memory. */
struct memory_span {
    uint64_t address, size;
};

typedef VEC(struct memory_span) memory_spans;

/* The fields of a struct msghdr, in whichever ABI it was. */
struct message_fields {
    struct memory_span name, control;
    uint64_t iovecs, iovec_count;
    uint64_t length; /* msg_len, if it is in a struct mmsghdr */
};

/* Appends up to `size` bytes, as far as they are mapped. Returns whether it got them all. */
bool memory_append(struct traced_task *task, uint64_t address, size_t size, struct buf *out);
/* The same, as the ITEM_BLOB of a message. */
bool memory_add_blob(struct traced_task *task, uint64_t address, size_t size, struct buf *message);
/* Reads a number of `size` bytes, which is 4 or 8. Returns 0 if it cannot. */
uint64_t memory_read_number(struct traced_task *task, uint64_t address, size_t size);
/* Sets `out` to a string of up to PATH_MAX bytes with its NUL, or empties it if that cannot be read. */
void memory_read_string(struct traced_task *task, uint64_t address, struct buf *out);
/* The number of pointers before the NULL that ends an array such as argv, or SIZE_MAX if it cannot be read.
 */
size_t memory_count_pointers(struct traced_task *task, uint64_t address);
/* The struct msghdr of the current call or, for sendmmsg and recvmmsg, the one with this index. */
struct message_fields memory_read_message(struct traced_task *task, enum data_layout layout, size_t index);

/* Lists where the data of the current call is, or that of its message with this index. */
void memory_list_data(struct traced_task *task, enum data_layout layout, size_t index, memory_spans *spans);
/* Appends `size` bytes from `offset` of the data that `spans` hold. Returns whether it got them all. */
bool memory_append_data(struct traced_task *task, const memory_spans *spans, uint64_t offset, size_t size,
                        struct buf *out);

/* Writes to memory that the thread itself could write. Returns whether all of it was written. */
bool memory_write(const struct traced_task *task, uint64_t address, struct bytes data);
/* The same at `offset` of the data that `spans` hold. */
void memory_write_data(const struct traced_task *task, const memory_spans *spans, uint64_t offset,
                       struct bytes data);
