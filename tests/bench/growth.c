/* growth GROWING_MS RUN_MS: writes the stream of a run in which a child takes 100 MB at an even pace, and
 * exits. */
#include "evidence/bundle/output.h"

#define STEPS 100
#define START (1700000000 * SECOND)

int main(int argc, char **argv)
{
    static const char covers[] = "commands\0memory";
    AUTO(output) struct output *output = output_open(NULL, FORMAT_EVENTS);
    struct sink *sink = output_sink(output);
    int64_t growing, whole;

    if (argc != 3 || parse_number(argv[1], &growing) < 0 || parse_number(argv[2], &whole) < 0)
        return 2;

    struct event opening[] = {
        {.type = EVENT_COLLECTOR,
         .time = START,
         .collector = {.name = "record", .covers = {covers, sizeof(covers)}}},
        {.type = EVENT_RUN,
         .pid = 1,
         .time = START,
         .run = {.argv = {"make", sizeof("make")}, .directory = "/"}},
        {.type = EVENT_FORK, .pid = 2, .time = START, .fork = {.ppid = 1}},
    };
    int result = 0;
    for (size_t i = 0; i < LENGTH(opening); i++)
        result |= sink_emit(sink, &opening[i]);

    for (uint64_t step = 1; step <= STEPS; step++) {
        struct event event = {
            .type = EVENT_MMAP, .pid = 2, .time = START + growing * MILLISECOND * step / STEPS};
        event.mmap = (struct mmap_fields){.address = GIB - step * MIB, .size = MIB, .resident = step * MIB};
        result |= sink_emit(sink, &event);
    }

    struct event end = {.type = EVENT_END, .pid = 1, .time = START + whole * MILLISECOND};
    end.end = (struct end_fields){.reason = "finished", .duration = whole * MILLISECOND};
    return (result | sink_emit(sink, &end)) < 0 || output_finish(output) < 0;
}
