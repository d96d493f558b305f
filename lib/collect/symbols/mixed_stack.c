/*
 * Each call from C into Python has an eval frame on the native stack, which runs a group of Python frames:
 * one before 3.11, and from then on all up to the next call through C. Merging pairs the two in their order.
 */
#include "collect/symbols/mixed_stack.h"

struct merger {
    const struct python_stack *stack;
    size_t next; /* the first Python frame that has not been placed */
    struct frame *out;
    size_t count, limit;
};

static void put(struct merger *merger, struct frame frame)
{
    if (merger->count < merger->limit)
        merger->out[merger->count++] = frame;
}

static void put_group(struct merger *merger)
{
    while (merger->next < merger->stack->count) {
        const struct python_frame *frame = &merger->stack->frames[merger->next++];
        put(merger, (struct frame){
                        .function = frame->code->name,
                        .script = frame->code->file,
                        .script_line = frame->line,
                    });
        if (frame->is_entry)
            return;
    }
}

static size_t count_groups(const struct python_stack *stack)
{
    size_t groups = 0;
    for (size_t i = 0; i < stack->count; i++)
        groups += stack->frames[i].is_entry || i == stack->count - 1;
    return groups;
}

/* The index after the last eval frame, or 0. */
static size_t end_of_evals(const struct frame *frames, size_t count, size_t *evals)
{
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (python_is_eval_frame(&frames[i])) {
            end = i + 1;
            ++*evals;
        }
    }
    return end;
}

/* Without an `interpreter`, no native frame is dropped. */
static size_t merge(const struct python_stack *stack, const struct binary *interpreter, struct frame *frames,
                    size_t count, size_t limit)
{
    AUTO_FREE struct frame *native = (struct frame *)xmemdup(frames, count * sizeof(*frames));
    struct merger merger = {.stack = stack, .out = frames, .limit = limit};
    size_t evals = 0;
    size_t end = end_of_evals(native, count, &evals);
    size_t groups = count_groups(stack);

    /* An eval frame that is just starting or returning has no group. It can only be the innermost. */
    bool is_idle = interpreter && evals == groups + 1 && !stack->note;

    for (size_t i = 0; i < count; i++) {
        bool between_groups = merger.next && (i < end || merger.next < stack->count);
        bool is_dropped = between_groups && (native[i].binary == interpreter || native[i].is_generated);

        if (python_is_eval_frame(&native[i])) {
            is_dropped = merger.next < stack->count;
            if (!is_idle)
                put_group(&merger);
            is_idle = false;
        }
        if (!is_dropped || !interpreter)
            put(&merger, native[i]);
    }

    /* The copy of the native stack ended early, or could not be unwound. */
    while (merger.next < stack->count)
        put_group(&merger);
    return merger.count;
}

size_t mixed_stack_merge(const struct python_stack *stack, const struct binary *interpreter,
                         struct frame *frames, size_t count, size_t limit)
{
    return stack->count ? merge(stack, interpreter, frames, count, limit) : count;
}

size_t mixed_stack_insert(const struct python_stack *stack, struct frame *frames, size_t count, size_t limit)
{
    return merge(stack, NULL, frames, count, limit);
}
