/* Passes each event to the parts of the model, and keeps track of what the evidence lacks. */
#include "judge/model/model.h"

#include "base/text.h"
#include "base/units.h"
#include "judge/model/transit.h"

#define GAP_LIMIT 20
#define DENIAL_LIMIT 20
/* A delegation beyond this many is kept as an ordinary blind spot, which no `trusts` line can excuse. */
#define DELEGATION_LIMIT 2000

struct model *model_new(void)
{
    struct model *model = NEW(struct model);
    files_init(&model->files);
    return model;
}

/* `by_aspect` is model->dropped or model->unseen. */
static void note_gap(struct model *model, struct event **by_aspect, unsigned aspects,
                     const struct event *event)
{
    for (unsigned i = 0; i < ASPECT_COUNT; i++)
        if (aspects & 1U << i && !by_aspect[i])
            by_aspect[i] = event_clone(event);

    /* A report shows each blind spot once. */
    vec_each(gap, &model->gaps)
        if (event->type == EVENT_BLIND && (*gap)->type == EVENT_BLIND &&
            streq((*gap)->blind.reason, event->blind.reason) &&
            bytes_equal((*gap)->blind.affects, event->blind.affects))
            return;
    if (model->gaps.count < GAP_LIMIT)
        vec_push(&model->gaps, event_clone(event));
}

static void note_blind_spot(struct model *model, const struct event *event)
{
    unsigned affects = aspects_from_list(event->blind.affects);

    model->misnamed |= event->blind.misnamed;
    if (event_is_delegation(event) && model->delegations.count < DELEGATION_LIMIT) {
        vec_push(&model->delegations, (struct delegation){.event = event_clone(event), .affects = affects});
        affects = 0;
    }
    note_gap(model, event->blind.dropped ? model->dropped : model->unseen, affects, event);
}

static void observe_meta(struct model *model, const struct event *event)
{
    switch (event->type) {
    case EVENT_COLLECTOR:
        model->covered |= aspects_from_list(event->collector.covers);
        if (!model->host)
            model->host = event_clone(event);
        break;
    case EVENT_BLIND:
        note_blind_spot(model, event);
        break;
    case EVENT_LOST:
        note_gap(model, model->dropped, aspects_from_list(event->lost.affects), event);
        break;
    case EVENT_DAMAGE:
        note_gap(model, model->dropped, ASPECT_ALL, event);
        if (event->damage.altered)
            event_keep(&model->altered, event);
        break;
    case EVENT_REDACTION:
        model->redacted = true;
        list_each(pattern, event->redaction.unmatched)
            strings_add(&model->unmatched, pattern);
        break;
    case EVENT_RUN:
        /* A collector that attached to running processes adds to their run, and does not see their output. */
        if (!event->run.attached) {
            model->run_count++;
            model->covered |= ASPECT_OUTPUT;
        }
        if (!model->run || (model->run->run.attached && !event->run.attached))
            event_keep(&model->run, event);
        break;
    case EVENT_END:
        if (!model->end || model->end->end.unfinished)
            event_keep(&model->end, event);
        break;
    default:
        break;
    }
}

static struct bytes comparison_key(struct buf *key, const char *source, const char *path, const char *address)
{
    buf_item(key, source);
    buf_item(key, path);
    buf_item(key, address);
    return buf_bytes(key);
}

static void keep_comparison(struct model *model, const struct event *event)
{
    AUTO(buf) struct buf buffer = {0};
    const struct comparison_fields *comparison = &event->comparison;
    struct bytes key = comparison_key(&buffer, comparison->source, comparison->path, comparison->address);

    event_keep((struct event **)&map_put(&model->comparisons, key)->value, event);
}

const struct event *model_comparison(const struct model *model, const char *source, const char *path,
                                     const char *address)
{
    AUTO(buf) struct buf key = {0};
    return map_get(&model->comparisons, comparison_key(&key, source, path, address));
}

static void keep_denial(events *denials, const struct event *event)
{
    if (denials->count == DENIAL_LIMIT) {
        free(denials->at[0]);
        denials->count--;
        memmove(denials->at, denials->at + 1, denials->count * sizeof(*denials->at));
    }
    vec_push(denials, event_clone(event));
}

/* Keeps the events that need no part of the model of their own. */
static void keep_event(struct model *model, const struct event *event)
{
    switch (event->type) {
    case EVENT_CHECK:
        if (event->check.status)
            event_keep(&model->failed_check, event);
        break;
    case EVENT_COMPARISON:
        keep_comparison(model, event);
        break;
    case EVENT_DENIED:
        keep_denial(&model->denials, event);
        break;
    case EVENT_BREACH:
        event_keep(&model->breach, event);
        break;
    case EVENT_JUDGEMENT:
        events_cleanup(&model->verdicts);
        break;
    case EVENT_VERDICT:
        vec_push(&model->verdicts, event_clone(event));
        break;
    default:
        break;
    }
}

void model_observe(struct model *model, const struct event *event)
{
    model->event_count++;
    if (!model->earliest)
        model->earliest = event->time;
    model->latest = MAX(model->latest, event->time);

    if (event_has_class(event, EVENT_CLASS_META))
        observe_meta(model, event);
    else
        keep_event(model, event);

    commands_observe(&model->commands, event);
    files_observe(&model->files, event);
    if (event->type == EVENT_EXEC) {
        const struct path_node *program = path_node_find(&model->files, event->exec.path);
        commands_latest(&model->commands)->file = program ? program->file : NULL;
    }
    if (event->type == EVENT_CHECKOUT)
        lineage_watch(&model->lineage, event->checkout.path);
    lineage_observe(&model->lineage, &model->files, &model->commands, event);
    accesses_observe(&model->accesses, &model->commands, event);
    thread_dump_observe(&model->thread_dump, event);
    project_observe(&model->project, event);
    activity_observe(&model->activity, &model->commands, event);
    redirections_observe(&model->redirections, &model->commands, event);
    network_observe(&model->network, event);
    memory_observe(&model->memory, &model->commands, event);
    samples_observe(&model->samples, event);
}

static struct gap gap_of(const struct event *event)
{
    switch (event->type) {
    case EVENT_LOST:
        return (struct gap){
            .reason = xprintf("%s event%s lost", show_count(event->lost.count).text,
                              event->lost.count == 1 ? " was" : "s were"),
            .remedy = "record again with a larger --buffer or --spool",
            .event = event,
        };
    case EVENT_DAMAGE:
        /* The event's own reason names the input file, and a verdict must not depend on that name. */
        return (struct gap){
            .reason = xstrdup("the evidence is cut or damaged"),
            .remedy = "get a whole copy, or record again",
        };
    default:
        return (struct gap){
            .reason = xstrdup(event->blind.reason), .remedy = event->blind.remedy, .event = event};
    }
}

/* The gaps that no event reports: an aspect that no collector covered, or a recording that stops short. */
static struct gap coverage_gap(const struct model *model, unsigned aspects)
{
    unsigned missing = aspects & ~model->covered;
    if (missing) {
        AUTO(buf) struct buf name = {0};
        unsigned lowest_bit = missing & -missing;

        /* A lean run collects these only for a claim that needs them. */
        bool only_if_claimed = lowest_bit & (ASPECT_PACKETS | ASPECT_SAMPLES);

        aspects_to_list(lowest_bit, &name);
        return (struct gap){.reason = xprintf("the evidence holds no record of %s", name.data),
                            .remedy = only_if_claimed
                                          ? "record the command with ks-run, and give it this claim"
                                          : "record the command with ks-run"};
    }

    if (aspects && model->run && !model->end && !model->in_progress)
        return (struct gap){.reason = xstrdup("the recording has no end"),
                            .remedy = "get a whole copy, or record again"};
    return (struct gap){0};
}

static struct gap first_gap(const struct model *model, unsigned aspects, bool with_survivors)
{
    for (unsigned i = 0; i < ASPECT_COUNT; i++) {
        const struct event *event = model->dropped[i] ?: model->unseen[i];
        if (aspects & 1U << i && event)
            return gap_of(event);
    }

    vec_each(delegation, &model->delegations)
        if (!delegation->excused_by && delegation->affects & aspects &&
            (with_survivors || !delegation->event->blind.survivor))
            return gap_of(delegation->event);
    return coverage_gap(model, aspects);
}

struct gap model_gap(const struct model *model, unsigned aspects)
{
    return first_gap(model, aspects, true);
}

struct gap model_gap_ignoring_survivors(const struct model *model, unsigned aspects)
{
    return first_gap(model, aspects, false);
}

struct gap model_gap_ignoring_blind_spots(const struct model *model, unsigned aspects)
{
    for (unsigned i = 0; i < ASPECT_COUNT; i++)
        if (aspects & 1U << i && model->dropped[i])
            return gap_of(model->dropped[i]);
    return coverage_gap(model, aspects);
}

bool model_has_gap(const struct model *model, unsigned aspects)
{
    AUTO_FREE char *reason = model_gap(model, aspects).reason;
    return reason != NULL;
}

struct figures model_figures(const struct model *model)
{
    struct figures figures = {
        .wall_time = model->end ? (uint64_t)model->end->end.duration : 0,
        .cpu_time = model->samples.count * (uint64_t)model->samples.period,
        .peak_memory = model->memory.peak_lower_bound,
        .covered = model->covered,
        .read_unknown = model->files.omits_reads,
    };

    path_node_each(node, &model->files)
        figures.read += node->bytes_read;
    vec_each(file, &model->files.all)
        figures.written += (*file)->bytes;

    /* The packets say what was sent. The system calls are counted only if no packets were captured. */
    map_each(entry, &model->network.peers) {
        const struct peer *peer = entry->value;
        if (peer->flows)
            figures.sent += peer->sent;
        else if (!(model->covered & ASPECT_PACKETS))
            figures.sent += peer->written;
        figures.received += peer->received;
    }
    return figures;
}

const char *model_directory(const struct model *model)
{
    return model->run && *model->run->run.directory == '/' ? model->run->run.directory : "/";
}

void model_free(struct model *model)
{
    if (!model)
        return;

    struct event *single[] = {model->run,          model->end,     model->host,
                              model->failed_check, model->altered, model->breach};
    for (size_t i = 0; i < LENGTH(single); i++)
        free(single[i]);
    for (size_t i = 0; i < ASPECT_COUNT; i++) {
        free(model->dropped[i]);
        free(model->unseen[i]);
    }
    vec_each(delegation, &model->delegations)
        free(delegation->event);
    free(model->delegations.at);

    strings_cleanup(&model->unmatched);
    events_cleanup(&model->gaps);
    events_cleanup(&model->denials);
    events_cleanup(&model->verdicts);

    files_cleanup(&model->files);
    commands_cleanup(&model->commands);
    activity_cleanup(&model->activity);
    redirections_cleanup(&model->redirections);
    thread_dump_cleanup(&model->thread_dump);
    network_cleanup(&model->network);
    memory_cleanup(&model->memory);
    samples_cleanup(&model->samples);
    lineage_cleanup(&model->lineage);
    accesses_cleanup(&model->accesses);
    project_cleanup(&model->project);
    map_cleanup(&model->comparisons);
    free(model);
}
