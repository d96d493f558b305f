/* The figures come from /proc, while the thread is stopped. */
#include "collect/record/ptrace/address_space.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "collect/record/ptrace/describe.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/operands.h"
#include "collect/record/ptrace/python_stack.h"
#include "collect/record/ptrace/tasks.h"

#define STACK_LIMIT (128 * KIB)
#define STACK_PIECE_SIZE 4096
/* Room for all of /proc/PID/stat. */
#define STAT_SIZE 1024

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_MINOR_FAULTS = 10,
    STAT_START_BRK = 47,
};

/* Reads the start of a file of /proc/TID as a string. It is quicker than process_read(). */
static void read_start(const struct tracer *tracer, pid_t tid, const char *name, char text[STAT_SIZE])
{
    snprintf(text, STAT_SIZE, "%d/%s", tid, name);
    AUTO_CLOSE int fd = openat(tracer->proc, text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, STAT_SIZE - 1);

    text[MAX(size, 0)] = '\0';
}

static uint64_t read_stat_field(const struct tracer *tracer, pid_t tid, int field)
{
    char text[STAT_SIZE];

    read_start(tracer, tid, "stat", text);
    return process_stat_field(text, field);
}

uint64_t address_space_resident(const struct tracer *tracer, pid_t tid)
{
    char text[STAT_SIZE];

    read_start(tracer, tid, "statm", text);
    return process_figure(text, " ") * (uint64_t)getpagesize();
}

bool mapping_entered(struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    const uint64_t *values = task->call.values;
    bool wanted = tracer->setup->choice.memory || task_maps_file_shared(tracer, task) ||
                  (syscall->type == EVENT_MREMAP && tracer->mprotect_matters);

    if (syscall->rule.action == ACTION_MPROTECT)
        wanted = tracer->mprotect_matters && values[ARG3] & PROT_WRITE;
    if (syscall->rule.action == ACTION_BRK)
        wanted &= values[ARG1] != 0; /* otherwise it only asks */
    if (wanted)
        operands_gather(tracer, task);
    return wanted;
}

void mapping_succeeded(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    struct traced_process *process = task->process;
    struct trace_message *message = message_header(&task->call.message);
    int fd = (int)task->call.values[ARG5];

    message->resident = address_space_resident(tracer, task->tid);
    if (pending_syscall(tracer, task)->rule.action == ACTION_BRK) {
        if (!process->heap_start)
            process->heap_start = read_stat_field(tracer, task->tid, STAT_START_BRK);
        message->call.values[ARG2] = process->heap_start;
    }

    if (task_maps_file_shared(tracer, task)) {
        const struct open_file *file = map_get(&process->files, KEY(fd));
        bool read_only = !(task->call.values[ARG3] & PROT_WRITE);

        tracer->mprotect_matters |= read_only && file && (file->flags & O_ACCMODE) == O_RDWR;
        if (task->call.denied && !process->files_kept)
            tracer_report_gap(tracer, task, TRACE_GAP_NOT_DUMPABLE, ASPECT_READS | ASPECT_CHANGES);
    }
    operands_send(tracer, task, result);
}

void address_space_report_peak(struct tracer *tracer, struct traced_task *task)
{
    AUTO(buf) struct buf status = {0};

    process_read(task->tid, "status", &status);
    uint64_t peak = process_figure(buf_text(&status), "\nVmHWM:") * KIB;
    if (!peak)
        return;

    struct trace_message *message = tracer_begin(tracer, task, TRACE_PEAK);
    message->resident = peak;
    message->faulted_bytes = read_stat_field(tracer, task->tid, STAT_MINOR_FAULTS) * (uint64_t)getpagesize();
    tracer_send(tracer, &tracer->message);
}

/* mmap may not have stopped, so the recorder learns only now where the code is. */
static void report_code(struct tracer *tracer, struct traced_task *task)
{
    AUTO(mappings) mappings all = {0};
    struct file_description *file = &tracer->description;

    process_mappings(task->tid, &all);
    vec_each(mapping, &all) {
        if (!mapping->executable || !mapping->inode)
            continue;

        struct trace_message *message = tracer_begin(tracer, task, TRACE_CODE);
        message->code.start = mapping->start;
        message->code.end = mapping->end;
        message->code.offset = mapping->offset;

        describe_mapped_file(tracer, task, mapping, file);
        description_add(&tracer->message, 0, file);
        tracer_send(tracer, &tracer->message);
    }
}

void address_space_report_crash(struct tracer *tracer, struct traced_task *task)
{
    struct user_regs_struct registers;
    struct snapshot snapshot;
    if (!task_read_registers(task, &registers))
        return;

    report_code(tracer, task);
    snapshot_set_registers(&snapshot, &registers);
    uint64_t start = snapshot.registers[REGISTER_SP] / STACK_PIECE_SIZE * STACK_PIECE_SIZE;
    uint64_t end = start + STACK_LIMIT;

    uint64_t python_state = python_stack_report(tracer, task);
    tracer_begin(tracer, task, TRACE_CRASH)->result = (int64_t)python_state;
    size_t item = message_begin_item(&tracer->message, ITEM_BLOB, 0);
    buf_add(&tracer->message, &registers, sizeof(registers));

    /* After a stack overflow, the first pages are not mapped. */
    size_t without_stack = tracer->message.size;
    for (; start < end; start += STACK_PIECE_SIZE) {
        memory_append(task, start, end - start, &tracer->message);
        if (tracer->message.size > without_stack)
            break;
    }

    message_end_item(&tracer->message, item);
    message_header(&tracer->message)->stack_start = start;
    tracer_send(tracer, &tracer->message);
}
