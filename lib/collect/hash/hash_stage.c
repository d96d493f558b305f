#include "collect/hash/hash_stage.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/host.h"
#include "base/map.h"
#include "collect/hash/comparer.h"
#include "collect/hash/tree_scan.h"
#include "evidence/stream/change.h"

struct hash_stage {
    struct sink sink, *next;
    const struct hash_plan *plan;
    bool pass_on;
    struct survey *after;
    struct map changed; /* by path; the value is not NULL for a tree that was moved there */
    char *foreign_host;
    struct comparer *comparer;
    struct flows *flows; /* made from packet events, unless the capture has our tap */
    bool captured;
};

static void note_change(struct hash_stage *stage, const char *path, bool tree)
{
    if (*path != '/')
        return;
    struct map_entry *entry = map_put(&stage->changed, bytes_of(path));
    if (tree)
        entry->value = stage;
}

static void observe(struct hash_stage *stage, const struct event *event)
{
    if (event->type == EVENT_PACKET && stage->flows)
        flows_add(stage->flows, &(struct packet){.time = event->time,
                                                 .pid = event->pid,
                                                 .incoming = event->packet.incoming,
                                                 .data = event->packet.data,
                                                 .length = event->packet.length});
    if (event->type == EVENT_COLLECTOR)
        stage->captured |= aspects_from_list(event->collector.covers) & ASPECT_PACKETS;
    if (event->type == EVENT_COLLECTOR && *event->collector.boot_id &&
        !streq(event->collector.boot_id, host_boot_id()))
        replace_string(&stage->foreign_host, xstrdup(event->collector.host));
    struct change change = event_change(event);
    if (change.path && !change.removed)
        note_change(stage, change.path, event->type == EVENT_RENAME);
    if (change.path && event->type == EVENT_RENAME)
        note_change(stage, event->rename.path, event->rename.exchanged);
}

static int take(struct sink *sink, const struct event *event)
{
    struct hash_stage *stage = CONTAINER_OF(sink, struct hash_stage, sink);
    observe(stage, event);
    return stage->pass_on ? stage->next->take(stage->next, event) : 0;
}

static int survey_moved_tree(struct survey *survey, const char *path)
{
    AUTO(globs) globs tree = {0};
    globs_add_path(&tree, path);
    return survey_globs(survey, &tree, DETAIL_HASH);
}

static int survey_changed(struct hash_stage *stage)
{
    map_each(entry, &stage->changed) {
        struct stat status;
        bool tree = entry->value && lstat(entry->key, &status) == 0 && S_ISDIR(status.st_mode);
        if ((tree ? survey_moved_tree : survey_name)(stage->after, entry->key) < 0)
            return -1;
    }
    return 0;
}

static int survey_requests(struct hash_stage *stage, struct survey *survey, enum when when)
{
    /* The fullest detail first, so that a file that two requests share is reported once. */
    for (int detail = DETAIL_DECODE; detail >= DETAIL_ROOT; detail--)
        vec_each(request, &stage->plan->requests)
            if (request->when & when && (int)request->detail == detail &&
                survey_globs(survey, &request->set, request->detail) < 0)
                return -1;
    return survey_flush(survey);
}

int hash_stage_scan(struct hash_stage *stage, enum when when)
{
    if (when == WHEN_BEFORE) {
        AUTO(survey) struct survey *before = survey_new("before", stage->next);
        stage->comparer = comparer_new(stage->plan);
        if (comparer_tap(stage->comparer))
            stage->flows = flows_new(&(struct flows_options){.tap = comparer_tap(stage->comparer)}, NULL);
        if (stage->pass_on && sink_collector(stage->next, "hash", 0) < 0)
            return -1;
        return survey_requests(stage, before, when);
    }
    if (stage->foreign_host)
        return 0;
    if (!stage->after)
        stage->after = survey_new("after", stage->next);
    if (when == WHEN_AFTER && survey_changed(stage) < 0)
        return -1;
    if (survey_requests(stage, stage->after, when) < 0)
        return -1;
    flows_free(TAKE(stage->flows));
    return when == WHEN_CHECKED ? comparer_report(stage->comparer, stage->captured, stage->next) : 0;
}

struct flow_tap *hash_stage_take_tap(struct hash_stage *stage)
{
    flows_free(TAKE(stage->flows));
    return comparer_tap(stage->comparer);
}

void hash_stage_forget(struct hash_stage *stage)
{
    survey_free(TAKE(stage->after));
}

struct hash_stage *hash_stage_new(const struct hash_plan *plan, struct sink *next, bool pass_on)
{
    struct hash_stage *stage = NEW(struct hash_stage);
    *stage = (struct hash_stage){.sink = {take}, .next = next, .plan = plan, .pass_on = pass_on};
    return stage;
}

struct sink *hash_stage_sink(struct hash_stage *stage)
{
    return &stage->sink;
}

const char *hash_stage_other_host(const struct hash_stage *stage)
{
    return stage->foreign_host;
}

void hash_stage_free(struct hash_stage *stage)
{
    if (!stage)
        return;
    survey_free(stage->after);
    flows_free(stage->flows);
    comparer_free(stage->comparer);
    map_clear(&stage->changed, NULL);
    free(stage->foreign_host);
    free(stage);
}

int hash_files(const strings *patterns, enum detail detail, struct sink *sink)
{
    AUTO(hash_plan) struct hash_plan plan = {0};
    AUTO(survey) struct survey *survey = survey_new("", sink);
    struct stat status;
    if (plan_patterns(&plan, patterns, 0, detail) < 0)
        return -1;
    vec_each(glob, &plan.requests.at[0].set)
        if (!glob->exclude && stat(glob->root, &status) < 0)
            return fail_errno("%s", glob->root);
    return survey_globs(survey, &plan.requests.at[0].set, detail) < 0 ? -1 : survey_flush(survey);
}
