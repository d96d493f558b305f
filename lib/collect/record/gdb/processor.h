/* What a debugger needs to know of x86-64 or arm64. Each thread must be in a ptrace stop. */
#pragma once

#include "collect/record/ptrace/state.h"

#ifdef __x86_64__
#define GDB_ARCHITECTURE "i386:x86-64"
#define BREAKPOINT_INSTRUCTION "\xcc"
#define BREAKPOINT_SI_CODE SI_KERNEL
#define BREAKPOINT_PC_OFFSET 1 /* how far past the instruction the trap leaves the thread */
#define CALL_INSTRUCTION "\x0f\x05"
#define WATCH_SLOTS 4
#else
#define GDB_ARCHITECTURE "aarch64"
#define BREAKPOINT_INSTRUCTION "\x00\x00\x20\xd4"
#define BREAKPOINT_SI_CODE TRAP_BRKPT
#define BREAKPOINT_PC_OFFSET 0
#define CALL_INSTRUCTION "\x01\x00\x00\xd4"
#define WATCH_SLOTS 0
#endif

#define BREAKPOINT_SIZE (sizeof(BREAKPOINT_INSTRUCTION) - 1)
#define WATCH_SIZE_LIMIT 8

/* A debug register's range. Its size is a power of two, to which its address is aligned. */
struct watched_range {
    uint64_t address, size;
    bool reads; /* as well as writes */
};

typedef VEC(struct watched_range) watches;

/* All the registers, as gdb lays them out for a target that names only its architecture. */
bool processor_read_registers(const struct traced_task *task, struct buf *out);
bool processor_write_registers(const struct traced_task *task, struct bytes values);
uint64_t processor_pc(const struct traced_task *task);
void processor_set_pc(const struct traced_task *task, uint64_t pc);
/* Whether the kernel will move the thread back to an interrupted call when it is resumed. */
bool processor_restarts_call(const struct traced_task *task);

/* Where the C library keeps its pointer to the thread's table of thread-local blocks, or 0. */
uint64_t processor_tls_table_pointer(const struct traced_task *task);

bool processor_set_watches(const struct traced_task *task, const watches *list);
/* For a thread that has a SIGTRAP: the watch that caused it, or NULL. */
const struct watched_range *processor_take_watch_hit(const struct traced_task *task, const watches *list);
