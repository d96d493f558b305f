/* The C library's struct stat is the kernel's on both of the supported architectures. */
#include "collect/record/ptrace/packed_status.h"

#include <errno.h>

#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/tasks.h"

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

void packed_status_returned(struct packing *packing, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result)
{
    if (rule->status && result == 0)
        edit_status(packing, task, rule);

    /* The namespace has no other user, which is EINVAL. tar and cp -p, run by root, must not fail for that.
     */
    if (rule->changes_owner && result == -EINVAL)
        task_set_result(task, packing->setup->credentials->uid == 0 ? 0 : -EPERM);
}
