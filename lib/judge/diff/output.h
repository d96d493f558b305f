/* What a run printed, and the first place where two runs' outputs differ. */
#pragma once

#include "evidence/normalize/normalizer.h"
#include "judge/model/lines.h"

struct diff;
struct diff_options;

/* The offsets of a line in struct printed_lines. Each text ends with a NUL. */
struct printed_line {
    size_t text, normal;
    int64_t time;
    bool has_moment; /* a date or a time of day within the run */
};

/* How two outputs that count as the same are not. The later a value, the more it may mean. */
enum output_variation {
    VARIES_NOT,
    VARIES_IN_NOISE,
    VARIES_IN_MOMENTS,
    VARIES_IN_SCHEDULE, /* the order of the lines, or the counters of progress */
    VARIES_BY_EXCHANGE, /* a line that recurs, such as "ok", and another have each taken the other's place */
};

struct printed_lines {
    struct buf texts, normals;
    VEC(struct printed_line) lines;
    bool cut; /* later lines were not kept */
};

/* Empty when zeroed. */
struct run_output {
    struct lines splitter;
    struct printed_lines channels[LINE_CHANNEL_COUNT];
    bool merged; /* standard output and standard error led to the same place */
};

void run_output_observe(struct run_output *output, const struct event *event);
void run_output_finish(struct run_output *output, const struct normalizer *normalizer);
void run_output_cleanup(struct run_output *output);

/* Adds a difference for each stream that differs. The temporary names in the set `fixed_names` count. */
void compare_output(const struct run_output *before, const struct run_output *after,
                    const struct map *fixed_names, const struct diff_options *options, struct diff *diff);
