/* Makes the calls that tracker/async.c expects. */
#include "collect/record/ptrace/aio.h"

#include <linux/aio_abi.h>

#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/memory.h"

void aio_report_requests(struct tracer *tracer, struct traced_task *task, int64_t count)
{
    size_t word = task_word_size(task);

    for (int64_t i = 0; i < count; i++) {
        uint64_t address = memory_read_number(task, task->call.values[ARG3] + (uint64_t)i * word, word);
        int fd = (int)memory_read_number(task, address + offsetof(struct iocb, aio_fildes), sizeof(uint32_t));

        struct trace_message *message = tracer_begin(tracer, task, TRACE_CALL);
        message->call.values[AIO_REQUEST_ADDRESS] = address;
        message->call.values[AIO_REQUEST_RACED] = task_can_race(task) || task->call.denied;

        memory_add_blob(task, address, sizeof(struct iocb), &tracer->message);

        bool found =
            fd >= 0 && !task->call.denied && describe_descriptor_into(tracer, task, fd, &tracer->message, 0);
        tracer_send(tracer, &tracer->message);
        if (tracer->setup->captures_traffic && (!found || tracer->description.facts.kind == FILE_KIND_SOCKET))
            tracer_report_gap(tracer, task, TRACE_GAP_PAYLOAD, ASPECT_PACKETS);
    }
}

void aio_report_results(struct tracer *tracer, struct traced_task *task, int64_t count)
{
    tracer_begin(tracer, task, TRACE_CALL);

    memory_add_blob(task, task->call.values[ARG4], (size_t)count * sizeof(struct io_event), &tracer->message);
    tracer_send(tracer, &tracer->message);
}
