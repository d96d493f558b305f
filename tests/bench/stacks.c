/* Prints the Python frames of each thread of a process, as "TID FILE:LINE FUNCTION", and any note. */
#include <stdio.h>

#include "collect/symbols/mixed_stack.h"
#include "sys/processes.h"

static void read_regions(pid_t pid, struct binaries *binaries, regions *map)
{
    AUTO(mappings) mappings all = {0};
    process_mappings(pid, &all);

    vec_each(mapping, &all) {
        if (!mapping->executable || !mapping->inode)
            continue;
        struct binary_id id = {.path = mapping->path, .device = mapping->device, .inode = mapping->inode};
        regions_add(map, (struct region){
                             .start = mapping->start,
                             .end = mapping->end,
                             .offset = mapping->offset,
                             .binary = binaries_get(binaries, &id),
                         });
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;

    AUTO(binaries) struct binaries binaries = {0};
    AUTO(stack_reader) struct stack_reader reader = {.pid = (pid_t)strtol(argv[1], NULL, 10)};
    AUTO(pids) pids threads = {0};
    regions map = {0};
    read_regions(reader.pid, &binaries, &map);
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
