/*
 * An `output` event has bytes but no process, and a `write` event has a process but only a count of bytes. If
 * the counts of a channel add up to its output, the writes in the order of time cut that into pieces.
 *
 * The order is not certain where the coalesced writes of two processes overlap in time, or where a piece
 * begins in the middle of a line of another process. Such pieces are widened to whole lines. If the counts do
 * not add up, because events were lost or a terminal added its echo, only the times of the output are left.
 */
#include "report/output_log.h"

#define TEXT_LIMIT ((size_t)MIB)
#define RECORD_LIMIT 32768
/* Output is read from its pipe within this time of being written. */
#define READING_DELAY (100 * MILLISECOND)
/* How far back a process's previous write is looked for. */
#define RECENT_WRITES 64

#define drop_older_half(vec) \
    do { \
        size_t dropped_ = (vec)->count / 2; \
        (vec)->count -= dropped_; \
        memmove((vec)->at, (vec)->at + dropped_, (vec)->count * sizeof(*(vec)->at)); \
    } while (0)

/* A part of a channel's `text`. */
struct piece {
    int64_t time;
    size_t channel, start, end;
};

struct output_selection {
    const struct output_query *query;
    VEC(struct piece) pieces;
    bool mixed, gone;

    /* The channel that is being cut. */
    const struct output_channel *channel;
    size_t channel_index, taken_until;
};

static void add_output(struct output_channel *channel, const struct event *event)
{
    if (channel->text.size > TEXT_LIMIT)
        buf_drop(&channel->text, channel->text.size - TEXT_LIMIT / 2);
    if (channel->chunks.count == RECORD_LIMIT)
        drop_older_half(&channel->chunks);

    vec_push(&channel->chunks, (struct output_chunk){.time = event->time, .offset = channel->printed});
    buf_add(&channel->text, event->output.data.data, event->output.data.size);
    channel->printed += event->output.data.size;
}

static void add_write(struct output_channel *channel, const struct process *process,
                      const struct event *event)
{
    int64_t last = event->write.last ?: event->time;
    struct output_write write = {
        .process = process, .from = MIN(event->time, last), .to = last, .bytes = event->write.bytes};

    /* Several calls that are reported only after the last of them continue the process's previous event. */
    bool continues = event->write.calls > 1 && last <= event->time;
    for (size_t back = 1; continues && back <= MIN(channel->writes.count, RECENT_WRITES); back++) {
        const struct output_write *previous = &channel->writes.at[channel->writes.count - back];
        if (previous->process == process) {
            write.from = MIN(previous->to, write.from);
            break;
        }
    }

    if (channel->writes.count == RECORD_LIMIT)
        drop_older_half(&channel->writes);
    vec_push(&channel->writes, write);
    channel->written += write.bytes;
}

void output_log_observe(struct output_log *log, const struct model *model, const struct event *event)
{
    if (event->type == EVENT_OUTPUT) {
        enum output_stream stream = output_stream_of(event->output.stream);

        if (stream != OUTPUT_STREAM_TERMINAL)
            add_output(&log->channels[stream == OUTPUT_STREAM_STDERR], event);
        return;
    }
    if (event->type != EVENT_WRITE || !event->write.bytes)
        return;

    for (size_t i = 0; i < LENGTH(log->channels); i++) {
        const char *path = model->redirections.inherited[STDOUT_FILENO + i];
        if (path && streq(path, event->write.path)) {
            add_write(&log->channels[i], map_get(&model->commands.by_pid, KEY(event->pid)), event);
            return;
        }
    }
}

void output_log_cleanup(struct output_log *log)
{
    for (size_t i = 0; i < LENGTH(log->channels); i++) {
        buf_cleanup(&log->channels[i].text);
        free(log->channels[i].chunks.at);
        free(log->channels[i].writes.at);
    }
}

static bool begins_line(const struct buf *text, size_t at)
{
    return at == 0 || at == text->size || text->data[at - 1] == '\n';
}

/* `start` and `end` are offsets in all of the channel's output. */
static void take(struct output_selection *selection, int64_t time, uint64_t start, uint64_t end, bool certain)
{
    const struct buf *text = &selection->channel->text;
    uint64_t first_kept = selection->channel->printed - text->size;
    if (end <= first_kept) {
        selection->gone = true;
        return;
    }

    struct piece piece = {.time = time,
                          .channel = selection->channel_index,
                          .start = MAX(MAX(start, first_kept) - first_kept, selection->taken_until),
                          .end = MIN(end - first_kept, text->size)};
    if (piece.start >= piece.end)
        return;

    if (!certain || (piece.start > selection->taken_until && !begins_line(text, piece.start))) {
        selection->mixed = true;
        while (piece.start > selection->taken_until && !begins_line(text, piece.start))
            piece.start--;
        while (!begins_line(text, piece.end))
            piece.end++;
    }
    selection->taken_until = piece.end;
    vec_push(&selection->pieces, piece);
}

static bool is_wanted(const struct output_query *query, const struct output_write *write)
{
    return write->process && query->processes[write->process->index] && write->to >= query->from &&
           write->from <= query->to;
}

static int by_start(const void *left, const void *right)
{
    const struct output_write *a = left, *b = right;

    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Writes that overlap in time form a group, which is taken whole if any of it is wanted. */
static void cut_by_writes(struct output_selection *selection)
{
    const struct output_channel *channel = selection->channel;
    VEC(struct output_write) writes = {0};
    uint64_t offset = channel->written;

    vec_each(write, &channel->writes) {
        vec_push(&writes, *write);
        offset -= write->bytes;
    }
    vec_sort(&writes, by_start);
    if (offset && writes.count && selection->query->from < writes.at[0].from)
        selection->gone = true;

    for (size_t i = 0; i < writes.count;) {
        int64_t from = writes.at[i].from, to = writes.at[i].to;
        uint64_t start = offset;
        bool any = false, all = true;

        do {
            bool wanted = is_wanted(selection->query, &writes.at[i]);

            any |= wanted;
            all &= wanted;
            to = MAX(to, writes.at[i].to);
            offset += writes.at[i].bytes;
            i++;
        } while (i < writes.count && writes.at[i].from < to);

        if (any)
            take(selection, from, start, offset, all);
    }
    free(writes.at);
}

static void cut_by_time(struct output_selection *selection)
{
    const struct output_channel *channel = selection->channel;
    const struct output_query *query = selection->query;

    for (size_t i = 0; i < channel->chunks.count; i++) {
        const struct output_chunk *chunk = &channel->chunks.at[i];
        uint64_t end = i + 1 < channel->chunks.count ? chunk[1].offset : channel->printed;

        if (chunk->time >= query->from && chunk->time <= query->to + READING_DELAY)
            take(selection, chunk->time, chunk->offset, end, false);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->channel, b->channel) ?: COMPARE(a->start, b->start);
}

enum output_certainty output_log_select(const struct output_log *log, const struct output_query *query,
                                        struct lines *lines)
{
    struct output_selection selection = {.query = query};

    for (size_t i = 0; i < LENGTH(log->channels); i++) {
        selection.channel = &log->channels[i];
        selection.channel_index = i;
        selection.taken_until = 0;
        if (selection.channel->written == selection.channel->printed)
            cut_by_writes(&selection);
        else
            cut_by_time(&selection);
    }

    vec_sort(&selection.pieces, by_time);
    vec_each(piece, &selection.pieces) {
        struct event event = {.type = EVENT_OUTPUT, .time = piece->time};

        event.output.stream =
            output_stream_name(piece->channel ? OUTPUT_STREAM_STDERR : OUTPUT_STREAM_STDOUT);
        event.output.data =
            (struct bytes){log->channels[piece->channel].text.data + piece->start, piece->end - piece->start};
        lines_observe(lines, &event);
    }
    lines_finish(lines);
    free(selection.pieces.at);

    if (selection.gone && !selection.pieces.count)
        return OUTPUT_GONE;
    return selection.mixed ? OUTPUT_MIXED : OUTPUT_EXACT;
}
