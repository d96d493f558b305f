/* The pages to send are found by reading the stack once here. */
#include "collect/record/ptrace/python_stack.h"

#include "collect/symbols/python.h"

static void send_page(struct tracer *tracer, struct traced_task *task, const struct map_entry *page)
{
    struct trace_message *message = tracer_begin(tracer, task, TRACE_MEMORY);
    memcpy(&message->memory_address, page->key, sizeof(message->memory_address));

    size_t item = message_begin_item(&tracer->message, ITEM_BLOB, 0);
    buf_add(&tracer->message, page->value, REMOTE_PAGE_SIZE);
    message_end_item(&tracer->message, item);
    tracer_send(tracer, &tracer->message);
}

uint64_t python_stack_report(struct tracer *tracer, struct traced_task *task)
{
    AUTO(binaries) struct binaries binaries = {.rights = RIGHTS_INVOKER};
    AUTO(python) struct python python = {0};
    regions map = {0};

    regions_read(&map, &binaries, task->tid);
    bool is_python = python_runtime_find(&python.runtime, &map, NULL, 0);
    free(map.at);
    if (!is_python)
        return 0;

    AUTO(remote) struct remote memory = {0};
    struct python_stack stack;
    python_open_and_read(&python, &memory, task->tid, binaries.rights, &stack);
    map_each(page, &memory.blocks)
        send_page(tracer, task, page);
    return python_thread_state(&python, task->tid);
}
