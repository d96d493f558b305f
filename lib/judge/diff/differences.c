/* The list of differences, and its totals. */
#include "judge/diff/differences.h"

void diff_add(struct diff *diff, struct difference_fields fields, enum difference_weight weight)
{
    diff_add_at(diff, 0, fields, weight);
}

void diff_add_at(struct diff *diff, int64_t time, struct difference_fields fields,
                 enum difference_weight weight)
{
    fields.weight = difference_weight_name(weight);
    vec_push(&diff->differences, event_clone(&(struct event){.type = EVENT_DIFFERENCE,
                                                             .time = diff->timed && time ? time : diff->time,
                                                             .difference = fields}));

    if (weight == DIFFERENCE_WEIGHT_DIFFERS)
        diff->differing++;
    else if (weight == DIFFERENCE_WEIGHT_UNDECIDED)
        diff->undecided++;
}

void diff_add_optional(struct diff *diff, const struct diff_options *options, struct difference_fields fields,
                       enum difference_weight weight)
{
    diff_add(diff, fields, options->inputs ? weight : DIFFERENCE_WEIGHT_SHOWN);
}

const struct event *diff_patch(const struct diff *diff, size_t index)
{
    return index < diff->patches.count ? diff->patches.at[index] : NULL;
}

void diff_cleanup(struct diff *diff)
{
    events_cleanup(&diff->patches);
    events_cleanup(&diff->differences);
}
