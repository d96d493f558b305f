/* Prints the Python frames of each thread of a process, as "TID FILE:LINE FUNCTION", and any note. */
#include <stdio.h>

#include "collect/symbols/mixed_stack.h"
#include "sys/processes.h"

static void print_thread(struct python *python, pid_t tid)
{
    AUTO(remote) struct remote memory = {0};
    struct python_stack stack;
    struct frame frames[PYTHON_FRAME_LIMIT];

    remote_open(&memory, tid, RIGHTS_INVOKER);
    python_read_thread(python, &memory, tid, &stack);

    size_t count = mixed_stack_merge(&stack, python->runtime.binary, frames, 0, LENGTH(frames));
    for (size_t i = 0; i < count; i++)
        printf("%d %s:%u %s\n", tid, frames[i].script, frames[i].script_line, frames[i].function);
    if (stack.note)
        printf("%d note: %s\n", tid, stack.note);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;

    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    AUTO(binaries) struct binaries binaries = {0};
    AUTO(python) struct python python = {0};
    AUTO(pids) pids threads = {0};
    regions map = {0};

    regions_read(&map, &binaries, pid);
    if (python_runtime_find(&python.runtime, &map, NULL, 0))
        process_threads(pid, &threads);
    vec_each(tid, &threads)
        print_thread(&python, *tid);
    free(map.at);
    return 0;
}
