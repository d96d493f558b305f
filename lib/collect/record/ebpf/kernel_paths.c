/*
 * Matches the kernel's copies of paths with the operands of a call.
 *
 * The copies of a system call come in the order in which they were freed, and that differs between calls and
 * between kernels. So they are matched by their text. If just one operand and one copy are left over, another
 * thread rewrote that operand's string, and the copy is what the kernel used.
 */
#include "collect/record/ebpf/kernel_paths.h"

#include "collect/record/tracker/syscalls.h"

/* Those of one call. */
struct path_copies {
    char *texts[MAX_FILENAMES];
    bool freed[MAX_FILENAMES]; /* as in record.filename */
};

static void free_copies(void *value)
{
    struct path_copies *copies = value;

    for (size_t i = 0; copies && i < MAX_FILENAMES; i++)
        free(copies->texts[i]);
    free(copies);
}

void kernel_paths_add(struct kernel_paths *paths, const struct record *record, const char *text)
{
    uint64_t owner = record->filename.owner;
    size_t index = record->filename.index % MAX_FILENAMES;

    /* Anything that the owner still has belongs to a call whose record was lost. */
    if (index == 0)
        free_copies(map_remove(&paths->by_owner, KEY(owner)));

    struct path_copies *copies = map_make(&paths->by_owner, KEY(owner), sizeof(*copies));
    copies->freed[index] = record->filename.freed;

    /* A kernel that wipes freed memory leaves nothing to check a long path by. */
    bool wiped = text && !*text && copies->freed[index];
    if (text && !wiped)
        replace_string(&copies->texts[index], xstrdup(text));
}

/* NULL if the owner has none. */
static const struct path_copies *take_copies(struct kernel_paths *paths, uint64_t owner)
{
    free_copies(paths->in_use);
    paths->in_use = map_remove(&paths->by_owner, KEY(owner));
    return paths->in_use;
}

/* Lists the operands that have a string, in the order of the call's arguments. Returns how many there are. */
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

void kernel_paths_fill(struct kernel_paths *paths, struct call *call)
{
    struct operand *operands[OPERAND_COUNT];
    size_t count = list_operands(call, operands);
    if (!count)
        return;

    const struct path_copies *copies = take_copies(paths, call->values[URING_REQUEST]);
    for (size_t i = 0; i < count; i++) {
        operands[i]->text = copies ? copies->texts[i] : NULL;
        operands[i]->unreadable = !operands[i]->text;
    }
}

/* Marks the first copy that equals `text` (which may be NULL) and is not matched yet. Returns whether there
 * is one. */
static bool match_copy(const struct path_copies *copies, bool matched[MAX_FILENAMES], const char *text)
{
    for (size_t i = 0; text && i < MAX_FILENAMES; i++) {
        if (!matched[i] && copies->texts[i] && streq(copies->texts[i], text)) {
            matched[i] = true;
            return true;
        }
    }
    return false;
}

bool kernel_paths_check(struct kernel_paths *paths, struct call *call)
{
    const struct path_copies *copies = take_copies(paths, call->tid);
    if (!copies)
        return true;

    struct operand *operands[OPERAND_COUNT], *spare_operand = NULL;
    size_t count = list_operands(call, operands), spare_operands = 0;
    bool matched[MAX_FILENAMES] = {0};
    for (size_t i = 0; i < count; i++) {
        bool has_string = operands[i]->text || operands[i]->unreadable;
        if (has_string && !match_copy(copies, matched, operands[i]->text)) {
            spare_operand = operands[i];
            spare_operands++;
        }
    }

    size_t spare_copy = 0, spare_copies = 0;
    for (size_t i = 0; i < MAX_FILENAMES; i++) {
        if (copies->texts[i] && !matched[i]) {
            spare_copy = i;
            spare_copies++;
        }
    }

    if (!spare_operand || !spare_copies)
        return true;

    /* A copy that had been freed may be damaged. With via_proc_fd, the operand's file came from the wrong
     * string. */
    if (spare_operands > 1 || spare_copies > 1 || copies->freed[spare_copy] ||
        spare_operand->object.via_proc_fd)
        return false;

    spare_operand->text = copies->texts[spare_copy];
    spare_operand->unreadable = false;
    return true;
}

void kernel_paths_cleanup(struct kernel_paths *paths)
{
    map_clear(&paths->by_owner, free_copies);
    free_copies(paths->in_use);
}
