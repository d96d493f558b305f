/*
 * The memory of a Python process. The input is mapped at BASE. Its first byte chooses the version, _PyRuntime
 * is at its start, and its last words are the eval frame of a sample.
 */
#include "tests/fuzz/fuzz.h"

#include <limits.h>

#include "collect/profile/python_sampler.h"
#include "collect/symbols/mixed_stack.h"
#include "collect/symbols/python_lines.h"

#define BASE 0x1000
#define CODE_TYPE 0xc0de
#define FRAME_TYPE 0xf00d
#define TID INT_MAX
#define EVAL_FRAME_SIZE 64
#define MERGED_LIMIT 100

static void map_input(struct remote *memory, const char *data, size_t size)
{
    for (size_t at = 0; at < size; at += REMOTE_BLOCK_SIZE) {
        char block[REMOTE_BLOCK_SIZE] = {0};
        memcpy(block, data + at, MIN(size - at, sizeof(block)));
        remote_add_block(memory, BASE + at, (struct bytes){block, sizeof(block)});
    }
}

static void check_stack(const struct python_stack *stack)
{
    struct frame frames[MERGED_LIMIT];
    size_t count = mixed_stack_insert(stack, frames, 0, LENGTH(frames));

    CHECK(stack->count <= PYTHON_FRAME_LIMIT && count == MIN(stack->count, LENGTH(frames)));
    for (size_t i = 0; i < count; i++)
        CHECK(*frames[i].function && *frames[i].script && frames[i].script_line <= INT_MAX);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    if (size < EVAL_FRAME_SIZE)
        return 0;

    AUTO(remote) struct remote memory = {0};
    struct python_runtime runtime = {
        .layout = python_layouts[(uint8_t)data[0] % python_layout_count],
        .state = BASE,
        .code_type = CODE_TYPE,
        .frame_type = FRAME_TYPE,
    };

    /* The offsets that a program publishes are not in its table, so take those of an older version. */
    for (int field = 0; field <= TSTATE_NEXT && runtime.layout.published_at[field]; field++)
        runtime.layout.at[field] = python_layout_find(12, false)->at[field];

    struct frame_contents eval = {.slots = {data + size - EVAL_FRAME_SIZE, EVAL_FRAME_SIZE}};
    struct python_sampler *sampler = python_sampler_new(&runtime);
    struct python_stack stack;
    map_input(&memory, data, size);

    /* The later reads use what the first has learnt. */
    for (int turn = 0; turn < 3; turn++) {
        python_sampler_read(sampler, &memory, TID, turn ? &eval : NULL, &stack);
        check_stack(&stack);
    }
    python_sampler_free(sampler);

    CHECK(python_line(runtime.layout.minor, (struct bytes){data, size}, INT_MAX - data[1] * data[1], size) <=
          INT_MAX);
    return 0;
}
