/* Joins the pieces of what processes print (bpf/print.bpf.h), and tells the tracker of the gaps between them.
 */
#pragma once

#include "base/map.h"
#include "bpf/record.h"
#include "collect/record/tracker/tracker.h"

/* Empty when zeroed. */
struct prints {
    struct map pieces; /* a struct buf for each thread whose call is still arriving, by tid */
    struct map gaps;   /* the latest struct print_gaps of each process that has had a gap, by pid */
};

/* Takes a RECORD_PRINT, whose data is `call->blob`. */
void prints_take_piece(struct prints *prints, struct tracker *tracker, const struct record *record,
                       const struct call *call);
/* Takes a RECORD_PRINT as a gap. */
void prints_skip_piece(struct prints *prints, struct tracker *tracker, const struct record *record,
                       const struct call *call);
/* Takes an exit or a RECORD_PRINT_GAPS. The thread prints no more after it. */
void prints_take_gaps(struct prints *prints, struct tracker *tracker, const struct record *record,
                      const struct call *call);
void prints_cleanup(struct prints *prints);
