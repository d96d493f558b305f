/* Keeps the samples that have unnamed frames in generated code, until `jit_names` events name those frames.
 */
#pragma once

#include "base/map.h"
#include "evidence/stream/event.h"

/* Empty when zeroed. */
struct late_names {
    struct map processes; /* by pid */
};

/* Says that `count` samples that were like `before` are really like `after`. */
typedef void rename_samples(void *context, const struct sample_fields *before,
                            const struct sample_fields *after, uint64_t count);

void late_names_keep(struct late_names *late, const struct event *event);
void late_names_apply(struct late_names *late, const struct event *names, rename_samples *rename,
                      void *context);
void late_names_cleanup(struct late_names *late);
