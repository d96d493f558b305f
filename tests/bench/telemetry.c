/*
 * Writes made-up telemetry. Each line of its input is HOST SECOND COUNT WAITING PID STARTED MEGABYTES NAME:
 * so many intervals of 250 ms from that second, with so many tasks waiting on two CPUs, and one process
 * behind them. When more than two wait, one of them is a victim.
 */
#include <stdio.h>

#include "base/units.h"
#include "evidence/bundle/output.h"

#define VICTIM 4242

int main(void)
{
    AUTO(output) struct output *output = output_open(NULL, FORMAT_EVENTS);
    struct sink *sink = output_sink(output);
    int result = 0;
    for (char line[200]; fgets(line, sizeof(line), stdin);) {
        char *rest = line, *host = strsep(&rest, " ");
        int64_t numbers[6] = {0};
        for (size_t i = 0; rest && i < LENGTH(numbers); i++)
            numbers[i] = strtoll(rest, &rest, 10);
        if (!rest || !*rest++)
            return 2;
        char *name = strsep(&rest, "\n");
        for (int64_t i = 1, interval = SECOND / 4; i <= numbers[1]; i++) {
            struct event event = {
                .type = EVENT_IDENTITY,
                .pid = (uint32_t)numbers[3],
                .time = (1700000000 + numbers[0]) * SECOND + i * interval,
                .identity = {
                    .host = host, .name = name, .ppid = 1, .started = (uint64_t)numbers[4], .cgroup = "/"}};
            result |= sink_emit(sink, &event);
            if (numbers[2] > 2)
                result |= sink_emit(sink, &(struct event){.type = EVENT_LOAD,
                                                          .pid = VICTIM,
                                                          .time = event.time,
                                                          .load = {.host = host,
                                                                   .name = "victim",
                                                                   .cpu = interval / 5,
                                                                   .waited = interval / 5 * 4}});
            result |= sink_emit(sink, &(struct event){.type = EVENT_LOAD,
                                                      .pid = event.pid,
                                                      .time = event.time,
                                                      .load = {.host = host,
                                                               .name = name,
                                                               .cpu = interval,
                                                               .waited = numbers[2] * interval,
                                                               .resident = (uint64_t)numbers[5] * MIB}});
            result |= sink_emit(sink, &(struct event){.type = EVENT_PULSE,
                                                      .time = event.time,
                                                      .pulse = {.host = host,
                                                                .interval = interval,
                                                                .cpus = 2,
                                                                .cpu = 2 * interval,
                                                                .waited = numbers[2] * interval,
                                                                .memory = 8 * GIB,
                                                                .available = 4 * GIB}});
        }
    }
    return result < 0 || output_finish(output) < 0;
}
