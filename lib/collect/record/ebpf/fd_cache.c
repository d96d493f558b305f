#include "collect/record/ebpf/fd_cache.h"

struct memo {
    struct file_object object;
    struct buf path;
    struct endpoint *endpoint;
};

static void free_memos(void *all)
{
    for (struct memo *memo = all; memo && memo < (struct memo *)all + MEMO_SLOTS; memo++) {
        buf_cleanup(&memo->path);
        free(memo->endpoint);
    }
    free(all);
}

void memos_apply(struct map *memos, const struct record *record, struct call *call)
{
    if (record->memo.use == MEMO_NONE)
        return;
    struct memo *memo = (struct memo *)map_make(memos, KEY(call->tid), MEMO_SLOTS * sizeof(*memo)) +
                        record->memo.slot % MEMO_SLOTS;
    struct file_object *object = &call->operands[record->memo.operand % OPERAND_COUNT].object;
    if (record->memo.use == MEMO_RECALL) {
        *object = memo->object;
        return;
    }
    memo->object = *object;
    memo->path.size = 0;
    buf_puts(&memo->path, object->path);
    memo->object.path = buf_text(&memo->path);
    if (object->endpoint) {
        memo->endpoint = memo->endpoint ?: NEW(struct endpoint);
        memo->object.endpoint = memcpy(memo->endpoint, object->endpoint, sizeof(*memo->endpoint));
    }
}

void memos_forget(struct map *memos, uint32_t tid)
{
    free_memos(map_remove(memos, KEY(tid)));
}

void memos_clear(struct map *memos)
{
    map_clear(memos, free_memos);
}
