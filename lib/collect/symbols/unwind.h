/* Unwinds a user stack, given the process's executable mappings and a copy of its registers and stack. */
#pragma once

#include <sys/user.h>

#include "collect/symbols/binary.h"
#include "sys/processes.h"

/* An executable mapping. `offset` is the file offset of `start`. */
struct region {
    uint64_t start, end, offset;
    struct binary *binary; /* NULL for code without a file, such as a JIT's */
};

typedef VEC(struct region) regions;

/* A later region hides an earlier one at the same address. */
void regions_add(regions *map, struct region region);
void regions_copy(regions *to, const regions *from);
/* Adds an executable mapping of a process, and opens its file. */
void regions_add_mapping(regions *map, struct binaries *binaries, pid_t pid, const struct mapping *mapping);
/* Adds the executable mappings that a live process has now. */
void regions_read(regions *map, struct binaries *binaries, pid_t pid);
/* The region that holds `address`, or NULL. */
const struct region *regions_find(const regions *map, uint64_t address);

/* Registers by their DWARF numbers. */
#ifdef __x86_64__
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17
};
#else
enum {
    REGISTER_FP = 29,
    REGISTER_LR = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT = 33
};
#endif

/* A thread's registers, and a copy of the top of its stack. */
struct snapshot {
    uint64_t registers[REGISTER_COUNT];
    struct bytes stack;
    uint64_t stack_start; /* the address from which `stack` was copied */
};

void snapshot_set_registers(struct snapshot *snapshot, const struct user_regs_struct *registers);

#define UNKNOWN_FUNCTION "[unknown]"

struct frame {
    const char *function;  /* the symbol or, without one, the binary's label */
    struct binary *binary; /* may be NULL */
    uint64_t address; /* an ELF address if the binary could be read, otherwise the address in the process */
    /* For a function of a script, which has no binary: its file and, if it is known, its line. */
    const char *script;
    unsigned script_line;

    bool is_generated; /* it is in code without a file, such as a JIT's */
    bool is_outermost; /* it is known to have no caller, so the stack is whole */
};

/* Fills `frames`, innermost first, and returns their number. */
size_t unwind(const regions *map, const struct snapshot *snapshot, struct frame *frames, size_t limit);

/* What one function had in its variables. */
struct frame_contents {
    uint64_t registers[REGISTER_COUNT]; /* those whose values are known to be its own, in no special order */
    size_t register_count;
    bool is_calling;    /* it has called another function, as opposed to being interrupted */
    struct bytes slots; /* its part of the snapshot's stack */
};

/* Gets the contents of the frame that unwind() puts at `index`. Returns false if it has no CFI. */
bool unwind_to(const regions *map, const struct snapshot *snapshot, size_t index,
               struct frame_contents *contents);
