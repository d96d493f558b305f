#include "collect/record/ebpf/kernel_paths.h"

#include "collect/record/tracker/syscalls.h"

#define COPY_LIMIT 4

struct copied {
    char *texts[COPY_LIMIT];
    bool freed[COPY_LIMIT];
};

static void free_copied(void *copied)
{
    for (size_t i = 0; copied && i < COPY_LIMIT; i++)
        free(((struct copied *)copied)->texts[i]);
    free(copied);
}

void copies_add(struct copies *copies, const struct record *record, const char *text)
{
    uint64_t owner = record->args[NAME_OWNER], index = record->args[NAME_INDEX] % COPY_LIMIT;
    if (!index)
        free_copied(map_remove(&copies->by_owner, KEY(owner)));
    struct copied *copied = map_make(&copies->by_owner, KEY(owner), sizeof(*copied));
    copied->freed[index] = record->args[NAME_FREED];
    /* A kernel that wipes freed memory leaves nothing to check a long path by. */
    if (text && (*text || !copied->freed[index]))
        replace_string(&copied->texts[index], xstrdup(text));
}

static struct copied *take(struct copies *copies, uint64_t owner)
{
    free_copied(copies->in_use);
    return copies->in_use = map_remove(&copies->by_owner, KEY(owner));
}

/* The operands that have a path, in the order of the call's arguments. Returns how many. */
static size_t list_operands(struct call *call, struct operand *listed[OPERAND_COUNT])
{
    const struct rule *rule = &call->syscall->rule;
    size_t count = 0;
    if (rule->text)
        listed[count++] = &call->operands[OPERAND_OTHER];
    for (size_t i = 0; i < LENGTH(rule->operands); i++)
        if (rule->operands[i].path)
            listed[count++] = &call->operands[i];
    return count;
}

void copies_fill(struct copies *copies, struct call *call)
{
    struct operand *operands[OPERAND_COUNT];
    size_t count = list_operands(call, operands);
    const struct copied *copied = count ? take(copies, call->values[URING_REQUEST]) : NULL;
    for (size_t i = 0; i < count; i++) {
        operands[i]->text = copied ? copied->texts[i] : NULL;
        operands[i]->unreadable = !operands[i]->text;
    }
}

/* The copies come in the order in which they are freed, which differs between calls and kernels. */
bool copies_check(struct copies *copies, struct call *call)
{
    struct operand *operands[OPERAND_COUNT], *rewritten = NULL;
    const struct copied *copied = take(copies, call->tid);
    bool matched[COPY_LIMIT] = {0};
    size_t count = copied ? list_operands(call, operands) : 0, unmatched = 0, spare_count = 0, spare = 0;
    for (size_t i = 0; i < count; i++) {
        size_t k = 0;
        while (k < COPY_LIMIT && (matched[k] || !copied->texts[k] || !operands[i]->text ||
                                  !streq(copied->texts[k], operands[i]->text)))
            k++;
        if (k < COPY_LIMIT)
            matched[k] = true;
        else if (operands[i]->text || operands[i]->unreadable)
            rewritten = operands[i], unmatched++;
    }
    for (size_t k = 0; rewritten && k < COPY_LIMIT; k++)
        if (copied->texts[k] && !matched[k])
            spare = k, spare_count++;
    if (!spare_count)
        return true;
    if (unmatched > 1 || spare_count > 1 || copied->freed[spare] || rewritten->object.via_proc_fd)
        return false;
    rewritten->text = copied->texts[spare];
    rewritten->unreadable = false;
    return true;
}

void copies_cleanup(struct copies *copies)
{
    map_clear(&copies->by_owner, free_copied);
    free_copied(copies->in_use);
}
