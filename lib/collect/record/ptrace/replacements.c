/*
 * The tracer looks a descriptor up before the kernel does or, for an open, after. If another thread puts a
 * file in its place in between, nothing shows which of the two files the call had. So dup2 and dup3 always
 * stop.
 */
#include "collect/record/ptrace/replacements.h"

static struct replacement *replacement_of(struct traced_process *process, uint64_t fd)
{
    return &process->replacements[(uint32_t)fd % REPLACEMENT_SLOTS];
}

bool replacements_note_entry(const struct tracer *tracer, struct traced_task *task)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    struct pending_call *call = &task->call;

    call->replacements_before = task->process->replacement_count;
    call->replacing = syscall->rule.action == ACTION_REPLACE && syscall->type == EVENT_DESCRIPTOR &&
                      task->process->threads > 1;
    if (call->replacing)
        replacement_of(task->process, call->values[ARG2])->under_way++;
    return call->replacing;
}

/* What is in doubt if the call has had another file than it seems to. */
static unsigned aspects_at_stake(const struct tracer *tracer, const struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);

    if (result < 0 || (!result && (syscall->type == EVENT_READ || syscall->type == EVENT_WRITE)))
        return 0;
    if (syscall->rule.action == ACTION_MMAP)
        return task_maps_file_shared(tracer, task) ? ASPECT_CHANGES : 0;
    return syscall->rule.aspects & (ASPECT_READS | ASPECT_CHANGES | ASPECT_NETWORK);
}

void replacements_note_return(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    const struct syscall *syscall = pending_syscall(tracer, task);
    struct traced_process *process = task->process;
    struct pending_call *call = &task->call;

    if (call->replacing) {
        struct replacement *replacement = replacement_of(process, call->values[ARG2]);
        replacement->under_way--;
        replacement->number = ++process->replacement_count;
        call->replacing = false;
        return;
    }

    call->values[FROM_RESULT] = (uint64_t)result;
    for (size_t i = 0; i < LENGTH(syscall->rule.operands); i++) {
        unsigned where = syscall->rule.operands[i].fd;
        if (where == NOWHERE || (int)call->values[where] < 0)
            continue;

        const struct replacement *replacement = replacement_of(process, call->values[where]);
        if (replacement->under_way || replacement->number > call->replacements_before)
            tracer_report_gap(tracer, task, TRACE_GAP_DESCRIPTOR_REPLACED,
                              aspects_at_stake(tracer, task, result));
    }
}
