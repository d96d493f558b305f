/* Keeps the table of tasks. All that the tracer knows of an architecture's registers is here too. */
#include "collect/record/ptrace/tasks.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "collect/record/ptrace/descriptors.h"

struct traced_task *task_find(const struct tracer *tracer, pid_t tid)
{
    return map_get(&tracer->tasks, KEY(tid));
}

/* `creator` may be NULL. */
static struct traced_task *add_task(struct tracer *tracer, pid_t tid, struct traced_process *process,
                                    const struct traced_task *creator)
{
    struct traced_task *task = map_make(&tracer->tasks, KEY(tid), sizeof(*task));

    task->tid = tid;
    task->process = process;
    process->threads++;

    if (creator) {
        task->view.generation = creator->view.generation;
        task->view.mount_namespace = creator->view.mount_namespace;
        task->view.other_root = creator->view.other_root;
        file_description_copy(&task->view.root, &creator->view.root);
    }
    return task;
}

struct traced_task *task_add_process(struct tracer *tracer, pid_t pid, const struct traced_task *parent)
{
    struct traced_process *process = NEW(struct traced_process);

    process->pid = pid;
    process->pidfd = -1;
    if (parent) {
        process->every_call = parent->process->every_call;
        process->hidden = parent->process->hidden;
        process->files_kept = parent->process->files_kept;
        descriptors_inherit(process, parent->process);
    }
    return add_task(tracer, pid, process, parent);
}

struct traced_task *task_add_thread(struct tracer *tracer, pid_t tid, const struct traced_task *sibling)
{
    return add_task(tracer, tid, sibling->process, sibling);
}

void task_remove(struct tracer *tracer, struct traced_task *task)
{
    struct traced_process *process = task->process;

    process->threads--;
    process->exiting_threads -= task->exiting;
    if (!process->threads) {
        descriptors_forget(process, 0, UINT32_MAX);
        map_cleanup(&process->files);
        fd_cleanup(&process->pidfd);
        free(process);
    }

    file_description_cleanup(&task->view.root);
    for (size_t i = 0; i < BATCH_SLOTS; i++)
        file_description_cleanup(&task->slots[i].description);
    for (size_t i = 0; i < LENGTH(task->call.texts); i++)
        buf_cleanup(&task->call.texts[i]);
    buf_cleanup(&task->call.message);
    free(map_remove(&tracer->tasks, KEY(task->tid)));
}

long task_request(int request, pid_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
}

void task_interrupt_siblings(const struct tracer *tracer, const struct traced_task *task)
{
    map_each(entry, &tracer->tasks) {
        const struct traced_task *other = entry->value;
        if (other != task && other->process == task->process && !other->call.awaited)
            task_request(PTRACE_INTERRUPT, other->tid, 0, 0);
    }
}

void task_resume(const struct traced_task *task, int signal)
{
    bool stops_at_calls = task->call.awaited || task->call.packing_awaits || task->process->every_call ||
                          task->process->hidden || task->process->stops_for_randomness;

    task_request(stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0, (uint64_t)signal);
}

bool task_read_registers(const struct traced_task *task, struct user_regs_struct *registers)
{
    struct iovec set = {registers, sizeof(*registers)};

    return task_request(PTRACE_GETREGSET, task->tid, NT_PRSTATUS, (uintptr_t)&set) == 0 &&
           set.iov_len == sizeof(*registers);
}

#ifdef __x86_64__

#define REGISTER(name) offsetof(struct user_regs_struct, name)

bool task_read_result(const struct traced_task *task, int64_t *result)
{
    if (task_request(PTRACE_PEEKUSER, task->tid, REGISTER(rax), (uintptr_t)result) < 0)
        return false;

    if (task->call.compat && (uint32_t)*result >= (uint32_t)-MAX_ERRNO)
        *result = (int32_t)*result;
    return true;
}

void task_set_argument(const struct traced_task *task, unsigned argument, uint64_t value)
{
    static const size_t native[] = {REGISTER(rdi), REGISTER(rsi), REGISTER(rdx),
                                    REGISTER(r10), REGISTER(r8),  REGISTER(r9)};
    static const size_t compat[] = {REGISTER(rbx), REGISTER(rcx), REGISTER(rdx),
                                    REGISTER(rsi), REGISTER(rdi), REGISTER(rbp)};

    task_request(PTRACE_POKEUSER, task->tid, (task->call.compat ? compat : native)[argument - ARG1], value);
}

void task_set_result(const struct traced_task *task, int64_t result)
{
    task_request(PTRACE_POKEUSER, task->tid, REGISTER(rax), (uint64_t)result);
}

void task_skip_call(const struct traced_task *task, int64_t result)
{
    task_request(PTRACE_POKEUSER, task->tid, REGISTER(orig_rax), (uint64_t)-1);
    task_set_result(task, result);
}

uint64_t registers_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

#else

/* One register holds the first argument and then the result, so a call that never ran looks as if it had
 * returned that argument. */
bool task_read_result(const struct traced_task *task, int64_t *result)
{
    struct user_regs_struct registers;
    if (!task_read_registers(task, &registers))
        return false;

    *result = (int64_t)registers.regs[0];
    return registers.regs[0] != task->call.values[ARG1];
}

void task_set_argument(const struct traced_task *task, unsigned argument, uint64_t value)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof(registers)};
    if (!task_read_registers(task, &registers))
        return;

    registers.regs[argument - ARG1] = value;
    task_request(PTRACE_SETREGSET, task->tid, NT_PRSTATUS, (uintptr_t)&set);
}

void task_set_result(const struct traced_task *task, int64_t result)
{
    task_set_argument(task, ARG1, (uint64_t)result);
}

void task_skip_call(const struct traced_task *task, int64_t result)
{
    int number = -1;
    struct iovec set = {&number, sizeof(number)};

    task_request(PTRACE_SETREGSET, task->tid, NT_ARM_SYSTEM_CALL, (uintptr_t)&set);
    task_set_result(task, result);
}

uint64_t registers_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->sp;
}

#endif
