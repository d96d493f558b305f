#include "run/pipeline/enforcer.h"

#include "base/host.h"
#include "evidence/stream/change.h"
#include "judge/claims/matches.h"

/* The claims are judged just as they will be at the end. That takes longer the more files the run has met, so
 * each judging is followed by a rest of this many times its own cost. */
#define REST_FACTOR 4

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
    bool before, running, stale, breached;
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
    enforcer->next_judging = host_now() + (enforcer->breached ? 0 : (host_now() - start) * REST_FACTOR);
}

/* All of these come from the draining thread. */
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

/* A process that the kernel killed can end the run before the judging is due. */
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
        .before = true};
    return enforcer;
}

struct sink *enforcer_sink(struct enforcer *enforcer)
{
    return &enforcer->sink;
}

/* Whether listing a directory breaks the claim depends on the pattern, so those are left to the judging. */
const forbidden_files *enforcer_forbidden(struct enforcer *enforcer)
{
    enforcer->before = false;
    vec_each(claim, enforcer->list) {
        AUTO(globs) globs set = {0};
        if (!((*claim)->kind->wants & WANTS_UNREAD))
            continue;
        finding_globs(&(struct finding){.model = enforcer->model, .anchor = enforcer->anchor}, *claim,
                      PHASE_BEFORE, PHASE_BEFORE, &set);
        path_node_each(place, &enforcer->model->files) {
            const struct file_fields *fact = place->before ? &place->before->file : NULL;
            if (fact && fact->inode && file_kind_of(fact->kind) != FILE_KIND_DIRECTORY &&
                path_node_matches(&set, place, ACCESS_READ))
                vec_push(&enforcer->forbidden, (struct forbidden_file){.path = place->name.path,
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
