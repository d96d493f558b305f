/* Builds messages, and steps through their items. */
#include "collect/record/ptrace/message.h"

_Static_assert(sizeof(struct trace_message) % ITEM_ALIGNMENT == 0, "the first item follows it");

struct trace_message *message_begin(struct buf *out, enum trace_message_kind kind, unsigned rule)
{
    out->size = 0;
    memset(buf_reserve(out, sizeof(struct trace_message)), 0, sizeof(struct trace_message));
    out->size = sizeof(struct trace_message);

    struct trace_message *message = message_header(out);
    message->size = sizeof(*message);
    message->kind = kind;
    message->rule = rule;
    return message;
}

size_t message_begin_item(struct buf *out, enum trace_item_kind kind, int operand)
{
    struct trace_item item = {.kind = kind, .operand = operand};
    size_t start = out->size;

    buf_add(out, &item, sizeof(item));
    return start;
}

void message_end_item(struct buf *out, size_t item)
{
    static const char padding[ITEM_ALIGNMENT];
    struct trace_item *header = (void *)(out->data + item);

    header->size = out->size - item - sizeof(*header);
    buf_add(out, padding, roundup(out->size, ITEM_ALIGNMENT) - out->size);
    message_header(out)->size = out->size;
}

void message_add_item(struct buf *out, enum trace_item_kind kind, int operand, struct bytes data)
{
    size_t item = message_begin_item(out, kind, operand);

    buf_add(out, data.data, data.size);
    message_end_item(out, item);
}

const struct trace_item *message_next_item(const struct trace_message *message,
                                           const struct trace_item *previous)
{
    const char *next = (const char *)(message + 1);

    if (previous)
        next = item_data(previous).data + roundup(previous->size, ITEM_ALIGNMENT);
    return next < (const char *)message + message->size ? (const void *)next : NULL;
}
