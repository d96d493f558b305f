/*
 * Watches the run's events for the paths that change, and runs the tree scans and the comparer. Hashing one
 * large file takes one core, so the comparer works beside each scan. They share no state, and only one of
 * them emits at a time.
 */
#include "collect/hash/hash_stage.h"

#include <sys/stat.h>

#include "base/background.h"
#include "base/error.h"
#include "base/host.h"
#include "base/map.h"
#include "collect/hash/comparer.h"
#include "collect/hash/fingerprints.h"
#include "collect/hash/tree_scan.h"
#include "evidence/stream/change.h"

struct hash_stage {
    struct sink sink, *next;
    const struct hash_plan *plan;
    bool pass_on;
    struct tree_scan *after;
    struct map changed; /* by path; the value is not NULL for a tree that was moved there */
    struct map links;   /* for each hard link that the run made, the path (char *) that the file had first */
    char *other_host;
    struct comparer *comparer;
    struct fingerprints *fingerprints; /* NULL unless they are wanted */
    struct flows *flows;               /* made from packet events, unless the capture has our tap */
    bool captured;                     /* some collector covered packets */
};

static void note_change(struct hash_stage *stage, const char *path, bool tree)
{
    if (*path != '/')
        return;
    struct map_entry *entry = map_put(&stage->changed, bytes_of(path));
    if (tree)
        entry->value = stage;
}

/* A change through a hard link shows under the file's first name too, and that may be the one that lasts. */
static void follow_links(struct hash_stage *stage, const struct event *event, const char *path)
{
    if (event->type == EVENT_LINK) {
        const char *first = map_get(&stage->links, bytes_of(event->link.path)) ?: event->link.path;
        char *copy = xstrdup(first);

        replace_string((char **)&map_put(&stage->links, bytes_of(path))->value, copy);
    } else if (event->type != EVENT_UNLINK && map_get(&stage->links, bytes_of(path))) {
        note_change(stage, map_get(&stage->links, bytes_of(path)), false);
    }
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
        replace_string(&stage->other_host, xstrdup(event->collector.host));

    if (stage->fingerprints)
        fingerprints_observe(stage->fingerprints, event);

    struct change change = event_change(event);
    if (change.path && !change.removed)
        note_change(stage, change.path, event->type == EVENT_RENAME);
    if (change.path)
        follow_links(stage, event, change.path);
    if (change.path && event->type == EVENT_RENAME)
        note_change(stage, event->rename.path, event->rename.exchanged);
}

static int take(struct sink *sink, const struct event *event)
{
    struct hash_stage *stage = CONTAINER_OF(sink, struct hash_stage, sink);
    observe(stage, event);
    return stage->pass_on ? stage->next->take(stage->next, event) : 0;
}

static int scan_moved_tree(struct tree_scan *scan, const char *path)
{
    AUTO(globs) globs tree = {0};
    globs_add_path(&tree, path);
    return tree_scan_globs(scan, &tree, DETAIL_HASH);
}

static int scan_changed(struct hash_stage *stage)
{
    map_each(entry, &stage->changed) {
        struct stat status;
        bool tree = entry->value && lstat(entry->key, &status) == 0 && S_ISDIR(status.st_mode);
        int result =
            tree ? scan_moved_tree(stage->after, entry->key) : tree_scan_path(stage->after, entry->key);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int scan_requests(struct hash_stage *stage, struct tree_scan *scan, enum when when)
{
    /* The fullest detail first, so that a file that two requests share is reported once. */
    static const enum detail order[] = {DETAIL_DECODE, DETAIL_HASH, DETAIL_SAMPLE, DETAIL_STAT, DETAIL_ROOT};

    for (size_t i = 0; i < LENGTH(order); i++) {
        vec_each(request, &stage->plan->requests) {
            if (!(request->when & when) || request->detail != order[i])
                continue;
            if (tree_scan_globs(scan, &request->set, request->detail) < 0)
                return -1;
        }
    }
    return tree_scan_flush(scan);
}

static int copy_sources(void *context)
{
    struct hash_stage *stage = context;
    stage->comparer = comparer_new(stage->plan);
    if (comparer_tap(stage->comparer))
        stage->flows = flows_new(&(struct flows_options){.tap = comparer_tap(stage->comparer)}, NULL);
    return 0;
}

static int prepare_comparer(void *context)
{
    comparer_prepare(context);
    return 0;
}

/* Without a pairing the comparer has next to nothing to do, which is not worth a thread. */
static void start_if_comparing(const struct hash_stage *stage, struct background_task *task)
{
    if (stage->plan->pairings.count)
        background_task_start(task);
    else
        task->run(task->context);
}

static int scan_before(struct hash_stage *stage)
{
    AUTO(tree_scan) struct tree_scan *before = tree_scan_new("before", stage->next);
    AUTO(background_task) struct background_task copying = {.run = copy_sources, .context = stage};

    start_if_comparing(stage, &copying);
    if (stage->pass_on && sink_collector(stage->next, "hash", 0) < 0)
        return -1;
    return scan_requests(stage, before, WHEN_BEFORE);
}

static int scan_after(struct hash_stage *stage)
{
    AUTO(background_task) struct background_task preparing = {.run = prepare_comparer,
                                                              .context = stage->comparer};

    start_if_comparing(stage, &preparing);
    if (scan_changed(stage) < 0 || scan_requests(stage, stage->after, WHEN_AFTER) < 0)
        return -1;
    return stage->fingerprints ? fingerprints_report(stage->fingerprints, stage->next) : 0;
}

/* The last scan, and a sink that holds the comparer's events back until that has emitted all of its own. */
struct last_scan {
    struct sink sink, *next;
    struct background_task task;
};

static int scan_checked(void *context)
{
    struct hash_stage *stage = context;
    return scan_requests(stage, stage->after, WHEN_CHECKED);
}

static int take_after_scan(struct sink *sink, const struct event *event)
{
    struct last_scan *scan = CONTAINER_OF(sink, struct last_scan, sink);
    if (background_task_wait(&scan->task) < 0)
        return -1;

    /* Time must not run backwards in the stream. */
    struct event later = event_copy(event);
    later.time = host_now();
    return sink_emit(scan->next, &later);
}

static int scan_and_compare(struct hash_stage *stage)
{
    if (!stage->plan->pairings.count)
        return scan_checked(stage);

    struct last_scan scan = {
        .sink = {.take = take_after_scan},
        .next = stage->next,
        .task = {.run = scan_checked, .context = stage},
    };
    background_task_start(&scan.task);
    int result = comparer_report(stage->comparer, stage->captured, &scan.sink);
    if (result == 0)
        result = background_task_wait(&scan.task);
    background_task_cleanup(&scan.task);
    return result;
}

int hash_stage_scan(struct hash_stage *stage, enum when when)
{
    if (when == WHEN_BEFORE)
        return scan_before(stage);
    if (stage->other_host)
        return 0;

    if (!stage->after)
        stage->after = tree_scan_new("after", stage->next);

    /* This closes the open flows, which hands their streams to the comparer. */
    flows_free(TAKE(stage->flows));
    return when == WHEN_AFTER ? scan_after(stage) : scan_and_compare(stage);
}

struct flow_tap *hash_stage_take_tap(struct hash_stage *stage)
{
    flows_free(TAKE(stage->flows));
    return comparer_tap(stage->comparer);
}

void hash_stage_forget(struct hash_stage *stage)
{
    tree_scan_free(TAKE(stage->after));
}

struct hash_stage *hash_stage_new(const struct hash_plan *plan, struct sink *next, bool pass_on)
{
    struct hash_stage *stage = NEW(struct hash_stage);
    *stage = (struct hash_stage){.sink = {take}, .next = next, .plan = plan, .pass_on = pass_on};
    return stage;
}

void hash_stage_add_fingerprints(struct hash_stage *stage)
{
    stage->fingerprints = fingerprints_new();
}

struct sink *hash_stage_sink(struct hash_stage *stage)
{
    return &stage->sink;
}

const char *hash_stage_other_host(const struct hash_stage *stage)
{
    return stage->other_host;
}

void hash_stage_free(struct hash_stage *stage)
{
    if (!stage)
        return;
    tree_scan_free(stage->after);
    flows_free(stage->flows);
    fingerprints_free(stage->fingerprints);
    comparer_free(stage->comparer);
    map_clear(&stage->changed, NULL);
    map_cleanup(&stage->links);
    free(stage->other_host);
    free(stage);
}

int hash_files(const strings *patterns, enum detail detail, struct sink *sink)
{
    AUTO(hash_plan) struct hash_plan plan = {0};
    AUTO(tree_scan) struct tree_scan *scan = tree_scan_new("", sink);
    struct stat status;
    if (plan_patterns(&plan, patterns, 0, detail) < 0)
        return -1;

    vec_each(glob, &plan.requests.at[0].set)
        if (!glob->exclude && stat(glob->root, &status) < 0)
            return fail_errno("%s", glob->root);

    if (tree_scan_globs(scan, &plan.requests.at[0].set, detail) < 0)
        return -1;
    return tree_scan_flush(scan);
}
