/*
 * A replay has no claims, since they may be about files that the command never used. So what ks-run added to
 * the recording for its claims is passed over, and both runs are outlined from the same kinds of event.
 */
#include "run/replay/compared_run.h"

#include "base/error.h"
#include "evidence/stream/render.h"

struct run_reading {
    struct sink sink, *judge;
    struct compared_run *run;
    struct run_details details;
    uint32_t command;
    struct map children; /* how many (size_t) each process has running, by its pid */
    struct map parents;  /* a uint32_t, by pid */
    bool checked;        /* the files are now as ks-run's --check has left them */
};

static void run_reading_cleanup(struct run_reading *reading)
{
    run_details_cleanup(&reading->details);
    map_cleanup(&reading->children);
    map_cleanup(&reading->parents);
}

static bool is_for_claims(const struct event *event)
{
    if (event->type == EVENT_FILE)
        return scan_phase_of(event->file.phase) == SCAN_PHASE_BEFORE;
    if (event->type == EVENT_SCAN)
        return scan_phase_of(event->scan.phase) == SCAN_PHASE_BEFORE;
    return event_has_class(event, EVENT_CLASS_DERIVED);
}

static void follow_processes(struct run_reading *reading, const struct event *event)
{
    if (event->type == EVENT_FORK) {
        uint32_t parent = (uint32_t)event->fork.ppid;
        size_t *running = map_make(&reading->children, KEY(parent), sizeof(*running));

        *(uint32_t *)map_make(&reading->parents, KEY(event->pid), sizeof(parent)) = parent;
        reading->run->is_concurrent |= ++*running > 1;
    } else if (event->type == EVENT_EXIT) {
        AUTO_FREE uint32_t *parent = map_remove(&reading->parents, KEY(event->pid));

        if (parent)
            --*(size_t *)map_get(&reading->children, KEY(*parent));
        if (event->pid == reading->command)
            reading->run->exited_at = event->time;
    }
    reading->run->is_concurrent |= event->tid != 0;
}

static int take_event(struct sink *sink, const struct event *event)
{
    struct run_reading *reading = CONTAINER_OF(sink, struct run_reading, sink);

    reading->checked |= event->type == EVENT_CHECK;
    if (reading->checked || is_for_claims(event))
        return 0;

    if (event->type == EVENT_RUN)
        reading->command = event->pid;
    reading->run->is_redacted |= event->type == EVENT_REDACTION;
    if (event->type == EVENT_END)
        event_keep(&reading->run->end, event);
    follow_processes(reading, event);
    exact_output_observe(&reading->run->output, event);
    run_details_observe(&reading->details, event);
    return reading->judge->take(reading->judge, event);
}

static void list_peers(struct compared_run *run, const struct model *model)
{
    map_each(entry, &model->network.peers) {
        const struct peer *peer = entry->value;
        bool was_missing = !peer->internet && peer->attempts == peer->failures;

        if (peer->contact && !peer->own && !was_missing)
            strings_add(&run->peers, *peer->name ? peer->name : peer->address);
    }
}

/* A bad pack is the end of a replay, so the rest of the bundle, which may be a terabyte, is not read. */
static int take_member(void *context, const struct member *member, struct source *contents)
{
    struct pack *pack = context;

    /* If the member could not be read, the bundle has a better explanation. */
    pack_take_member(pack, member, contents);
    return pack->problem && !contents->problem ? fail("the pack is refused: %s", pack->problem) : 0;
}

int compared_run_read(struct compared_run *run, const char *path, const struct diff_options *options,
                      struct pack *pack)
{
    AUTO(input) struct input *input = input_open(&(strings){.at = (char **)&path, .count = 1});
    if (!input)
        return -1;
    if (pack)
        *input_hooks(input) = (struct input_hooks){.attachment = take_member, .context = pack};

    const claims none = {0};
    AUTO(judge) struct judge *judge = judge_new(&none, NULL);
    AUTO(run_reading) struct run_reading reading = {
        .sink = {take_event}, .judge = judge_sink(judge), .run = run};
    if (input_drain(input, &reading.sink) < 0 || judge_decide(judge) < 0)
        return -1;
    if (input_damage(input)->count)
        return fail("%s", input_damage(input)->at[0]);

    exact_output_finish(&run->output);
    list_peers(run, judge_model(judge));
    if (run->debuggees)
        debuggees_list(run->debuggees, judge_model(judge));
    run->outline = run_outline_of(judge_model(judge), &reading.details, options);
    return 0;
}

void compared_run_describe_end(const struct compared_run *run, struct buf *out)
{
    const struct end_fields *end = run->end ? &run->end->end : NULL;
    enum end_reason reason = end ? end_reason_of(end->reason) : END_REASON_NONE;

    if (reason == END_REASON_TIMEOUT)
        buf_puts(out, end->stalled ? "stalled" : "timed out");
    else if (reason == END_REASON_INTERRUPTED)
        buf_puts(out, "interrupted");
    else if (reason == END_REASON_ENFORCED)
        buf_puts(out, "killed by --enforce");
    else if (!end || end->unfinished)
        buf_puts(out, "no known end");
    else if (end->signal)
        buf_printf(out, "killed by %s", show_signal(end->signal).text);
    else
        buf_printf(out, "exit %llu", (unsigned long long)end->status);
}

void compared_run_cleanup(struct compared_run *run)
{
    run_outline_free(run->outline);
    exact_output_cleanup(&run->output);
    strings_cleanup(&run->peers);
    free(run->end);
}
