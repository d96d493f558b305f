/* Writes a stream like a build's, for timing the readers: generate EVENTS DISTINCT_FILES. */
#include <stdio.h>

#include "evidence/bundle/output.h"

static int emit(struct sink *sink, struct event event)
{
    static int64_t time = 1700000000 * SECOND;
    event.time = time += 1500;
    return sink_emit(sink, &event);
}

static int emit_file(struct sink *sink, uint32_t pid, uint64_t number, uint64_t handle)
{
    char path[100];
    snprintf(path, sizeof(path), "/work/src/module%llu/file%llu.h", (unsigned long long)number % 50,
             (unsigned long long)number);
    struct read_fields transfer = {.path = path,
                                   .bytes = 1000 + number,
                                   .calls = 2,
                                   .handle = handle,
                                   .kind = "file",
                                   .device = 8,
                                   .inode = 1 + number};
    return emit(sink, (struct event){.type = EVENT_OPEN,
                                     .pid = pid,
                                     .open = {.path = path,
                                              .flags = "O_RDONLY",
                                              .fd = 3,
                                              .error = 0,
                                              .handle = handle,
                                              .kind = "file",
                                              .device = 8,
                                              .inode = 1 + number,
                                              .reading = true}}) |
           emit(
               sink,
               (struct event){.type = number % 10 ? EVENT_READ : EVENT_WRITE, .pid = pid, .read = transfer}) |
           emit(sink, (struct event){.type = EVENT_CLOSE,
                                     .pid = pid,
                                     .close = {.path = path, .fd = 3, .handle = handle}});
}

int main(int argc, char **argv)
{
    AUTO(output) struct output *output = output_open(NULL, FORMAT_EVENTS);
    struct sink *sink = output_sink(output);
    int64_t count, files;
    if (argc != 3 || parse_number(argv[1], &count) < 0 || parse_number(argv[2], &files) < 0 || !files)
        return 2;
    int result =
        emit(sink, (struct event){.type = EVENT_COLLECTOR,
                                  .collector = {.name = "record",
                                                .covers = {"reads\0changes\0commands\0network", 31}}}) |
        emit(sink, (struct event){.type = EVENT_RUN,
                                  .pid = 1,
                                  .run = {.argv = {"make", 5}, .directory = "/work", .uid = 1000}});
    for (uint32_t i = 0, pid = 1; i < count / 3 && result == 0; i++) {
        if (i % 1000 == 0) {
            result |= emit(sink, (struct event){.type = EVENT_EXIT, .pid = pid++});
            result |= emit(sink, (struct event){.type = EVENT_FORK, .pid = pid, .fork = {.ppid = 1}});
            result |=
                emit(sink, (struct event){.type = EVENT_EXEC,
                                          .pid = pid,
                                          .exec = {.path = "/usr/bin/cc", .argv = {"cc\0-c", 6}, .ppid = 1}});
        }
        result |= emit_file(sink, pid, (i % 300 * 7 + i / 1000 * 31) % (uint64_t)files, i + 1);
    }
    result |= emit(
        sink,
        (struct event){.type = EVENT_END, .pid = 1, .end = {.reason = "finished", .duration = count * 1500}});
    return result < 0 || output_finish(output) < 0;
}
