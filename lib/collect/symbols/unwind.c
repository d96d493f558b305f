/*
 * The stack unwinder. Each step turns the registers of one frame into those of its caller, by the binary's
 * call frame information (CFI) where there is some, and otherwise by the frame pointer.
 *
 * libdw finds and interprets the CFI. Its own unwinder is not used, because that parses the files again for
 * each process, which a build with thousands of short processes cannot afford.
 */
#include "collect/symbols/unwind.h"

#include <dwarf.h>
#include <inttypes.h>
#include <unistd.h>

#define EXPRESSION_DEPTH 16
/* On arm64, the bits of a return address above these may hold a pointer authentication code. */
#define VIRTUAL_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* The registers that a call preserves, by their DWARF numbers. */
#ifdef __x86_64__
static const int callee_saved[] = {3, 6, 12, 13, 14, 15};
#else
static const int callee_saved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28};
#endif

struct unwinder {
    const struct snapshot *snapshot;
    uint64_t registers[REGISTER_COUNT]; /* of the current frame */
    uint64_t cfa;                       /* its canonical frame address */
    bool at_outermost;                  /* the CFI says that the frame has no return address */
    bool pc_is_exact; /* the thread was interrupted at this PC, so it is not a return address */
};

void regions_add(regions *map, struct region region)
{
    /* Regions that the new one covers completely are dropped. */
    size_t kept = 0;
    vec_each(old, map)
        if (old->start < region.start || old->end > region.end)
            map->at[kept++] = *old;
    map->count = kept;

    vec_push(map, region);
}

void regions_copy(regions *to, const regions *from)
{
    to->count = 0;
    vec_each(region, from)
        vec_push(to, *region);
}

/* Another path to a mapped file, in case it has been removed or is in another mount namespace; or NULL. Only
 * root can use map_files. The other way leads through names that the process can change, so root must not
 * take it. */
static char *other_path_of(pid_t pid, const struct mapping *mapping)
{
    if (getuid() == 0)
        return xprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    if (!mapping->removed)
        return xprintf("/proc/%d/root%s", pid, mapping->path);

    AUTO_FREE char *program = process_link(pid, "exe");
    AUTO_FREE char *removed = xprintf("%s (deleted)", mapping->path);
    return program && streq(program, removed) ? xprintf("/proc/%d/exe", pid) : NULL;
}

void regions_add_mapping(regions *map, struct binaries *binaries, pid_t pid, const struct mapping *mapping)
{
    struct region region = {.start = mapping->start, .end = mapping->end, .offset = mapping->offset};
    if (mapping->inode || streq(mapping->path, "[vdso]")) {
        AUTO_FREE char *link = other_path_of(pid, mapping);
        struct binary_id id = {
            .path = mapping->path,
            .device = mapping->device,
            .inode = mapping->inode,
            .fallback = link,
        };
        region.binary = binaries_get(binaries, &id);
    }
    regions_add(map, region);
}

void regions_read(regions *map, struct binaries *binaries, pid_t pid)
{
    AUTO(mappings) mappings all = {0};
    process_mappings(pid, &all);

    vec_each(mapping, &all)
        if (mapping->executable)
            regions_add_mapping(map, binaries, pid, mapping);
}

void snapshot_set_registers(struct snapshot *snapshot, const struct user_regs_struct *registers)
{
#ifdef __x86_64__
    const struct user_regs_struct *r = registers;
    uint64_t ordered[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                          r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(snapshot->registers, ordered, sizeof(ordered));
#else
    memcpy(snapshot->registers, registers, sizeof(snapshot->registers));
#endif
}

static bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *value)
{
    struct bytes stack = unwinder->snapshot->stack;
    uint64_t offset = address - unwinder->snapshot->stack_start;
    if (stack.size < sizeof(*value) || offset > stack.size - sizeof(*value))
        return false;

    memcpy(value, stack.data + offset, sizeof(*value));
    return true;
}

static bool register_plus(const struct unwinder *unwinder, uint64_t number, uint64_t offset, uint64_t *value)
{
    if (number >= REGISTER_COUNT)
        return false;
    *value = unwinder->registers[number] + offset;
    return true;
}

/* If `op` is one that only pushes a value, computes that value. */
static bool pushed_value(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t *value)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        *value = op->atom - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        *value = op->number;
        return true;
    case DW_OP_call_frame_cfa:
        *value = unwinder->cfa;
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus(unwinder, op->atom - DW_OP_breg0, op->number, value);
    case DW_OP_bregx:
        return register_plus(unwinder, op->number, op->number2, value);
    case DW_OP_regx:
        return register_plus(unwinder, op->number, 0, value);
    default:
        return false;
    }
}

/* If `atom` is a binary operator, applies it and leaves the result in `left`. */
static bool apply_binary(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* Evaluates a DWARF expression. It knows the operations that compilers, PLT stubs and signal frames use. */
static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
    uint64_t stack[EXPRESSION_DEPTH];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count && op->atom != DW_OP_stack_value; op++) {
        if (depth < EXPRESSION_DEPTH && pushed_value(unwinder, op, &stack[depth])) {
            depth++;
        } else if (depth && op->atom == DW_OP_plus_uconst) {
            stack[depth - 1] += op->number;
        } else if (depth && op->atom == DW_OP_deref) {
            if (!read_stack(unwinder, stack[depth - 1], &stack[depth - 1]))
                return false;
        } else if (depth > 1 && apply_binary(op->atom, &stack[depth - 2], stack[depth - 1])) {
            depth--;
        } else {
            return false;
        }
    }

    *result = depth ? stack[depth - 1] : 0;
    return depth > 0;
}

/* Finds the caller's value of a register, and returns whether it is known. `*value` is left alone if the
 * function has not changed the register. */
static bool restore_register(const struct unwinder *unwinder, Dwarf_Frame *cfi, int number, uint64_t *value)
{
    Dwarf_Op ops_storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(cfi, number, ops_storage, &ops, &count) != 0)
        return false;

    /*
     * Without an expression, libdw sets `ops` to NULL for "same value", and to `ops_storage` for "undefined".
     */
    if (!count)
        return ops == NULL;

    uint64_t result;
    if (!evaluate(unwinder, ops, count, &result))
        return false;

    /* The expression gives either the value itself, or the address at which it was saved. */
    if (ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx) {
        *value = result;
        return true;
    }
    return read_stack(unwinder, result, value);
}

static bool has_no_rule(Dwarf_Frame *cfi, int number)
{
    Dwarf_Op ops_storage[3], *ops;
    size_t count;
    return dwarf_frame_register(cfi, number, ops_storage, &ops, &count) == 0 && !count;
}

static bool step_by_cfi(struct unwinder *unwinder, Dwarf_Frame *cfi)
{
    /* The caller of a signal frame was interrupted, and made no call. */
    int return_register = dwarf_frame_info(cfi, NULL, NULL, &unwinder->pc_is_exact);
    if (return_register < 0 || return_register >= REGISTER_COUNT)
        return false;

    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(cfi, &ops, &count) != 0 || !evaluate(unwinder, ops, count, &unwinder->cfa))
        return false;

    uint64_t caller[REGISTER_COUNT];
    memcpy(caller, unwinder->registers, sizeof(caller));
    caller[REGISTER_SP] = unwinder->cfa;
    for (int i = 0; i < REGISTER_COUNT; i++) {
        bool known = restore_register(unwinder, cfi, i, &caller[i]);
        if (i == return_register && !known) {
            unwinder->at_outermost = has_no_rule(cfi, i);
            return false;
        }
    }
    caller[REGISTER_PC] = caller[return_register] & VIRTUAL_ADDRESS_MASK;

    bool moved = caller[REGISTER_PC] != unwinder->registers[REGISTER_PC] ||
                 caller[REGISTER_SP] != unwinder->registers[REGISTER_SP];
    memcpy(unwinder->registers, caller, sizeof(caller));
    return moved;
}

/* The frame pointer points at two words: the caller's frame pointer and the return address. */
static bool step_by_frame_pointer(struct unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
    uint64_t record = registers[REGISTER_FP];
    if (record < registers[REGISTER_SP] ||
        !read_stack(unwinder, record + sizeof(uint64_t), &registers[REGISTER_PC]) ||
        !read_stack(unwinder, record, &registers[REGISTER_FP]))
        return false;

    registers[REGISTER_SP] = record + 2 * sizeof(uint64_t);
    return true;
}

/* After a call through a bad pointer, the return address is still where the call instruction put it. */
static bool step_from_unmapped_pc(struct unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers;
#ifdef __x86_64__
    uint64_t top = registers[REGISTER_SP];
    registers[REGISTER_SP] += sizeof(uint64_t);
    return read_stack(unwinder, top, &registers[REGISTER_PC]);
#else
    registers[REGISTER_PC] = registers[REGISTER_LR];
    return true;
#endif
}

const struct region *regions_find(const regions *map, uint64_t address)
{
    for (size_t i = map->count; i--;)
        if (address >= map->at[i].start && address < map->at[i].end)
            return &map->at[i];
    return NULL;
}

/* Fills in the frame at `pc`, and returns its CFI or NULL. `region` may be NULL. */
static Dwarf_Frame *resolve_frame(const struct region *region, uint64_t pc, struct frame *frame)
{
    *frame = (struct frame){
        .function = UNKNOWN_FUNCTION, .address = pc, .is_generated = region && !region->binary};
    if (!region || !region->binary)
        return NULL;

    frame->binary = region->binary;
    frame->function = binary_label(frame->binary);
    if (!binary_address(frame->binary, pc - region->start + region->offset, &frame->address))
        return NULL;

    frame->function = binary_symbol(frame->binary, frame->address) ?: frame->function;
    return binary_frame(frame->binary, frame->address);
}

/*
 * V8's built-in functions and bytecode handlers have no CFI, and most make no frame. Going by the frame
 * pointer would skip the generated code that called them.
 */
static bool returns_to_generated_code(const struct unwinder *unwinder, const regions *map)
{
    struct unwinder trial = *unwinder;
    const struct region *caller =
        step_from_unmapped_pc(&trial) ? regions_find(map, trial.registers[REGISTER_PC]) : NULL;
    return caller && !caller->binary;
}

/* Moves to the caller's frame. Returns false at the end of the stack. */
static bool step(struct unwinder *unwinder, const regions *map, const struct region *region, Dwarf_Frame *cfi)
{
    bool was_interrupted = unwinder->pc_is_exact;

    unwinder->pc_is_exact = false;
    if (cfi)
        return step_by_cfi(unwinder, cfi);
    if (!region || (was_interrupted && region->binary && returns_to_generated_code(unwinder, map)))
        return step_from_unmapped_pc(unwinder);
    return step_by_frame_pointer(unwinder);
}

static struct unwinder begin_unwinding(const struct snapshot *snapshot)
{
    struct unwinder unwinder = {.snapshot = snapshot, .pc_is_exact = true};
    memcpy(unwinder.registers, snapshot->registers, sizeof(unwinder.registers));
    return unwinder;
}

/* A return address can be the first byte of the next function, so this is the byte before it. */
static uint64_t current_pc(const struct unwinder *unwinder)
{
    return unwinder->registers[REGISTER_PC] - (unwinder->pc_is_exact ? 0 : 1);
}

size_t unwind(const regions *map, const struct snapshot *snapshot, struct frame *frames, size_t limit)
{
    struct unwinder unwinder = begin_unwinding(snapshot);

    size_t count = 0;
    while (count < limit) {
        uint64_t pc = current_pc(&unwinder);
        const struct region *region = regions_find(map, pc);
        if (!region && count)
            break;

        struct frame *frame = &frames[count++];
        if (!step(&unwinder, map, region, resolve_frame(region, pc, frame))) {
            frame->is_outermost = unwinder.at_outermost;
            break;
        }
    }
    return count;
}

/* A function that was interrupted still has all its registers. One that made a call has only some. */
static void copy_own_registers(const struct unwinder *unwinder, struct frame_contents *contents)
{
    contents->is_calling = !unwinder->pc_is_exact;
    contents->register_count = 0;
    for (size_t i = 0; i < LENGTH(callee_saved); i++)
        contents->registers[contents->register_count++] = unwinder->registers[callee_saved[i]];

    for (int number = 0; unwinder->pc_is_exact && number < REGISTER_COUNT; number++) {
        bool is_copied = false;
        for (size_t i = 0; i < LENGTH(callee_saved); i++)
            is_copied |= callee_saved[i] == number;
        if (!is_copied && number != REGISTER_SP && number != REGISTER_PC)
            contents->registers[contents->register_count++] = unwinder->registers[number];
    }
}

bool unwind_to(const regions *map, const struct snapshot *snapshot, size_t index,
               struct frame_contents *contents)
{
    struct unwinder unwinder = begin_unwinding(snapshot);
    Dwarf_Frame *cfi = NULL;
    uint64_t start = 0;

    for (size_t i = 0; i <= index; i++) {
        uint64_t pc = current_pc(&unwinder);
        const struct region *region = regions_find(map, pc);

        cfi = resolve_frame(region, pc, &(struct frame){0});
        start = unwinder.registers[REGISTER_SP] - snapshot->stack_start;
        if (i == index)
            copy_own_registers(&unwinder, contents);
        if (!step(&unwinder, map, region, cfi) && i < index)
            return false;
    }

    uint64_t end = MIN(unwinder.cfa - snapshot->stack_start, snapshot->stack.size);
    contents->slots = (struct bytes){0};
    if (start < end)
        contents->slots = (struct bytes){snapshot->stack.data + start, end - start};
    return cfi != NULL;
}
