/* Turns the tracer's messages into calls of the tracker. */
#pragma once

#include "collect/record/ptrace/filter.h"
#include "collect/record/ptrace/message.h"
#include "collect/record/tracker/tracker.h"

struct trace_decoder {
    struct tracker *tracker;
    const struct call_plan *plans;

    /* What the operands point to, until the next message. */
    struct translation translations[OPERAND_COUNT];
    struct endpoint endpoints[OPERAND_COUNT];
};

/* TRACE_TRAFFIC, TRACE_READY and TRACE_END are left to the caller. */
void trace_decoder_take(struct trace_decoder *decoder, const struct trace_message *message);
void trace_decoder_cleanup(struct trace_decoder *decoder);
