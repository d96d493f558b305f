/* Events as a trace in the JSON format that Perfetto and chrome://tracing open. */
#pragma once

#include "base/map.h"
#include "evidence/bundle/output.h"

/* Set `output`, then call perfetto_sink(). */
struct perfetto {
    struct output *output;
    struct sink sink;
    struct map running; /* the pids that have a slice open */
    struct buf entry;   /* the JSON for the current event */
    struct buf summary; /* scratch space for its name */
    int64_t first_time, latest_time;
    uint64_t entry_count;
};

struct sink *perfetto_sink(struct perfetto *trace);
int perfetto_finish(struct perfetto *trace);
void perfetto_cleanup(struct perfetto *trace);
