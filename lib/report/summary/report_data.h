/* What a report needs beyond the model: the end of the output, logs, flows, and memory over time. */
#pragma once

#include "report/findings/core_list.h"
#include "report/output_tail.h"
#include "report/summary/chart.h"

#define PLOT_POINTS 512

/*
 * The total resident size of the run's processes over time. When it is full, neighbouring points are merged
 * and the step is doubled.
 */
struct memory_plot {
    struct map resident;         /* the latest size (uint64_t) of each live process, by pid */
    uint64_t total;              /* their sum */
    uint64_t peaks[PLOT_POINTS]; /* the highest total in each `step` since `start` */
    size_t count;
    int64_t start, step;
};

struct report_data {
    struct sink sink;
    struct output_tail tail;
    const struct model *model;
    events logs;                  /* a ring of the latest */
    events flows;                 /* the earliest */
    size_t log_count, flow_count; /* including those that are not kept */
    struct memory_plot memory;
    struct charts charts;
    struct core_list cores; /* empty unless it is given to core_list_watch() */

    /* These are empty unless the caller has read a pack; see run_patches.h. */
    struct buf pack_note; /* whether the bundle can be replayed; not escaped */
    events patches;
    size_t patches_left_out; /* at a limit */
};

/* Give the evidence to `report->sink`. It is passed on to `next`, which must lead to `model`. */
void report_data_init(struct report_data *report, const struct model *model, struct sink *next);
void report_data_cleanup(struct report_data *report);

/* Whether the evidence has only the telemetry of hosts, and no recorded run. */
static inline bool report_data_is_of_hosts(const struct report_data *report)
{
    return !report->model->run && report->charts.hosts.entries.count;
}

typedef VEC(const struct path_node *) report_paths;

/*
 * The lasting changes, and the files that were only read, each with the largest first. The caller frees `at`.
 */
report_paths report_data_changes(const struct report_data *report);
report_paths report_data_inputs(const struct report_data *report);
/* Appends, for example, "created, 1.2 MB written". */
void report_data_describe_change(struct buf *out, const struct path_node *node);
/*
 * These append the command, and one line on how it ended. Both are escaped for terminals, but not for HTML.
 */
void report_data_title(struct buf *out, const struct report_data *report);
void report_data_outcome(struct buf *out, const struct report_data *report);
/* Appends whether the run is a replay and whether it can be replayed, or nothing. It is not escaped. */
void report_data_replay(struct buf *out, const struct report_data *report);

/* The reports themselves, in summary.c and html.c. report_text() replaces what is in `out`. */
void report_text(struct buf *out, const struct report_data *report, bool colour);
/*
 * Like report_text(), but only the sections whose titles occur in `titles`, and not cut to a screen's width.
 */
void report_sections(struct buf *out, const struct report_data *report, const char *titles);
void report_markdown(struct buf *out, const struct report_data *report);
void report_html(struct buf *out, const struct report_data *report);
