/* What a report needs beyond the model: the end of the output, logs, flows, and memory over time. */
#pragma once

#include "report/summary/chart.h"
#include "report/prompt/prompt.h"

#define PLOT_POINTS 512

struct story {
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
void story_init(struct story *story, const struct model *model, struct sink *next);
void story_cleanup(struct story *story);

/* Whether it is of hosts alone, so that there is nothing to say of a run. */
static inline bool story_is_of_hosts(const struct story *story)
{
    return !story->model->run && story->charts.hosts.entries.count;
}

typedef VEC(const struct place *) places;

/* The lasting changes, and the files that were only read; largest first. Free `at`. */
places story_changes(const struct story *story);
places story_inputs(const struct story *story);
/* Such as "created, 1.2 MB written". */
void story_describe_change(struct buf *out, const struct place *place);
/* The command, and one line on how it ended. Neither is escaped for markup, but both are for terminals. */
void story_title(struct buf *out, const struct story *story);
void story_outcome(struct buf *out, const struct story *story);

void report_text(struct buf *out, const struct story *story, bool colour);
/* Only the sections whose titles are in `titles`, with their lines whole. */
void report_sections(struct buf *out, const struct story *story, const char *titles);
void report_markdown(struct buf *out, const struct story *story);
void report_html(struct buf *out, const struct story *story);
