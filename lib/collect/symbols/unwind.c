/*
 * libdw finds and interprets the call frame information. Its own stack walker is not used, because it keeps
 * its parsed files for each process, which a build with thousands of short processes cannot afford.
 */
#include "collect/symbols/unwind.h"

#include <dwarf.h>

#define EXPRESSION_DEPTH 16

struct walker {
    const struct snapshot *snapshot;
    uint64_t registers[REGISTER_COUNT];
    uint64_t frame_address;
};

void regions_add(regions *map, struct region region)
{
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

static bool read_stack(const struct walker *walker, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walker->snapshot->stack_start;
    if (walker->snapshot->stack.size < sizeof(*value) ||
        offset > walker->snapshot->stack.size - sizeof(*value))
        return false;
    memcpy(value, walker->snapshot->stack.data + offset, sizeof(*value));
    return true;
}

static bool operand_of(const struct walker *walker, const Dwarf_Op *op, uint64_t *value)
{
    uint64_t number =
        op->atom == DW_OP_bregx || op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *value = op->atom - DW_OP_lit0;
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *value = op->number;
    else if (op->atom == DW_OP_call_frame_cfa)
        *value = walker->frame_address;
    else if (number < REGISTER_COUNT && (op->atom == DW_OP_bregx || op->atom <= DW_OP_regx))
        *value = walker->registers[number] + (op->atom == DW_OP_bregx  ? op->number2
                                              : op->atom == DW_OP_regx ? 0
                                                                       : op->number);
    else
        return false;
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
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

/* The operations that compilers, PLT stubs and signal frames use. */
static bool evaluate(const struct walker *walker, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
    uint64_t stack[EXPRESSION_DEPTH];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count && op->atom != DW_OP_stack_value; op++) {
        if (depth < EXPRESSION_DEPTH && operand_of(walker, op, &stack[depth]))
            depth++;
        else if (depth && op->atom == DW_OP_plus_uconst)
            stack[depth - 1] += op->number;
        else if (depth > 1 && combine(op->atom, &stack[depth - 2], stack[depth - 1]))
            depth--;
        else if (!depth || op->atom != DW_OP_deref ||
                 !read_stack(walker, stack[depth - 1], &stack[depth - 1]))
            return false;
    }
    *result = depth ? stack[depth - 1] : 0;
    return depth;
}

static bool step_by_table(struct walker *walker, Dwarf_Frame *frame, bool *interrupted)
{
    Dwarf_Op space[3], *ops;
    size_t count;
    uint64_t caller[REGISTER_COUNT];
    int link = dwarf_frame_info(frame, NULL, NULL, interrupted);
    if (link < 0 || link >= REGISTER_COUNT || dwarf_frame_cfa(frame, &ops, &count) != 0 ||
        !evaluate(walker, ops, count, &walker->frame_address))
        return false;
    for (int i = 0; i < REGISTER_COUNT; i++) {
        uint64_t value;
        bool known = dwarf_frame_register(frame, i, space, &ops, &count) == 0;
        caller[i] = i == REGISTER_SP ? walker->frame_address : walker->registers[i];
        if (known && count && evaluate(walker, ops, count, &value)) {
            bool direct = ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx;
            known = direct ? (caller[i] = value, true) : read_stack(walker, value, &caller[i]);
        } else {
            known = known && !count && !ops; /* unchanged, as opposed to undefined */
        }
        if (i == link && !known)
            return false;
    }
    caller[REGISTER_PC] = caller[link] & 0xffffffffffff; /* without arm64's pointer signature */
    bool moved = caller[REGISTER_PC] != walker->registers[REGISTER_PC] ||
                 caller[REGISTER_SP] != walker->registers[REGISTER_SP];
    memcpy(walker->registers, caller, sizeof(caller));
    return moved;
}

static bool step_by_frame_pointer(struct walker *walker)
{
    uint64_t *registers = walker->registers, base = registers[REGISTER_FP];
    if (base < registers[REGISTER_SP] || !read_stack(walker, base + 8, &registers[REGISTER_PC]) ||
        !read_stack(walker, base, &registers[REGISTER_FP]))
        return false;
    registers[REGISTER_SP] = base + 16;
    return true;
}

/* After a call through a bad pointer, the return address is where the call left it. */
static bool step_from_nowhere(struct walker *walker)
{
#ifdef __x86_64__
    walker->registers[REGISTER_SP] += 8;
    return read_stack(walker, walker->registers[REGISTER_SP] - 8, &walker->registers[REGISTER_PC]);
#else
    walker->registers[REGISTER_PC] = walker->registers[REGISTER_LR];
    return true;
#endif
}

static const struct region *find_region(const regions *map, uint64_t address)
{
    for (size_t i = map->count; i--;)
        if (address >= map->at[i].start && address < map->at[i].end)
            return &map->at[i];
    return NULL;
}

size_t unwind(const regions *map, const struct snapshot *snapshot, struct frame *frames, size_t limit)
{
    struct walker walker = {.snapshot = snapshot};
    size_t count = 0;
    memcpy(walker.registers, snapshot->registers, sizeof(walker.registers));
    for (bool exact = true, more = true; more && count < limit;) {
        /* A return address can be the first byte of the next function. */
        uint64_t pc = walker.registers[REGISTER_PC] - !exact;
        const struct region *region = find_region(map, pc);
        if (!region && count)
            break;
        struct frame *frame = &frames[count++];
        *frame =
            (struct frame){.function = "[unknown]", .binary = region ? region->binary : NULL, .address = pc};
        bool placed = region && frame->binary &&
                      binary_address(frame->binary, pc - region->start + region->offset, &frame->address);
        if (frame->binary)
            frame->function =
                (placed ? binary_symbol(frame->binary, frame->address) : NULL) ?: binary_label(frame->binary);
        Dwarf_Frame *rules = placed ? binary_frame(frame->binary, frame->address) : NULL;
        exact = false;
        more = rules    ? step_by_table(&walker, rules, &exact)
               : region ? step_by_frame_pointer(&walker)
                        : step_from_nowhere(&walker);
    }
    return count;
}
