/*
 * ks-run --enforce. The enforcer keeps a model of its own, which it fills from the scan before the run and
 * then from a tap on the timeline. It is registered as a collector in order to be called regularly. Whenever
 * an event could have broken a prohibition, it judges those claims exactly as they are judged at the end.
 */
#include "run/pipeline/enforcer.h"

#include "base/host.h"
#include "evidence/stream/change.h"
#include "judge/claims/matches.h"

/*
 * Judging takes longer the more files the run has used, so each pass is followed by a pause this many times
 * as long.
 */
#define PAUSE_FACTOR 4

struct enforcer {
    struct sink sink, *next, tap;
    struct collector collector;
    const claims *list;
    struct anchor anchor;
    struct model *model;
    forbidden_files forbidden;
    const struct scope *scope;
    struct timeline *timeline;
    int64_t next_judging;
    bool before; /* the events are still those of the scan before the run */
    bool running;
    bool stale; /* an event since the last pass could have broken a claim */
    bool breached;
};

static int take_before(struct sink *sink, const struct event *event)
{
    struct enforcer *enforcer = CONTAINER_OF(sink, struct enforcer, sink);
    if (enforcer->before)
        model_observe(enforcer->model, event);
    return enforcer->next->take(enforcer->next, event);
}

static void judge_one(struct enforcer *enforcer, const struct claim *claim)
{
    AUTO(finding) struct finding finding = {.model = enforcer->model, .anchor = enforcer->anchor};
    claim->kind->judge(&finding, claim);
    if (finding.result != RESULT_FAIL)
        return;

    enforcer->breached = true;
    scope_kill(enforcer->scope);
    sink_emit(timeline_sink(enforcer->timeline),
              &(struct event){.type = EVENT_BREACH,
                              .time = host_now(),
                              .breach = {.claim = claim->text, .reason = buf_text(&finding.reason)}});
}

static void judge_if_due(struct enforcer *enforcer)
{
    int64_t start = host_now();
    if (!enforcer->running || !enforcer->stale || start < enforcer->next_judging)
        return;

    enforcer->stale = false;
    vec_each(claim, enforcer->list)
        if ((*claim)->kind->wants & WANTS_ENFORCING && !enforcer->breached)
            judge_one(enforcer, *claim);
    enforcer->next_judging = host_now() + (enforcer->breached ? 0 : (host_now() - start) * PAUSE_FACTOR);
}

/* Runs on the thread that drains the collectors. */
static int take_live(struct sink *sink, const struct event *event)
{
    struct enforcer *enforcer = CONTAINER_OF(sink, struct enforcer, tap);
    bool can_break = event->type == EVENT_OPEN || event->type == EVENT_EXEC || event->type == EVENT_DENIED ||
                     event->type == EVENT_READ || event->type == EVENT_CONNECT || event->type == EVENT_SEND ||
                     event->type == EVENT_WRITE || event_change(event).path;
    if (!can_break && event->type != EVENT_DNS && event->type != EVENT_MMAP)
        return 0;

    model_observe(enforcer->model, event);
    enforcer->stale |= can_break;
    judge_if_due(enforcer);
    return 0;
}

static int64_t drain(struct collector *collector)
{
    struct enforcer *enforcer = CONTAINER_OF(collector, struct enforcer, collector);
    enforcer->running = true;
    judge_if_due(enforcer);
    return host_now();
}

static void stop(struct collector *collector)
{
    CONTAINER_OF(collector, struct enforcer, collector)->running = false;
}

/*
 * Judges at once, since the kernel may have killed a process and so ended the run before the next pass is
 * due.
 */
static bool is_busy(struct collector *collector)
{
    struct enforcer *enforcer = CONTAINER_OF(collector, struct enforcer, collector);
    enforcer->next_judging = 0;
    judge_if_due(enforcer);
    return false;
}

static struct collector *start(const struct scope *scope, struct timeline *timeline, const void *options)
{
    struct enforcer *enforcer = (struct enforcer *)options;
    enforcer->scope = scope;
    enforcer->timeline = timeline;
    timeline_set_tap(timeline, &enforcer->tap);
    return &enforcer->collector;
}

struct enforcer *enforcer_new(const claims *list, struct anchor anchor, struct sink *next)
{
    struct enforcer *enforcer = NEW(struct enforcer);
    *enforcer = (struct enforcer){
        .sink = {take_before},
        .next = next,
        .tap = {take_live},
        .collector = {.wake_fd = -1, .drain = drain, .is_busy = is_busy, .finish = stop, .release = stop},
        .list = list,
        .anchor = anchor,
        .model = model_new(),
        .before = true,
    };
    return enforcer;
}

struct sink *enforcer_sink(struct enforcer *enforcer)
{
    return &enforcer->sink;
}

/* Directories are left to judge_one(), since whether listing one breaks a claim depends on the pattern. */
const forbidden_files *enforcer_forbidden(struct enforcer *enforcer)
{
    enforcer->before = false;
    vec_each(claim, enforcer->list) {
        AUTO(globs) globs set = {0};
        if (!((*claim)->kind->wants & WANTS_UNREAD))
            continue;

        finding_globs(&(struct finding){.model = enforcer->model, .anchor = enforcer->anchor}, *claim,
                      RUN_PHASE_BEFORE, RUN_PHASE_BEFORE, &set);
        path_node_each(node, &enforcer->model->files) {
            struct event scanned;
            const struct file_fields *fact =
                path_node_scanned(node, RUN_PHASE_BEFORE, &scanned) ? &scanned.file : NULL;
            if (fact && fact->inode && file_kind_of(fact->kind) != FILE_KIND_DIRECTORY &&
                path_node_matches(&set, node, ACCESS_READ))
                vec_push(&enforcer->forbidden, (struct forbidden_file){.path = node->name.path,
                                                                       .device = fact->device,
                                                                       .inode = fact->inode});
        }
    }
    return &enforcer->forbidden;
}

struct collector_plan enforcer_plan(struct enforcer *enforcer)
{
    return (struct collector_plan){
        .name = "enforce", .covers = 0, .required = true, .start = start, .options = enforcer};
}

void enforcer_free(struct enforcer *enforcer)
{
    if (!enforcer)
        return;
    model_free(enforcer->model);
    free(enforcer->forbidden.at);
    free(enforcer);
}
