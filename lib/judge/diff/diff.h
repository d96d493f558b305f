/* Compares two runs. */
#pragma once

#include "evidence/pack/watch.h"
#include "judge/claims/judged.h"
#include "judge/diff/packed_files.h"

/* With this threshold, figures and functions are shown, and never count as a difference. */
#define DIFF_NO_THRESHOLD (-1)
/* The name of the difference that stands for a gap in the evidence. */
#define DIFF_UNSEEN_NAME "(what was not seen)"

struct diff_options {
    strings ignored;  /* globs for paths, commands and peers */
    double threshold; /* in percent, or DIFF_NO_THRESHOLD */
    bool inputs;      /* the likely causes and the output count as differences */
    bool shows_noise; /* output that differs only in noise is a difference too, which does not count */
};

/* All that is compared of a run. It is much smaller than the model. */
struct run_outline;

struct diff {
    events differences;
    size_t differing,
        undecided; /* how many of them have DIFFERENCE_WEIGHT_DIFFERS, and DIFFERENCE_WEIGHT_UNDECIDED */
    int64_t time;  /* of the events */
    bool timed; /* set by the caller: a difference has the time at which it arose instead, if that is known */

    /* What does not count by itself. The likely causes are the first of the differences. */
    size_t cause_count, certain_causes, races;
    bool inputs_unknown;
    bool lookups_may_explain; /* no cause was found, and a run lacks its failed lookups */
    bool output_differs, output_reordered, output_unknown;
    enum output_variation output_variations[LINE_CHANNEL_COUNT]; /* some need `shows_noise` */

    /* From diff_add_patches(): for each difference, its `patch` event or NULL. */
    events patches;
    size_t patches_left_out; /* at a limit */
};

int diff_parse_threshold(const char *text, double *percent);
/* `details` has observed the same events as the model. This uses it up, and leaves it to be cleaned up. */
struct run_outline *run_outline_of(const struct model *model, struct run_details *details,
                                   const struct diff_options *options);
/* Reads and judges a run that judged_open() has opened. This frees its judge, so that only one model is in
 * memory at a time. */
struct run_outline *run_outline_read(struct judged *run, const struct diff_options *options);
/* The same, with the run's pack if it has a good one. The outline borrows that from `watch`. */
struct run_outline *run_outline_read_packed(struct judged *run, const struct diff_options *options,
                                            struct pack_watch *watch);
const struct packed_files *run_outline_files(const struct run_outline *outline);
void run_outline_free(struct run_outline *outline);
DEFINE_CLEANUP(run_outline)

/* Adds a `difference` event to `diff` for each thing that differs, may differ or is only shown. */
void diff_runs(const struct run_outline *before, const struct run_outline *after,
               const struct diff_options *options, struct diff *diff);
/* If both runs have packs, adds the text diffs of the files that differ. Text gets fewer lines than events.
 */
int diff_add_patches(const struct run_outline *before, const struct run_outline *after, bool for_text,
                     struct diff *diff);
/* The `patch` event of the difference with this index, or NULL. */
const struct event *diff_patch(const struct diff *diff, size_t index);
/* Whether diff_text() lists the difference with this index. */
bool diff_text_lists(const struct diff *diff, size_t index);
/* Appends the differences as text, and a last line that sums them up. */
void diff_text(struct buf *out, const struct diff *diff, bool colour);
void diff_cleanup(struct diff *diff);
