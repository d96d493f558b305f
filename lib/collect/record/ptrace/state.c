/* The bottom of the tracer: the way out for its messages. */
#include "collect/record/ptrace/state.h"

#include "base/host.h"

struct trace_message *tracer_begin(struct tracer *tracer, const struct traced_task *task,
                                   enum trace_message_kind kind)
{
    struct trace_message *message = message_begin(&tracer->message, kind, task->call.rule);

    message->pid = task->process->pid;
    message->tid = task->tid;
    return message;
}

void tracer_send(struct tracer *tracer, struct buf *message)
{
    const struct tracer_setup *setup = tracer->setup;
    bool enforcing = setup->options->forbidden;

    message_header(message)->time = host_now();
    if (tracer->recording)
        tracer->recording = shared_ring_write(setup->ring, setup->socket, buf_bytes(message), enforcing);
}

void tracer_report_gap(struct tracer *tracer, const struct traced_task *task, enum trace_gap reason,
                       unsigned affects)
{
    if (!affects)
        return;

    struct trace_message *message = tracer_begin(tracer, task, TRACE_GAP);
    message->gap.reason = reason;
    message->gap.affects = affects;
    tracer_send(tracer, &tracer->message);
}

void tracer_report_hindered(struct tracer *tracer, const struct traced_task *task, enum hindrance hindrance)
{
    tracer_begin(tracer, task, TRACE_HINDERED)->hindrance = hindrance;
    tracer_send(tracer, &tracer->message);
}
