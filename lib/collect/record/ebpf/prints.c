/* The pieces of a call are joined before the tracker gets them, since those of two threads can be
 * interleaved. */
#include "collect/record/ebpf/prints.h"

static void free_pieces(void *pieces)
{
    if (pieces)
        buf_cleanup(pieces);
    free(pieces);
}

static void report_new_gaps(struct prints *prints, struct tracker *tracker, const struct print_gaps *gaps,
                            const struct call *call)
{
    for (uint32_t i = 0; i < PRINT_FDS; i++) {
        if (!gaps->counts[i])
            continue;

        struct print_gaps *known = map_make(&prints->gaps, KEY(call->pid), sizeof(*known));
        if (known->counts[i] != gaps->counts[i])
            tracker_print_gap(tracker, call, i + 1);
        known->counts[i] = gaps->counts[i];
    }
}

void prints_take_gaps(struct prints *prints, struct tracker *tracker, const struct record *record,
                      const struct call *call)
{
    /* A thread's exit can come after that of its process, which had the same counts. */
    if (tracker_follows(tracker, call->pid))
        report_new_gaps(prints, tracker, &record->print_gaps, call);

    free_pieces(map_remove(&prints->pieces, KEY(call->tid)));
    if (record->kind == RECORD_EXIT)
        free(map_remove(&prints->gaps, KEY(call->pid)));
}

void prints_take_piece(struct prints *prints, struct tracker *tracker, const struct record *record,
                       const struct call *call)
{
    struct print print = {.fd = record->print.fd, .written = record->print.written, .tail = call->blob};

    report_new_gaps(prints, tracker, &record->print_gaps, call);
    if (call->blob.size == record->print.size) {
        tracker_print(tracker, call, &print);
        return;
    }

    /* If a piece is missing, its call never adds up to its size, and has been counted as a gap. */
    struct buf *pieces = map_make(&prints->pieces, KEY(call->tid), sizeof(*pieces));
    if (record->print.offset != pieces->size)
        pieces->size = 0;
    if (record->print.offset == pieces->size)
        buf_add(pieces, call->blob.data, call->blob.size);
    if (pieces->size < record->print.size)
        return;

    print.tail = buf_bytes(pieces);
    tracker_print(tracker, call, &print);
    pieces->size = 0;
}

void prints_skip_piece(struct prints *prints, struct tracker *tracker, const struct record *record,
                       const struct call *call)
{
    free_pieces(map_remove(&prints->pieces, KEY(call->tid)));
    tracker_print_gap(tracker, call, record->print.fd);
}

void prints_cleanup(struct prints *prints)
{
    map_clear(&prints->pieces, free_pieces);
    map_cleanup(&prints->gaps);
}
