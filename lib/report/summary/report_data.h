/* What a report needs beyond the model: the end of the output, logs, flows, and memory over time. */
#pragma once

#include "report/prompt/prompt.h"
#include "report/summary/chart.h"

#define PLOT_POINTS 512

struct report_data {
    struct sink sink;
    struct output_tail tail;
    const struct model *model;
    events logs, flows; /* the last, and the first */
    size_t log_count, flow_count;
    struct map resident; /* the latest size of each live process */
    uint64_t total;
    uint64_t plot[PLOT_POINTS]; /* the most in each stretch of `step` since `start` */
    size_t plotted;
    int64_t start, step;
    struct charts charts;
};

/* `next` must lead to `model`. The evidence goes to `story->sink`. */
void report_data_init(struct report_data *report, const struct model *model, struct sink *next);
void report_data_cleanup(struct report_data *report);

/* Whether it is of hosts alone, so that there is nothing to say of a run. */
static inline bool report_data_is_of_hosts(const struct report_data *report)
{
    return !report->model->run && report->charts.hosts.entries.count;
}

typedef VEC(const struct path_node *) places;

/* The lasting changes, and the files that were only read; largest first. Free `at`. */
places report_data_changes(const struct report_data *report);
places report_data_inputs(const struct report_data *report);
/* Such as "created, 1.2 MB written". */
void report_data_describe_change(struct buf *out, const struct path_node *place);
/* The command, and one line on how it ended. Neither is escaped for markup, but both are for terminals. */
void report_data_title(struct buf *out, const struct report_data *report);
void report_data_outcome(struct buf *out, const struct report_data *report);

void report_text(struct buf *out, const struct report_data *report, bool colour);
/* Only the sections whose titles are in `titles`, with their lines whole. */
void report_sections(struct buf *out, const struct report_data *report, const char *titles);
void report_markdown(struct buf *out, const struct report_data *report);
void report_html(struct buf *out, const struct report_data *report);
