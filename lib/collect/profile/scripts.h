/* Adds the functions of scripts to the samples of one process: Python's frames, and the names in a perf map.
 */
#pragma once

#include "collect/profile/python_sampler.h"
#include "collect/symbols/perf_map.h"
#include "evidence/stream/event.h"

/* Zero it, and set `pid` and `rights`. */
struct scripts {
    uint32_t pid;
    enum rights rights;
    uint64_t samples;

    struct python_sampler *python;
    const struct binary *not_python; /* it has an eval frame, but no runtime was found */
    uint64_t partial_samples;        /* those whose Python frames were partial or missing */
    char *python_note;               /* why, for the latest of them */

    struct perf_map *perf_map;
    struct map unnamed;       /* from an address that the map did not name to the number of its own samples */
    const char *flag_for_map; /* how to make this process's runtime write a map, or NULL */
};

/* A sample whose native stack has been unwound. */
struct unwound_sample {
    pid_t tid;
    const regions *map;
    const struct snapshot *snapshot;
    struct frame *frames;
    size_t count, limit;
    const struct binary *interpreter; /* set if Python frames were added */
};

/* Adds to the sample's frames and names them. The names last until the next call. */
void scripts_add_frames(struct scripts *scripts, struct unwound_sample *sample);
/*
 * Call it when the process ends or runs another program, or the recording ends. It emits the names that came
 * too late for their samples, and says what is still missing. The struct is then as new.
 */
void scripts_finish(struct scripts *scripts, struct sink *sink, int64_t time, const char *command);
void scripts_cleanup(struct scripts *scripts);
