#include "collect/hash/hash_stage.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/host.h"
#include "base/map.h"
#include "collect/hash/comparer.h"
#include "collect/hash/tree_scan.h"
#include "evidence/stream/change.h"

struct examiner {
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

static void note_change(struct examiner *examiner, const char *path, bool tree)
{
    if (*path != '/')
        return;
    struct map_entry *entry = map_put(&examiner->changed, bytes_of(path));
    if (tree)
        entry->value = examiner;
}

static void observe(struct examiner *examiner, const struct event *event)
{
    if (event->type == EVENT_PACKET && examiner->flows)
        flows_add(examiner->flows, &(struct packet){event->time, event->pid, event->packet.incoming,
                                                    event->packet.data, event->packet.length});
    if (event->type == EVENT_COLLECTOR)
        examiner->captured |= aspects_from_list(event->collector.covers) & ASPECT_PACKETS;
    if (event->type == EVENT_COLLECTOR && *event->collector.boot_id &&
        !streq(event->collector.boot_id, host_boot_id()))
        replace_string(&examiner->foreign_host, xstrdup(event->collector.host));
    struct change change = event_change(event);
    if (change.path && !change.removed)
        note_change(examiner, change.path, event->type == EVENT_RENAME);
    if (change.path && event->type == EVENT_RENAME)
        note_change(examiner, event->rename.path, event->rename.exchanged);
}

static int take(struct sink *sink, const struct event *event)
{
    struct examiner *examiner = CONTAINER_OF(sink, struct examiner, sink);
    observe(examiner, event);
    return examiner->pass_on ? examiner->next->take(examiner->next, event) : 0;
}

static int survey_moved_tree(struct survey *survey, const char *path)
{
    CLEANUP(globs) globs tree = {0};
    globs_add_path(&tree, path);
    return survey_globs(survey, &tree, DETAIL_HASH);
}

static int survey_changed(struct examiner *examiner)
{
    map_each(entry, &examiner->changed) {
        struct stat status;
        bool tree = entry->value && lstat(entry->key, &status) == 0 && S_ISDIR(status.st_mode);
        if ((tree ? survey_moved_tree : survey_name)(examiner->after, entry->key) < 0)
            return -1;
    }
    return 0;
}

static int survey_requests(struct examiner *examiner, struct survey *survey, enum when when)
{
    /* The fullest detail first, so that a file that two requests share is reported once. */
    for (int detail = DETAIL_DECODE; detail >= DETAIL_ROOT; detail--)
        vec_each(request, &examiner->plan->requests)
            if (request->when & when && (int)request->detail == detail &&
                survey_globs(survey, &request->set, request->detail) < 0)
                return -1;
    return survey_flush(survey);
}

int examiner_look(struct examiner *examiner, enum when when)
{
    if (when == WHEN_BEFORE) {
        CLEANUP(survey) struct survey *before = survey_new("before", examiner->next);
        examiner->comparer = comparer_new(examiner->plan);
        if (comparer_tap(examiner->comparer))
            examiner->flows =
                flows_new(&(struct flows_options){.tap = comparer_tap(examiner->comparer)}, NULL);
        if (examiner->pass_on && sink_collector(examiner->next, "hash", 0) < 0)
            return -1;
        return survey_requests(examiner, before, when);
    }
    if (examiner->foreign_host)
        return 0;
    if (!examiner->after)
        examiner->after = survey_new("after", examiner->next);
    if (when == WHEN_AFTER && survey_changed(examiner) < 0)
        return -1;
    if (survey_requests(examiner, examiner->after, when) < 0)
        return -1;
    flows_free(TAKE(examiner->flows));
    return when == WHEN_CHECKED ? comparer_report(examiner->comparer, examiner->captured, examiner->next) : 0;
}

struct flow_tap *examiner_take_tap(struct examiner *examiner)
{
    flows_free(TAKE(examiner->flows));
    return comparer_tap(examiner->comparer);
}

void examiner_forget(struct examiner *examiner)
{
    survey_free(TAKE(examiner->after));
}

struct examiner *examiner_new(const struct hash_plan *plan, struct sink *next, bool pass_on)
{
    struct examiner *examiner = NEW(struct examiner);
    *examiner = (struct examiner){{take}, next, plan, pass_on};
    return examiner;
}

struct sink *examiner_sink(struct examiner *examiner)
{
    return &examiner->sink;
}

const char *examiner_foreign_host(const struct examiner *examiner)
{
    return examiner->foreign_host;
}

void examiner_free(struct examiner *examiner)
{
    if (!examiner)
        return;
    survey_free(examiner->after);
    flows_free(examiner->flows);
    comparer_free(examiner->comparer);
    map_clear(&examiner->changed, NULL);
    free(examiner->foreign_host);
    free(examiner);
}

int examine_files(const strings *patterns, enum detail detail, struct sink *sink)
{
    CLEANUP(hash_plan) struct hash_plan plan = {0};
    CLEANUP(survey) struct survey *survey = survey_new("", sink);
    struct stat status;
    if (plan_patterns(&plan, patterns, 0, detail) < 0)
        return -1;
    vec_each(glob, &plan.requests.at[0].set)
        if (!glob->exclude && stat(glob->root, &status) < 0)
            return fail_errno("%s", glob->root);
    return survey_globs(survey, &plan.requests.at[0].set, detail) < 0 ? -1 : survey_flush(survey);
}
