/* Prints the Python frames of each thread of a process, as "TID FILE:LINE FUNCTION", and any note. */
#include <stdio.h>

#include "collect/symbols/mixed_stack.h"
#include "sys/processes.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;

    AUTO(binaries) struct binaries binaries = {0};
    AUTO(stack_reader) struct stack_reader reader = {.pid = (pid_t)strtol(argv[1], NULL, 10)};
    AUTO(pids) pids threads = {0};
    regions map = {0};
    regions_read(&map, &binaries, reader.pid);
    process_threads(reader.pid, &threads);

    vec_each(tid, &threads) {
        struct frame frames[PYTHON_FRAME_LIMIT];
        size_t count = stack_reader_read(&reader, *tid, &map, NULL, frames, LENGTH(frames));
        for (size_t i = 0; i < count; i++)
            printf("%d %s:%u %s\n", *tid, frames[i].script, frames[i].script_line, frames[i].function);
        if (reader.note)
            printf("%d note: %s\n", *tid, reader.note);
    }
    free(map.at);
    return 0;
}
