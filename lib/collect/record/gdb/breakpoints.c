/* Memory is reached a word at a time with ptrace(2), which ignores its protection. /proc is read-only here.
 */
#include "collect/record/gdb/breakpoints.h"

#include "collect/record/ptrace/tasks.h"

#define WORD_SIZE sizeof(uint64_t)

static bool peek(pid_t tid, uint64_t address, size_t size, struct buf *out)
{
    while (size) {
        size_t skipped = address % WORD_SIZE, count = MIN(size, WORD_SIZE - skipped);
        char word[WORD_SIZE];
        if (task_request(PTRACE_PEEKDATA, tid, address - skipped, (uintptr_t)word) < 0)
            return false;

        buf_add(out, word + skipped, count);
        address += count;
        size -= count;
    }
    return true;
}

static bool poke(pid_t tid, uint64_t address, struct bytes data)
{
    for (size_t done = 0; done < data.size;) {
        size_t skipped = (address + done) % WORD_SIZE, count = MIN(data.size - done, WORD_SIZE - skipped);
        uint64_t start = address + done - skipped, word;
        if (task_request(PTRACE_PEEKDATA, tid, start, (uintptr_t)&word) < 0)
            return false;

        memcpy((char *)&word + skipped, data.data + done, count);
        if (task_request(PTRACE_POKEDATA, tid, start, word) < 0)
            return false;
        done += count;
    }
    return true;
}

bool breakpoints_read_memory(const breakpoints *list, pid_t tid, uint64_t address, size_t size,
                             struct buf *out)
{
    size_t start = out->size;
    bool whole = peek(tid, address, size, out);

    vec_each(breakpoint, list) {
        for (size_t i = 0; breakpoint->inserted && i < BREAKPOINT_SIZE; i++) {
            uint64_t offset = breakpoint->address + i - address;

            if (offset < out->size - start)
                out->data[start + offset] = breakpoint->original[i];
        }
    }
    return whole;
}

bool breakpoints_write_memory(breakpoints *list, pid_t tid, uint64_t address, struct bytes data)
{
    AUTO_FREE char *copy = xmemdup(data.data ?: "", data.size);

    vec_each(breakpoint, list) {
        for (size_t i = 0; breakpoint->inserted && i < BREAKPOINT_SIZE; i++) {
            uint64_t offset = breakpoint->address + i - address;

            if (offset < data.size) {
                breakpoint->original[i] = copy[offset];
                copy[offset] = BREAKPOINT_INSTRUCTION[i];
            }
        }
    }
    return poke(tid, address, (struct bytes){copy, data.size});
}

struct breakpoint *breakpoints_find(const breakpoints *list, uint64_t address)
{
    vec_each(breakpoint, list)
        if (breakpoint->address == address)
            return breakpoint;
    return NULL;
}

bool breakpoint_write(const struct breakpoint *breakpoint, pid_t tid, bool trap)
{
    return poke(tid, breakpoint->address,
                (struct bytes){trap ? BREAKPOINT_INSTRUCTION : breakpoint->original, BREAKPOINT_SIZE});
}

static bool is_trap(const struct buf *instruction)
{
    return bytes_equal(buf_bytes(instruction), (struct bytes){BREAKPOINT_INSTRUCTION, BREAKPOINT_SIZE});
}

/* gdb does not remove the breakpoints of a library that is unloaded, so memory is asked, and not the list. */
bool breakpoints_insert(breakpoints *list, pid_t tid, uint64_t address)
{
    AUTO(buf) struct buf present = {0};
    if (!peek(tid, address, BREAKPOINT_SIZE, &present) || !present.data)
        return false;

    if (!breakpoints_find(list, address))
        vec_push(list, (struct breakpoint){.address = address});
    struct breakpoint *breakpoint = breakpoints_find(list, address);
    if (!breakpoint->inserted || !is_trap(&present))
        memcpy(breakpoint->original, present.data, BREAKPOINT_SIZE);
    breakpoint->inserted = breakpoint_write(breakpoint, tid, true);
    return breakpoint->inserted;
}

bool breakpoints_remove(breakpoints *list, pid_t tid, uint64_t address)
{
    AUTO(buf) struct buf present = {0};
    struct breakpoint *breakpoint = breakpoints_find(list, address);
    if (!breakpoint || !breakpoint->inserted)
        return true;

    breakpoint->inserted = false;
    peek(tid, address, BREAKPOINT_SIZE, &present);
    return !is_trap(&present) || breakpoint_write(breakpoint, tid, false);
}

/* Takes from the start of `range` as much as one debug register can watch. */
static struct watched_range take_piece(struct watched_range *range)
{
    struct watched_range piece = {.address = range->address, .size = WATCH_SIZE_LIMIT, .reads = range->reads};

    while (piece.size > range->size || piece.address % piece.size)
        piece.size /= 2;
    range->address += piece.size;
    range->size -= piece.size;
    return piece;
}

bool watches_add(watches *list, struct watched_range range)
{
    size_t before = list->count;

    while (range.size && list->count != WATCH_SLOTS)
        vec_push(list, take_piece(&range));
    if (range.size)
        list->count = before;
    return !range.size;
}

void watches_remove(watches *list, struct watched_range range)
{
    while (range.size && list->count) {
        struct watched_range piece = take_piece(&range), *found = NULL;

        vec_each(watch, list)
            if (watch->address == piece.address && watch->size == piece.size && watch->reads == piece.reads)
                found = watch;
        if (!found)
            return;
        *found = list->at[--list->count];
    }
}
