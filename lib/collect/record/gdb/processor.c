/* The layouts are those of gdb's default descriptions for Linux, which have no AVX or SVE registers. */
#include "collect/record/gdb/processor.h"

#include <elf.h>
#include <sys/uio.h>

#include "collect/record/ptrace/tasks.h"

struct all_registers {
    struct user_regs_struct general;
#ifdef __x86_64__
    struct user_fpregs_struct floating;
    uint16_t tags; /* two bits for each x87 register, of which FXSAVE keeps one */
#else
    struct user_fpsimd_struct floating;
#endif
};

/* Where one or more of gdb's registers are in struct all_registers. gdb's are padded with zeros to
 * `gdb_size`. */
struct register_place {
    size_t offset, size, gdb_size;
};

#define PLACE(member, kernel_bytes, gdb_bytes) \
    { \
        .offset = offsetof(struct all_registers, member), .size = (kernel_bytes), .gdb_size = (gdb_bytes) \
    }
#define WHOLE(member, bytes) PLACE(member, bytes, bytes)

#ifdef __x86_64__

#define X87_REGISTERS 8
#define X87_TAG_EMPTY 3U
#define X87(number) WHOLE(floating.st_space[4 * (number)], 10)
#define PC rip

/* The kernel's own errors, from ERESTARTSYS to ERESTART_RESTARTBLOCK. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516

#define DEBUG_STATUS 6
#define DEBUG_CONTROL 7
/* DR7 has two bits for each slot that enable it and, in its upper half, four with its condition. */
#define CONDITIONS_SHIFT 16
#define CONDITION_WRITE 1U
#define CONDITION_ACCESS 3U

static const struct register_place places[] = {
    WHOLE(general.rax, 8),
    WHOLE(general.rbx, 8),
    WHOLE(general.rcx, 8),
    WHOLE(general.rdx, 8),
    WHOLE(general.rsi, 8),
    WHOLE(general.rdi, 8),
    WHOLE(general.rbp, 8),
    WHOLE(general.rsp, 8),
    WHOLE(general.r8, 8),
    WHOLE(general.r9, 8),
    WHOLE(general.r10, 8),
    WHOLE(general.r11, 8),
    WHOLE(general.r12, 8),
    WHOLE(general.r13, 8),
    WHOLE(general.r14, 8),
    WHOLE(general.r15, 8),
    WHOLE(general.rip, 8),
    WHOLE(general.eflags, 4),
    WHOLE(general.cs, 4),
    WHOLE(general.ss, 4),
    WHOLE(general.ds, 4),
    WHOLE(general.es, 4),
    WHOLE(general.fs, 4),
    WHOLE(general.gs, 4),
    X87(0),
    X87(1),
    X87(2),
    X87(3),
    X87(4),
    X87(5),
    X87(6),
    X87(7),
    PLACE(floating.cwd, 2, 4),
    PLACE(floating.swd, 2, 4),
    PLACE(tags, 2, 4),
    /* The addresses of the last x87 instruction and of its operand, each with its upper half first. */
    {.offset = offsetof(struct all_registers, floating.rip) + 4, .size = 4, .gdb_size = 4},
    WHOLE(floating.rip, 4),
    {.offset = offsetof(struct all_registers, floating.rdp) + 4, .size = 4, .gdb_size = 4},
    WHOLE(floating.rdp, 4),
    PLACE(floating.fop, 2, 4),
    WHOLE(floating.xmm_space, 256),
    WHOLE(floating.mxcsr, 4),
    WHOLE(general.orig_rax, 8),
    WHOLE(general.fs_base, 8),
    WHOLE(general.gs_base, 8),
};

static void convert_for_gdb(struct all_registers *registers)
{
    for (unsigned i = 0; i < X87_REGISTERS; i++)
        if (!(registers->floating.ftw >> i & 1))
            registers->tags |= X87_TAG_EMPTY << 2 * i;
}

static void convert_for_kernel(struct all_registers *registers)
{
    registers->floating.ftw = 0;
    for (unsigned i = 0; i < X87_REGISTERS; i++)
        if ((registers->tags >> 2 * i & X87_TAG_EMPTY) != X87_TAG_EMPTY)
            registers->floating.ftw |= 1U << i;
}

bool processor_restarts_call(const struct traced_task *task)
{
    struct user_regs_struct registers;

    return task_read_registers(task, &registers) && (int64_t)registers.orig_rax >= 0 &&
           -registers.rax >= FIRST_RESTART_ERROR && -registers.rax <= LAST_RESTART_ERROR;
}

uint64_t processor_tls_table_pointer(const struct traced_task *task)
{
    struct user_regs_struct registers;

    return task_read_registers(task, &registers) && registers.fs_base ? registers.fs_base + sizeof(uint64_t)
                                                                      : 0;
}

static uint64_t debug_register(size_t number)
{
    return offsetof(struct user, u_debugreg) + number * sizeof(uint64_t);
}

static bool set_debug_register(const struct traced_task *task, size_t number, uint64_t value)
{
    return task_request(PTRACE_POKEUSER, task->tid, debug_register(number), value) == 0;
}

bool processor_set_watches(const struct traced_task *task, const watches *list)
{
    static const unsigned size_codes[WATCH_SIZE_LIMIT + 1] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    uint64_t control = 0;

    /* The kernel checks each new address against the slot's present size. */
    bool works = set_debug_register(task, DEBUG_CONTROL, 0);
    for (size_t i = 0; works && i < list->count; i++) {
        const struct watched_range *watch = &list->at[i];
        uint64_t condition =
            size_codes[watch->size] << 2 | (watch->reads ? CONDITION_ACCESS : CONDITION_WRITE);

        works = set_debug_register(task, i, watch->address);
        control |= UINT64_C(1) << 2 * i | condition << (CONDITIONS_SHIFT + 4 * i);
    }
    return works && set_debug_register(task, DEBUG_CONTROL, control);
}

const struct watched_range *processor_take_watch_hit(const struct traced_task *task, const watches *list)
{
    uint64_t status = 0;
    if (!list->count)
        return NULL;

    task_request(PTRACE_PEEKUSER, task->tid, debug_register(DEBUG_STATUS), (uintptr_t)&status);
    set_debug_register(task, DEBUG_STATUS, 0);
    for (size_t i = 0; i < list->count; i++)
        if (status >> i & 1)
            return &list->at[i];
    return NULL;
}

#else

#define PC pc

static const struct register_place places[] = {
    WHOLE(general.regs, 248),   WHOLE(general.sp, 8),    WHOLE(general.pc, 8),    WHOLE(general.pstate, 4),
    WHOLE(floating.vregs, 512), WHOLE(floating.fpsr, 4), WHOLE(floating.fpcr, 4),
};

static void convert_for_gdb(struct all_registers *registers)
{
}

static void convert_for_kernel(struct all_registers *registers)
{
}

uint64_t processor_tls_table_pointer(const struct traced_task *task)
{
    uint64_t pointer = 0;
    struct iovec set = {&pointer, sizeof(pointer)};

    task_request(PTRACE_GETREGSET, task->tid, NT_ARM_TLS, (uintptr_t)&set);
    return pointer;
}

/* Here the kernel has moved it back before the stop. */
bool processor_restarts_call(const struct traced_task *task)
{
    return false;
}

bool processor_set_watches(const struct traced_task *task, const watches *list)
{
    return !list->count;
}

const struct watched_range *processor_take_watch_hit(const struct traced_task *task, const watches *list)
{
    return NULL;
}

#endif

/* `request` is PTRACE_GETREGSET or PTRACE_SETREGSET. */
static bool transfer(const struct traced_task *task, int request, struct all_registers *registers)
{
    struct iovec general = {&registers->general, sizeof(registers->general)};
    struct iovec floating = {&registers->floating, sizeof(registers->floating)};

    return task_request(request, task->tid, NT_PRSTATUS, (uintptr_t)&general) == 0 &&
           task_request(request, task->tid, NT_PRFPREG, (uintptr_t)&floating) == 0;
}

bool processor_read_registers(const struct traced_task *task, struct buf *out)
{
    struct all_registers registers = {0};
    if (!transfer(task, PTRACE_GETREGSET, &registers))
        return false;

    convert_for_gdb(&registers);
    for (size_t i = 0; i < LENGTH(places); i++) {
        buf_add(out, (const char *)&registers + places[i].offset, places[i].size);
        for (size_t size = places[i].size; size < places[i].gdb_size; size++)
            buf_char(out, '\0');
    }
    return true;
}

bool processor_write_registers(const struct traced_task *task, struct bytes values)
{
    struct all_registers registers = {0};
    size_t at = 0;
    if (!transfer(task, PTRACE_GETREGSET, &registers))
        return false;

    for (size_t i = 0; i < LENGTH(places); at += places[i++].gdb_size) {
        if (at + places[i].gdb_size > values.size)
            return false;
        memcpy((char *)&registers + places[i].offset, values.data + at, places[i].size);
    }
    convert_for_kernel(&registers);
    return transfer(task, PTRACE_SETREGSET, &registers);
}

uint64_t processor_pc(const struct traced_task *task)
{
    struct user_regs_struct registers;

    return task_read_registers(task, &registers) ? registers.PC : 0;
}

void processor_set_pc(const struct traced_task *task, uint64_t pc)
{
    struct user_regs_struct registers;
    if (!task_read_registers(task, &registers))
        return;

    registers.PC = pc;
    task_request(PTRACE_SETREGSET, task->tid, NT_PRSTATUS,
                 (uintptr_t) & (struct iovec){&registers, sizeof(registers)});
}
