/*
 * python_accuracy COUNT PYTHON [ARG]...: measures how well the sampler recovers a stack that has since
 * changed. It stops the command COUNT times for its true stack and its registers, lets it run on, and only
 * then asks the sampler. It prints the percentages of right functions, and among those of right lines and
 * right callers.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/profile/python_sampler.h"
#include "tests/unit/check.h"

#define STACK_COPY 32768
#define INTERVAL_US 300
#define DELAY_US 50

struct trial {
    pid_t pid;
    struct binaries binaries;
    regions map;
    struct python python;
    struct python_sampler *sampler;
    long samples, functions, lines, callers;
};

/* Returns false if the command is not running Python code. */
static bool stop_and_look(struct trial *trial, struct python_stack *truth, struct frame_contents *eval)
{
    static char stack[STACK_COPY];
    AUTO(remote) struct remote memory = {0};
    struct user_regs_struct registers;
    struct snapshot snapshot = {0};
    struct frame frames[PYTHON_FRAME_LIMIT];

    CHECK(ptrace(PTRACE_INTERRUPT, trial->pid, 0, 0) == 0 && waitpid(trial->pid, NULL, 0) == trial->pid);
    CHECK(ptrace(PTRACE_GETREGSET, trial->pid, NT_PRSTATUS, &(struct iovec){&registers, sizeof(registers)}) ==
          0);
    CHECK(remote_open(&memory, trial->pid, RIGHTS_INVOKER));
    snapshot_set_registers(&snapshot, &registers);
    snapshot.stack_start = snapshot.registers[REGISTER_SP];
    snapshot.stack = (struct bytes){stack, remote_read(&memory, snapshot.stack_start, stack, sizeof(stack))};
    python_read_thread(&trial->python, &memory, trial->pid, truth);
    CHECK(ptrace(PTRACE_CONT, trial->pid, 0, 0) == 0);

    size_t count = unwind(&trial->map, &snapshot, frames, LENGTH(frames));
    for (size_t i = 0; i < count && truth->count; i++)
        if (python_is_eval_frame(&frames[i]))
            return unwind_to(&trial->map, &snapshot, i, eval);
    return false;
}

static uint64_t code_at(const struct python_stack *stack, size_t index)
{
    return index < stack->count ? stack->frames[index].code->address : 0;
}

static void take_sample(struct trial *trial)
{
    AUTO(remote) struct remote memory = {0};
    struct python_stack truth, found;
    struct frame_contents eval;

    usleep(INTERVAL_US);
    if (!stop_and_look(trial, &truth, &eval))
        return;

    usleep(DELAY_US);
    remote_open(&memory, trial->pid, RIGHTS_INVOKER);
    python_sampler_read(trial->sampler, &memory, trial->pid, &eval, &found);
    trial->samples++;
    if (code_at(&found, 0) != code_at(&truth, 0))
        return;

    trial->functions++;
    trial->lines += found.frames[0].line == truth.frames[0].line;
    trial->callers += code_at(&found, 1) == code_at(&truth, 1);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    struct trial trial = {.pid = fork()};
    CHECK(trial.pid >= 0);
    if (!trial.pid)
        _exit(execv(argv[2], argv + 2));

    /* The command stops itself once it has loaded its libraries. */
    CHECK(waitpid(trial.pid, NULL, WUNTRACED) == trial.pid && kill(trial.pid, SIGCONT) == 0);
    regions_read(&trial.map, &trial.binaries, trial.pid);
    CHECK(python_runtime_find(&trial.python.runtime, &trial.map, NULL, 0));
    CHECK(ptrace(PTRACE_SEIZE, trial.pid, 0, PTRACE_O_EXITKILL) == 0);
    trial.sampler = python_sampler_new(&trial.python.runtime);

    for (long wanted = strtol(argv[1], NULL, 10); trial.samples < wanted;)
        take_sample(&trial);
    CHECK(trial.functions);
    printf("%ld %ld %ld\n", 100 * trial.functions / trial.samples, 100 * trial.lines / trial.functions,
           100 * trial.callers / trial.functions);

    python_sampler_free(trial.sampler);
    python_cleanup(&trial.python);
    binaries_cleanup(&trial.binaries);
    free(trial.map.at);
    return 0;
}
