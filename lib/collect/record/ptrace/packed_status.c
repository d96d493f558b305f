/* The C library's struct stat is the kernel's on both of the supported architectures. */
#include "collect/record/ptrace/packed_status.h"

#include <errno.h>

#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/tasks.h"

#define STATX_MASK_ARGUMENT ARG4

static void edit_status(struct packing *packing, struct traced_task *task, const struct pack_rule *rule)
{
    uint64_t address = task->call.values[rule->status];
    struct buf *found = &packing->scratch;

    found->size = 0;
    if (!memory_append(task, address, rule->is_statx ? sizeof(struct statx) : sizeof(struct stat), found))
        return;

    if (rule->is_statx)
        shown_files_edit_statx(&packing->shown_files, &packing->readings.clock, (void *)found->data);
    else
        shown_files_edit_stat(&packing->shown_files, &packing->readings.clock, (void *)found->data);
    memory_write(task, address, buf_bytes(found));
}

static uint64_t find_chowned_inode(struct tracer *tracer, struct traced_task *task)
{
    const struct operand_rule *operand = &pending_syscall(tracer, task)->rule.operands[0];
    struct packing *packing = tracer->packing;
    struct stat status;
    int result;

    packing->scratch.size = 0;
    if (operand->path)
        memory_read_string(task, task->call.values[operand->path], &packing->scratch);
    if (*buf_text(&packing->scratch))
        result = lstat(buf_text(&packing->outcome.live), &status);
    else
        result = fstatat(tracer->proc, descriptor_link(task, (int)task->call.values[operand->fd]).text,
                         &status, 0);
    return result == 0 && status.st_dev == packing->shown_files.device ? status.st_ino : 0;
}

/* Since Linux 6.13, statx(2) leaves out the mtime and the ctime unless it is asked for one. The other fields
 * that a replay shows depend on those. */
static bool lacks_times(const struct traced_task *task, const struct pack_rule *rule)
{
    return rule->is_statx && !(task->call.values[STATX_MASK_ARGUMENT] & (STATX_MTIME | STATX_CTIME));
}

bool packed_status_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule)
{
    if (lacks_times(task, rule))
        task_set_argument(task, STATX_MASK_ARGUMENT,
                          task->call.values[STATX_MASK_ARGUMENT] | STATX_MTIME | STATX_CTIME);
    if (rule->owner)
        task->call.chowned_inode = find_chowned_inode(tracer, task);
    return rule->status || rule->owner || rule->action == PACK_SET_ID || rule->action == PACK_SET_GROUPS;
}

/* tar and cp -p, run by root, must not fail for want of other users. */
static void return_from_chown(struct packing *packing, struct traced_task *task, const struct pack_rule *rule,
                              int64_t result)
{
    const uint64_t *values = task->call.values;

    if (result == -EINVAL) {
        result = packing->setup->credentials->uid == 0 ? 0 : -EPERM;
        task_set_result(task, result);
    }
    if (result == 0 && task->call.chowned_inode)
        shown_files_set_owner(&packing->shown_files, task->call.chowned_inode, (uint32_t)values[rule->owner],
                              (uint32_t)values[rule->owner + 1]);
}

/* The namespace has one user and one group. The kernel answers EINVAL for any other. */
void packed_status_returned(struct packing *packing, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result)
{
    bool is_root = packing->setup->credentials->uid == 0;

    if (lacks_times(task, rule))
        task_set_argument(task, STATX_MASK_ARGUMENT, task->call.values[STATX_MASK_ARGUMENT]);

    if (rule->status && result == 0)
        edit_status(packing, task, rule);
    else if (rule->owner)
        return_from_chown(packing, task, rule, result);
    else if (rule->action == PACK_SET_GROUPS && result == -EPERM && is_root)
        task_set_result(task, 0);
    else if (rule->action == PACK_SET_ID && result == -EINVAL && is_root)
        journal_gap(packing->journal, false,
                    "the run changed to another user or group, which a replay does not allow");
    else if (rule->action == PACK_SET_ID && result == -EINVAL)
        task_set_result(task, -EPERM);
}
